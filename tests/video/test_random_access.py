import multiprocessing
from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from hit_mmaction.errors import InputError
from hit_mmaction.video import cursor
from hit_mmaction.video.decoder import Decoder
from hit_mmaction.video.random_access import probe, read_frames
from hit_mmaction.video.reader import VideoReader

LENGTH, SIZE = 300, (32, 24)
UNEVEN = np.cumsum([0, *np.random.default_rng(0).integers(1, 4, LENGTH - 1)]).tolist()
# These have no timestamps to trust, or no key frames.
READ_FROM_THE_START = ("raw.h264", "mpeg2.mpg", "intra_refresh.mp4")
KINDS = {
    "h264.mp4": dict(g="24"),
    "open_gop.mp4": {"x264-params": "open-gop=1:keyint=24:b-adapt=0:scenecut=0"},
    "intra_refresh.mp4": {"x264-params": "intra-refresh=1:keyint=24"},
    "uneven.mkv": dict(g="24", stamps=UNEVEN),
    "h264.ts": dict(g="24"),
    "h264.avi": dict(g="24"),
    "raw.h264": dict(g="24"),
    "hevc.mkv": {"codec": "libx265", "x265-params": "keyint=24:log-level=none:pools=none"},
    "vp9.webm": {"codec": "libvpx-vp9", "g": "24", "deadline": "realtime", "cpu-used": "8"},
    "vp8.webm": dict(codec="libvpx", g="24", deadline="realtime"),
    "mpeg2.mpg": dict(codec="mpeg2video", g="12", bf="2"),
    "dropped.avi": dict(codec="mpeg4", g="12", stamps=UNEVEN),
    "b_frames.avi": dict(codec="mpeg4", g="12", bf="2"),
    "packed.avi": dict(codec="mpeg4", g="12", bf="2"),
    "trimmed.mp4": dict(g="24", stamps=range(-10, LENGTH - 10)),
}


def pack_b_frames(path):
    """Store each first B-frame with the frame before it and add a placeholder, as DivX does."""
    with av.open(path) as source:
        packets = [(bytes(p), p.is_keyframe) for p in source.demux() if p.size]
    chunks, owes_placeholder = [], False
    for data, is_key in packets:
        is_b = data[data.index(b"\0\0\1\xb6") + 4] >> 6 == 2
        if is_b and not owes_placeholder:
            chunks[-1][0] += data
        else:
            if owes_placeholder and not is_b:
                chunks.append([b"\0\0\1\xb6\x50\x4f", False])
            chunks.append([data, is_key])
        owes_placeholder = is_b
    if owes_placeholder:
        chunks.append([b"\0\0\1\xb6\x50\x4f", False])
    chunks[0][0] = chunks[0][0].replace(b"\0\0\1\xb3", b"\0\0\1\xb2DivX503b1393p\0\0\1\xb3", 1)
    assert len(chunks) == len(packets) and b"DivX" in chunks[0][0]
    with av.open(path, "w") as target:
        stream = target.add_stream("mpeg4", rate=25, width=64, height=48)
        for number, (data, is_key) in enumerate(chunks):
            packet = av.Packet(data)
            packet.stream, packet.is_keyframe, packet.time_base = stream, is_key, Fraction(1, 25)
            packet.pts = packet.dts = number
            target.mux(packet)


def read_in_order(path):
    with VideoReader(path) as reader:
        frames = list(reader)
    assert reader.damage is None
    return [frame.time for frame in frames], np.stack([frame.rgb(SIZE) for frame in frames])


@pytest.fixture(scope="module", params=KINDS)
def video(request, tmp_path_factory, encode):
    path = encode(tmp_path_factory.mktemp("video") / request.param, LENGTH, **KINDS[request.param])
    if path.stem == "packed":
        _, unpacked = read_in_order(path)
        pack_b_frames(path)
        assert np.array_equal(read_in_order(path)[1], unpacked)
    return path, *read_in_order(path)


@pytest.fixture
def decoded(monkeypatch):
    """Gains an item for each picture that is decoded."""
    stamps, decode = [], Decoder.pictures

    def counting(self):
        for picture in decode(self):
            stamps.append(picture.serial)
            yield picture

    monkeypatch.setattr(Decoder, "pictures", counting)
    return stamps


def test_probe_gives_the_times_that_were_written(video):
    path, times, _ = video
    written = np.array(KINDS[path.name].get("stamps", range(LENGTH)))
    written = written[written >= 0]
    assert times == pytest.approx((written - written[0]) / 25, abs=1e-3)
    assert probe(path).times.tolist() == times and probe(path).size == (64, 48)


@settings(max_examples=10)
@given(st.lists(st.tuples(st.integers(0, LENGTH - 20), st.integers(0, 3)), min_size=4, max_size=6))
def test_any_requests_give_the_pixels_of_reading_in_order(video, requests):
    path, _, frames = video
    for start, step in requests:
        indices = start + step * np.arange(8)
        assert np.array_equal(
            read_frames(path, indices, SIZE), frames.take(indices, 0, mode="clip")
        )


def test_far_jumps_seek(video, decoded):
    path, _, frames = video
    probe(path)
    for index in range(280, 70, -13):
        decoded.clear()
        assert np.array_equal(read_frames(path, [index], SIZE)[0], frames[index])
        assert len(decoded) < 80 or path.name in READ_FROM_THE_START


@pytest.mark.parametrize("budget", [1 << 28, 100_000])
def test_overlapping_requests_decode_each_frame_once(
    tmp_path, encode, decoded, monkeypatch, budget
):
    monkeypatch.setattr(cursor, "_MAX_BYTES", budget)
    path = encode(tmp_path / "a.mp4", 120, g="10")
    _, frames = read_in_order(path)
    decoded.clear()
    for middle in range(120):
        indices = np.maximum(middle + np.arange(-16, 16, 2), 0)
        assert np.array_equal(
            read_frames(path, indices, SIZE), frames.take(indices, 0, mode="clip")
        )
    assert len(decoded) == 120


def test_probe_decodes_one_frame(tmp_path, encode, decoded):
    assert len(probe(encode(tmp_path / "a.mp4", 50)).times) == 50 and len(decoded) == 1


def test_bad_requests(tmp_path, encode):
    path = encode(tmp_path / "a.mp4", 10)
    for index in (45, 5000):
        with pytest.raises(InputError, match=rf"a\.mp4: frame {index} .*\(10 frames"):
            read_frames(path, [index], SIZE)
    with pytest.raises(ValueError, match="never decrease"):
        read_frames(path, [2, 1], SIZE)
    with pytest.raises(InputError, match="does not exist"):
        read_frames(tmp_path / "b.mp4", [0], SIZE)
    assert read_frames(path, [], SIZE).shape == (0, 24, 32, 3)


def test_a_forked_process_leaves_its_parent_undisturbed(tmp_path, encode):
    noise = np.random.default_rng(0).integers(0, 256, (60, 48, 64, 3), np.uint8)
    path = encode(tmp_path / "a.mp4", noise, qp="0", preset="ultrafast")
    _, frames = read_in_order(path)
    read_frames(path, [0], SIZE)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        in_child = pool.apply_async(read_frames, (path, range(60), SIZE)).get(60)
    assert np.array_equal(in_child, frames)
    assert np.array_equal(read_frames(path, range(60), SIZE), frames)


def test_a_folders_frames_by_number(tmp_path):
    for number in (1, 3, 10):
        Image.new("L", (8, 6), number).save(tmp_path / f"{number}.png")
    assert read_frames(tmp_path, [0, 0, 1, 2, 6])[:, 0, 0, 0].tolist() == [1, 1, 3, 10, 10]
    assert probe(tmp_path, fps=2).times.tolist() == [0, 0.5, 1]
    with pytest.raises(InputError, match="past the end"):
        read_frames(tmp_path, [40])


def test_real_videos(shared):
    for path in (shared / "data/videos/gym.mp4", min(shared.glob("data/ucf/videos/Walk*/*.avi"))):
        times, frames = read_in_order(path)
        assert probe(path).times.tolist() == times
        for index in (len(times) - 1, 70, 3):
            assert np.array_equal(read_frames(path, [index], SIZE)[0], frames[index])
