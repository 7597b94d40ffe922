"""From the corrections to one video's events to labels.

A correction speaks of one person for some time. In that time they do the confirmed actions and no
other, so what was rejected, renamed or trimmed away is a negative. Nothing follows for other times,
for other persons, or for a time in which the same person has an event that nobody reviewed.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from hit_mmaction.datasets.formats.corrections_file import Claim, Correction, TimedBox
from hit_mmaction.labels.checks import and_more
from hit_mmaction.labels.moments import OVERRUN_SECONDS, SAME_PERSON_IOU, frame_edges, span_frames
from hit_mmaction.labels.readers.label_rows import VideoRows
from hit_mmaction.labels.timed import SPAN_COLUMNS
from hit_mmaction.structures.actions import NO_ACTION
from hit_mmaction.structures.boxes import box_iou
from hit_mmaction.structures.problems import Place, Problem, Severity
from hit_mmaction.video.random_access import VideoInfo

_XYXY = ["x1", "y1", "x2", "y2"]
_ROUNDING_SECONDS = 2e-3


class Corrected(NamedTuple):
    """The frames that a video's corrections speak of, their boxes, and the confirmed spans."""

    frames: np.ndarray
    boxes: pd.DataFrame
    spans: pd.DataFrame


@dataclass
class _Entry:
    """A correction, with its file and the frames of the event as it is now and as it was."""

    event: Correction
    place: Place
    frames: np.ndarray
    frames_before: np.ndarray

    @property
    def edited(self) -> float:
        return self.event.edited.timestamp() if self.event.edited else -np.inf


def place_corrections(
    sources: Sequence[tuple[VideoRows, np.ndarray]],
    name: str,
    info: VideoInfo,
    actions: Mapping[str | None, int],
    problems: list[Problem],
) -> Corrected:
    """Join what any number of files say of one video.

    Args:
        sources: Each with ``[2]`` factors from its x and y to the video's pixels.
        name: The video.
        info: Its frames.
        actions: The index of each action.
        problems: Added to.
    """
    latest: dict[tuple[str, str], _Entry] = {}
    paths: dict[tuple[str, int | None], dict[float, TimedBox]] = defaultdict(dict)
    clocks: dict[str, tuple[np.ndarray, np.ndarray]] = {}
    for source, scale in sources:
        video = source.corrections
        assert video
        # A video with no clock may have been read at another rate than it is imported at.
        edges = frame_edges(info) * (1 if info.has_clock else info.fps / video.fps)
        clocks[video.results] = edges, np.tile(scale, 2)
        for number, boxes in video.tracks.items():
            paths[video.results, number].update((box[0], box) for box in boxes)
        for entry in _entries(video.events, source.place.file, name, edges, problems):
            key = video.results, entry.event.id
            latest[key] = _later(latest.get(key, entry), entry, name, problems)

    persons: dict[tuple[str, int | None], list[_Entry]] = defaultdict(list)
    for (results, _), entry in sorted(latest.items()):
        persons[results, entry.event.track].append(entry)
    tables, waiting = [], list[tuple[_Entry, _Entry]]()
    for number, ((results, track), entries) in enumerate(persons.items()):
        if len(rows := _person_rows(entries, actions, waiting)):
            edges, scale = clocks[results]
            rows[_XYXY] = _boxes_at(edges[rows["frame"]], paths[results, track].values()) * scale
            tables.append(rows.assign(track=number, results=results))
    if waiting:
        problems.append(_waiting_warning(waiting, name))
    if not tables:
        return Corrected(np.zeros(0, int), pd.DataFrame(), pd.DataFrame())
    rows = _without_superseded(pd.concat(tables, ignore_index=True))
    rows[_XYXY] = rows[_XYXY].clip(0, np.tile(info.size, 2), axis=1).astype(np.float32)
    is_boxed = (rows["x2"] > rows["x1"]) & (rows["y2"] > rows["y1"])
    rows = rows[is_boxed | (rows["action"] != NO_ACTION)]
    return Corrected(np.unique(rows["frame"]), rows[is_boxed[rows.index]], _spans(rows))


def _entries(
    events: Iterable[Correction], file: str, name: str, edges: np.ndarray, problems: list[Problem]
) -> Iterator[_Entry]:
    def frames(claim: Claim) -> np.ndarray:
        return np.arange(*span_frames(edges, np.array([[claim.start, claim.end]]))[0])

    for event in events:
        place = Place(file, event.id)
        if event.start >= edges[-1] or event.end > edges[-1] + OVERRUN_SECONDS:
            message = (
                f"second {event.end:g} is past the end of {name} ({edges[-1]:g} seconds). "
                "Give --videos the folder of the video that `hit detect` read."
            )
            problems.append(Problem(place, message))
        else:
            yield _Entry(event, place, frames(event), frames(event.was or event))


def _later(first: _Entry, second: _Entry, name: str, problems: list[Problem]) -> _Entry:
    """Of two versions of an event, the one that was edited last, in any order of the files."""

    def said(entry: _Entry) -> tuple:
        return entry.event.verdict, entry.event.action, entry.event.start, entry.event.end

    old, new = sorted([first, second], key=lambda entry: (entry.edited, said(entry)))
    if old.event.verdict != "unreviewed" and said(old) != said(new):
        message = f"{old.place.file} says otherwise of this event of {name}. The later edit counts."
        problems.append(Problem(new.place, message, Severity.WARNING))
    return new


def _person_rows(
    entries: list[_Entry], actions: Mapping[str | None, int], waiting: list[tuple[_Entry, _Entry]]
) -> pd.DataFrame:
    """A row for each action in each frame in which it is known what one person does.

    ``waiting`` gets each reviewed event that loses frames, with the unreviewed one that takes them.
    """
    confirmed = [entry for entry in entries if entry.event.verdict == "confirmed"]
    judged = confirmed + [entry for entry in entries if entry.event.verdict == "rejected"]
    said = [(entry, entry.frames, actions[entry.event.action]) for entry in confirmed]
    said += [(entry, np.union1d(entry.frames, entry.frames_before), NO_ACTION) for entry in judged]
    if not said:
        return pd.DataFrame()
    source = np.repeat(np.arange(len(said)), [len(frames) for _, frames, _ in said])
    table = [(action, *entry.place, entry.edited) for entry, _, action in said]
    rows = pd.DataFrame(table, columns=["action", "file", "spot", "edited"]).iloc[source]
    rows = rows.assign(frame=np.concatenate([frames for _, frames, _ in said]), source=source)
    rows = rows.reset_index(drop=True).drop_duplicates(["frame", "action"])
    rows = rows[(rows["action"] != NO_ACTION) | ~rows.duplicated("frame", keep=False)]

    is_open = np.zeros(len(rows), bool)
    frame, action, source = rows[["frame", "action", "source"]].to_numpy().T
    for entry in (entry for entry in entries if entry.event.verdict == "unreviewed"):
        during = (frame >= entry.frames[0]) & (frame <= entry.frames[-1])
        # Where the same action was confirmed for this person, the event asks nothing new.
        answered = frame[during & (action == actions.get(entry.event.action))]
        if (during := during & ~np.isin(frame, answered)).any():
            waiting.append((said[source[during.argmax()]][0], entry))
            is_open |= during
    return rows[~is_open].reset_index(drop=True)


def _waiting_warning(waiting: list[tuple[_Entry, _Entry]], name: str) -> Problem:
    judged, other = waiting[0]
    message = (
        f"in {name}, the same person has an unreviewed event from second {other.event.start:g}, so "
        f"the time that the two share is not used. Review that one too.{and_more(len(waiting))}"
    )
    return Problem(judged.place, message, Severity.WARNING)


def _boxes_at(times: np.ndarray, boxes: Iterable[TimedBox]) -> np.ndarray:
    """``[N, 4]`` xyxy along a track, and NaN before it begins and after it ends."""
    if not len(known := np.array(sorted(boxes))):
        return np.full((len(times), 4), np.nan)
    xyxy = np.column_stack([np.interp(times, known[:, 0], side) for side in known.T[1:]])
    outside = abs(times - times.clip(*known[[0, -1], 0])) > _ROUNDING_SECONDS
    return np.where(outside[:, None], np.nan, xyxy)


def _without_superseded(rows: pd.DataFrame) -> pd.DataFrame:
    """Where one person was reviewed in the results of two models, the later review counts."""
    lost = []
    for (_, ours), (_, theirs) in combinations(rows.reset_index().groupby("results"), 2):
        pairs = ours.merge(theirs, on="frame")
        first, second = (pairs[[f"{side}_{end}" for side in _XYXY]].to_numpy() for end in "xy")
        pairs = pairs[box_iou(np.nan_to_num(first), np.nan_to_num(second)) >= SAME_PERSON_IOU]
        lost += [*pairs["index_x"].where(pairs["edited_x"] < pairs["edited_y"], pairs["index_y"])]
    return rows.drop(index=lost).sort_values(["track", "frame", "action"])


def _spans(rows: pd.DataFrame) -> pd.DataFrame:
    """Each unbroken run of frames in which one person does one action."""
    rows = rows[rows["action"] != NO_ACTION].sort_values(["track", "action", "frame"])
    is_new = (rows[["track", "action", "frame"]].diff().to_numpy() != (0, 0, 1)).any(1)
    firsts, lasts = rows[is_new], rows[np.roll(is_new, -1)]
    spans = firsts.assign(first=firsts["frame"], stop=lasts["frame"].to_numpy() + 1, person="")
    return spans[SPAN_COLUMNS]
