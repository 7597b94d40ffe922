"""Read any of a video's frames by number."""

import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from hit_mmaction.errors import InputError
from hit_mmaction.files import FileStamp, file_stamp
from hit_mmaction.video.cursor import Cursor, FileCursor, FolderCursor
from hit_mmaction.video.folder import DEFAULT_FPS, FrameFolder
from hit_mmaction.video.frames import Size, check_rate
from hit_mmaction.video.index import VideoIndex, build_index


@dataclass(frozen=True)
class VideoInfo:
    """What ``VideoReader`` would find in a video.

    Attributes:
        size: Width and height in stored pixels, upright.
        times: ``[num_frames]`` seconds from the first frame, for lost frames too.
        pixel_aspect: A pixel's width over its height.
        fps: The usual frame rate.
        fps_is_assumed: Whether neither the video nor the caller told the rate.
        has_clock: Whether frames have times of their own, unlike in a folder or a raw stream.
    """

    size: Size
    times: np.ndarray
    pixel_aspect: float = 1.0
    fps: float = DEFAULT_FPS
    fps_is_assumed: bool = False
    has_clock: bool = True


def read_frames(path: str | Path, indices: Sequence[int], size: Size | None = None) -> np.ndarray:
    """Read frames of a file or a frame folder, with the very pixels that ``VideoReader`` gives.

    Successive requests that move forward through a video decode each frame once.

    Args:
        path: The video.
        indices: ``T`` frames from 0 that never decrease. Those up to about a second past the end
            repeat the last frame, and a lost frame repeats the one before it.
        size: Width and height to scale to; by default the video's.

    Returns:
        ``[T, height, width, 3]`` uint8 RGB.
    """
    if (np.diff(indices, prepend=0) < 0).any():
        raise ValueError(f"Frames must count from 0 and never decrease, unlike {list(indices)}.")
    try:
        return _cursor(_stamp(path), os.getpid(), threading.get_ident()).read(indices, size)
    except BaseException:
        _cursor.cache_clear()  # An interrupted decoder would look like the end of its video.
        raise


def probe(
    path: str | Path, fps: float | None = None, *, default_fps: float = DEFAULT_FPS
) -> VideoInfo:
    """A video's shape and frame times, as a ``VideoReader`` with these rates gives them."""
    rate = check_rate(default_fps if fps is None else fps, path)
    if Path(path).is_dir():
        folder = FrameFolder(Path(path), rate)
        times = np.arange(len(folder)) / rate
        return VideoInfo(folder.converter.size, times, 1.0, rate, fps is None, has_clock=False)
    index = _index(_stamp(path))
    if index.has_clock:
        return VideoInfo(index.size, index.times.copy(), index.pixel_aspect, index.fps or rate)
    rate, is_assumed = fps or index.fps or rate, not (fps or index.fps)
    times = np.arange(len(index.times)) / rate
    return VideoInfo(index.size, times, index.pixel_aspect, rate, is_assumed, has_clock=False)


def _stamp(path: str | Path) -> FileStamp:
    try:
        return file_stamp(Path(path))
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Check where the videos are kept.") from None


# An index takes about 250 kB for 15 minutes, and AVA has 299 such videos.
@lru_cache(maxsize=512)
def _index(stamp: FileStamp) -> VideoIndex:
    return build_index(Path(stamp[0]))


@lru_cache(maxsize=2)
def _cursor(stamp: FileStamp, process: int, thread: int) -> Cursor:
    """A cursor of the caller's own: a forked process shares its parent's places in open files."""
    path = Path(stamp[0])
    return FolderCursor(path) if path.is_dir() else FileCursor(path, partial(_index, stamp))
