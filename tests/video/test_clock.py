import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hit_mmaction.structures.gaps import Gap
from hit_mmaction.video.clock import Clock, Stamped
from hit_mmaction.video.random_access import probe
from hit_mmaction.video.reader import VideoReader


def times_of(stamps, wrap=None):
    return [moment.time for moment in Clock(map(Stamped, stamps), 0.1, 10, wrap)]


def read(path, *fps, **options):
    with VideoReader(path, *fps, **options) as reader:
        frames = list(reader)
    assert probe(path, *fps, **options).times.tolist() == [frame.time for frame in frames]
    assert reader.damage is None
    return reader, frames


@pytest.mark.parametrize(
    "stamps",
    [
        [900, 901, None, 903, 0, 1],
        [0, 1, 70000, 70001, 4, 5],
        [70000, 1, 2, 3, 4, 5],
        [0, 70001, 70002, 70003],
        [0, 1, 2, 70000],
        [0] * 10 + [10] * 10,
    ],
)
def test_time_runs_on_over_faulty_stamps(stamps):
    assert times_of(stamps) == pytest.approx(np.arange(len(stamps)) / 10)


@given(st.integers(1, 17), st.integers(-(10**9), 10**9))
def test_one_wild_stamp_moves_no_frame(place, wild):
    stamps = list(range(20))
    stamps[place] = wild
    assert times_of(stamps) == pytest.approx(np.arange(20) / 10, abs=0.051)


@given(st.lists(st.none() | st.integers(-50, 50) | st.integers(0, 10**7)))
def test_times_always_rise(stamps):
    times = times_of(stamps)
    assert len(times) == len(stamps) and (np.diff(times) > 0).all()


def test_a_counter_that_wraps_is_no_step():
    assert times_of(np.arange(90, 400) % 128, 128) == pytest.approx(np.arange(310) / 10)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".ts", ".flv"])
def test_a_gap_keeps_the_recordings_clock(tmp_path, encode, suffix):
    stamps = [*range(16), *range(90016, 90032)]
    reader, frames = read(encode(tmp_path / f"a{suffix}", 32, stamps=stamps, bf="0"))
    assert [frame.time for frame in frames] == pytest.approx(np.divide(stamps, 25))
    assert [frame.index for frame in frames if frame.after_gap] == [16] and reader.fps == 25
    assert reader.gaps == [Gap("clock", pytest.approx(0.64), pytest.approx(3600.64), 16, 0)]


@pytest.mark.parametrize(
    ("first", "second", "jump"), [(0, 0, 0), (90000, 0, 0), (0, 130, 4), (0, 90030, 3600)]
)
def test_joined_recordings(tmp_path, encode, first, second, jump):
    starts = [first + 10, second + 10]
    parts = [encode(tmp_path / "part.ts", 30, stamps=range(n, n + 30)).read_bytes() for n in starts]
    (tmp_path / "a.ts").write_bytes(b"".join(parts))
    reader, frames = read(tmp_path / "a.ts")
    assert [f.time for f in frames] == pytest.approx([n / 25 + jump * (n > 29) for n in range(60)])
    assert [frame.index for frame in frames if frame.after_gap] == [30]
    assert [gap.end - gap.start for gap in reader.gaps] == pytest.approx([jump])


@pytest.mark.parametrize("b_frames", ["0", "3"])
@pytest.mark.parametrize("suffix", [".mkv", ".ts"])
def test_a_wild_stamp_in_a_file(tmp_path, encode, suffix, b_frames):
    path = tmp_path / f"wild{suffix}"
    with av.open(encode(tmp_path / "a.ts", 60, bf=b_frames)) as whole, av.open(path, "w") as out:
        stream = out.add_stream_from_template(whole.streams.video[0])
        for number, packet in enumerate(packet for packet in whole.demux() if packet.size):
            packet.pts += 90000 * 1000 * (number == 21)
            packet.stream = stream
            out.mux(packet)
    reader, frames = read(path)
    assert [frame.time for frame in frames] == pytest.approx(np.arange(60) / 25)
    assert not reader.gaps


@pytest.mark.parametrize(
    ("name", "options", "header"),
    [
        ("a.h264", {}, 15),
        ("a.hevc", {"codec": "libx265", "x265-params": "log-level=none:pools=none"}, 15),
        ("a.m2v", dict(codec="mpeg2video"), 15),
        ("a.mjpeg", dict(codec="mjpeg", pix_fmt="yuvj420p"), None),
    ],
)
def test_a_raw_streams_rate(tmp_path, encode, name, options, header):
    path = encode(tmp_path / name, 20, rate=15, **options)
    for given_rate, expected in ((None, header or 12), (10, 10)):
        reader, frames = read(path, given_rate, default_fps=12)
        assert [frame.time for frame in frames] == pytest.approx(np.arange(20) / expected)
        assumed = probe(path, given_rate).fps_is_assumed
        assert reader.fps_is_assumed == assumed == (expected == 12)


def test_a_rate_that_cannot_apply_gets_a_word(tmp_path, encode):
    with pytest.warns(UserWarning, match="own clock, of 25 "):
        assert read(encode(tmp_path / "a.mp4", 5), 10)[1][1].time == 0.04
