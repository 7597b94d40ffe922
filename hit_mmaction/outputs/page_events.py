"""A video's events as the timeline and the index list them."""

from typing import NamedTuple

from hit_mmaction.datasets.formats.events_file import VideoEvents
from hit_mmaction.files import digest
from hit_mmaction.structures.min_scores import DEFAULT_THRESHOLD


class PageEvent(NamedTuple):
    """An event, with what a review needs.

    Attributes:
        id: It stays the same while a stream's results grow, unless the event's start moves.
        certainty: From 0 for a score at its action's threshold to 1 for a score of 1.
    """

    id: str
    track: int
    action: str
    start: float
    end: float
    score: float
    certainty: float
    zone: str | None


def page_events(summary: VideoEvents) -> list[PageEvent]:
    """In order of time."""
    events = []
    for event in sorted(summary.events, key=lambda event: (event.start, event.track)):
        least = summary.thresholds.get(event.action, DEFAULT_THRESHOLD)
        certainty = (event.score - least) / (1 - least) if least < 1 else 1
        name = f"{event.track}-{event.first_frame}-{digest(event.action)[:6]}"
        numbers = (round(float(n), 4) for n in (event.start, event.end, event.score, certainty))
        start, end, score, certainty = numbers
        events.append(
            PageEvent(
                name, int(event.track), event.action, start, end, score, certainty, event.zone
            )
        )
    return events


def listed_actions(summary: VideoEvents) -> list[str]:
    """All that were looked for, in the model's order, whether or not they have events."""
    return [*dict.fromkeys([*summary.thresholds, *(event.action for event in summary.events)])]


def lost_seconds(summary: VideoEvents) -> dict[str, float]:
    """The time that has no results, by its cause."""
    lost: dict[str, float] = {}
    for gap in (gap for gap in summary.gaps if gap.end > gap.start):
        lost[gap.cause] = lost.get(gap.cause, 0) + float(gap.end - gap.start)
    return lost
