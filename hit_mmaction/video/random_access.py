"""Find videos, and read any of their frames by number."""

import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hit_mmaction.errors import InputError
from hit_mmaction.files import file_stamp
from hit_mmaction.video.cursor import Cursor, FileCursor, FolderCursor
from hit_mmaction.video.folder import DEFAULT_FPS, FrameFolder, is_frame_name
from hit_mmaction.video.frames import Size
from hit_mmaction.video.index import VideoIndex, build_index
from hit_mmaction.video.sources import is_camera, is_stream

VIDEO_SUFFIXES = (
    *(".mp4", ".mkv", ".webm", ".avi", ".mov", ".m4v", ".mpg", ".mpeg", ".ts", ".mts", ".m2ts"),
    *(".wmv", ".asf", ".flv", ".ogv", ".3gp", ".mxf", ".vob", ".h264", ".h265", ".hevc", ".y4m"),
)

_Stamp = tuple[str, int, int]


class VideoInfo(NamedTuple):
    """Width and height as displayed, and ``[num_frames]`` seconds from the first frame."""

    size: Size
    times: np.ndarray


def read_frames(path: str | Path, indices: Sequence[int], size: Size | None = None) -> np.ndarray:
    """Read frames of a file or a frame folder, with the very pixels that ``VideoReader`` gives.

    Successive requests that move forward through a video decode each frame once.

    Args:
        path: The video.
        indices: ``T`` frames from 0 that never decrease. Those up to about a second past the end
            repeat the last frame.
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


def probe(path: str | Path, fps: float = DEFAULT_FPS) -> VideoInfo:
    """A video's size and frame times, as ``VideoReader`` gives them. ``fps`` is for folders."""
    if Path(path).is_dir():
        folder = FrameFolder(Path(path), fps)
        return VideoInfo(folder.converter.size, np.arange(len(folder)) / fps)
    index = _index(_stamp(path))
    return VideoInfo(index.size, index.times.copy())


def find_video(folder: str | Path, name: str) -> Path | None:
    """The frame folder or file in ``folder`` that labels call ``name``, with or without suffix."""
    path = Path(folder, name)
    if path.is_dir() and any(map(is_frame_name, os.listdir(path))):
        return path
    if _is_video_name(path.name) and path.is_file():
        return path
    if not path.parent.is_dir():
        return None
    for suffix in VIDEO_SUFFIXES:
        if (file := Path(f"{path}{suffix}")).is_file():
            return file
    found = _videos_by_stem(_stamp(path.parent)).get(path.name)
    return path.with_name(found) if found else None


def list_videos(paths: Iterable[str | Path]) -> list[str | Path]:
    """Expand folders, at any depth, into their videos and frame folders, and drop repeats.

    Cameras and URLs stay strings. Whatever else is named is passed on even if it is unusable, so
    that it fails by itself when opened and does not stop a batch.
    """
    inputs: dict[str, str | Path] = {}
    for given in paths:
        if is_stream(given) or is_camera(given):
            inputs[str(given)] = str(given)
            continue
        for path in list(_videos_under(Path(given), set())) or [Path(given)]:
            inputs.setdefault(os.path.realpath(path), path)
    return list(inputs.values())


def _videos_under(folder: Path, visited: set[Path]) -> Iterator[Path]:
    if not folder.is_dir() or folder.resolve() in visited:
        return
    visited.add(folder.resolve())
    entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
    videos = [entry for entry in entries if _is_video_name(entry.name) and not entry.is_dir()]
    # Beside videos, a few numbered images are their thumbnails.
    if sum(is_frame_name(entry.name) for entry in entries) > len(videos):
        yield folder
    yield from videos
    for entry in entries:
        yield from _videos_under(entry, visited)


def _is_video_name(name: str) -> bool:
    return name.lower().endswith(VIDEO_SUFFIXES)


def _stamp(path: str | Path) -> _Stamp:
    try:
        return file_stamp(Path(path))
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Check where the videos are kept.") from None


@lru_cache(maxsize=16)
def _videos_by_stem(folder: _Stamp) -> dict[str, str]:
    return {Path(name).stem: name for name in sorted(os.listdir(folder[0])) if _is_video_name(name)}


# An index takes about 250 kB for 15 minutes, and AVA has 299 such videos.
@lru_cache(maxsize=512)
def _index(stamp: _Stamp) -> VideoIndex:
    return build_index(Path(stamp[0]))


@lru_cache(maxsize=2)
def _cursor(stamp: _Stamp, process: int, thread: int) -> Cursor:
    """A cursor of the caller's own: a forked process shares its parent's places in open files."""
    path = Path(stamp[0])
    return FolderCursor(path) if path.is_dir() else FileCursor(path, partial(_index, stamp))
