import gc
import itertools
import os
import sys
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from hit_mmaction.errors import InputError
from hit_mmaction.runtime.cores import usable_cores
from hit_mmaction.video.frames import display_size
from hit_mmaction.video.random_access import probe
from hit_mmaction.video.reader import VideoReader
from hit_mmaction.video.sampling import Sampling
from hit_mmaction.video.sources import is_camera, source_name
from hit_mmaction.video.writer import VideoWriter


def first_rgb(path, size=None):
    with VideoReader(path) as reader:
        return next(iter(reader)).rgb(size)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".ts"])
def test_variable_rate_times_count_from_the_first_frame(tmp_path, encode, suffix):
    stamps = [50, 51, 52, 60, 61, 90, 91, 92]
    with VideoReader(encode(tmp_path / f"12:30 走る 5%d{suffix}", 8, stamps=stamps)) as reader:
        frames = list(reader)
    assert [frame.index for frame in frames] == list(range(8))
    assert [frame.time for frame in frames] == pytest.approx([(s - 50) / 25 for s in stamps])
    assert (reader.size, reader.damage, reader.is_live) == ((64, 48), None, False)
    assert frames[3].rgb().shape == (48, 64, 3)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_phone_rotation(tmp_path, encode, turns, mirrored):
    stored = np.zeros((32, 64, 3), np.uint8)
    stored[:16, :16] = 255
    path = encode(
        tmp_path / "phone.mp4",
        [stored],
        prepare=lambda stream: stream.set_display_rotation(90 * turns, hflip=mirrored),
    )
    shown = np.rot90(stored, turns)[:, :: -1 if mirrored else 1]
    assert np.array_equal(first_rgb(path) > 128, shown > 128)
    half = shown[::2, ::2]
    assert np.array_equal(first_rgb(path, half.shape[1::-1]) > 128, half > 128)


@pytest.mark.parametrize("size", [None, (16, 16)])
@pytest.mark.parametrize("bits", [8, 10])
@pytest.mark.parametrize("full_range", [False, True])
@pytest.mark.parametrize(
    ("matrix", "kr", "kb"),
    [("bt709", 0.2126, 0.0722), ("smpte170m", 0.299, 0.114), ("bt2020nc", 0.2627, 0.0593)],
)
def test_colours_follow_the_standards(tmp_path, encode, matrix, kr, kb, full_range, bits, size):
    red, green, blue = color = np.array([220, 60, 30]) / 255
    luma = kr * red + (1 - kr - kb) * green + kb * blue
    chroma = np.array([(blue - luma) / (2 - 2 * kb), (red - luma) / (2 - 2 * kr)])
    if full_range:
        values = [255 * luma, *(128 + 255 * chroma)]
    else:
        values = [16 + 219 * luma, *(128 + 224 * chroma)]
    frame = av.VideoFrame(32, 32, "yuv420p" if bits == 8 else "yuv420p10le")
    for plane, value in zip(frame.planes, values, strict=True):
        np.frombuffer(plane, np.uint8 if bits == 8 else "<u2")[:] = round(value * 2 ** (bits - 8))
    tags = dict(colorspace=matrix, color_range="pc" if full_range else "tv")
    path = encode(tmp_path / "a.mp4", [frame], pix_fmt=frame.format.name, qp="0", **tags)
    assert np.abs(first_rgb(path, size) - 255 * color).max() <= 3


def test_one_grey_frame_of_odd_size(tmp_path, encode):
    grey = np.arange(33 * 7, dtype=np.uint8).reshape(7, 33)
    frame = av.VideoFrame.from_ndarray(grey, "gray")
    path = encode(tmp_path / "a.mkv", [frame], "ffv1", pix_fmt="gray")
    assert np.array_equal(first_rgb(path), np.dstack([grey] * 3))


def test_4k_stripes_shrink_to_an_even_grey(tmp_path, encode):
    stripes = np.zeros((2160, 3840, 3), np.uint8)
    stripes[:, ::2] = 255
    path = encode(tmp_path / "a.mp4", [stripes], preset="ultrafast")
    assert np.abs(first_rgb(path, (455, 256))[:, 1:-1] - 127.5).max() < 6


def test_above_8k_is_refused(tmp_path, encode):
    wide = np.zeros((16, 8208, 3), np.uint8)
    Image.fromarray(wide).save(tmp_path / "1.png")
    for source in (tmp_path, encode(tmp_path / "wide.mp4", [wide])):
        with pytest.raises(InputError, match=r"8208x16 .* 8K"):
            VideoReader(source)


@pytest.mark.parametrize(
    ("name", "codec"), [("a.mp4", "libx264"), ("a.mkv", "libx264"), ("a.avi", "mpeg4")]
)
def test_a_cut_off_file_gives_its_start_and_says_so(tmp_path, encode, name, codec):
    path = encode(tmp_path / name, 150, codec)
    with VideoReader(path) as whole:
        expected = [frame.rgb() for frame in whole]
    assert (whole.damage, whole.num_frames, whole.fps) == (None, 150, 25)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with VideoReader(path) as reader:
        frames = list(reader)
    assert 40 < len(frames) < 130
    assert all(np.array_equal(frame.rgb(), expected[frame.index]) for frame in frames[:-4])
    assert name in reader.damage and f"up to {frames[-1].index} " in reader.damage


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_sound_that_outlasts_the_pictures_is_no_damage(tmp_path, encode, suffix):
    def add_sound(stream):
        sound = stream.container.add_stream("aac", rate=8000, layout="mono")
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 40000), np.float32), "fltp", "mono")
        silence.sample_rate, silence.pts = 8000, 0
        stream.container.mux(sound.encode(silence) + sound.encode(None))

    with VideoReader(encode(tmp_path / f"a{suffix}", 10, prepare=add_sound)) as reader:
        assert (len(list(reader)), reader.damage) == (10, None)


@pytest.mark.parametrize(
    ("name", "content"), [("a.mp4", b""), ("a.avi", b"junk" * 99), ("a.txt", b"notes\n" * 999)]
)
def test_what_is_no_video_is_named(tmp_path, name, content):
    with pytest.raises(InputError, match="does not exist"):
        VideoReader(tmp_path / name)
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=name):
        VideoReader(tmp_path / name)
    with pytest.raises(InputError, match="no numbered images"):
        VideoReader(tmp_path)


@pytest.mark.parametrize("pattern", ["{}.png", "img_{:05}.JPG", "cam2 frame{}.bmp"])
def test_a_folder_is_read_in_numeric_order(tmp_path, pattern):
    for number in range(1, 13):
        Image.new("L", (9, 7), 20 * number).save(tmp_path / pattern.format(number))
    for stray in (".DS_Store", "._1.png", "notes1.txt", "cover.jpg", "flow_x_00001.jpg"):
        (tmp_path / stray).write_text("not a frame")
    with VideoReader(tmp_path, fps=10) as reader:
        seen = [(frame.time, frame.rgb()[0, 0, 0]) for frame in reader]
    assert seen == [(n / 10, 20 * (n + 1)) for n in range(12)]
    assert (reader.size, reader.fps, reader.num_frames, reader.damage) == ((9, 7), 10, 12, None)


def test_16_bit_and_rotated_images(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.full((4, 8), 257 * 100, np.uint16)).save(tmp_path / "1.png", exif=exif)
    rgb = first_rgb(tmp_path)
    assert rgb.shape == (8, 4, 3) and np.abs(rgb - 100.0).max() <= 1


def test_several_series_in_a_folder_are_refused(tmp_path):
    for name in ("1.png", "mask1.png"):
        Image.new("RGB", (8, 8)).save(tmp_path / name)
    with pytest.raises(InputError, match="several series"):
        VideoReader(tmp_path)


@pytest.mark.parametrize("turns", [0, 1])
@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_wide_pixels_keep_their_shape_for_the_model(tmp_path, encode, suffix, turns):
    def prepare(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)
        stream.set_display_rotation(90 * turns)

    square = np.zeros((48, 32, 3), np.uint8)
    square[8:40, 8:24] = 255
    path = encode(tmp_path / f"a{suffix}", [square], prepare=prepare)
    with VideoReader(path) as reader:
        (frame,) = reader
    order = slice(None, None, -1 if turns else 1)
    assert reader.size == probe(path).size == (32, 48)[order]
    assert frame.pixel_aspect == probe(path).pixel_aspect == (2, 0.5)[turns]
    assert display_size(reader.size, reader.pixel_aspect) == (64, 48)[order]
    seen = frame.rgb(Sampling(short_side=24).view(reader.size, reader.pixel_aspect).size)
    white = seen[..., 0] > 128
    assert white.any(0).sum() == white.any(1).sum() == 16


def test_arrays_are_read_lazily_and_may_share_a_buffer():
    buffer = np.zeros((6, 8, 3), np.uint8)

    def refill():
        for value in itertools.count():
            buffer[:] = value
            yield buffer[:, :, ::-1] if value % 2 else buffer

    with VideoReader(refill(), 5) as reader:
        frames = list(itertools.islice(reader, 4))
    assert [(f.time, f.rgb().max()) for f in frames] == [(n / 5, n) for n in range(4)]
    assert buffer.max() == 3 and reader.passes_once and reader.size == (8, 6)


@pytest.mark.parametrize(
    ("second", "fps", "cause"),
    [
        (np.zeros((6, 8, 3)), 5, "Frame 1 is float64"),
        (np.zeros((3, 6, 8), np.uint8), 5, r"shape \(3, 6, 8\)"),
        (np.zeros((8, 6, 3), np.uint8), 5, "6x8, but the first is 8x6"),
        (None, 5, "NoneType"),
        (None, None, "need their rate"),
        (None, float("nan"), "above 0"),
    ],
)
def test_unusable_arrays_are_named(second, fps, cause):
    with pytest.raises(InputError, match=cause):
        list(VideoReader([np.zeros((6, 8, 3), np.uint8), second], fps))


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_closing_frees_threads_without_the_garbage_collector(tmp_path, encode, monkeypatch):
    for module in ("reader", "writer"):
        monkeypatch.setattr(f"hit_mmaction.video.{module}.usable_cores", lambda: 4)
    path, kept = encode(tmp_path / "a.mp4", 12), []

    def census():
        kinds = (av.VideoFrame, av.CodecContext)
        objects = sum(issubclass(type(item), kinds) for item in gc.get_objects())
        return np.array([len(os.listdir("/proc/self/task")), objects])

    gc.collect()
    gc.disable()
    try:
        before = census()
        for count in [3, None] * 4:
            with VideoReader(path) as reader, VideoWriter(tmp_path / "b.mp4", (256, 256), 25) as to:
                for frame in itertools.islice(reader, count):
                    to.write(frame.rgb((256, 256)))
            kept.append((reader, to))
        del frame
        assert (census() - before <= [1, 0]).all()  # A thread that has ended may still be listed.
    finally:
        gc.enable()


@pytest.mark.parametrize(
    "files",
    [
        {"cpu.max": "50000 100000"},
        {"cpu/cpu.cfs_quota_us": "100000\n", "cpu/cpu.cfs_period_us": "100000\n"},
        {"cpu.max": "max 100000"},
    ],
)
def test_a_containers_limit_bounds_the_threads(tmp_path, monkeypatch, files):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(12), raising=False)
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert usable_cores(tmp_path) == (12 if "max 100000" in files.values() else 1)


def test_a_number_is_a_camera_unless_a_folder_has_that_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert source_name(0) == "camera 0" and is_camera("/dev/video2")
    (tmp_path / "0").mkdir()
    assert not is_camera("0")


def test_a_title_that_is_not_utf8(tmp_path):
    with av.open(tmp_path / "a.mp4", "w") as container:
        container.metadata["title"] = "cafe au lait"
        stream = container.add_stream("libx264", 30, width=32, height=32)
        container.mux([*stream.encode(av.VideoFrame(32, 32)), *stream.encode()])
    content = (tmp_path / "a.mp4").read_bytes()
    assert b"cafe au" in content
    (tmp_path / "a.mp4").write_bytes(content.replace(b"cafe au", b"caf\xe9 au"))
    with VideoReader(tmp_path / "a.mp4") as reader:
        assert len(list(reader)) == 1
