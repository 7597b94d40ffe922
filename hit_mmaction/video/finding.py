"""Find video files and frame folders: by name, or all that a folder holds."""

import os
import warnings
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path

from hit_mmaction.files import FileStamp, file_stamp
from hit_mmaction.video.folder import is_frame_name
from hit_mmaction.video.sources import is_camera, is_url

VIDEO_SUFFIXES = (
    *(".mp4", ".mkv", ".webm", ".avi", ".mov", ".m4v", ".mpg", ".mpeg", ".ts", ".mts", ".m2ts"),
    *(".wmv", ".asf", ".flv", ".ogv", ".3gp", ".mxf", ".vob", ".h264", ".h265", ".hevc", ".y4m"),
    *(".264", ".265", ".h266", ".266", ".avc", ".dav", ".gif", ".mjpeg", ".mjpg", ".ivf", ".obu"),
    *(".m1v", ".m2v", ".m2t", ".m2p", ".mpe", ".mpv", ".ps", ".mod", ".tod", ".dv", ".wtv", ".qt"),
    *(".3g2", ".f4v", ".divx", ".ogm", ".rm", ".rmvb", ".nut", ".mj2"),
)
# What is usually kept beside videos. Passing over any other file deserves a word.
_NO_VIDEO_SUFFIXES = (
    *(".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff", ".pgm", ".ppm", ".svg", ".thm"),
    *(".txt", ".md", ".csv", ".tsv", ".json", ".json.gz", ".xml", ".yaml", ".yml", ".html", ".pdf"),
    *(".xlsx", ".pkl", ".pbtxt", ".npy", ".npz", ".mat", ".pth", ".py", ".sh", ".log", ".ini"),
    *(".db", ".lock", ".srt", ".vtt", ".wav", ".mp3", ".aac", ".m4a", "readme", "license"),
)
_FILES_TOLD = 3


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
    that it fails by itself when opened and does not stop a batch. Links in a folder count as
    videos of their own, since labels may use either name. Files of an unknown kind get a warning.
    """
    inputs: dict[str, str | Path] = {}
    for given in paths:
        if is_url(given) or is_camera(given):
            inputs[str(given)] = str(given)
            continue
        root, unknown = Path(given), list[Path]()
        for path in list(_videos_under(root, (), unknown)) or [root]:
            place = os.path.realpath(root) / path.relative_to(root)
            inputs.setdefault(str(place), path)
        if unknown:
            names = ", ".join(str(path.relative_to(root)) for path in unknown[:_FILES_TOLD])
            more = f" and {len(unknown) - _FILES_TOLD} more" if unknown[_FILES_TOLD:] else ""
            warnings.warn(
                f"{root}: passed over {names}{more}, as the suffix is not that of a video. To "
                "read such a file, name it by itself or give it a suffix such as .mp4.",
                stacklevel=2,
            )
    return list(inputs.values())


def name_inside(folder: str | Path, video: Path) -> str:
    """What labels call a video under a folder: its path there, less a file's suffix."""
    inside = video.relative_to(folder)
    return (inside if video.is_dir() else inside.with_suffix("")).as_posix()


def _videos_under(folder: Path, above: tuple[Path, ...], unknown: list[Path]) -> Iterator[Path]:
    """The videos at any depth. Files that may or may not be videos are added to ``unknown``."""
    if not folder.is_dir() or any(path.is_relative_to(folder.resolve()) for path in above):
        return
    entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
    videos = [entry for entry in entries if _is_video_name(entry.name) and not entry.is_dir()]
    # Beside videos, a few numbered images are their thumbnails.
    if sum(is_frame_name(entry.name) for entry in entries) > len(videos):
        yield folder
    yield from videos
    for entry in entries:
        if entry.is_dir():
            yield from _videos_under(entry, (*above, folder.resolve()), unknown)
        elif not entry.name.lower().endswith(VIDEO_SUFFIXES + _NO_VIDEO_SUFFIXES):
            unknown.append(entry)


def _is_video_name(name: str) -> bool:
    return name.lower().endswith(VIDEO_SUFFIXES)


@lru_cache(maxsize=16)
def _videos_by_stem(folder: FileStamp) -> dict[str, str]:
    return {Path(name).stem: name for name in sorted(os.listdir(folder[0])) if _is_video_name(name)}
