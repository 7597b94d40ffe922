import random

import av
import numpy as np
import pytest
from PIL import Image

from hit_mmaction.structures.gaps import Gap
from hit_mmaction.video.random_access import probe, read_frames
from hit_mmaction.video.reader import VideoReader

LENGTH, SIZE = 120, (16, 12)
HEVC = {"codec": "libx265", "x265-params": "keyint=24:log-level=none:pools=none"}
KINDS = {
    **{f"h264.{suffix}": dict(g="24") for suffix in ("mp4", "mkv", "avi", "ts", "flv")},
    "hevc.mp4": HEVC,
    "hevc.ts": HEVC,
    "mpeg4.avi": dict(codec="mpeg4", g="12"),
    "mjpeg.avi": dict(codec="mjpeg", pix_fmt="yuvj420p"),
    "vp9.webm": {"codec": "libvpx-vp9", "g": "24", "deadline": "realtime", "cpu-used": "8"},
}
# Bytes from a packet's position to its content.
HEADERS = {".mkv": 4, ".webm": 4, ".flv": 16}


def zeroed(path, target, packets):
    """A copy without one packet's content, or without all the bytes of a range of packets."""
    with av.open(path) as container:
        places = [(packet.pos, packet.size) for packet in container.demux() if packet.size]
    content = bytearray(path.read_bytes())
    for spoilt in packets:
        if isinstance(spoilt, range):
            start, end = places[spoilt.start][0], places[spoilt.stop][0]
        else:
            start = places[spoilt][0] + HEADERS.get(path.suffix, 0)
            end = start + places[spoilt][1]
        content[start:end] = bytes(end - start)
    (copy := target / path.name).write_bytes(content)
    return copy


def read(path):
    with VideoReader(path) as reader:
        return reader, list(reader)


@pytest.fixture(scope="module", params=KINDS)
def whole(request, tmp_path_factory, encode):
    path = encode(tmp_path_factory.mktemp("whole") / request.param, LENGTH, **KINDS[request.param])
    return path, [frame.rgb(SIZE) for frame in read(path)[1]]


@pytest.mark.parametrize("packets", [[6], [range(30, 33)], [range(41, 61)], [7, 55]], ids=str)
def test_frames_after_damage_keep_their_numbers(whole, tmp_path, monkeypatch, packets):
    path, expected = zeroed(whole[0], tmp_path, packets), whole[1]
    for threads in (1, 5):
        monkeypatch.setattr("hit_mmaction.video.reader.usable_cores", lambda n=threads: n)
        reader, frames = read(path)
        numbers = [frame.index for frame in frames]
        lost = [n for gap in reader.gaps for n in gap.first_frame + np.arange(gap.num_frames)]
        assert lost and sorted(numbers + lost) == list(range(LENGTH))
        assert [frame.time for frame in frames] == pytest.approx(np.divide(numbers, 25))
        assert [frame.after_gap for frame in frames] == list(np.diff(numbers, prepend=0) > 12)
        assert f"{len(lost)} frame" in reader.damage and "cut off" not in reader.damage
        assert all(np.array_equal(frame.rgb(SIZE), expected[frame.index]) for frame in frames[-20:])
    assert probe(path).times == pytest.approx(np.arange(LENGTH) / 25)
    assert np.array_equal(read_frames(path, [110], SIZE)[0], expected[110])
    assert np.array_equal(*read_frames(path, [lost[0] - 1, lost[0]], SIZE))


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".flv"])
@pytest.mark.parametrize(("packet", "lost"), [(0, range(10)), (27, [27]), (29, [29])])
def test_damage_at_either_end(tmp_path, encode, monkeypatch, suffix, packet, lost):
    monkeypatch.setattr("hit_mmaction.video.reader.usable_cores", lambda: 8)
    path = encode(tmp_path / f"a{suffix}", 30, g="10", bf="0", sc_threshold="0")
    reader, frames = read(zeroed(path, tmp_path, [packet]))
    assert [frame.index for frame in frames] == [n for n in range(30) if n not in lost]
    start, end = pytest.approx(lost[0] / 25), pytest.approx((lost[-1] + 1) / 25)
    assert reader.gaps == [Gap("damage", start, end, lost[0], len(lost))]
    assert len(probe(path).times) == len(read_frames(path, range(30))) == 30


def test_damage_in_the_last_cluster_is_no_cut(tmp_path, encode):
    path = encode(tmp_path / "a.webm", 100, "libvpx", g="200", deadline="realtime")
    reader, frames = read(zeroed(path, tmp_path, [range(30, 32)]))
    assert len(frames) == 30 and "frames 30 to 99" in reader.damage and "cut" not in reader.damage
    assert probe(path).times == pytest.approx(np.arange(100) / 25)


def test_much_damage_is_told_briefly(tmp_path, encode):
    path = encode(tmp_path / "a.avi", 100, **KINDS["mjpeg.avi"])
    reader, _ = read(zeroed(path, tmp_path, range(1, 99, 2)))
    assert "49 frames are lost: frame 1 (0.0 s), " in reader.damage and "49 places" in reader.damage
    assert len(reader.damage) < len(reader.name) + 200


def test_lost_images_keep_their_numbers(tmp_path):
    for number in (3, 4, 5, 6, 9, 10, 11):
        Image.new("L", (4, 4) if number == 10 else (8, 8), number).save(tmp_path / f"{number}.png")
    for number in (3, 5):
        (tmp_path / f"{number}.png").write_text("junk")
    reader, frames = read(tmp_path)
    assert [(f.index, f.rgb().max()) for f in frames] == [(1, 4), (3, 6), (6, 9), (8, 11)]
    assert "5 frames" in reader.damage and "3.png is not a readable image" in reader.damage
    assert len(probe(tmp_path).times) == 9
    assert read_frames(tmp_path, range(9))[:, 0, 0, 0].tolist() == [4, 4, 4, 6, 6, 6, 9, 9, 11]


@pytest.mark.parametrize(
    ("numbers", "indices"),
    [
        ([0, 5, 10, 15], [0, 1, 2, 3]),
        ([0, 5, 10, 20], [0, 1, 2, 4]),
        ([0, 33, 67, 100, 133], [0, 1, 2, 3, 4]),
        ([120058, 120059, 120100, 120101], [0, 1, 2, 3]),
        ([1, 2, 3, 20240501], [0, 1, 2, 3]),
    ],
)
def test_only_a_break_in_a_regular_count_is_a_missing_image(tmp_path, numbers, indices):
    for number in numbers:
        Image.new("L", (8, 8)).save(tmp_path / f"cam2_{number}.png")
    reader, frames = read(tmp_path)
    assert [frame.index for frame in frames] == indices
    assert (reader.damage is None) == (indices[-1] == len(numbers) - 1)


def with_sound(path, stamps):
    rng = np.random.default_rng(0)
    with av.open(path, "w") as container:
        video = container.add_stream("libx264", 25, {"g": "24"}, width=64, height=48)
        sound, samples = container.add_stream("aac", 8000, layout="mono"), 0
        for stamp in stamps:
            picture = av.VideoFrame.from_ndarray(rng.integers(0, 60, (48, 64, 3), np.uint8))
            picture.pts = stamp
            container.mux(video.encode(picture))
            while samples < stamp * 320:
                noise = av.AudioFrame.from_ndarray(rng.random((1, 1024), "f"), "fltp", "mono")
                noise.sample_rate, noise.pts, samples = 8000, samples, samples + 1024
                container.mux(sound.encode(noise))
        container.mux(video.encode() + sound.encode())
    return path


@pytest.mark.parametrize("suffix", [".mkv", ".flv", ".ts", ".m2ts", ".mp4"])
def test_an_uneven_rate_is_no_damage(tmp_path, suffix):
    stamps = np.cumsum(np.random.default_rng(0).choice([1, 1, 1, 2, 4], 80)).tolist()
    reader, frames = read(with_sound(tmp_path / f"a{suffix}", stamps))
    assert [frame.index for frame in frames] == list(range(80)) and reader.damage is None


@pytest.mark.parametrize("suffix", [".flv", ".ts", ".mp4"])
def test_damage_anywhere_moves_no_frame(tmp_path, suffix):
    whole, rng = with_sound(tmp_path / f"a{suffix}", range(100)).read_bytes(), random.Random(0)
    for number in range(9):
        start, length = rng.randrange(len(whole) // 6, len(whole) // 2), rng.choice([300, 4096])
        fillings = [bytes(length), rng.randbytes(length), b""]
        filling = fillings[number % (2 if suffix == ".mp4" else 3)]
        path = tmp_path / f"{number}{suffix}"
        path.write_bytes(whole[:start] + filling + whole[start + length :])
        reader, frames = read(path)
        assert [f.time for f in frames] == pytest.approx([f.index / 25 for f in frames])
        assert frames[-1].index == len(probe(path).times) - 1 == 99
        assert (reader.damage is None) == (len(frames) == 100)
