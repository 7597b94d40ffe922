"""Write entity files, one video at a time."""

import gzip
import io
import json
import zlib
from collections.abc import Iterable, Iterator, Mapping
from itertools import count, islice
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from hit_mmaction.files import atomic_path
from hit_mmaction.perception.coco import FORMAT_VERSION, INFO_KEY
from hit_mmaction.structures.actions import NO_TRACK
from hit_mmaction.structures.keypoints import JOINT_NAMES

PERSON, OBJECT = 1, 2

_START, _INFO_BYTES = '{"info":', 2**16
_CHUNK = 10_000
_COMPRESSION = 4  # Higher levels take several times as long to save a tenth.
_CATEGORIES = [
    {"id": PERSON, "name": "person", "keypoints": JOINT_NAMES},
    {"id": OBJECT, "name": "object"},
]


def stored_info(path: Path) -> dict[str, Any] | None:
    """What ``write_coco`` put at the start of a file. None if it is absent, or someone else's."""
    try:
        with gzip.open(path) as file:
            start = file.read(_INFO_BYTES).decode(errors="replace")
        info, _ = json.JSONDecoder().raw_decode(start.removeprefix(_START))
        return dict(info[INFO_KEY])
    except (OSError, EOFError, zlib.error, ValueError, LookupError, TypeError):
        return None


def is_whole_gzip(path: Path) -> bool:
    try:
        with gzip.open(path) as file:
            file.seek(0, io.SEEK_END)
    except (OSError, EOFError, zlib.error):
        return False
    return True


def write_coco(path: Path, info: Mapping[str, Any], parts: Mapping[str, Path], table: str) -> None:
    """Join videos' arrays into gzipped COCO JSON.

    Args:
        path: Where to write.
        info: What to store beside the format's version.
        parts: For each video an ``.npz`` file with its ``size``, its ``frames``, a mask of those
            that are ``lost``, and its tables.
        table: Which to write. Its rows are a place in ``frames``, a category, and ``Arrays.rows``.
    """
    lists = {
        "categories": _CATEGORIES,
        "images": _images(parts),
        "annotations": _annotations(parts.values(), table),
    }
    with atomic_path(path) as partial, gzip.open(partial, "wb", _COMPRESSION) as file:
        file.write(
            _START.encode() + json.dumps({INFO_KEY: {"version": FORMAT_VERSION, **info}}).encode()
        )
        for key, values in lists.items():
            file.write(f',"{key}":['.encode())
            items, comma = iter(values), b""
            while chunk := list(islice(items, _CHUNK)):
                file.write(comma + msgspec.json.encode(chunk)[1:-1])
                comma = b","
            file.write(b"]")
        file.write(b"}")


def _images(parts: Mapping[str, Path]) -> Iterator[dict[str, Any]]:
    ids = count(1)
    for video, path in parts.items():
        with np.load(path) as part:
            (width, height), frames = part["size"].tolist(), part["frames"].tolist()
            marks = [{"lost": True} if lost else {} for lost in part["lost"]]
        for frame, mark in zip(frames, marks, strict=True):
            name = f"{video}/{frame + 1:05d}.jpg"
            yield {"id": next(ids), "file_name": name, "width": width, "height": height, **mark}


def _annotations(paths: Iterable[Path], table: str) -> Iterator[dict[str, Any]]:
    ids, first_image = count(1), 1
    for path in paths:
        with np.load(path) as part:
            rows, images = part[table].astype(np.float64), len(part["frames"])
        rows[:, 4:6] -= rows[:, 2:4]
        is_score = np.isin(np.arange(rows.shape[1]), range(6, rows.shape[1], 3))
        for row in np.where(is_score, rows.round(3), rows.round(1)).tolist():
            place, category, *bbox, score = row[:7]
            more = {"keypoints": row[7:]} if table == "keypoints" else {}
            if table == "detections" and row[7] != NO_TRACK:
                more = dict(track_id=int(row[7]), carried=bool(row[8]), actorness=row[9])
            yield {
                "id": next(ids),
                "image_id": first_image + int(place),
                "category_id": int(category),
                "bbox": bbox,
                "score": score,
                **more,
            }
        first_image += images
