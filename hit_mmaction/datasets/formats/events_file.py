"""``events.json``: who did what and when in one video."""

from pathlib import Path
from typing import Literal

import msgspec

from hit_mmaction.errors import InputError, newer_format
from hit_mmaction.files import atomic_path
from hit_mmaction.structures.gaps import Gap
from hit_mmaction.structures.results import Event

VERSION = 3


class _Header(msgspec.Struct):
    format: Literal["hit-events"] = "hit-events"
    version: int = VERSION


class VideoEvents(_Header, kw_only=True):
    """All that the file holds.

    Attributes:
        video: Its name, as in the results CSV.
        size: Its width and height in pixels.
        num_frames: How many frames have results.
        dropped_frames: How many more were left out to keep up with a live source.
        duration: Seconds up to the end of the last frame with results.
        incomplete: None, or sentences on damage and on why the results end before the video does.
        gaps: The times within ``duration`` that have no results. Version 1 did not record them.
        thresholds: The score from which each action counted.
        min_duration: Seconds below which an event was left out.
        events: By start, and then by track. Before version 3 they had no zone.
    """

    video: str
    size: tuple[int, int]
    num_frames: int
    dropped_frames: int
    duration: float
    incomplete: str | None
    gaps: list[Gap] = []
    thresholds: dict[str, float]
    min_duration: float
    events: list[Event]

    @property
    def lost_frames(self) -> int:
        """How many frames could not be decoded."""
        return sum(gap.num_frames for gap in self.gaps if gap.cause == "damage")


def write_events(path: str | Path, events: VideoEvents) -> None:
    """Write the file, which appears only when whole."""
    content = msgspec.json.encode(events, enc_hook=lambda number: number.item())  # NumPy's
    with atomic_path(path) as partial:
        partial.write_bytes(msgspec.json.format(content, indent=1) + b"\n")


def read_events(path: str | Path) -> VideoEvents:
    """Read what ``write_events`` wrote, in this release or an earlier one."""
    try:
        content = Path(path).read_text("utf-8-sig")
        if (version := msgspec.json.decode(content, type=_Header).version) <= VERSION:
            stored = msgspec.json.decode(content, type=VideoEvents)
            return msgspec.structs.replace(stored, version=VERSION)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise InputError(
            f"{path} is damaged or holds no events ({error}). "
            "Move it away, and run `hit detect` again."
        ) from None
    raise newer_format(path, version, VERSION)
