"""``index.html`` and ``totals.csv``: what a run found in all its videos."""

import csv
import hashlib
import io
import warnings
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from hit_mmaction.datasets.formats.corrections_file import FORMAT, VERSION
from hit_mmaction.datasets.formats.events_file import read_events
from hit_mmaction.datasets.formats.spreadsheet import escape_text
from hit_mmaction.errors import InputError
from hit_mmaction.files import atomic_path
from hit_mmaction.outputs.output_folder import EVENTS, latest_file, numbered
from hit_mmaction.outputs.page_events import PageEvent, listed_actions, lost_seconds, page_events
from hit_mmaction.outputs.timeline_page import TIMELINE
from hit_mmaction.visualization.pages import page_mark, relative_url, write_page

INDEX, TOTALS = "index.html", "totals.csv"


class _Video(NamedTuple):
    name: str
    url: str | None = None
    results: str | None = None
    duration: float = 0.0
    actions: tuple[str, ...] = ()
    events: tuple[PageEvent, ...] = ()
    lost: float = 0.0
    problem: str | None = None


@dataclass
class _Total:
    events: int = 0
    seconds: float = 0.0
    videos: set[int] = field(default_factory=set)


def write_index(out: Path) -> Path | None:
    """Write both files from the videos' folders in ``out``, if there are two or more.

    A file of the user's under either name stays, and ours is then named ``*.new.*``.

    Returns:
        The page.
    """
    folders = [each for each in sorted(out.glob("[!.]*/")) if latest_file(each, EVENTS).is_file()]
    if len(folders) < 2:
        return None
    videos = [_read_video(folder) for folder in folders]
    totals = _totals(videos)
    page = _own_path(out / INDEX, lambda path: page_mark(path, "totals") is not None)
    written = page_mark(page, "totals")
    table = _own_path(out / TOTALS, lambda path: _checksum(path.read_bytes()) == written)
    content = _as_csv(totals)
    # The page records the table's checksum, by which the next run tells whether it was edited.
    with atomic_path(table) as partial:
        partial.write_bytes(content)
        write_page(
            page,
            "index.html",
            title=out.resolve().name,
            totals=totals,
            totals_url=relative_url(table, out),
            checksum=_checksum(content),
            videos=videos,
            data=dict(
                file=dict(format=FORMAT, version=VERSION),
                fields=PageEvent._fields,
                videos=[
                    dict(name=video.name, url=video.url, results=video.results, rows=video.events)
                    for video in videos
                ],
            ),
        )
    return page


def _read_video(folder: Path) -> _Video:
    try:
        summary = read_events(latest_file(folder, EVENTS))
    except InputError as error:
        return _Video(folder.name, problem=str(error))
    timeline = latest_file(folder, TIMELINE)
    return _Video(
        summary.video,
        relative_url(timeline, folder.parent) if timeline.is_file() else None,
        page_mark(timeline, "results"),
        summary.duration,
        tuple(listed_actions(summary)),
        tuple(page_events(summary)),
        sum(lost_seconds(summary).values()),
        summary.incomplete,
    )


def _totals(videos: list[_Video]) -> dict[str, _Total]:
    """The commonest action first."""
    totals = defaultdict(_Total, {name: _Total() for video in videos for name in video.actions})
    for number, video in enumerate(videos):
        for event in video.events:
            total = totals[event.action]
            total.events += 1
            total.seconds += event.end - event.start
            total.videos.add(number)
    return dict(sorted(totals.items(), key=lambda item: -item[1].events))


def _as_csv(totals: dict[str, _Total]) -> bytes:
    rows = csv.writer(text := io.StringIO())
    rows.writerow(["action", "events", "seconds", "videos"])
    for action, total in totals.items():
        rows.writerow(
            [escape_text(action), total.events, f"{total.seconds:.2f}", len(total.videos)]
        )
    return text.getvalue().encode()


def _own_path(usual: Path, is_ours: Callable[[Path], bool]) -> Path:
    paths = chain([usual], numbered(usual.parent, f"{usual.stem}.new", usual.suffix))
    path = next(each for each in paths if not each.exists() or (each.is_file() and is_ours(each)))
    if path != usual:
        warnings.warn(f"{usual} is yours, so it is kept. The new one is {path.name}.", stacklevel=2)
    return path


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
