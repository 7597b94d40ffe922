"""Write H.264 video that plays in a browser."""

from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc, VideoReformatter

from hit_mmaction.files import atomic_path
from hit_mmaction.runtime.cores import usable_cores
from hit_mmaction.video.frames import Size

_TICK = Fraction(1, 90000)
_KEY_INTERVAL = 2  # seconds, so that a player seeks quickly
# Half a second at a time, each part playable. Closing makes it an ordinary MP4.
_GROWING = {"movflags": "+hybrid_fragmented", "frag_duration": "500000", "flush_packets": "1"}
_USUAL, _THRIFTY = {"preset": "veryfast", "crf": "23"}, {"preset": "ultrafast", "crf": "27"}
_LONGEST_FRAME = 1 << 30  # ticks, or 3.3 hours. MP4 cannot hold a frame for twice as long.


class VideoWriter:
    """An MP4 file that appears at ``path`` once it is closed, if it has a frame.

    As a context manager, it keeps what was written after Ctrl-C, and nothing after an error.
    An odd width or height grows by a copy of the last column or row, as yuv420p needs even ones.
    """

    def __init__(
        self,
        path: str | Path,
        size: Size,
        fps: float,
        pixel_aspect: float = 1.0,
        *,
        growing: bool = False,
        thrifty: bool = False,
    ) -> None:
        """Players stretch the frames by ``pixel_aspect``, a pixel's width over its height.

        A ``growing`` file is at ``path`` from the start, and plays even after an error or a kill.
        A ``thrifty`` writer takes one thread and far less time, for a coarser picture.
        """
        self._growing, self._thrifty = growing, thrifty
        self._path, self._fps, self._pixel_aspect = Path(path), fps, pixel_aspect
        self._shape = (size[1], size[0], 3)
        self._scaler = VideoReformatter()
        self._resources = ExitStack()
        self._pending: Future[None] | None = None
        self._last_stamp = -1
        self._shown: av.VideoFrame | None = None

    def __enter__(self) -> "VideoWriter":
        return self

    def __exit__(self, kind: type[BaseException] | None, error: Any, traceback: Any) -> None:
        if isinstance(error, Exception) and not self._growing:
            self._resources.__exit__(kind, error, traceback)
        else:
            self.close()

    def write(self, rgb: np.ndarray, time: float | None = None) -> None:
        """Add a ``[height, width, 3]`` uint8 frame at ``time`` seconds, or one period on."""
        if rgb.shape != self._shape:
            raise ValueError(f"{self._path} takes frames of shape {self._shape}, not {rgb.shape}.")
        height, width = rgb.shape[:2]
        if height % 2 or width % 2:
            rgb = np.pad(rgb, ((0, height % 2), (0, width % 2), (0, 0)), mode="edge")
        picture = self._scaler.reformat(
            av.VideoFrame.from_ndarray(rgb, "rgb24"),
            format="yuv420p",
            dst_colorspace=Colorspace.ITU709,
            dst_color_range=ColorRange.MPEG,
            threads=1,
        )
        if time is None:
            time = 0 if self._pending is None else self._last_time + 1 / self._fps
        self._last_time: float = time
        stamp = max(round(time / _TICK), self._last_stamp + 1)
        if self._pending is None:
            self._open(picture)
            stamp = 0  # Some players start their clock at the first frame, however late it is.
        else:
            self._pending.result()
        self._pending = self._worker.submit(self._add, picture, stamp)
        self._last_stamp = stamp

    def close(self) -> None:
        """Finish the file."""
        with self._resources:
            if self._pending is not None:
                pending, self._pending = self._pending, None
                pending.result()
                self._worker.submit(self._encode, None).result()

    def _open(self, first: av.VideoFrame) -> None:
        with ExitStack() as resources:
            resources.callback(self._release)
            path = self._path.absolute()
            file = path if self._growing else resources.enter_context(atomic_path(path))
            layout = _GROWING if self._growing else {"movflags": "+faststart"}
            self._container = resources.enter_context(
                av.open(str(file), "w", "mp4", container_options=layout)
            )
            # Ctrl-C cannot reach another thread, so it never loses a packet on its way to the file.
            self._worker = resources.enter_context(ThreadPoolExecutor(1))
            self._stream = self._container.add_stream(
                "libx264",
                rate=Fraction(self._fps).limit_denominator(1001),
                options=(_THRIFTY if self._thrifty else _USUAL)
                | ({"tune": "zerolatency"} if self._growing else {}),
            )
            codec = self._stream.codec_context
            codec.width, codec.height, codec.pix_fmt = first.width, first.height, "yuv420p"
            codec.colorspace, codec.color_range = first.colorspace, first.color_range
            codec.color_primaries, codec.color_trc = ColorPrimaries.BT709, ColorTrc.BT709
            codec.sample_aspect_ratio = Fraction(self._pixel_aspect).limit_denominator(1000)
            codec.time_base = self._stream.time_base = _TICK
            codec.gop_size = max(round(_KEY_INTERVAL * self._fps), 1)
            codec.thread_count = 1 if self._thrifty else usable_cores()
            codec.max_b_frames = 0  # With them, MP4 misstates the length of variable-rate video.
            self._resources = resources.pop_all()

    def _release(self) -> None:
        """An encoder keeps its threads and pictures for as long as its stream exists."""
        self._shown = None
        vars(self).pop("_stream", None)

    def _add(self, picture: av.VideoFrame, stamp: int) -> None:
        """Encode a picture. Through a long gap, the one before it is repeated now and then."""
        while (shown := self._shown) and stamp - (shown.pts or 0) > _LONGEST_FRAME:
            shown.pts = (shown.pts or 0) + _LONGEST_FRAME
            self._encode(shown)
        picture.pts, picture.time_base, self._shown = stamp, _TICK, picture
        self._encode(picture)

    def _encode(self, picture: av.VideoFrame | None) -> None:
        for packet in self._stream.encode(picture):
            packet.duration = round(1 / self._fps / _TICK)  # Players need the last frame's.
            self._container.mux(packet)
