"""Find video files and frame folders: by name, or all that a folder holds."""

import os
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path

from hit_mmaction.files import FileStamp, file_stamp
from hit_mmaction.video.folder import is_frame_name
from hit_mmaction.video.sources import is_camera, is_stream

VIDEO_SUFFIXES = (
    *(".mp4", ".mkv", ".webm", ".avi", ".mov", ".m4v", ".mpg", ".mpeg", ".ts", ".mts", ".m2ts"),
    *(".wmv", ".asf", ".flv", ".ogv", ".3gp", ".mxf", ".vob", ".h264", ".h265", ".hevc", ".y4m"),
)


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
    found = _videos_by_stem(file_stamp(path.parent)).get(path.name)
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


def name_inside(folder: str | Path, video: Path) -> str:
    """What labels call a video under a folder: its path there, less a file's suffix."""
    inside = video.relative_to(folder)
    return (inside if video.is_dir() else inside.with_suffix("")).as_posix()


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


@lru_cache(maxsize=16)
def _videos_by_stem(folder: FileStamp) -> dict[str, str]:
    return {Path(name).stem: name for name in sorted(os.listdir(folder[0])) if _is_video_name(name)}
