"""What is told of a camera: the same on standard output, to a webhook, on disk and in Python."""

import uuid
from datetime import datetime, timedelta, timezone
from typing import Literal

import msgspec

VERSION = 1


def clock_time(seconds_ago: float = 0.0) -> datetime:
    """A moment in UTC, to the millisecond."""
    moment = datetime.now(timezone.utc) - timedelta(seconds=seconds_ago)
    return moment.replace(microsecond=moment.microsecond // 1000 * 1000)


def new_id() -> str:
    return uuid.uuid4().hex


class Record(msgspec.Struct, frozen=True, kw_only=True):
    """An event's start or end, or a camera's loss or return. What does not apply is None.

    Attributes:
        camera: Its name.
        time: When it happened.
        track: The person's number on this camera.
        score: The action's highest so far.
        box: The person's latest, as xyxy in pixels.
        zone: Where the person is at the start, and at the end where they spent most of the event.
        event: The same in an event's start and end.
        duration: At the end, the event's seconds.
        clip: The path of its video inside the output folder.
        reason: Why a camera is down, or why an event's true end was not seen.
        video_time: ``time`` in seconds from the first frame of the file or connection.
        reported: When this record was made.
        id: This record's own.
    """

    type: Literal["start", "end", "camera_down", "camera_up"]
    camera: str
    time: datetime = msgspec.field(default_factory=clock_time)
    track: int | None = None
    action: str | None = None
    score: float | None = None
    box: tuple[float, ...] | None = None
    zone: str | None = None
    event: str | None = None
    duration: float | None = None
    clip: str | None = None
    reason: str | None = None
    video_time: float | None = None
    reported: datetime = msgspec.field(default_factory=clock_time)
    id: str = msgspec.field(default_factory=new_id)
    version: int = VERSION

    def json(self) -> bytes:
        """One line of UTF-8, with its newline."""
        return msgspec.json.encode(self) + b"\n"
