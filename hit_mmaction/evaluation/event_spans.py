"""From labels and detected boxes to the plain spans that ``event_counts`` compares."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import NamedTuple

import numpy as np

from hit_mmaction.datasets.formats.events_file import VideoEvents
from hit_mmaction.evaluation.event_counts import ActionSpan, EventCount, EventMatches
from hit_mmaction.evaluation.overlaps import box_overlaps, gather_tubes
from hit_mmaction.structures.actions import ASSUMED_FPS, NO_TRACK, ActionBoxes, Labels
from hit_mmaction.structures.gaps import is_gap
from hit_mmaction.structures.grouping import group_rows
from hit_mmaction.structures.min_scores import folded
from hit_mmaction.tubes.cutting import CutRules
from hit_mmaction.tubes.tracking import link_tracks
from hit_mmaction.tubes.trimming import track_spans

EVENT_MAP = "event_map"
IOUS = (0.3, 0.5)
SWEEP = tuple(tenths / 10 for tenths in range(1, 10))
_SAME_PERSON_IOU = 0.5


class Spans(NamedTuple):
    """The arguments of ``EventMatches``, and sentences for the user on what limits them."""

    truth: list[ActionSpan]
    found: list[ActionSpan]
    labelled: dict[str, np.ndarray]
    unseen: dict[str, np.ndarray]
    notes: list[str]


@dataclass(frozen=True)
class ActionFigures:
    """One action's counts at its threshold and at each of ``SWEEP``, and its AP by IoU."""

    count: EventCount
    ap: dict[float, float | None]
    best_threshold: float | None
    sweep: list[EventCount]


@dataclass(frozen=True)
class EventFigures:
    """What ``hit evaluate`` and ``hit report`` show, for each action that is labelled or found."""

    hours: float
    actions: dict[str, ActionFigures]
    notes: list[str]

    def mean_aps(self) -> dict[str, float]:
        """In percent, over the actions that are labelled, by names such as ``event_map@0.5``."""
        labelled = [each.ap for each in self.actions.values() if each.count.labelled]
        return {
            f"{EVENT_MAP}@{iou}": float(np.mean([ap[iou] or 0 for ap in labelled]))
            for iou in (IOUS if labelled else ())
        }

    def tables(self) -> dict[str, list[list[str]]]:
        """Rows of text by title, with the header first."""
        header = ["action", "threshold", "found", "false", "false/hour", "repeats"]
        header += ["start error (s)", "late by (s)", "F1", *(f"AP@{iou}" for iou in IOUS)]
        counts, sweep = [header], [["action", *map(str, SWEEP), "best F1 at"]]
        for action, figures in self.actions.items():
            count, found = figures.count, f"{figures.count.found} of {figures.count.labelled}"
            cells = [action, _text(count.threshold, ".2f"), found, str(count.false)]
            cells += [_rate(count), str(count.repeats)]
            cells += [_text(count.start_error, ".2f"), _text(count.start_delay, "+.2f")]
            counts.append(cells + [_text(each, ".1f") for each in (count.f1, *figures.ap.values())])
            swept = [f"{each.found} | {_rate(each)}" for each in figures.sweep]
            sweep.append([action, *swept, _text(figures.best_threshold, ".3f")])
        length = timedelta(seconds=round(3600 * self.hours))
        return {
            f"Events in {length} of labelled video": counts,
            "Found | false an hour, by threshold": sweep,
        }


def event_figures(spans: Spans, thresholds: Mapping[str, float]) -> EventFigures:
    """Count the events of the actions that have a threshold."""
    matches = EventMatches(spans.truth, spans.found, spans.labelled, spans.unseen)
    actions = {
        action: ActionFigures(
            matches.count(action, threshold),
            {iou: matches.average_precision(action, iou) for iou in IOUS},
            matches.best_threshold(action),
            [matches.count(action, swept) for swept in SWEEP],
        )
        for action, threshold in thresholds.items()
        if action in matches.actions or not matches.actions
    }
    return EventFigures(matches.hours, actions, spans.notes)


def spans_of(
    labels: Labels,
    results: ActionBoxes,
    videos: Sequence[str],
    summaries: Mapping[str, VideoEvents] | None = None,
) -> Spans:
    """The true events of some videos, and the candidates for detected ones at every score.

    Args:
        labels: The truth.
        results: They meet the labels by the names of videos and actions, and by frame numbers.
        videos: Those to score.
        summaries: What ``hit detect`` says of each video. With them, others were not looked at.
    """
    actions = {folded(name): name for name in labels.boxes.action_names if name}
    truth_rows, found_rows = _by_video(labels.boxes), _by_video(results)
    rate = _frame_rate(results)
    spans, steps = Spans([], [], {}, {}, []), []
    for name in videos:
        video, summary = labels.videos[name], (summaries or {}).get(name)
        truth = labels.boxes.take(truth_rows.get(folded(name), slice(0)))
        found = results.take(found_rows.get(folded(name), slice(0)))
        if (times := video.times) is None:
            times = np.arange(video.num_frames) / (_frame_rate(found) or rate or ASSUMED_FPS)
        frames = _LabelledFrames(times, video.labelled_frames)
        steps += [frames.step] if frames.step > 1.5 * frames.period else []
        spans.labelled[name] = frames.periods()
        if timed := labels.timed_videos.get(name):
            spans.truth.extend(
                ActionSpan(name, labels.boxes.action_names[action], *frames.seconds(first, stop))
                for _, action, first, stop in timed.rows()
            )
        else:
            spans.truth.extend(frames.true_events(name, truth))
        if video.only_boxed:
            found = _on_labelled_persons(found, truth)
        rules = CutRules(min_duration=summary.min_duration) if summary else CutRules()
        for action, *span in frames.candidates(found, rules):
            if known := actions.get(folded(action)):
                spans.found.append(ActionSpan(name, known, *span))
        if summaries is not None:
            spans.unseen[name] = frames.unseen(summary)

    if not rate and any(labels.videos[name].times is None for name in videos):
        spans.notes.append(
            f"Neither labels nor results have times, so {ASSUMED_FPS:g} frames/s is assumed."
        )
    if steps:
        spans.notes.append(
            f"{len(steps):,} of {len(videos):,} videos are labelled only about every "
            f"{np.median(steps):.2g} s. Starts are known no better, and events between labelled "
            "frames are not counted."
        )
    return spans


def _on_labelled_persons(found: ActionBoxes, truth: ActionBoxes) -> ActionBoxes:
    """Those of one video's results that lie on a labelled box, whatever its action."""
    ours, theirs = (
        replace(boxes, video=0 * boxes.video, action=0 * boxes.action) for boxes in (found, truth)
    )
    pairs = box_overlaps(ours, theirs, 0)
    return found.take(np.unique(pairs.first[pairs.iou >= _SAME_PERSON_IOU]))


def _text(value: float | None, style: str) -> str:
    return "-" if value is None else format(round(value, 4) + 0.0, style)  # never "-0.00"


def _rate(count: EventCount) -> str:
    return _text(count.false_per_hour, ".2g" if (count.false_per_hour or 0) < 10 else ",.0f")


def _by_video(boxes: ActionBoxes) -> dict[str, np.ndarray]:
    groups = group_rows(boxes.video)
    return {folded(boxes.video_names[boxes.video[rows[0]]]): rows for rows in groups}


def _frame_rate(results: ActionBoxes) -> float | None:
    if results.time is None or not (later := (results.time > 0) & (results.frame > 0)).any():
        return None
    return float(np.median(results.frame[later] / results.time[later]))


class _LabelledFrames:
    """A video's labelled frames. Each stands for the time up to halfway to its neighbours.

    Attributes:
        period: The usual seconds from one frame to the next.
        step: Those from one labelled frame to the next.
    """

    def __init__(self, times: np.ndarray, labelled: np.ndarray | None) -> None:
        steps = np.diff(times)
        self.period = float(np.median(steps)) if len(steps) else 1 / ASSUMED_FPS
        jumps = np.append(is_gap(steps, self.period), True)
        self._times, self._ends = times, np.where(jumps, times + self.period, np.roll(times, -1))
        self._frames = frames = np.arange(len(times)) if labelled is None else labelled
        steps = np.diff(times[frames])
        self.step = float(np.median(steps)) if len(steps) else self.period

        # Unlabelled stretches and jumps of the clock part the frames into runs.
        part = np.append(0, jumps.cumsum())[frames]
        self._breaks = np.append(True, is_gap(steps, self.step) | (np.diff(part) > 0))[
            : len(frames)
        ]
        starts, ends = times[frames], self._ends[frames]
        margin, halves = max(self.step - self.period, 0) / 2, (starts - np.roll(ends, 1)) / 2
        earliest, latest = times[np.roll(jumps, 1)][part], self._ends[jumps][part]
        before = np.where(self._breaks, margin, halves)
        self._starts = np.maximum(starts - before, earliest)
        self._stops = np.minimum(ends + np.roll(before, -1), latest)

    def periods(self) -> np.ndarray:
        """``[K, 2]`` seconds that are labelled."""
        return np.stack([self._starts[self._breaks], self._stops[np.roll(self._breaks, -1)]], 1)

    def seconds(self, first: int, stop: int) -> tuple[float, float]:
        """The start and end of a run of frames."""
        return float(self._times[first]), float(self._ends[stop - 1])

    def true_events(self, video: str, boxes: ActionBoxes) -> Iterator[ActionSpan]:
        """An event for each run of labelled frames in which one person does one thing."""
        boxes = boxes.take((boxes.action >= 0) & np.isin(boxes.frame, self._frames))
        for rows in group_rows(boxes.track, boxes.action):
            places, people = np.unique(
                self._frames.searchsorted(boxes.frame[rows]), return_counts=True
            )
            # Without tracks, a second box in a frame is a second person.
            for others in range(people.max() if boxes.track[rows[0]] == NO_TRACK else 1):
                own = places[people > others]
                cuts = np.flatnonzero((np.diff(own) > 1) | self._breaks[own[1:]]) + 1
                for run in np.split(own, cuts):
                    action = boxes.action_names[boxes.action[rows[0]]]
                    yield ActionSpan(video, action, self._starts[run[0]], self._stops[run[-1]])

    def candidates(self, boxes: ActionBoxes, rules: CutRules) -> list[tuple]:
        """The action, start, end and score of each detected event that holds a labelled frame."""
        are_linked = not (boxes.track == NO_TRACK).any()
        are_tubes = are_linked and boxes.time is None
        boxes = boxes.take(boxes.frame < len(self._times))
        if not len(boxes):
            return []
        boxes = replace(boxes, time=self._times[boxes.frame])
        if are_tubes:
            tubes = gather_tubes(boxes, split_at_gaps=False)
            times = self._times[tubes.start], self._ends[tubes.end]
            columns = boxes.action[tubes.head], tubes.start, tubes.end, *times, tubes.score
            spans: list[tuple] = [*zip(*columns, strict=True)]
        else:
            spans = [
                span for _, span in track_spans(boxes if are_linked else link_tracks(boxes), rules)
            ]
        return [
            (boxes.action_names[action], float(start), float(end), float(score))
            for action, first, last, start, end, score in spans
            if self._frames.searchsorted(first) < self._frames.searchsorted(last + 1)
        ]

    def unseen(self, summary: VideoEvents | None) -> np.ndarray:
        """``[K, 2]`` seconds that have no results."""
        missing = np.ones(len(self._times), bool)
        if summary:
            missing[: summary.num_frames + summary.dropped_frames + summary.lost_frames] = False
            for gap in summary.gaps:
                missing[gap.first_frame : gap.first_frame + gap.num_frames] = True
        return np.stack([self._times[missing], self._ends[missing]], 1)
