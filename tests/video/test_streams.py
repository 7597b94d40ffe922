import base64
import functools
import http.server
import io
import threading
import time
import traceback
from types import SimpleNamespace

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from hit_mmaction.errors import InputError
from hit_mmaction.video import sources
from hit_mmaction.video.live import ReadAhead
from hit_mmaction.video.reader import VideoReader
from hit_mmaction.video.sources import short_name, source_name


class Handler(http.server.SimpleHTTPRequestHandler):
    """Serves files; under /endless/ with no length, and under /locked/ only with the password."""

    def do_GET(self):
        _, kind, *rest = self.path.split("/")
        password = "Basic " + base64.b64encode(b"me:p@s/s#w?d").decode()
        if kind == "locked" and self.headers["Authorization"] != password:
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="camera"')
            self.end_headers()
        elif kind == "mjpeg":
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            Image.new("RGB", (64, 48)).save(jpeg := io.BytesIO(), "JPEG")
            head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n"
            for number in range(80):
                time.sleep(0.1 * (number > 60))
                self.wfile.write(head % jpeg.tell() + jpeg.getvalue() + b"\r\n")
        else:
            self.endless, self.path = kind == "endless", "/" + (rest or [kind])[-1]
            super().do_GET()

    def send_header(self, name, value):
        if name != "Content-Length" or not self.endless:
            super().send_header(name, value)

    def log_message(self, *_):
        pass


@pytest.fixture
def host(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = functools.partial(Handler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def playlist(tmp_path, encode):
    """150 frames, in three segments of two seconds."""
    path, source = tmp_path / "a.m3u8", encode(tmp_path / "a.ts", 150, g="50", sc_threshold="0")
    with av.open(source) as whole, av.open(path, "w") as out:
        stream = out.add_stream_from_template(whole.streams.video[0])
        for packet in whole.demux():
            if packet.size:
                packet.stream = stream
                out.mux(packet)
    return path


@pytest.mark.parametrize(
    ("path", "is_live"), [("a.m3u8", False), ("a.ts", False), ("endless/a.ts", True)]
)
def test_only_what_has_no_end_is_live(host, playlist, path, is_live):
    with VideoReader(f"http://{host}/{path}") as reader:
        assert [frame.time for frame in reader] == pytest.approx(np.arange(150) / 25)
    assert reader.is_live == reader.passes_once == is_live
    assert "connection was closed" in reader.damage if is_live else reader.damage is None


@pytest.mark.parametrize("segment", [1, 2])
def test_a_playlists_missing_segment_is_told(host, playlist, segment):
    playlist.with_name(f"a{segment}.ts").unlink()
    with VideoReader(f"http://{host}/a.m3u8") as reader:
        frames = list(reader)
    assert len(frames) == 100 and reader.damage
    assert frames[-1].index == (149 if segment == 1 else 99)


def test_live_hls_loses_nothing_in_its_bursts(host, playlist):
    finished = playlist.read_text()
    playlist.write_text(finished.replace("#EXT-X-ENDLIST", ""))
    with VideoReader(f"http://{host}/a.m3u8") as reader:
        assert reader.is_live
        playlist.write_text(finished)
        with ReadAhead(reader, 2, drop=True, patience=reader.patience) as frames:
            numbers = [time.sleep(0.002) or frame.index for frame in frames]
    assert numbers == list(range(150)) and reader.damage is None


def test_motion_jpeg_is_live_and_timed_as_it_arrives(host):
    with VideoReader(f"http://{host}/mjpeg", default_fps=1000) as reader:
        times = [frame.time for frame in reader]
    assert reader.is_live and len(times) == 80 and (np.diff(times) > 0).all()
    assert times[-1] > 0.1  # At the fallback rate, they would last 0.08 s.
    with VideoReader(f"http://{host}/mjpeg", 10) as reader:
        assert [frame.time for frame in reader] == pytest.approx(np.arange(80) / 10)


def test_an_awkward_password_opens_the_stream(host, playlist):
    with VideoReader(f"http://me:p@s/s#w?d@{host}/locked/a.ts") as reader:
        assert len(list(reader)) == 150 and reader.name == f"http://{host}/.../a.ts"


@pytest.mark.parametrize("scheme", ["http", "htp"])
def test_errors_hold_no_secret(host, capfd, scheme):
    url = f"{scheme}://me:hunter2@{host}/hunter2/gone.ts?key=hunter2"
    with pytest.raises(InputError, match=host) as caught:
        VideoReader(url)
    assert caught.value.__context__ is None
    assert "hunter2" not in "".join(
        [*traceback.format_exception(caught.value), *capfd.readouterr()]
    )


@pytest.mark.parametrize(
    ("url", "shown", "short"),
    [
        ("rtsp://cam1/hall", "rtsp://cam1/hall", "hall"),
        ("rtsp://a:b@cam1:554/h264Preview_01_main", "rtsp://cam1:554/h264Preview_01_main", None),
        ("rtsp://[::1]/Streaming/Channels/101?x=y", "rtsp://[::1]/Streaming/Channels/101", "101"),
        ("rtsp://10.0.0.2/user=admin&password=x&channel=1.sdp", "rtsp://10.0.0.2", "10.0.0.2"),
        ("rtsp://cam:554/user=admin_password=x_channel=1", "rtsp://cam:554", "cam_554"),
        ("rtsp://cam/hall;pwd=a/b", "rtsp://cam/hall", "hall"),
        ("rtsp://cam/live/password/abc", "rtsp://cam/live", "live"),
        ("rtsps://nvr:7441/aB3dE5gH7jK9mN1p?enableSrtp", "rtsps://nvr:7441", None),
        ("rtmp://site/live/abcd", "rtmp://site/live", "live"),
        ("srt://site:9000?passphrase=a@b&streamid=c", "srt://site:9000", None),
        ("https://site/hls/abc/index.m3u8", "https://site/.../index.m3u8", "site"),
        ("https://site/9f8a7b6c5d4e3f2a.m3u8", "https://site", "site"),
        ("https://site/2024-05-01_gate2.mp4#t=1", "https://site/2024-05-01_gate2.mp4", None),
    ],
)
def test_names_of_streams(url, shown, short):
    assert source_name(url) == shown and short in (None, short_name(url))


@given(st.text("XYZ19@/#?:;&%! ", min_size=1))
def test_no_part_of_a_password_shows(password):
    assert source_name(f"rtsp://admin:{password}@cam/hall") == "rtsp://cam/hall"
    assert source_name(f"rtsp://cam/user=admin&password={password}") == "rtsp://cam"


def test_on_windows_a_cameras_number_becomes_its_name(monkeypatch):
    kinds = dict(microphone="audio", front="video", back="video")
    devices = [SimpleNamespace(name=n, description=n, media_types=[kinds[n]]) for n in kinds]
    monkeypatch.setattr(sources, "_CAMERA_FORMAT", "dshow")
    monkeypatch.setattr(av, "enumerate_input_devices", lambda _: devices)
    monkeypatch.setattr(av, "open", lambda address, **_: address)
    assert sources.open_container(1) == "video=back"
    with pytest.raises(InputError, match="0 is front, 1 is back"):
        sources.open_container(2)


def test_a_url_without_its_scheme_shows_no_password():
    with pytest.raises(InputError) as refusal:
        VideoReader("admin:hunter2@127.0.0.1/hall")
    assert "hunter2" not in f"{refusal.value} {source_name('admin:hunter2@127.0.0.1/hall')}"
