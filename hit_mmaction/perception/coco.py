"""Read COCO JSON of boxes or poses into flat arrays, sorted by video and frame."""

import codecs
import gzip
import re
import zlib
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from hit_mmaction.errors import InputError
from hit_mmaction.perception.following import Moment, follow
from hit_mmaction.perception.settings import on_common_scale
from hit_mmaction.structures.actions import ASSUMED_FPS, NO_TRACK
from hit_mmaction.structures.entities import MAX_PERSONS, FrameEntities
from hit_mmaction.structures.keypoints import NUM_JOINTS

FORMAT_VERSION = 2  # 2 added tracks and lost frames.
INFO_KEY = "hit_mmaction"
MAX_BYTES = 8 * 2**30  # unpacked; AVA's keyframes take well under a tenth of it

_FILE_NAME = re.compile(r"(.+)/[^/]*?([0-9]{1,9})\.\w+")
_MAX_TRACK = 2**24  # Rows are float32.
_CHUNK = 20_000


class Image(msgspec.Struct, gc=False):
    """One frame. ``file_name`` is ``<video>/<frame from 1>.jpg``."""

    id: int | str
    file_name: str
    width: int
    height: int
    lost: bool = False


class Annotation(msgspec.Struct, gc=False):
    """One person or object. ``bbox`` is x, y, width and height in pixels."""

    image_id: int | str
    category_id: int
    bbox: tuple[float, float, float, float]
    score: float = 1.0
    keypoints: tuple[float, ...] = ()
    track_id: Any = None
    carried: bool = False
    actorness: float = 1.0


class _Category(msgspec.Struct):
    id: int
    name: str


class _File(msgspec.Struct):
    images: list[Image]
    # Left undecoded, to be read in chunks: as objects they take ten times their size as arrays.
    annotations: list[msgspec.Raw]
    categories: list[_Category]
    info: Any = None


class Arrays(NamedTuple):
    """The ``I`` images and ``N`` annotations of a file.

    Attributes:
        frames: ``[I]`` frames from 0, rising within each video.
        offsets: ``[2 I + 1]``. The persons of image ``i`` are the rows from ``offsets[2 i]`` to
            ``offsets[2 i + 1]``, and its objects those from there to ``offsets[2 i + 2]``.
        rows: ``[N, 8]`` xyxy, score, track, carried and actorness; for poses ``[N, 56]`` xyxy,
            score and joints.
        lost: ``[I]`` True for frames that could not be decoded.
    """

    frames: np.ndarray
    offsets: np.ndarray
    rows: np.ndarray
    lost: np.ndarray


class Summary(msgspec.Struct):
    """What a file says besides its annotations.

    Attributes:
        videos: Each video's width, height, first image, and one past its last image.
        perception: The settings that ``hit prepare`` made the file with.
    """

    videos: dict[str, tuple[int, int, int, int]]
    perception: dict[str, Any] | None


def read_coco(path: Path, *, poses: bool) -> tuple[Summary, Arrays]:
    """Read a file of detections or of poses. One whose name ends in ``.gz`` is gzipped.

    Unless each detected person has a track of their own, they are all tracked here.
    """
    try:
        content = msgspec.json.decode(_read_bytes(path), type=_File, strict=False)
    except (msgspec.DecodeError, UnicodeError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(
            f"{path} is not whole COCO JSON in UTF-8, with images, annotations and categories "
            f"({error}). Export it again, or make it with `hit prepare`."
        ) from None
    perception = _stored_perception(path, content.info)
    videos, frames, places = _sort_images(path, content.images)
    is_object = {kind.id: kind.name.strip().lower() != "person" for kind in content.categories}
    if all(is_object.values()):
        raise InputError(f'{path} has no category named "person". Give people that name.')

    slots = np.empty(len(content.annotations), np.int64)
    rows = np.empty((len(slots), 5 + (3 * NUM_JOINTS if poses else 3)), np.float32)
    decoder = msgspec.json.Decoder(Annotation, strict=False)
    for start in range(0, len(slots), _CHUNK):
        chunk, values = slice(start, start + _CHUNK), []
        for number, raw in enumerate(content.annotations[chunk], start):
            try:
                found = decoder.decode(raw)
                slots[number] = 2 * places[found.image_id] + is_object[found.category_id]
            except msgspec.DecodeError as error:
                raise _bad_annotation(path, number, str(error)) from None
            except KeyError as error:
                raise _bad_annotation(path, number, f"no image or category is {error}") from None
            if poses and len(found.keypoints) != 3 * NUM_JOINTS:
                raise _bad_annotation(path, number, "keypoints must be 17 times x, y and score")
            track = (
                found.track_id
                if type(found.track_id) is int and 0 <= found.track_id < _MAX_TRACK
                else NO_TRACK
            )
            more = found.keypoints if poses else (track, found.carried, found.actorness)
            values.append((*found.bbox, found.score, *more))
        with np.errstate(over="ignore"):
            rows[chunk] = values
    lost = np.zeros(len(frames), bool)
    lost[[places[image.id] for image in content.images if image.lost]] = True
    is_first_version = perception and content.info[INFO_KEY]["version"] == 1
    del content

    if (bad := np.flatnonzero(~np.isfinite(rows).all(1) | (rows[:, 2:4] < 0).any(1))).size:
        raise _bad_annotation(path, bad[0], "a number is out of range, or a size is negative")
    rows[:, 2:4] += rows[:, :2]
    # Labelled joints carry COCO's visibility of 0, 1 or 2 where a model's carry a score.
    rows[:, 7::3] = rows[:, 7::3].clip(0, 1)
    offsets = np.r_[0, np.bincount(slots, minlength=2 * len(frames)).cumsum()]
    arrays = Arrays(frames, offsets, rows[slots.argsort(kind="stable")], lost)
    slots.sort()
    is_person = slots % 2 == 0
    tracks = arrays.rows[is_person, 5].astype(np.int64)
    is_shared = len(np.unique(slots[is_person] * _MAX_TRACK + tracks)) < len(tracks)
    if not poses and (is_shared or NO_TRACK in tracks):
        if is_first_version and str(perception and perception.get("detector")).startswith("rtmdet"):
            arrays.rows[is_person, 4] = on_common_scale(arrays.rows[is_person, 4])
        arrays = _tracked(path, videos, arrays)
    return Summary(videos, perception), arrays


def detection_rows(entities: FrameEntities) -> np.ndarray:
    """A frame's persons as ``Arrays.rows`` holds them."""
    columns = (entities.persons, entities.tracks, entities.carried, entities.actorness)
    return np.column_stack(columns).astype(np.float32)


def _tracked(path: Path, videos: dict[str, tuple[int, int, int, int]], arrays: Arrays) -> Arrays:
    """The same frames and objects, with the persons that following those of the file gives."""
    frames, offsets, rows, _ = arrays
    blocks = []
    for name, (*_, first, end) in videos.items():
        persons = [rows[offsets[2 * at] : offsets[2 * at + 1], :5] for at in range(first, end)]
        if (most := max(map(len, persons))) > MAX_PERSONS:
            raise InputError(
                f"{path} has {most} persons in a frame of {name}, above the limit of "
                f"{MAX_PERSONS}. Keep fewer boxes."
            )
        own = frames[first:end]
        is_look = _on_the_detectors_grid(own, own[[len(found) > 0 for found in persons]])
        followed = follow(
            (Moment(frame, frame / ASSUMED_FPS), FrameEntities(found), {})
            for frame, found in compress(zip(own.tolist(), persons, strict=True), is_look)
        )
        for at, looked in enumerate(is_look, first):
            entities = next(followed)[1] if looked else FrameEntities()
            blocks += [detection_rows(entities), rows[offsets[2 * at + 1] : offsets[2 * at + 2]]]
    return arrays._replace(offsets=np.cumsum([0, *map(len, blocks)]), rows=np.concatenate(blocks))


def _on_the_detectors_grid(frames: np.ndarray, with_people: np.ndarray) -> np.ndarray:
    """A mask of the frames that a detector saw, if it ran on every nth of those listed.

    Taking the frames in between for misses would make every person look like a blink.
    """
    if len(with_people) < 3:
        return np.ones(len(frames), bool)
    return (frames - with_people[0]) % np.gcd.reduce(np.diff(with_people)) == 0


def _read_bytes(path: Path) -> bytearray:
    text = bytearray()
    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
        while block := file.read(2**24):
            text += block
            if len(text) > MAX_BYTES:
                raise InputError(f"{path} is above the limit of 8 GiB. Keep only its keyframes.")
    if text.startswith(codecs.BOM_UTF8):
        del text[: len(codecs.BOM_UTF8)]
    return text


def _bad_annotation(path: Path, number: int, problem: str) -> InputError:
    return InputError(f"{path}, annotations[{number}]: {problem}. Correct or remove it.")


def _stored_perception(path: Path, info: Any) -> dict[str, Any] | None:
    ours = info.get(INFO_KEY) if isinstance(info, dict) else None
    if ours is None:
        return None
    if not isinstance(ours, dict) or ours.get("version") not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"{path} is not in version 1 to {FORMAT_VERSION} of the entity format. "
            "Upgrade hit-mmaction, or make the file again with `hit prepare --force`."
        )
    return ours.get("perception")


def _sort_images(
    path: Path, images: list[Image]
) -> tuple[dict[str, tuple[int, int, int, int]], np.ndarray, dict[int | str, int]]:
    """``Summary.videos``, ``Arrays.frames``, and the place in them of each image id."""
    by_video: dict[str, dict[int, Image]] = {}
    for image in images:
        match = _FILE_NAME.fullmatch(image.file_name.replace("\\", "/"))
        if match is None or int(match[2]) == 0:
            raise InputError(
                f"{path}: the image {image.file_name!r} must be named <video>/<frame>.jpg, "
                "with frames counted from 1."
            )
        if by_video.setdefault(match[1], {}).setdefault(int(match[2]) - 1, image) is not image:
            raise InputError(f"{path} lists the frame {image.file_name!r} twice. Remove one.")

    videos, frames = {}, []
    ids: list[int | str] = []
    for name, video in by_video.items():
        size, *others = {(image.width, image.height) for image in video.values()}
        if others or min(size) <= 0:
            raise InputError(f"{path}: give all images of {name!r} the video's width and height.")
        videos[name] = (*size, len(ids), len(ids) + len(video))
        for frame in sorted(video):
            frames.append(frame)
            ids.append(video[frame].id)
    places = {image_id: place for place, image_id in enumerate(ids)}
    if len(places) < len(ids):
        raise InputError(f"{path}: two images have the same id. Give each its own.")
    return videos, np.array(frames, np.int64), places
