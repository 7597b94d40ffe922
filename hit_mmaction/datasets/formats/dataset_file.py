"""``DATASET/labels.json``: the labels, videos and split that ``hit import`` settled on.

Names and subsets are plain JSON. Arrays are base64 of little-endian values, which is exact and
opens a million rows in a fraction of a second.
"""

import base64
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import numpy as np

from hit_mmaction.datasets.video_groups import groups_of
from hit_mmaction.errors import InputError, newer_format
from hit_mmaction.files import atomic_path
from hit_mmaction.structures.actions import ActionBoxes, LabelledVideo, Labels, TimedActions
from hit_mmaction.structures.problems import RowPlaces
from hit_mmaction.video.folder import is_frame_name

FILE_NAME = "labels.json"
# 2 added times and groups, which in version 1 are what the names tell. 3 added `only_boxed`.
VERSION = 3

_Count = Annotated[int, msgspec.Meta(gt=0)]


class _Header(msgspec.Struct):
    format: Literal["hit-dataset"]
    version: int


class _Video(msgspec.Struct):
    path: str
    file_bytes: int
    num_frames: _Count
    size: tuple[_Count, _Count]
    labelled_frames: str | None
    times: str | None
    group: str | None = None
    only_boxed: bool = False


class _Boxes(msgspec.Struct):
    video: str
    frame: str
    track: str
    action: str
    xyxy: str


class _Timed(msgspec.Struct):
    video: str = ""
    action: str = ""
    first: str = ""
    stop: str = ""


class _Places(msgspec.Struct):
    files: tuple[str, ...]
    file: str
    line: str
    entries: dict[int, str]


class _File(_Header):
    actions: tuple[str, ...]
    subsets: dict[str, tuple[str, ...]]
    videos: dict[str, _Video]
    boxes: _Boxes
    places: _Places
    group_by: str | None = None
    timed: _Timed = msgspec.field(default_factory=_Timed)


@dataclass(frozen=True)
class StoredDataset:
    """All that the file holds.

    Attributes:
        labels: Boxes in pixels, where action -1 is a person who does none of the actions.
        video_paths: Each video's file.
        video_bytes: Its size when it was imported. Unlike a time, that survives copying.
        places: Where each row of ``labels.boxes`` came from, and then each of ``labels.timed``.
        group_by: The option by which its videos were grouped.
    """

    labels: Labels
    video_paths: dict[str, Path]
    video_bytes: dict[str, int]
    places: RowPlaces
    group_by: str | None = None

    def require_unchanged(self, video: str) -> None:
        """Refuse a video that is there, but is not the one that was imported."""
        path = self.video_paths[video]
        if path.exists() and _count_bytes(path) != self.video_bytes[video]:
            raise InputError(f"{path} has changed since it was imported. Run `hit import` again.")


def write_dataset(
    folder: str | Path,
    labels: Labels,
    video_paths: Mapping[str, Path],
    places: RowPlaces | None = None,
    group_by: str | None = None,
) -> Path:
    """Write ``folder/labels.json``, with paths relative to it, and give its path."""
    folder = Path(folder).resolve()
    boxes = labels.boxes
    if places is None:
        places = RowPlaces((FILE_NAME,), *np.zeros((2, len(boxes) + len(labels.timed)), np.int64))
    videos = {
        name: _Video(
            path=_relative(video_paths[name], folder),
            file_bytes=_count_bytes(video_paths[name]),
            num_frames=int(video.num_frames),
            size=(int(video.size[0]), int(video.size[1])),
            labelled_frames=None if video.labelled_frames is None else _pack(video.labelled_frames),
            times=None if video.times is None else _pack(video.times, "<f8"),
            group=labels.groups.get(name),
            only_boxed=video.only_boxed,
        )
        for name, video in labels.videos.items()
    }
    stored = _File(
        format="hit-dataset",
        version=VERSION,
        actions=tuple(map(str, boxes.action_names)),
        subsets=labels.subsets,
        videos=videos,
        group_by=group_by,
        boxes=_Boxes(
            video=_pack(boxes.video),
            frame=_pack(boxes.frame),
            track=_pack(boxes.track),
            action=_pack(boxes.action),
            xyxy=_pack(boxes.xyxy, "<f4"),
        ),
        timed=_Timed(*map(_pack, vars(labels.timed).values())),
        places=_Places(
            files=places.files,
            file=_pack(places.file),
            line=_pack(places.line),
            entries=places.entries,
        ),
    )
    with atomic_path(folder / FILE_NAME) as partial:
        partial.write_bytes(msgspec.json.format(msgspec.json.encode(stored), indent=1))
    return folder / FILE_NAME


def read_dataset(folder_or_file: str | Path) -> tuple[Labels, dict[str, Path]]:
    """The labels and each video's file. A video that has changed since the import is refused."""
    stored = open_dataset(folder_or_file)
    for video in stored.video_paths:
        stored.require_unchanged(video)
    return stored.labels, stored.video_paths


def open_dataset(folder_or_file: str | Path) -> StoredDataset:
    """Everything in the file, with no look at the videos."""
    path = Path(folder_or_file)
    if path.is_dir():
        path /= FILE_NAME
    if not path.is_file():
        raise InputError(f"{path} does not exist. `hit import` makes it.")
    content = path.read_bytes()
    try:
        version = msgspec.json.decode(content, type=_Header).version
        if version <= VERSION:
            return _unpack_file(msgspec.json.decode(content, type=_File), path.resolve().parent)
    except ValueError as error:
        raise InputError(
            f"{path} is damaged or is not a data set ({error}). Move it away, then import."
        ) from error
    raise newer_format(path, version, VERSION)


def _unpack_file(stored: _File, folder: Path) -> StoredDataset:
    videos = {
        name: LabelledVideo(
            video.num_frames,
            video.size,
            None if video.labelled_frames is None else _unpack(video.labelled_frames),
            None if video.times is None else _unpack_floats(video.times, "<f8", video.num_frames),
            video.only_boxed,
        )
        for name, video in stored.videos.items()
    }
    rows, places = stored.boxes, stored.places
    # Stacking refuses columns of unequal length.
    (video, frame, track, action), (file, line), spans = (
        np.stack([*map(_unpack, columns)])
        for columns in (
            (rows.video, rows.frame, rows.track, rows.action),
            (places.file, places.line),
            msgspec.structs.astuple(stored.timed),
        )
    )
    timed, lengths = TimedActions(*spans), [item.num_frames for item in videos.values()]
    if len(file) != len(video) + len(timed):
        raise ValueError("it does not say where each label came from")
    if (
        (spans < 0).any()
        or (timed.video >= len(videos)).any()
        or (timed.action >= len(stored.actions)).any()
    ):
        raise ValueError("its times refer to videos or actions that it does not list")
    if ((timed.stop <= timed.first) | (timed.stop > np.take(lengths, timed.video))).any():
        raise ValueError("its times lie outside their videos")
    xyxy = _unpack_floats(rows.xyxy, "<f4", len(video), 4)
    if (video >= len(videos)).any() or (action >= len(stored.actions)).any():
        raise ValueError("its boxes refer to videos or actions that it does not list")
    if unknown := {name for names in stored.subsets.values() for name in names} - set(videos):
        raise ValueError(f"its subsets hold {min(unknown)!r}, which is not one of its videos")
    score = np.ones(len(video), np.float32)
    boxes = ActionBoxes(tuple(videos), stored.actions, video, frame, track, xyxy, action, score)
    labels = Labels(boxes, videos, stored.subsets, timed=timed)
    if any(video.group for video in stored.videos.values()):
        groups = {name: video.group or name for name, video in stored.videos.items()}
    else:
        groups = groups_of(labels)
    return StoredDataset(
        replace(labels, groups=groups),
        {name: Path(os.path.normpath(folder / item.path)) for name, item in stored.videos.items()},
        {name: item.file_bytes for name, item in stored.videos.items()},
        RowPlaces(places.files, file, line, places.entries),
        stored.group_by,
    )


def _count_bytes(video: Path) -> int:
    files = filter(is_frame_name, os.listdir(video)) if video.is_dir() else [""]
    return sum((video / name).stat().st_size for name in files)


def _relative(path: Path, folder: Path) -> str:
    # A video that is a link keeps its own name, which is the one that its labels use.
    return Path(os.path.relpath(path.parent.resolve() / path.name, folder)).as_posix()


def _pack(values: np.ndarray, dtype: str = "<i4") -> str:
    return base64.b64encode(np.asarray(values, dtype).tobytes()).decode()


def _unpack(text: str) -> np.ndarray:
    return np.frombuffer(base64.b64decode(text), "<i4").astype(np.int64)


def _unpack_floats(text: str, dtype: str, *shape: int) -> np.ndarray:
    return np.frombuffer(base64.b64decode(text), dtype).reshape(shape).copy()
