"""``hit evaluate`` on an imported data set and the folders of ``hit detect``."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from hit_mmaction.cli.main import main
from hit_mmaction.datasets.formats.dataset_file import write_dataset
from hit_mmaction.datasets.formats.events_file import VideoEvents, write_events
from hit_mmaction.datasets.formats.results_csv import write_results
from hit_mmaction.datasets.formats.tube_pickle import write_tube_pickle
from hit_mmaction.evaluation.event_spans import spans_of
from hit_mmaction.structures.actions import NO_TRACK, ActionBoxes, LabelledVideo, Labels
from hit_mmaction.structures.gaps import Gap

TIMES = np.arange(600) / 10
VIDEOS = ("day/a", "day/b", "night/c")


def boxes(names, runs):
    """From runs of video, track, first frame, end and score."""
    rows = [(v, t, frame, s) for v, t, first, end, s in runs for frame in range(first, end)]
    *columns, score = np.reshape(rows, (-1, 4)).T
    video, track, frame = np.array(columns, int)
    xyxy = np.float32([0, 0, 20, 40]) + 30 * track.clip(0)[:, None]
    return ActionBoxes(names, ("fall",), video, frame, track, xyxy, 0 * video, score)


def labelled(runs, times=TIMES, frames=None):
    video = LabelledVideo(len(times), (200, 200), frames, times)
    subsets = dict(test=VIDEOS[:2], train=VIDEOS[2:])
    return Labels(boxes(VIDEOS, runs), dict.fromkeys(VIDEOS, video), subsets)


LABELS = labelled([(0, 0, 100, 130, 1), (0, 0, 300, 330, 1), (1, 0, 50, 80, 1)])


def write_run(folder, name, runs, **changes):
    found = boxes((name,), [(0, *run) for run in runs])
    write_results(folder / "results.csv", replace(found, time=TIMES[found.frame]))
    summary = dict(video=name, size=(200, 200), num_frames=600, dropped_frames=0, duration=60)
    summary |= dict(incomplete=None, thresholds={"fall": 0.6}, min_duration=0.3, events=[])
    write_events(folder / "events.json", VideoEvents(**summary | changes))


@pytest.fixture
def evaluate(tmp_path, monkeypatch, capsys):
    """Of three true falls, one is found 0.5 s late, one scores 0.35, and one is false."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "any.mp4").touch()
    write_dataset("set", LABELS, dict.fromkeys(VIDEOS, tmp_path / "any.mp4"))
    runs = [(0, 105, 130, 0.9), (0, 300, 330, 0.35), (1, 500, 520, 0.7)]
    write_run(tmp_path / "out/a", "a", runs)
    write_run(tmp_path / "out/b", "videos/day/b", [])
    write_run(tmp_path / "out/c", "night/c", [(0, 0, 20, 0.9)])

    def run(*words):
        status = main(["evaluate", *words, "--events", "--json"])
        out, run.notes = capsys.readouterr()
        if status:
            return None
        run.report = json.loads(out)
        return run.report["events"]["per_action"]["fall"]

    return run


def brief(count):
    return [count[key] for key in ("labelled", "found", "false", "false_per_hour")]


def test_a_whole_run(evaluate):
    fall = evaluate("set", "out")
    assert brief(fall["count"]) == pytest.approx([3, 1, 1, 30])
    assert fall["count"]["start_delay"] == pytest.approx(0.5) and "'night/c'" in evaluate.notes
    assert fall["ap"]["0.5"] == pytest.approx(100 * (1 + 2 / 3) / 3)
    # The sweep reaches below the run's threshold.
    assert [count["found"] for count in fall["sweep"]] == [2] * 3 + [1] * 6
    assert evaluate.report["protocol"] == "act" and evaluate.report["video_map@0.5"] > 0


def test_subsets_thresholds_and_one_video(evaluate):
    assert evaluate("set", "out", "--subset", "all")["count"]["false"] == 2
    assert brief(evaluate("set", "out/a")["count"]) == pytest.approx([2, 1, 1, 60])
    assert brief(evaluate("set", "out/c")["count"]) == pytest.approx([0, 0, 1, 60])
    assert "training video" in evaluate.notes
    count = evaluate("set", "out", "--min-score", "Fall=0.8", "--min-score", "0.1")["count"]
    assert (count["threshold"], count["false"]) == (0.8, 0)


def test_a_benchmark_folder_takes_its_times_from_the_results(evaluate, tmp_path):
    write_tube_pickle(tmp_path / "benchmark/falls-GT.pkl", LABELS)
    assert brief(evaluate("benchmark", "out")["count"]) == pytest.approx([3, 1, 1, 30])


def test_time_without_results_is_missed_and_adds_no_hours(evaluate, tmp_path):
    (tmp_path / "out/b").rename(tmp_path / "b")
    lost = dict(num_frames=300, gaps=[Gap("damage", 20, 30, 200, 100)], incomplete="Stopped.")
    write_run(tmp_path / "out/a", "a", [(1, 0, 20, 0.7)], **lost)
    assert brief(evaluate("set", "out")["count"]) == pytest.approx([3, 0, 1, 120])
    assert "no results" in evaluate.notes and "incomplete" in evaluate.notes


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("set set", "holds no events.json"),
        ("set out --subset val", "Choose from test, train, all"),
        ("set out/c --subset test", "no video of the subset"),
        ("set out --min-score fal=0.5", "Choose from 'fall'"),
        ("set out --min-score fall=0,5", "Give a score"),
        ("set out --min-score fall=50", "0 to 1"),
        ("set out --split 2", "--split is for"),
        ("set twice", "Move one away"),
        ("set short", "300 frames"),
    ],
)
def test_bad_input(evaluate, tmp_path, words, message):
    write_run(tmp_path / "twice/a", "a", [])
    write_run(tmp_path / "twice/a-2", "day/a", [])
    write_run(tmp_path / "short", "a", [], num_frames=300)
    assert evaluate(*words.split()) is None and message in evaluate.notes


def test_the_tables_need_no_torch(evaluate):
    code = "import sys; from hit_mmaction.cli.main import main; main(); print(*sys.modules)"
    command = [sys.executable, "-c", code, "evaluate", "set", "out", "--events"]
    *table, modules = subprocess.check_output(command, text=True).splitlines()
    assert "Events in 0:02:00 of labelled video" in table and not {"torch", "mmengine"} & set(
        modules.split()
    )
    assert any(line.split()[:7] == ["fall", "0.60", "1", "of", "3", "1", "30"] for line in table)


def spans(labels, found=()):
    results = boxes(VIDEOS, found)
    times = labels.videos[VIDEOS[0]].times
    return spans_of(labels, replace(results, time=times[results.frame]), VIDEOS[:1])


def edges(events):
    return np.round(sorted(event[2:4] for event in events), 6).tolist()


def test_sparse_labels_stand_for_the_time_around_them():
    frames = np.array([*range(0, 200, 10), *range(400, 500, 10)])
    labels = labelled([(0, 0, frame, frame + 1, 1) for frame in (50, 60, 190, 400)], frames=frames)
    given = spans(labels, [(0, 0, 102, 108, 1), (0, 1, 118, 124, 1), (0, 2, 300, 320, 1)])
    assert edges(given.truth) == [[4.55, 6.55], [18.55, 19.55], [39.55, 40.55]]
    np.testing.assert_allclose(given.labelled["day/a"], [[0, 19.55], [39.55, 49.55]])
    assert edges(given.found) == [[11.8, 12.4]] and "every 1 s" in given.notes[0]


def test_no_event_spans_a_jump_of_the_clock():
    labels = labelled([(0, 0, 290, 310, 1)], TIMES + 3600 * (TIMES >= 30))
    given = spans(labels, [(0, 0, 290, 310, 1)])
    assert edges(given.truth) == edges(given.found) == [[29, 30], [3630, 3631]]
    assert np.diff(given.labelled["day/a"]).sum() == pytest.approx(60)


def test_without_tracks_two_boxes_are_two_people():
    labels = labelled([(0, NO_TRACK, 0, 50, 1), (0, NO_TRACK, 20, 30, 1)])
    assert edges(spans(labels).truth) == [[0, 5], [2, 3]]
