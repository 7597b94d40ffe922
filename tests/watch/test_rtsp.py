"""Against a real RTSP server on loopback, which offers only TCP and asks for a password."""

import itertools
import json
import shutil
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress

import av
import pytest

from hit_mmaction.watch import camera_run
from tests.watch.stand_ins import FPS, LYING, film, inferencer

pytestmark = pytest.mark.skipif(
    not shutil.which("mediamtx"), reason="needs the RTSP server mediamtx, from conda-forge"
)


@contextmanager
def rtsp_camera(folder, port, video):
    """Plays the video in a loop at ``/hall``."""
    settings = dict.fromkeys(["rtmp", "hls", "webrtc", "srt", "api", "metrics"], False) | dict(
        rtspAddress=f"127.0.0.1:{port}",
        rtspTransports=["tcp"],
        authInternalUsers=[
            {"user": "me", "pass": "hunter2", "permissions": [dict(action="read")]},
            dict(user="any", permissions=[dict(action="publish")]),
        ],
        paths=dict(hall={}),
    )
    (folder / "server.yml").write_text(json.dumps(settings))
    ended = threading.Event()

    def publish():
        url, tcp = f"rtsp://127.0.0.1:{port}/hall", dict(rtsp_transport="tcp")
        while not ended.wait(0.1):
            with (
                suppress(av.FFmpegError),  # The server is not there yet, or no longer.
                av.open(video) as source,
                av.open(url, "w", "rtsp", container_options=tcp) as out,
            ):
                stream = out.add_stream_from_template(source.streams.video[0])
                packets = [(bytes(p), p.is_keyframe) for p in source.demux() if p.size]
                began = time.monotonic()
                for number, (content, is_key) in enumerate(itertools.cycle(packets)):
                    if ended.wait(began + number / FPS - time.monotonic()):
                        return
                    packet = av.Packet(content)
                    packet.stream, packet.is_keyframe = stream, is_key
                    packet.time_base = 1 / source.streams.video[0].average_rate
                    packet.pts = packet.dts = number
                    out.mux(packet)

    with subprocess.Popen(["mediamtx", "server.yml"], cwd=folder) as server:
        (publisher := threading.Thread(target=publish)).start()
        try:
            yield
        finally:
            server.kill()
            ended.set()
            publisher.join()


def test_a_camera_is_found_lost_and_found_again(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(camera_run, "_LONGEST_PAUSE", 0.5)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    video, url = film(tmp_path / "a.mp4", [LYING] * 10), f"rtsp://me:hunter2@127.0.0.1:{port}/hall"
    cameras = dict(hall=url, locked=url.replace("hunter2", "hunter3"))
    with inferencer().watch(cameras, out=tmp_path / "out") as watch:
        (timeout := threading.Timer(90, watch.stop)).start()
        try:
            records = (record.type for record in watch if record.camera == "hall")
            assert next(records) == "camera_down"
            for _ in range(2):
                with rtsp_camera(tmp_path, port, video):
                    assert [next(records), next(records)] == ["camera_up", "start"]
                assert [next(records), next(records)] == ["end", "camera_down"]
        finally:
            timeout.cancel()
    assert not watch.status["locked"].frames and "401" in caplog.text
    assert len(list((tmp_path / "out/clips/hall").iterdir())) == 2
    assert "hunter" not in caplog.text + (tmp_path / "out/events.jsonl").read_text()
