import errno
import os
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
from filelock import FileLock
from PIL import Image

from hit_mmaction import HITInferencer
from hit_mmaction.apis.outputs import detect_to_folder
from hit_mmaction.cli.main import main
from hit_mmaction.datasets.formats.dataset_file import read_dataset
from hit_mmaction.datasets.formats.events_file import read_events
from hit_mmaction.datasets.formats.results_csv import read_results
from hit_mmaction.labels.importer import import_labels
from hit_mmaction.labels.options import ImportOptions
from hit_mmaction.outputs.output_writer import OutputWriter
from hit_mmaction.outputs.writer_table import WRITERS
from hit_mmaction.structures.actions import MIN_SCORE
from hit_mmaction.structures.entities import FrameEntities
from hit_mmaction.video.random_access import probe
from hit_mmaction.video.reader import VideoReader
from hit_mmaction.video.writer import VideoWriter

FILES = ["annotated.mp4", "events.json", "results.csv", "timeline.html"]


class OnePerson:
    """In place of a detector, for videos that no entity file knows."""

    every, batch_size = None, 1

    def __init__(self, *_):
        pass

    def find(self, frames, size):
        return [FrameEntities(np.float32([[2, 2, size[0] / 2, size[1] - 2, 1]])) for _ in frames]


@pytest.fixture
def detect(checkpoint, tmp_path, monkeypatch):
    monkeypatch.setattr("hit_mmaction.apis.inferencer.NetworkPerception", OnePerson)
    options = ["--model", checkpoint, "--out", tmp_path / "out"]
    return lambda *more: main(["detect", *map(str, [*options, *more])])


@pytest.fixture
def inferencer(checkpoint, data):
    return HITInferencer(checkpoint, entities=data, min_score=0.1)


@pytest.fixture
def video(data):
    return data / "videos/test_000.mp4"


def visible(folder):
    return sorted(path.name for path in folder.glob("[!.]*"))


def write_video(path, size=(64, 48), count=6):
    with VideoWriter(path, size, 15) as writer:
        for image in np.random.default_rng(0).integers(256, size=(count, *size[::-1], 3)):
            writer.write(image.astype(np.uint8))


def test_the_files_hold_what_python_gets(inferencer, video, tmp_path):
    folder, summary, _ = detect_to_folder(inferencer, video, tmp_path, details=True)
    assert visible(folder) == FILES and read_events(folder / "events.json") == summary
    detection = inferencer(video)
    expected = [
        (frame.frame, person.track, action, np.float32(score))
        for frame in detection
        for person in frame.persons
        for action, score in person.actions.items()
        if score >= MIN_SCORE
    ]
    rows = read_results(folder / "results.csv")
    actions = np.array(rows.action_names)[rows.action]
    assert [*zip(rows.frame, rows.track, actions, np.float32(rows.score), strict=True)] == expected
    assert len(summary.events) == len(detection.events) > 0
    np.testing.assert_allclose(probe(folder / "annotated.mp4").times, probe(video).times, atol=1e-4)


def test_importing_the_cvat_file_gives_the_same_tubes(inferencer, video, tmp_path):
    folder, summary, _ = detect_to_folder(inferencer, video, tmp_path, cvat=True, draw=False)
    import_labels([folder / "cvat.xml"], video.parent, tmp_path / "set", ImportOptions())
    boxes = read_dataset(tmp_path / "set")[0].boxes
    boxes = boxes.take(boxes.action >= 0)
    names = np.array(boxes.action_names)[boxes.action]
    imported = dict(zip(zip(boxes.track, names, boxes.frame, strict=True), boxes.xyxy, strict=True))
    expected = {
        (event.track, event.action, frame.frame): person.xyxy
        for frame in inferencer(video)
        for person in frame.persons
        for event in summary.events
        if event.track == person.track and event.first_frame <= frame.frame <= event.last_frame
    }
    assert expected and imported.keys() == expected.keys()
    assert all(np.allclose(imported[key], expected[key], atol=0.01) for key in expected)


def test_a_format_from_outside_the_package(detect, tmp_path, monkeypatch, capsys):
    class Headcount(OutputWriter):
        most = 0

        def add(self, result):
            self.most = max(self.most, len(result.persons))

        def save(self, summary):
            (self.folder / "head count.txt").write_text(f"{self.most} in {summary.num_frames}")

    write_video(video := tmp_path / "a.mp4")
    assert detect(video, "--format", "count") == 1
    assert "no output format 'count'" in capsys.readouterr().err
    monkeypatch.setitem(WRITERS, "count", Headcount)
    assert detect(video, "--format", "count") == 0
    assert (tmp_path / "out/a/head count.txt").read_text() == "1 in 6"


def test_a_batch_as_people_have_it(detect, tmp_path, capsys):
    inputs, out = tmp_path / "in", tmp_path / "out"
    write_video(inputs / "é 跳.mp4", (48, 64))
    write_video(inputs / "one.mp4", count=1)
    write_video(inputs / "one.mov")
    write_video(inputs / os.fsdecode(b"caf\xe9.mp4"))
    write_video(whole := tmp_path / "one.mp4", count=40)
    (inputs / "cut.mp4").write_bytes(whole.read_bytes()[: whole.stat().st_size * 2 // 3])
    (inputs / "bad.mp4").write_text("no video")
    (inputs / "day/frames").mkdir(parents=True)
    for name in ("9.png", "10.png", "._9.png"):
        Image.new("L", (33, 21)).save(inputs / "day/frames" / name)

    for _ in range(2):
        assert detect(inputs, whole) == 1
        told, errors = capsys.readouterr()
        assert "2 of 8 videos" in errors and "bad.mp4 cannot" in errors and "cut.mp4" in errors
        assert visible(out) == ["caf�", "cut", "day_frames", "one", "one-2", "one-3", "é 跳"]
    assert told.count("done earlier") == 7
    for name in visible(out):
        summary = read_events(out / name / "events.json")
        assert visible(out / name) == FILES and bool(summary.incomplete) == (name == "cut")
        assert len(probe(out / name / "annotated.mp4").times) == summary.num_frames
    assert read_results(out / "day_frames/results.csv").video_names == ("day/frames",)


def test_only_the_same_video_and_options_are_skipped(detect, tmp_path, capsys):
    def is_skipped(*options):
        assert detect(tmp_path, *options) == 0  # This folder holds the outputs too.
        return "done earlier" in capsys.readouterr().out

    write_video(tmp_path / "a.mp4")
    assert [is_skipped(), is_skipped()] == [False, True]
    (tmp_path / "out/a/annotated.mp4").unlink()
    assert not is_skipped()
    write_video(tmp_path / "a.mp4", count=7)
    assert [is_skipped(), is_skipped("--min-score", 0.9), is_skipped("--no-video")] == [False] * 3
    assert visible(tmp_path / "out") == ["a"] and visible(tmp_path / "out/a") == FILES[1:]


@pytest.mark.parametrize("name", ["../up", "..", "/root", "mine", "link", "é" * 200])
def test_a_name_reaches_nothing_else(inferencer, video, tmp_path, name):
    out = tmp_path / "out"
    (out / "mine").mkdir(parents=True)
    shutil.copy(video, out / "mine/annotated.mp4")
    (out / "link").symlink_to(tmp_path / "elsewhere")
    folder = detect_to_folder(inferencer, video, out, name=name, draw=False).folder
    assert folder.resolve().parent == out and visible(tmp_path) == ["out"]
    assert visible(out / "mine") == ["annotated.mp4"]


def test_ctrl_c_leaves_valid_files_and_a_rerun_finishes(
    inferencer, video, tmp_path, monkeypatch, request
):
    # A background job starts with the signal ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))

    def interrupt(bar, _):
        if not bar.n:
            bar.n = 1
            signal.raise_signal(signal.SIGINT)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("tqdm.tqdm.update", interrupt)
        detect_to_folder(inferencer, video, tmp_path)
    summary = read_events(tmp_path / "test_000/events.json")
    assert 0 < summary.num_frames < 32 and "stopped" in summary.incomplete
    assert read_results(tmp_path / "test_000/results.csv").frame.max() == summary.num_frames - 1
    with VideoReader(tmp_path / "test_000/annotated.mp4") as drawn:
        assert len(list(drawn)) == summary.num_frames and not drawn.damage
    again = detect_to_folder(inferencer, video, tmp_path)
    assert not again.reused and again.summary.num_frames == 32 and visible(tmp_path) == ["test_000"]


@pytest.mark.parametrize("step", ["annotated_video.draw_result", "timeline_page.write_timeline"])
def test_a_full_disk_leaves_the_earlier_outputs(inferencer, video, tmp_path, monkeypatch, step):
    def fail(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    folder = detect_to_folder(inferencer, video, tmp_path, draw=False).folder
    before = {path: path.read_bytes() for path in folder.iterdir()}
    monkeypatch.setattr(f"hit_mmaction.outputs.{step}", fail)
    with pytest.raises(OSError, match="No space"):
        detect_to_folder(inferencer, video, tmp_path)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
    assert [path for path in tmp_path.iterdir() if path.is_dir()] == [folder]


def test_a_kill_leaves_nothing_under_a_final_name(inferencer, video, tmp_path):
    script = """
import os, pathlib, sys
from hit_mmaction.outputs.output_folder import OutputFolder, locked
out = pathlib.Path(sys.argv[1])
with locked(out), OutputFolder(out, "test_000", "source").staging() as stage:
    (stage / "cvat.xml").write_text("half")
    os.kill(os.getpid(), 9)
"""
    assert subprocess.run([sys.executable, "-c", script, tmp_path]).returncode == -9
    assert visible(tmp_path) == []
    assert visible(detect_to_folder(inferencer, video, tmp_path).folder) == FILES


def test_two_runs_on_one_folder_are_refused(detect, video, tmp_path, capsys):
    with FileLock(tmp_path / "out/.hit-detect.lock"):
        assert detect(video) == 1
    assert "Another `hit detect`" in capsys.readouterr().err
