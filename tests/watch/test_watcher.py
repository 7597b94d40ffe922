import itertools
import shutil
import threading
import time
from collections import Counter
from pathlib import Path

import numpy as np
import psutil
import pytest

from hit_mmaction.errors import InputError
from hit_mmaction.structures.zones import Zone
from hit_mmaction.video import demuxer, sources
from hit_mmaction.video.reader import VideoReader
from hit_mmaction.watch import camera_run, pace, watcher
from hit_mmaction.watch.camera_file import plan_watch
from hit_mmaction.watch.cameras import Camera
from hit_mmaction.watch.event_log import read_records
from tests.watch.stand_ins import LYING, STANDING, BlockDetector, film, inferencer, web_server


@pytest.fixture(scope="module")
def lying(tmp_path_factory):
    return film(tmp_path_factory.mktemp("videos") / "lying.ts", [LYING] * 80).read_bytes()


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_camera_that_refuses_breaks_or_stalls_comes_back_and_leaks_nothing(
    lying, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(camera_run, "_LONGEST_PAUSE", 0.01)
    for module in (sources, demuxer):
        monkeypatch.setattr(module, "LONGEST_SILENCE", 2.0)
    fates, done = itertools.chain(["refuse"] * 3, ["stall"], itertools.repeat("break")), []

    def answer(request):
        if (fate := next(fates)) == "refuse":
            return request.reply(503)
        request.reply(200, lying)
        if fate == "stall":
            until(lambda: len(done) >= 5)

    def held():
        return np.array([psutil.Process().num_threads(), psutil.Process().num_fds()])

    models, levels = inferencer(), []
    with web_server(answer) as host:
        threads = set(threading.enumerate())
        for record in models.watch(f"http://me:hunter2@{host}/hall.ts?key=hunter2", out=tmp_path):
            done.append(record)
            levels += [held()] * (record.type == "camera_down")
            if len(done) == 41:
                break
        until(lambda: set(threading.enumerate()) <= threads)
    cycle = ["camera_up", "start", "end", "camera_down"]
    assert [record.type for record in done] == ["camera_down", *cycle * 10]
    assert "silent" in done[4].reason and "closed" in done[8].reason and done[3].reason
    assert [record.track for record in done if record.type == "start"] == [*range(10)]
    assert (np.min(levels[-3:], 0) <= np.max(levels[2:5], 0)).all()
    assert "hunter2" not in caplog.text + (tmp_path / "events.jsonl").read_text()


def test_what_a_kill_leaves_can_be_read_and_the_next_run_settles_it(lying, tmp_path, monkeypatch):
    monkeypatch.setattr("hit_mmaction.watch.webhook._CLOSING_TIME", 0.1)
    monkeypatch.setattr(watcher, "_CLOSING_TIME", 0.1)
    posted, state = [], dict(status=503)

    def answer(request):
        if request.command == "GET":
            request.reply(200, lying)
            return until(lambda: state["status"] == 200)
        posted.extend([request.record] * (state["status"] == 200))
        request.reply(state["status"])

    def frames_left_by_a_kill():
        shutil.copytree(tmp_path / "live", killed, dirs_exist_ok=True)
        try:
            return len(list(VideoReader(killed / start.clip)))
        except InputError:
            return 0

    models, killed = inferencer(), tmp_path / "killed"
    with web_server(answer) as host:
        hook = f"http://{host}"
        with models.watch(f"{hook}/hall.ts", out=tmp_path / "live", webhook=hook) as watch:
            records = iter(watch)
            up, start = next(records), next(records)
            with pytest.raises(InputError, match="Another `hit watch`"):
                models.watch("none.mp4", out=tmp_path / "live")
            until(lambda: frames_left_by_a_kill() >= 55)  # of 80
            watch.stop()
            assert [(each.type, each.reason) for each in records] == [
                ("end", "Watching was stopped.")
            ]
        assert list(read_records(killed / "events.jsonl")) == [up, start]
        with (killed / "events.jsonl").open("ab") as file:
            file.write(start.json()[:50])  # as after a power cut

        state["status"] = 200
        monkeypatch.undo()
        end, down = models.watch("none.mp4", out=killed, webhook=hook)
        assert (end.type, end.event) == ("end", start.event) and "killed" in end.reason
        (again,) = models.watch("none.mp4", out=killed, webhook=hook)
    assert list(read_records(killed / "events.jsonl")) == [up, start, end, down, again]
    assert [record["id"] for record in posted] == [r.id for r in (up, start, end, down, again)]


def test_a_slow_machine_says_so_and_looks_less_often_at_every_camera(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(pace, "_WINDOW", 2.0)
    video, detector = film(tmp_path / "a.mp4", [STANDING] * 10 + [LYING] * 40), BlockDetector(0.35)
    watch = inferencer(detector).watch(dict.fromkeys("abcd", video))
    assert sorted(record.camera for record in watch if record.type == "start") == [*"abcd"]
    assert {(each.frames, each.results) for each in watch.status.values()} == {(50, 50)}
    looks = Counter(detector.looks).values()
    assert max(looks) < 15 and max(looks) - min(looks) <= 2
    assert caplog.text.count("too slow") == 1


@pytest.mark.parametrize("blur", [None, "bodies", "faces"])
def test_blur_hides_people_from_their_first_frame_and_in_ignored_zones(tmp_path, blur):
    walker = [(4 + 2 * step, 4, 24 + 2 * step, 56) for step in range(17)]
    boxes = [[(70, 64, 120, 92), *each] for each in [*[[]] * 3, *zip(walker)]]
    masked = Zone("window", [(0, 0), (64, 0), (64, 96), (0, 96)], ignore=True)
    camera = Camera(film(tmp_path / "a.mp4", boxes), "../a", [masked])
    _, start, _ = inferencer().watch(camera, out=tmp_path / "out", blur=blur, record="all")
    clips = sorted((tmp_path / "out").glob("*/*/*.mp4"))
    assert clips[0] == tmp_path / "out" / start.clip and len(clips) == 2

    def is_sharp(image, left, top, right, bottom):
        patch = image[top + 2 : bottom - 2, left + 2 : right - 2, 1].astype(int)
        return np.median(abs(patch[:, 2:] - patch[:, :-2])) > 50

    for clip in clips:
        for frame, (lies, *walks) in zip(VideoReader(clip), boxes, strict=True):
            assert is_sharp(frame.rgb(), *lies) == (not blur)
            for left, top, right, bottom in walks:
                assert is_sharp(frame.rgb(), left, top, right, top + 14) == (not blur)
                assert is_sharp(frame.rgb(), left, top + 30, right, bottom) == (blur != "bodies")


def test_blur_hides_someone_who_passes_between_two_late_looks(tmp_path):
    video = film(tmp_path / "a.mp4", [[]] * 5 + [STANDING] * 5 + [[]] * 30)
    list(inferencer(BlockDetector(4.0)).watch(video, out=tmp_path, blur="faces", record="all"))
    (clip,) = tmp_path.glob("recordings/*/*.mp4")
    left, top, right, bottom = STANDING
    shown = np.array([frame.rgb()[top:bottom, left:right, 1] for frame in VideoReader(clip)], int)
    assert shown[7].mean() > 80 and np.median(abs(shown[7, :, 2:] - shown[7, :, :-2])) < 20


def test_only_the_seconds_around_events_are_recorded(tmp_path, monkeypatch):
    monkeypatch.setattr("hit_mmaction.video.reader._PATIENCE", 600)  # It is played fast.
    boxes = [STANDING] * 200 + [LYING] * 20 + [STANDING] * 200 + [LYING] * 400 + [STANDING] * 80
    video, records = film(tmp_path / "a.ts", boxes).read_bytes(), []
    with web_server(lambda request: request.reply(200, video)) as host:
        watch = inferencer().watch(f"http://{host}/a.ts", out=tmp_path / "out")
        records = list(itertools.takewhile(lambda record: record.type != "camera_down", watch))
        watch.close()
    ends = [record for record in records if record.type == "end"]
    assert [end.duration for end in ends] == pytest.approx([2, 40], abs=0.6)
    lengths = [len(list(VideoReader(tmp_path / "out" / end.clip))) / 10 for end in ends]
    assert lengths == pytest.approx([5 + ends[0].duration + 5, 30], abs=0.25)


def test_cameras_get_names_of_their_own():
    given = ["rtsp://a:b@one/live", "rtsp://two:8554/live", "x/hall.mp4", Path("y/hall.mp4"), 0]
    names = [camera.name for camera in plan_watch([*given, Camera("z.mp4", "hall")]).cameras]
    assert names == ["one-live", "two_8554-live", "hall-2", "hall-3", "camera 0", "hall"]
    with pytest.raises(InputError, match="Two cameras"):
        plan_watch([Camera(0, "a"), Camera(1, "a")])


@pytest.mark.parametrize(
    "listed",
    ["{no: a.mp4}", "[no: a.mp4]", "[{name: no, source: a.mp4}]", "{no: {source: a.mp4}}"],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_the_ways_to_write_a_file_of_cameras_agree(tmp_path, listed, encoding):
    text = f"blur: Yes\r\nrecord: all\r\nignore: {{tv: [[0,0],[9,0],[9,9]]}}\r\ncameras: {listed}"
    (path := tmp_path / "Cameras.YML").write_text(text, encoding)
    (camera,), options, _ = plan_watch(path, record="none")
    tv = Zone("tv", ((0, 0), (9, 0), (9, 9)), ignore=True)
    assert camera == Camera(str(tmp_path / "a.mp4"), "no", (tv,))
    assert (options.blur, options.record) == ("bodies", "none")
