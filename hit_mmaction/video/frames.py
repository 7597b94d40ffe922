"""Decoded frames, which become RGB arrays only when asked."""

import threading
from collections import defaultdict
from dataclasses import dataclass, field, replace

import av
import cv2
import numpy as np
from av.sidedata.sidedata import SideDataContainer
from av.video.reformatter import VideoReformatter

from hit_mmaction.errors import InputError

Size = tuple[int, int]
"""Width and height in pixels."""

MAX_SIDE = 8192
MAX_PIXELS = MAX_SIDE * 4320
MEMORY_SECONDS = 10
_MAX_SCALERS = 8
_MAX_PIXEL_ASPECT = 8  # Beyond it, the header is wrong.
# FFmpeg's numbers for colour tags. Its scaler fails on any other matrix than these.
_UNSPECIFIED, _KNOWN_MATRICES = 2, (0, 1, 2, 4, 5, 6, 7, 9)


def check_size(size: Size, name: object) -> None:
    """Refuse frames above 8K, which take gigabytes to decode."""
    if max(size) > MAX_SIDE or size[0] * size[1] > MAX_PIXELS:
        raise InputError(
            f"{name}: frames of {size[0]}x{size[1]} are above the limit of 8K "
            f"({MAX_SIDE}x{MAX_PIXELS // MAX_SIDE}). Scale the video down first."
        )


def check_rate(fps: float, name: object) -> float:
    """The frame rate, if it is one."""
    if not 0 < fps < np.inf:
        raise InputError(f"{name}: the frame rate must be a number above 0, not {fps}.")
    return float(fps)


def memory_period(time: float) -> int:
    """Work on one frame is reused for another only if their times give the same number here.

    So small errors cannot pile up, and a run that carries on in mid-video soon matches a whole one.
    """
    return int(time // MEMORY_SECONDS)


def display_size(size: Size, pixel_aspect: float) -> Size:
    """The size with square pixels. One side grows, as in a browser."""
    return round(size[0] * max(pixel_aspect, 1)), round(size[1] / min(pixel_aspect, 1))


class Converter:
    """Turns one video's pictures into upright RGB arrays. Any thread may call it.

    Attributes:
        size: The first picture's, upright. Later ones of another size are scaled to it.
        pixel_aspect: An upright pixel's width over its height.
    """

    def __init__(self, first: av.VideoFrame, pixel_aspect: float = 1.0) -> None:
        # `first.side_data` would tie the picture into a cycle, and so keep its memory.
        matrix = SideDataContainer(first).get("DISPLAYMATRIX")  # type: ignore[call-arg]
        # The pixel at (x, y) is shown at (a x + c y, b x + d y).
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5] if matrix else (1, 0, 0, 0, 1)
        self._transposed = abs(a) < abs(b)
        across, down = (c, b) if self._transposed else (a, d)
        self._flip_codes = [code for code, sign in ((1, across), (0, down)) if sign < 0]
        self._scalers: defaultdict[Size, VideoReformatter] = defaultdict(VideoReformatter)
        self._lock = threading.Lock()
        self.size = self._turned((first.width, first.height))
        if not 1 / _MAX_PIXEL_ASPECT <= pixel_aspect <= _MAX_PIXEL_ASPECT:
            pixel_aspect = 1.0
        self.pixel_aspect = 1 / pixel_aspect if self._transposed else pixel_aspect

    def _turned(self, size: Size) -> Size:
        return (size[1], size[0]) if self._transposed else (size[0], size[1])

    def __call__(self, picture: av.VideoFrame, size: Size | None) -> np.ndarray:
        stored = self._turned(size or self.size)
        with self._lock:
            if len(self._scalers) > _MAX_SCALERS:
                self._scalers.clear()
            # Only the matrix is needed for RGB. PyAV 17 would fail on rare values of the others.
            picture.color_trc = picture.color_primaries = _UNSPECIFIED
            if picture.colorspace not in _KNOWN_MATRICES:
                picture.colorspace = _UNSPECIFIED
            # FFmpeg widens its bilinear filter as it shrinks, so nothing aliases. One thread,
            # because a forked process hangs when it frees a scaler that had more.
            scaled = self._scalers[stored].reformat(picture, *stored, "rgb24", threads=1)
        rgb: np.ndarray = scaled.to_ndarray()
        if self._transposed:
            rgb = cv2.transpose(rgb)
        for code in self._flip_codes:
            rgb = cv2.flip(rgb, code)
        # A picture that needed no conversion must not be changed through the array.
        return rgb.copy() if scaled is picture else np.ascontiguousarray(rgb)


@dataclass(frozen=True)
class Frame:
    """One frame, which stays usable after its reader has moved on or closed.

    Attributes:
        index: Counted from 0. Frames that were lost keep their numbers.
        time: Seconds from the first frame.
        after_gap: Whether time that was not recorded, or was lost, comes just before it. No track
            or event goes on across that.
        overtaken: Whether a newer frame of a live source follows at once. Unless it is the first
            or comes after a gap, it is not worth a look, and its pixels may be gone.
        look_before: The frame that perception looked at before, to tell what has moved since.
    """

    index: int
    time: float
    _picture: av.VideoFrame = field(repr=False)
    _converter: Converter = field(repr=False)
    after_gap: bool = False
    overtaken: bool = False
    look_before: "Frame | None" = field(default=None, repr=False)

    def following(self, look: "Frame | None") -> "Frame":
        """This frame with a ``look_before``, which in turn lets go of its own."""
        if look is None or self.after_gap:
            return self
        return replace(self, look_before=replace(look, look_before=None))

    @property
    def pixel_aspect(self) -> float:
        """A pixel's width over its height, at the video's size."""
        return self._converter.pixel_aspect

    @property
    def video(self) -> object:
        """An object that all the frames of one reader share, to keep things by."""
        return self._converter

    def rgb(self, size: Size | None = None) -> np.ndarray:
        """A new upright ``[height, width, 3]`` uint8 array, at the video's size by default."""
        return self._converter(self._picture, size)
