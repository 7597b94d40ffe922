"""A corrections file: what a person made of a model's events, as the timeline page saves it."""

from datetime import datetime
from pathlib import Path
from typing import Annotated, Final, Literal

import msgspec

from hit_mmaction.errors import InputError, newer_format
from hit_mmaction.files import atomic_path

FORMAT: Final = "hit-corrections"
VERSION = 1

_Seconds = Annotated[float, msgspec.Meta(ge=0, le=1e9)]
_Pixel = Annotated[float, msgspec.Meta(ge=-1e6, le=1e6)]
_Side = Annotated[int, msgspec.Meta(gt=0)]
TimedBox = tuple[_Seconds, _Pixel, _Pixel, _Pixel, _Pixel]  # the time, and xyxy


class Claim(msgspec.Struct, forbid_unknown_fields=True):
    """That an action goes on from ``start`` to ``end``, in seconds from the first frame."""

    action: str
    start: _Seconds
    end: _Seconds


class Correction(Claim, kw_only=True):
    """One event as the reviewer left it.

    Attributes:
        id: The same in every file that is saved from the same results.
        verdict: ``"deleted"`` takes back an event that was added.
        track: Who does it, or None for somebody whom the detector did not find.
        was: What the model said, or None if the reviewer added the event.
        edited: When it was last changed, or None if it never was.
    """

    id: str
    verdict: Literal["confirmed", "rejected", "unreviewed", "deleted"]
    track: int | None
    was: Claim | None = None
    edited: Annotated[datetime, msgspec.Meta(tz=True)] | None = None


class VideoCorrections(msgspec.Struct, kw_only=True):
    """The corrections to one model's results for one video.

    Attributes:
        video: Its name in those results.
        results: A word that stands for them. Tracks and ids of other results are not the same.
        size: The width and height to which the boxes refer.
        fps: The rate at which it was read, which matters if it has no clock of its own.
        actions: All that the model looked for, in its order.
        events: Those that were reviewed, and the unreviewed ones of the same person and time.
        tracks: Each reviewed person's boxes. Those in between lie on a straight line.
    """

    video: str
    results: str
    size: tuple[_Side, _Side]
    fps: Annotated[float, msgspec.Meta(ge=0.01, le=1000)]
    actions: list[str]
    events: list[Correction]
    tracks: dict[int, list[TimedBox]]


class _Header(msgspec.Struct):
    format: Literal["hit-corrections"]
    version: int


class _File(_Header):
    videos: list[VideoCorrections]


def write_corrections(path: str | Path, videos: list[VideoCorrections]) -> None:
    """Write what the page's "Save corrections" would."""
    with atomic_path(path) as partial:
        partial.write_bytes(msgspec.json.encode(_File(FORMAT, VERSION, videos)))


def read_corrections(path: str | Path) -> list[VideoCorrections]:
    """Read a file of this release or an earlier one."""
    try:
        content = Path(path).read_text("utf-8-sig")
        if (version := msgspec.json.decode(content, type=_Header).version) <= VERSION:
            return msgspec.json.decode(content, type=_File).videos
    except (msgspec.DecodeError, UnicodeError) as error:
        raise InputError(
            f"{path} is not a whole corrections file ({error}). Save it again from the page."
        ) from None
    raise newer_format(path, version, VERSION)
