"""``events.json``: who did what and when in one video."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from hit_mmaction.errors import InputError, newer_format
from hit_mmaction.files import atomic_path
from hit_mmaction.structures.problems import first_complaint
from hit_mmaction.structures.results import Event

VERSION = 1


class _Header(BaseModel):
    format: Literal["hit-events"] = "hit-events"
    version: int = VERSION


class VideoEvents(_Header):
    """All that the file holds.

    Attributes:
        video: Its name, as in the results CSV.
        size: Its width and height in pixels.
        num_frames: How many frames have results.
        dropped_frames: How many more were left out to keep up with a live source.
        duration: Seconds up to the end of the last frame with results.
        incomplete: None, or a sentence on why the results end before the video does.
        thresholds: The score from which each action counted.
        min_duration: Seconds below which an event was left out.
        events: By start, and then by track.
    """

    video: str
    size: tuple[int, int]
    num_frames: int
    dropped_frames: int
    duration: float
    incomplete: str | None
    thresholds: dict[str, float]
    min_duration: float
    events: list[Event]


def write_events(path: str | Path, events: VideoEvents) -> None:
    """Write the file, which appears only when whole."""
    with atomic_path(path) as partial:
        partial.write_text(events.model_dump_json(indent=1) + "\n", encoding="utf-8")


def read_events(path: str | Path) -> VideoEvents:
    """Read what ``write_events`` wrote, in this release or an earlier one."""
    content = Path(path).read_bytes()
    try:
        if (version := _Header.model_validate_json(content).version) <= VERSION:
            return VideoEvents.model_validate_json(content)
    except ValidationError as error:
        raise InputError(
            f"{path} is damaged or holds no events ({first_complaint(error)}). "
            "Delete it, and run `hit detect` again."
        ) from None
    raise newer_format(path, version, VERSION)
