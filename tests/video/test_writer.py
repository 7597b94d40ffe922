import av
import numpy as np
import pytest

from hit_mmaction.video.reader import VideoReader
from hit_mmaction.video.writer import VideoWriter

ORANGE = np.full((47, 63, 3), (230, 120, 30), np.uint8)


def test_odd_sizes_colours_and_uneven_times_survive(tmp_path):
    path, times = tmp_path / "走る 1.mp4", [0, 0.033, 0.1, 1.5, 1.51]
    with VideoWriter(path, (63, 47), 25) as writer:
        for time in times:
            writer.write(ORANGE, time)
        assert not path.exists()
    with VideoReader(path) as reader:
        frames = list(reader)
    assert [frame.time for frame in frames] == pytest.approx(times, abs=1e-4)
    assert (reader.size, reader.damage) == ((64, 48), None)
    assert np.abs(frames[-1].rgb() - ORANGE[0, 0].astype(int)).max() <= 4
    with av.open(path) as container:
        codec = container.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt, codec.colorspace) == ("h264", "yuv420p", 1)
        assert container.duration / av.time_base == pytest.approx(1.55, abs=2e-3)
    assert path.read_bytes().index(b"moov") < path.read_bytes().index(b"mdat")


@pytest.mark.parametrize("count", [1, 70])
def test_ctrl_c_keeps_what_was_written(tmp_path, count):
    with pytest.raises(KeyboardInterrupt), VideoWriter(tmp_path / "a.mp4", (63, 47), 10) as writer:
        for _ in range(count):
            writer.write(ORANGE)
        raise KeyboardInterrupt
    with VideoReader(tmp_path / "a.mp4") as reader:
        assert [frame.time for frame in reader] == pytest.approx(np.arange(count) / 10)


def test_an_error_or_no_frames_leave_no_file(tmp_path):
    with VideoWriter(tmp_path / "a.mp4", (63, 47), 10):
        pass
    with (
        pytest.raises(ValueError, match="shape"),
        VideoWriter(tmp_path / "a.mp4", (63, 47), 10) as w,
    ):
        w.write(ORANGE)
        w.write(ORANGE[1:])
    assert not list(tmp_path.iterdir())


def test_long_gaps_and_wide_pixels_survive(tmp_path):
    times = [0, 0.04, 0.08, 3600, 3600.04, 90000, 90000.04]
    with VideoWriter(tmp_path / "a.mp4", (63, 47), 25, pixel_aspect=64 / 45) as writer:
        for time in times:
            writer.write(ORANGE, time)
    with VideoReader(tmp_path / "a.mp4") as reader:
        read = [frame.time for frame in reader]
    assert read[:5] + read[-2:] == pytest.approx(times, abs=1e-4) and len(read) < 20
    assert (reader.pixel_aspect, reader.damage) == (64 / 45, None)


def test_a_late_first_frame_moves_no_other(tmp_path):
    with VideoWriter(tmp_path / "a.mp4", (63, 47), 25) as writer:
        for time in (0.8, 0.84, 0.88):
            writer.write(ORANGE, time)
    with VideoReader(tmp_path / "a.mp4") as reader:
        assert [frame.time for frame in reader] == pytest.approx([0, 0.84, 0.88])
