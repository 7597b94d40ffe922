"""Write entity files, one video at a time."""

import gzip
import zlib
from collections.abc import Iterable, Iterator, Mapping
from itertools import count, islice
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from hit_mmaction.files import atomic_path
from hit_mmaction.perception.coco import FORMAT_VERSION, INFO_KEY
from hit_mmaction.structures.keypoints import JOINT_NAMES

PERSON, OBJECT = 1, 2

_CHUNK = 10_000
_COMPRESSION = 4  # Higher levels take several times as long to save a tenth.
_CATEGORIES = [
    {"id": PERSON, "name": "person", "keypoints": JOINT_NAMES},
    {"id": OBJECT, "name": "object"},
]


def file_start(info: Mapping[str, Any]) -> bytes:
    """What a file with this ``info`` begins with. With none, what all of our files begin with."""
    return msgspec.json.encode({"info": {INFO_KEY: {"version": FORMAT_VERSION, **info}}})[:-3]


def starts_with(path: Path, start: bytes) -> bool:
    """Whether a gzipped file is there and begins so."""
    try:
        with gzip.open(path) as file:
            return file.read(len(start)) == start
    except (FileNotFoundError, gzip.BadGzipFile, EOFError, zlib.error):
        return False


def write_coco(path: Path, info: Mapping[str, Any], parts: Mapping[str, Path], table: str) -> None:
    """Join videos' arrays into gzipped COCO JSON.

    Args:
        path: Where to write.
        info: What to store beside the format's version.
        parts: For each video an ``.npz`` file with its ``size``, its ``frames`` and its tables.
        table: Which to write. Its rows are a place in ``frames``, a category, xyxy, a score, and
            perhaps joints.
    """
    lists = {
        "categories": _CATEGORIES,
        "images": _images(parts),
        "annotations": _annotations(parts.values(), table),
    }
    with atomic_path(path) as partial, gzip.open(partial, "wb", _COMPRESSION) as file:
        file.write(file_start(info) + b"}}")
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
        for frame in frames:
            name = f"{video}/{frame + 1:05d}.jpg"
            yield {"id": next(ids), "file_name": name, "width": width, "height": height}


def _annotations(paths: Iterable[Path], table: str) -> Iterator[dict[str, Any]]:
    ids, first_image = count(1), 1
    for path in paths:
        with np.load(path) as part:
            rows, images = part[table].astype(np.float64), len(part["frames"])
        rows[:, 4:6] -= rows[:, 2:4]
        is_score = np.isin(np.arange(rows.shape[1]), range(6, rows.shape[1], 3))
        for row in np.where(is_score, rows.round(3), rows.round(1)):
            place, category, *bbox, score = row[:7].tolist()
            yield {
                "id": next(ids),
                "image_id": first_image + int(place),
                "category_id": int(category),
                "bbox": bbox,
                "score": score,
                **({"keypoints": row[7:].tolist()} if len(row) > 7 else {}),
            }
        first_image += images
