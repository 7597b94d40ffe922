from fractions import Fraction

import av
import numpy as np
import pytest

# Clusters as short as those of a video of real size.
_MUXING = {".mp4": {"movflags": "+faststart"}, ".mkv": {"cluster_time_limit": "1000"}}


def _moving_frames(count, width=64, height=48):
    """Smooth, so that encoders predict between frames, yet no two are alike."""
    x, y = np.meshgrid(np.arange(width), np.arange(height))
    for n in range(count):
        waves = [np.sin((x + n) / 7), np.cos((y - n) / 5), np.sin((x + y) / 9 + n / 31)]
        yield (128 + 100 * np.stack(waves, -1)).astype(np.uint8)


@pytest.fixture(scope="session")
def encode():
    """Write a video with PyAV alone, from arrays, PyAV frames, or a number of moving frames."""

    def write(path, frames, codec="libx264", *, stamps=None, prepare=None, rate=25, **options):
        frames = list(_moving_frames(frames) if isinstance(frames, int) else frames)
        if isinstance(frames[0], np.ndarray):
            frames = [av.VideoFrame.from_ndarray(frame, "rgb24") for frame in frames]
        muxing = _MUXING.get(path.suffix, {})
        with av.open(str(path), "w", container_options=muxing) as container:
            pixel_format = options.pop("pix_fmt", "yuv420p")
            stream = container.add_stream(codec, rate=rate, options={"threads": "1", **options})
            stream.width, stream.height = frames[0].width, frames[0].height
            stream.pix_fmt = pixel_format
            if prepare:
                prepare(stream)
            for frame, stamp in zip(frames, stamps or range(len(frames)), strict=True):
                frame.pts, frame.time_base = stamp, Fraction(1, rate)
                container.mux(stream.encode(frame))
            container.mux(stream.encode(None))
        return path

    return write
