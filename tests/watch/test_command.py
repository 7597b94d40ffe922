import json
import shutil
from datetime import datetime, timezone

import pytest

from hit_mmaction.apis import inferencer as inferencer_module
from hit_mmaction.cli.main import main
from hit_mmaction.datasets.formats.events_file import read_events
from hit_mmaction.perception import networks
from hit_mmaction.video.reader import VideoReader
from tests.watch.stand_ins import LYING, BlockDetector, film, shape_model, web_server


@pytest.fixture(autouse=True)
def _stand_in_models(monkeypatch):
    monkeypatch.setattr(inferencer_module, "load_model", lambda *_, **__: shape_model())
    monkeypatch.setattr(networks, "_load_detector", lambda *_: BlockDetector())


def test_cameras_from_a_file_reach_the_screen_the_disk_and_the_webhook(
    fall, tmp_path, capsys, monkeypatch
):
    posted = []

    def answer(request):
        if request.command == "POST":
            posted.append(request.record)
        request.reply(200 if request.command == "POST" else 401)

    shutil.copy(fall, tmp_path)
    monkeypatch.setenv("TOKEN", "hunter2")
    with web_server(answer) as host:
        (tmp_path / "cameras.yaml").write_text(
            f"""
            model: shapes
            out: stored
            webhook: http://{host}/${{TOKEN}}
            min-score: {{lying: 0.99}}
            min-duration: 60
            cameras:
              007:
                source: fall.mp4
                zones:
                  door: [[0, 0], [20, 0], [20, 96], [0, 96]]
                  floor: [[0, 0.5], [1, 0.5], [1, 1], [0, 1]]
              masked:
                source: fall.mp4
                ignore: {{all: [[0, 0], [128, 0], [128, 96], [0, 96]]}}
              gone: missing.mp4
            """
        )
        before = datetime.now(timezone.utc)
        own = "--min-score", "0.5", "--min-duration", "0.3"  # even at its default value
        status = main(["watch", str(tmp_path / "cameras.yaml"), str(fall), *own])
    out, err = capsys.readouterr()
    records = [json.loads(line) for line in out.splitlines()]
    assert status == 1 and "hunter2" not in out + err
    assert posted == records and (tmp_path / "stored/events.jsonl").read_text() == out
    assert len({record["id"] for record in records}) == len(records)

    def of(camera):
        return [record for record in records if record["camera"] == camera]

    assert [record["type"] for record in of("gone")] == ["camera_down"]
    assert [record["type"] for record in of("masked")] == ["camera_up"]
    for camera, zone in (("007", "floor"), ("fall", None)):
        up, start, end = of(camera)
        assert (up["type"], start["type"], end["type"]) == ("camera_up", "start", "end")
        assert (start["action"], start["zone"], end["zone"]) == ("lying", zone, zone)
        assert start["video_time"] == pytest.approx(1, abs=0.35) and start["event"] == end["event"]
        assert end["video_time"] == pytest.approx(2, abs=0.55)
        began = datetime.fromisoformat(start["time"].replace("Z", "+00:00"))
        assert (began - before).total_seconds() >= start["video_time"] - 0.01
        assert len(list(VideoReader(tmp_path / "stored" / start["clip"]))) == 30
        assert f"{camera}: 30 of 30 frames" in err


def test_zones_in_detect(tmp_path):
    left, right = (4, 60, 50, 88), (70, 60, 120, 88)
    video = film(tmp_path / "two.mp4", [[left, right]] * 12)
    (zones := tmp_path / "zones.yaml").write_text(
        "zones:\n  bed: [[0, 0], [60, 0], [60, 96], [0, 96]]\n"
    )

    def events(*options):
        command = ["detect", video, "--model", "shapes", "--out", tmp_path / "out", "--no-video"]
        assert main([*map(str, command), *options]) == 0
        return [event.zone for event in read_events(tmp_path / "out/two/events.json").events]

    assert events() == [None, None]
    assert sorted(events("--zones", str(zones)), key=str) == [None, "bed"]
    zones.write_text(zones.read_text().replace("zones", "ignore"))
    assert events("--zones", str(zones)) == [None]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "lists no cameras"),
        ("cameras:\n  a: URL\n  a: URL", "line 3: this name is used twice"),
        ("cameras:\n\ta: URL", "line 2"),
        ("cameras:\n  a: URL: x", "line 2"),
        ("cameras:\n  URL:", "a URL stands where a name should"),
        ("cameras:\n  a: {url: URL}", "unknown field `url`"),
        ("cameras:\n  a: URL${UNSET_NAME}", "UNSET_NAME is not set"),
        ("cameras:\n  a: {source: URL, zones: {b: [[0, 0], [1, 1]]}}", "three or more"),
        ("cameras:\n  a: {source: URL, zones: {b: [1, 2, 3]}}", "zone 'b'"),
        ("cameras: [URL]\nwebhok: URL", "'webhok' is no option"),
        ("cameras: [URL]\nwebhook: URL", "no web address"),
        ("cameras: [URL]\ndisk_limit: 10", "with its unit"),
        ("cameras: [URL]\nevery: often", "cameras.yaml: every: invalid int"),
        ("cameras: [URL]\nblur: URL", "bodies or faces"),
        ("cameras: [URL]", "Say what to look for"),
        ("cameras: [a.mp4]", "does not exist"),
        ("cameras: &a [*a]", "above the limit"),
        ("cameras: !!python/object/apply:os.getcwd []", "line 1"),
    ],
)
def test_a_bad_file_is_refused_without_its_passwords(tmp_path, capsys, text, message):
    path = tmp_path / "cameras.yaml"
    path.write_text(text.replace("URL", "rtsp://me:hunter2@127.0.0.1/hall"))
    assert main(["watch", str(path)]) == 1
    out, err = capsys.readouterr()
    assert message in err and "hunter2" not in err and not out


def test_a_zone_for_another_size_is_told(tmp_path, capsys):
    video = film(tmp_path / "a.mp4", [LYING])
    (zones := tmp_path / "zones.yaml").write_text("zones: {a: [[900, 0], [990, 0], [990, 50]]}")
    options = ["--model", "shapes", "--zones", zones, "--out", tmp_path]
    assert main(["watch", *map(str, [video, *options])]) == 1
    assert "outside the 128x96" in json.loads(capsys.readouterr().out)["reason"]
