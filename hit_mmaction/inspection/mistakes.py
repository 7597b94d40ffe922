"""Examples of a model's mistakes, with pictures: for each class, and for each pair it confuses."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain, zip_longest
from typing import NamedTuple

import numpy as np

from hit_mmaction.datasets.stretch_dataset import StretchDataset
from hit_mmaction.evaluation.error_analysis import ErrorAnalysis, Kind
from hit_mmaction.evaluation.event_counts import ActionSpan
from hit_mmaction.evaluation.event_spans import Spans
from hit_mmaction.evaluation.matching import NO_TRUTH
from hit_mmaction.inspection.report_pictures import Person, frame_index, frame_picture
from hit_mmaction.structures.actions import ActionBoxes
from hit_mmaction.structures.grouping import first_rows, group_rows
from hit_mmaction.visualization.pictures import Picture, mark

_WORST = 12
# Pictures are most of the page's size, so the more classes there are, the fewer each gets.
_CLASS_PICTURES, _CELL_PICTURES = 160, 100
_LEAST_COST = 0.05  # points of AP; less is shown as 0.0


class Mistake(NamedTuple):
    """A frame, with what the model said in it, of whom, and what the labels say."""

    kind: Kind | str
    video: str
    frame: int
    picture: Picture | None
    said: tuple[str, float] | None
    person: Person | None
    labelled: list[str]


def class_mistakes(errors: ErrorAnalysis, dataset: StretchDataset) -> dict[str, list[Mistake]]:
    """Each labelled class's mistakes, with as many of each kind as its cost earns."""
    costs, mistakes = errors.costs_by_action(), {}
    for action, own in costs.items():
        candidates = [
            (cost / (place + 1) ** 2, kind, row)
            for kind, cost in own.items()
            if cost >= _LEAST_COST
            for place, row in enumerate(errors.worst(kind, action)[:_WORST])
        ]
        mistakes[errors.truth.action_names[action]] = [
            _box_mistake(errors, dataset, kind, None, row)
            if kind is Kind.MISSED_PERSON
            else _box_mistake(errors, dataset, kind, row, errors.target[row])
            for _, kind, row in sorted(candidates, reverse=True)[: _for_each_class(len(costs))]
        ]
    return mistakes


def confused_pairs(
    errors: ErrorAnalysis, dataset: StretchDataset
) -> dict[tuple[str, str | None], list[Mistake]]:
    """Examples for each labelled class and the other class that was said, or None for nothing.

    Where there are too many pairs, only those with most of their class's labels get pictures.
    """
    truth, best, said = errors.truth, errors.best_on_truth, errors.said_of_truth()
    wrong = np.flatnonzero(said != truth.action)
    cells = [wrong[rows] for rows in group_rows(truth.action[wrong], said[wrong])]
    counts, names = np.bincount(truth.action), [*truth.action_names, None]
    cells.sort(key=lambda rows: -len(rows) / counts[truth.action[rows[0]]])
    pairs = {}
    for place, rows in enumerate(cells):
        rows = rows[np.argsort(best[rows], kind="stable")]
        rows = rows[np.sort(first_rows(truth.video[rows]))]
        other = names[said[rows[0]]]
        kind = Kind.WRONG_CLASS if other else Kind.MISSED_PERSON
        drawn = place < _CELL_PICTURES
        pairs[truth.action_names[truth.action[rows[0]]], other] = [
            _box_mistake(errors, dataset, kind, best[row] if other else None, row, drawn=drawn)
            for row in rows[: np.clip(_CELL_PICTURES // len(cells), 1, 3)]
        ]
    return pairs


def wrong_events(
    spans: Spans, found: ActionBoxes, thresholds: Mapping[str, float], dataset: StretchDataset
) -> dict[str, list[Mistake]]:
    """For each action, its surest false events and the longest that were missed, in turn."""
    said = [span for span in spans.found if span.score >= thresholds[span.action]]
    false = sorted(_untouched(said, spans.truth), key=lambda span: -span.score)
    missed = sorted(_untouched(spans.truth, said), key=lambda span: span.start - span.end)
    mistakes = {}
    for action in thresholds:
        kinds = [
            [(kind, span) for span in own if span.action == action]
            for kind, own in (("False event", false), ("Missed event", missed))
        ]
        mistakes[action] = [
            _event_mistake(kind, span, spans.truth, found, dataset)
            for kind, span in _in_turn(kinds)[: _for_each_class(len(thresholds))]
        ]
    return mistakes


def worst_mistakes(weakest_first: Sequence[list[Mistake]]) -> list[Mistake]:
    """Each class's costliest mistake, then each one's second, until the page has enough."""
    distinct = {(m.kind, m.video, m.frame, m.said): m for m in _in_turn(weakest_first)}
    return list(distinct.values())[:_WORST]


def _for_each_class(num_classes: int) -> int:
    return int(np.clip(_CLASS_PICTURES // num_classes, 2, 6))


def _in_turn(lists: Sequence[list]) -> list:
    return [item for item in chain.from_iterable(zip_longest(*lists)) if item is not None]


def _box_mistake(
    errors: ErrorAnalysis,
    dataset: StretchDataset,
    kind: Kind,
    detection: int | None,
    label: int,
    *,
    drawn: bool = True,
) -> Mistake:
    """The mistake of a row of ``errors.found``, of ``errors.truth``, or of one of each."""
    truth, found = errors.truth, errors.found
    rows, row = (truth, label) if detection is None else (found, detection)
    video, frame = rows.video_names[rows.video[row]], int(rows.frame[row])
    size = dataset.labels.videos[video].size
    there = truth.take((truth.video == rows.video[row]) & (truth.frame == frame))
    marks = [mark(xyxy, size, "truth") for xyxy in np.unique(there.xyxy, axis=0)]
    if label != NO_TRUTH:
        there = there.take((there.xyxy == truth.xyxy[label]).all(1))
    said = person = None
    if detection is None:
        marks.append(mark(truth.xyxy[row], size, "truth", "missed"))
    else:
        said = (found.action_names[found.action[row]], float(found.score[row]))
        person = Person(video, frame, xyxy=found.xyxy[row] / np.tile(size, 2))
        marks.append(mark(found.xyxy[row], size, "model"))
    labelled = [truth.action_names[action] for action in np.unique(there.action)]
    index = frame_index(dataset, video, frame)
    shown = frame_picture(dataset, video, index, marks) if drawn else None
    return Mistake(kind, video, frame, shown, said, person, labelled)


def _event_mistake(
    kind: str,
    span: ActionSpan,
    truth: list[ActionSpan],
    found: ActionBoxes,
    dataset: StretchDataset,
) -> Mistake:
    """It shows the frame in which the action scores best, or else the event's middle."""
    video, footage = span.video, dataset.footage[span.video]
    size, times = dataset.labels.videos[video].size, footage.times[footage.keyframes]
    start, stop = times.searchsorted([span.start, span.end]).clip(max=len(times) - 1)
    rows = found.take(
        (np.array(found.video_names, object) == video)[found.video]
        & (np.array(found.action_names, object) == span.action)[found.action]
        & (found.frame >= footage.numbers[start])
        & (found.frame <= footage.numbers[stop])
    )
    frame, marks, said, person = int(footage.numbers[(start + stop) // 2]), [], None, None
    if len(rows):
        best = rows.score.argmax()
        frame, said = int(rows.frame[best]), (span.action, float(rows.score[best]))
        marks = [mark(rows.xyxy[best], size, "model")]
        person = Person(video, frame, xyxy=rows.xyxy[best] / np.tile(size, 2))
    index = frame_index(dataset, video, frame)
    labelled = {
        true.action
        for true in truth
        if true.video == video and true.start <= footage.times[index] < true.end
    }
    shown = frame_picture(dataset, video, index, marks)
    return Mistake(kind, video, frame, shown, said, person, sorted(labelled))


def _untouched(spans: list[ActionSpan], others: list[ActionSpan]) -> list[ActionSpan]:
    alike = defaultdict(list)
    for other in others:
        alike[other.video, other.action].append(other)
    return [
        span
        for span in spans
        if not any(
            o.start < span.end and span.start < o.end for o in alike[span.video, span.action]
        )
    ]
