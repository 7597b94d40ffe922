import errno
import gc
import os
import resource
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack, suppress
from fractions import Fraction
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import av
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
from hit_mmaction.errors import InputError
from hit_mmaction.files import digest
from hit_mmaction.inference.detection import Detection
from hit_mmaction.labels.importer import import_labels
from hit_mmaction.labels.options import ImportOptions
from hit_mmaction.outputs import writer_table
from hit_mmaction.outputs.output_writer import OutputWriter
from hit_mmaction.outputs.writer_table import WRITERS
from hit_mmaction.structures.actions import MIN_SCORE
from hit_mmaction.structures.entities import FrameEntities
from hit_mmaction.structures.gaps import Gap
from hit_mmaction.structures.results import FrameResult, PersonResult
from hit_mmaction.video.random_access import probe
from hit_mmaction.video.reader import VideoReader
from hit_mmaction.video.writer import VideoWriter

FILES = ["annotated.mp4", "events.json", "results.csv", "scores.csv.gz", "timeline.html"]


class OnePerson:
    """In place of a detector, for videos that no entity file knows."""

    every, batch_size = None, 1

    def __init__(self, *_):
        pass

    def find(self, frames, size):
        return [FrameEntities(np.float32([[2, 2, size[0] / 2, size[1] - 2, 1]])) for _ in frames]


@pytest.fixture
def detect(checkpoint, tmp_path, monkeypatch):
    monkeypatch.setattr("hit_mmaction.perception.perceivers.NetworkPerception", OnePerson)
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
    for key, xyxy in expected.items():
        assert (abs(imported[key] - xyxy) <= 0.05 * np.tile(xyxy[2:] - xyxy[:2], 2) + 0.01).all()


HEADCOUNT = """
from hit_mmaction.outputs.output_writer import OutputWriter
from hit_mmaction.outputs.writer_table import WRITERS

class Headcount(OutputWriter):
    most = 0

    def add(self, result):
        self.most = max(self.most, len(result.persons))

    def save(self, summary):
        (self.folder / "head count.txt").write_text(f"{self.most} in {summary.num_frames}")

WRITERS["count"] = Headcount
"""


def test_a_format_from_outside_the_package(detect, tmp_path, request, capsys):
    request.addfinalizer(lambda: WRITERS.pop("count", None))
    (module := tmp_path / "headcount.py").write_text(HEADCOUNT)
    write_video(video := tmp_path / "a.mp4")
    assert detect(video, "--format", "count") == 1
    assert "no output format 'count'" in capsys.readouterr().err
    assert detect(video, "--format", "count", "--import", module) == 0
    assert (tmp_path / "out/a/head count.txt").read_text() == "1 in 6"


def test_arrays_give_what_their_file_gives(inferencer, video, tmp_path):
    with VideoReader(video) as reader:
        frames = [frame.rgb() for frame in reader]
    with pytest.raises(InputError, match="frame rate"):
        inferencer(frames)
    with pytest.raises(InputError, match="name="):
        inferencer(frames, fps=15)
    stored = inferencer.write(video, tmp_path)
    given = inferencer.write(iter(frames), tmp_path, fps=15, name="test_000")
    assert visible(given.folder) == FILES and given.folder != stored.folder
    assert given.summary.duration == stored.summary.duration
    from_arrays = inferencer(frames, fps=15, name="test_000")
    for one, other in zip(inferencer(video), from_arrays, strict=True):
        for person, same in zip(one.persons, other.persons, strict=True):
            # A file's frames are scaled before they become RGB.
            assert same.actions == pytest.approx(person.actions, abs=0.05)
    assert len(probe(given.folder / "annotated.mp4").times) == 32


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
        folders = ["caf�", "cut", "day_frames", "one", "one-2", "one-3", "é 跳"]
        assert visible(out) == sorted([*folders, "index.html", "totals.csv"])
    assert told.count("done earlier") == 7
    for name in folders:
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
    assert visible(tmp_path) == [folder.name] and not any(tmp_path.glob(".partial-*"))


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
    folder = detect_to_folder(inferencer, video, tmp_path).folder
    assert visible(folder) == FILES and [*filter(Path.is_dir, tmp_path.iterdir())] == [folder]


@pytest.fixture
def camera(tmp_path):
    """A pipe that gives 40 frames, once."""
    write_video(tmp_path / "whole.mp4", count=40)
    os.mkfifo(pipe := tmp_path / "door.mp4")
    content = (tmp_path / "whole.mp4").read_bytes()

    def feed():
        with suppress(BrokenPipeError):
            pipe.write_bytes(content)

    threading.Thread(target=feed, daemon=True).start()
    return pipe


def assert_usable(folder, frames):
    summary = read_events(folder / "events.json")
    assert summary.num_frames == frames and summary.incomplete
    assert {event.last_frame for event in summary.events} == {frames - 1}  # still going on
    for name in ("results.csv", "scores.csv.gz"):
        assert read_results(folder / name).frame.max() >= frames - 1
    with VideoReader(folder / "annotated.mp4") as drawn:
        return len(list(drawn))


def test_a_live_source_is_usable_at_any_moment(detect, camera, tmp_path, monkeypatch):
    class Photographer(OutputWriter):
        """What is on disk is what a kill would leave."""

        def add(self, result):
            if result.frame == 39:
                shutil.copytree(self.folder, tmp_path / "out/killed")

    monkeypatch.setattr("hit_mmaction.outputs.annotated_video._UNDRAWN_LIVE_RESULTS", 0)
    monkeypatch.setattr(writer_table, "_SAVE_EVERY", 0)
    monkeypatch.setattr(writer_table, "_SAVING_SHARE", np.inf)
    monkeypatch.setitem(WRITERS, "copy", Photographer)
    assert detect(camera, "--format", "copy", "--min-score", 0) == 0
    assert read_events(tmp_path / "out/door/events.json").incomplete is None
    assert detect(tmp_path / "whole.mp4", "--no-video") == 0
    assert assert_usable(tmp_path / "out/killed", 39) > 0


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space"), InputError("No space.")])
def test_an_error_keeps_what_a_live_source_gave(
    detect, camera, tmp_path, monkeypatch, capsys, error
):
    class Failing(OutputWriter):
        def add(self, result):
            if result.frame == 20:
                raise error

    monkeypatch.setitem(WRITERS, "failing", Failing)
    assert detect(camera, "--format", "failing", "--min-score", 0, "--cvat") == 1
    assert f"No space. The results up to 1.3 s are in {tmp_path}" in capsys.readouterr().err
    assert assert_usable(tmp_path / "out/door", 21) == 21
    assert (tmp_path / "out/door/cvat.xml").exists()


def test_a_full_disk_leaves_whole_rows(tmp_path):
    person = PersonResult(0, np.zeros(4), 1, {"wave": 0.5, "run": 0.25})
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with ExitStack() as resources, pytest.raises(OSError, match="too large"):
        writer = WRITERS["csv"](
            tmp_path, SimpleNamespace(name="yard", keeps_large_csv=False), resources
        )
        resources.callback(resource.setrlimit, resource.RLIMIT_FSIZE, limits)
        resource.setrlimit(resource.RLIMIT_FSIZE, (250, limits[1]))
        for frame in range(9):
            writer.add(FrameResult(frame, frame / 2, (person,)))
    assert read_results(tmp_path / "results.csv").frame.tolist() == [0, 0, 1, 1]


def test_what_0_2_0_staged_of_a_camera_is_kept(inferencer, video, tmp_path):
    (stage := tmp_path / ".hit-detect.partial").mkdir()
    (stage / ".hit-detect").write_text("f" * 32)
    (stage / ".partial-0123456789ab.csv").write_text("rows")
    with pytest.warns(UserWarning, match="unfinished"):
        detect_to_folder(inferencer, video, tmp_path, draw=False)
    assert (tmp_path / "unfinished/results.csv").read_text() == "rows"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*.*")}


def test_edited_and_added_files_outlive_every_rerun(detect, tmp_path, capsys):
    write_video(video := tmp_path / "a.mp4")
    detect(video, "--cvat")
    folder = tmp_path / "out/a"
    mine = {"cvat.xml": b"corrected", "events.json": b"{}", "notes.txt": b"mine"}
    for name, content in mine.items():
        (folder / name).write_bytes(content)
    assert detect(video, "--cvat") == 0 and "cvat.xml was edited" in capsys.readouterr().err
    mine["cvat.new.xml"] = b"corrected again"
    (folder / "cvat.new.xml").write_bytes(mine["cvat.new.xml"])
    assert detect(video, "--cvat", "--min-score", 0.9) == 0
    assert (folder / "cvat.new-2.xml").exists()
    assert detect(video, "--no-video", "--min-score", 0.8) == 0
    assert visible(folder) == sorted([*mine, "events.new.json", *FILES[2:]])
    assert contents(folder).items() >= mine.items()
    assert set(read_events(folder / "events.new.json").thresholds.values()) == {0.8}


@pytest.mark.parametrize("was_copied", [False, True])
def test_nothing_in_a_folder_of_0_2_0_is_lost(detect, tmp_path, was_copied):
    write_video(video := tmp_path / "a.mp4")
    (folder := tmp_path / "out/a").mkdir(parents=True)
    (folder / ".hit-detect").write_text(f"{digest(str(video.resolve()))}\n{'0' * 24}\n")
    for name in {*FILES, "cvat.xml"} - {"scores.csv.gz"}:
        (folder / name).write_text(name)
        os.utime(folder / name, (0, 0))
    if not was_copied:
        os.utime(folder / "cvat.xml", (2**32, 2**32))
    before = contents(folder)
    assert detect(tmp_path) == detect(tmp_path, "--no-video") == 0
    assert visible(tmp_path / "out") == ["a"] and read_events(folder / "events.json").num_frames
    assert (contents(folder) | contents(folder / "earlier")).items() >= before.items()
    assert (folder / "cvat.xml").exists() != was_copied


def test_gaps_are_told_and_stored_and_cvat_counts_lost_frames(detect, tmp_path, capsys):
    with av.open(tmp_path / "a.mkv", "w") as file:
        stream = file.add_stream("mjpeg", rate=10, width=64, height=48, pix_fmt="yuvj420p")
        for number in range(20):
            frame = av.VideoFrame.from_ndarray(np.full((48, 64, 3), number, np.uint8))
            frame.pts = number + 600 * (number >= 12)
            (packet,) = stream.encode(frame)
            if number == 4:
                packet.update(bytes(packet.size))
            file.mux(packet)
    for _ in range(2):
        assert detect(tmp_path / "a.mkv", "--cvat") == 1
        told = capsys.readouterr().out
        assert "1 frame lost to damage, 1 gap in the recording at 1.2 s (60.0 s)" in told
    summary = read_events(tmp_path / "out/a/events.json")
    assert summary.gaps == [Gap("damage", 0.4, 0.5, 4, 1), Gap("clock", 1.2, 61.2, 12, 0)]
    assert summary.num_frames == 19
    assert (tmp_path / "out/a/timeline.html").read_text().count('class="gap"') == 2
    assert ElementTree.parse(tmp_path / "out/a/cvat.xml").findtext(".//size") == "20"


def test_the_annotated_video_has_the_true_shape(detect, tmp_path):
    with VideoWriter(tmp_path / "a.mp4", (32, 48), 15, 2.0) as writer:
        writer.write(np.zeros((48, 32, 3), np.uint8))
    assert detect(tmp_path / "a.mp4") == 0
    with av.open(tmp_path / "out/a/annotated.mp4") as file:
        assert file.streams.video[0].display_aspect_ratio == Fraction(64, 48)


def test_no_output_holds_a_password(detect, tmp_path, capsys):
    class Camera(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", (tmp_path / "a.mp4").stat().st_size)
            self.end_headers()
            self.wfile.write((tmp_path / "a.mp4").read_bytes())

        def log_message(self, *_):
            pass

    write_video(tmp_path / "a.mp4")
    with ThreadingHTTPServer(("127.0.0.1", 0), Camera) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        host = f"127.0.0.1:{server.server_port}"
        urls = [
            f"http://{host}/user=admin&password=hunter2",
            f"http://a:hunter2@{host}/b?c=hunter2",
        ]
        assert detect(*urls, "--cvat") == 0
        assert detect(urls[0], "--entities", tmp_path) == 1
        server.shutdown()
    files = [*filter(Path.is_file, (tmp_path / "out").rglob("*"))]
    assert len(visible(tmp_path / "out")) == 4 and "hunter2" not in str(
        [files, capsys.readouterr()]
    )
    assert not any(b"hunter2" in file.read_bytes() for file in files)


def test_a_finished_video_holds_nothing_without_the_garbage_collector(
    inferencer, video, tmp_path, request
):
    def held():
        kinds = (Detection, VideoReader, VideoWriter)
        return sum(type(item) in kinds for item in gc.get_objects()), threading.active_count()

    inferencer.write(video, tmp_path, name="first")
    gc.collect()
    gc.disable()
    request.addfinalizer(gc.enable)
    before = held()
    inferencer.write(video, tmp_path, cvat=True)
    assert held() == before


def test_the_person_threshold_can_be_set(detect, tmp_path, monkeypatch):
    def find(self, frames, size):
        return [FrameEntities(np.float32([[2, 2, 30, 46, 0.4]])) for _ in frames]

    monkeypatch.setattr(OnePerson, "find", find)
    write_video(video := tmp_path / "a.mp4")
    for options, expected in (([], False), (["--min-person-score", 0.3], True)):
        assert detect(video, "--no-video", *options) == 0
        assert bool(read_results(tmp_path / "out/a/results.csv")) == expected


def test_two_runs_on_one_folder_are_refused(detect, video, tmp_path, capsys):
    with FileLock(tmp_path / "out/.hit-detect.lock"):
        assert detect(video) == 1
    assert "Another `hit detect`" in capsys.readouterr().err


def test_one_actions_threshold_can_be_set(detect, checkpoint, tmp_path):
    write_video(video := tmp_path / "a.mp4")
    assert detect(video, "--min-score", "kicks left=0", "--min-score", 1, "--no-video") == 0
    summary = read_events(tmp_path / "out/a/events.json")
    assert sorted(summary.thresholds.values()) == [0] + [1] * 9
    assert {event.action for event in summary.events} == {"kicks left"}
    thresholds = HITInferencer(checkpoint, min_score={"kicks left": 0.8}).thresholds
    assert sorted(thresholds.values()) == [0.25, *[0.5] * 8, 0.8]
