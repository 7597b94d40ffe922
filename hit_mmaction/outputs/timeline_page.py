"""``timeline.html``: a page that shows each person's actions over time, under the video."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from hit_mmaction.datasets.formats.events_file import VideoEvents
from hit_mmaction.outputs.output_folder import VIDEO
from hit_mmaction.outputs.output_writer import OutputWriter
from hit_mmaction.structures.gaps import Gap
from hit_mmaction.structures.results import Event
from hit_mmaction.visualization.overlay import Color, track_color
from hit_mmaction.visualization.pages import write_page


@dataclass(frozen=True)
class _Row:
    """One person, with a lane for each action so that simultaneous ones never hide each other."""

    track: int
    color: Color
    lanes: dict[str, list[Event]]


class TimelineWriter(OutputWriter):
    """The page plays the annotated video, if there is one."""

    def save(self, summary: VideoEvents) -> None:
        write_timeline(
            self.folder / "timeline.html",
            title=summary.video,
            video_file=self.folder / VIDEO if "video" in self.job.formats else None,
            duration=summary.duration,
            events=summary.events,
            gaps=summary.gaps,
            note=summary.incomplete,
        )


def write_timeline(
    path: str | Path,
    *,
    title: str,
    video_file: Path | None,
    duration: float,
    events: Iterable[Event],
    gaps: Sequence[Gap] = (),
    note: str | None = None,
) -> None:
    """Write one HTML file that needs no network.

    Args:
        path: The page.
        title: Its heading.
        video_file: The video that it plays, which it refers to by a relative address.
        duration: The video's length in seconds.
        events: What happened, in any order.
        gaps: The time that has no results, which must not pass for time in which nothing happened.
        note: Why the results are incomplete, if they are.
    """
    events = sorted(events, key=lambda event: event.start)
    lanes: defaultdict[int, dict[str, list[Event]]] = defaultdict(dict)
    for event in events:
        lanes[event.track].setdefault(event.action, []).append(event)
    write_page(
        path,
        "timeline.html",
        title=title,
        video_url=_relative_url(video_file, Path(path).parent) if video_file else None,
        duration=max(duration, 0.001, *(event.end for event in events)),
        rows=[_Row(track, track_color(track), lanes[track]) for track in sorted(lanes)],
        num_events=len(events),
        gaps=gaps,
        note=note,
        clock=_clock,
    )


def _relative_url(file: Path, folder: Path) -> str:
    return quote(os.fsencode(Path(os.path.relpath(file, folder)).as_posix()))


def _clock(seconds: float) -> str:
    """Such as 0:07.5 or 1:02:07.5."""
    minutes, tenths = divmod(round(seconds * 10), 600)
    hours, minutes = divmod(minutes, 60)
    return (f"{hours}:{minutes:02}" if hours else str(minutes)) + f":{tenths / 10:04.1f}"
