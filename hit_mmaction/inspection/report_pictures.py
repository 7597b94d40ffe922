"""The parts of the report that need the videos: mistakes, and one person's attention."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from hit_mmaction.datasets.stretch_dataset import StretchDataset
from hit_mmaction.errors import InputError
from hit_mmaction.evaluation.error_analysis import ErrorAnalysis, Kind
from hit_mmaction.evaluation.event_counts import ActionSpan
from hit_mmaction.evaluation.event_spans import Spans
from hit_mmaction.evaluation.matching import NO_TRUTH
from hit_mmaction.inference.loading import ActionModel
from hit_mmaction.inspection.attention import FrameAttention, attend
from hit_mmaction.structures.actions import ActionBoxes
from hit_mmaction.structures.boxes import box_iou
from hit_mmaction.video.frames import display_size
from hit_mmaction.video.random_access import probe, read_frames
from hit_mmaction.visualization.pictures import Mark, Picture, mark, picture
from hit_mmaction.visualization.sheet import tile_size

_MISTAKES, _MOMENTS, _ACTIONS = 12, 4, 3
_LEAST_COST = 0.05  # points of mAP; less is shown as 0.0


class Person(NamedTuple):
    """Somebody in a frame: by their place from the left (from 1), their box, or the best score."""

    video: str
    frame: int
    place: int | None = None
    xyxy: np.ndarray | None = None  # in fractions of the frame


class Mistake(NamedTuple):
    """A picture, with what the model said in it and what the labels say."""

    kind: Kind | str
    video: str
    frame: int
    picture: Picture
    said: tuple[str, float] | None
    labelled: list[str]


def worst_mistakes(
    errors: ErrorAnalysis, costs: dict[Kind, float], dataset: StretchDataset
) -> tuple[list[Mistake], Person | None]:
    """Mistakes of each kind, as many as its cost earns, and the person in the first false one."""
    candidates = [
        (cost / (place + 1) ** 2, kind, row)
        for kind, cost in costs.items()
        if cost >= _LEAST_COST
        for place, row in enumerate(errors.worst(kind)[:_MISTAKES])
    ]
    chosen = sorted(candidates, reverse=True)[:_MISTAKES]
    chosen.sort(key=lambda item: (-costs[item[1]], item[1]))
    mistakes, person = [], None
    for _, kind, row in chosen:
        missed = kind is Kind.MISSED_PERSON
        truth, rows = errors.truth, errors.truth if missed else errors.found
        video, frame = rows.video_names[rows.video[row]], int(rows.frame[row])
        size = dataset.labels.videos[video].size
        there = truth.take((truth.video == rows.video[row]) & (truth.frame == frame))
        marks = [mark(xyxy, size, "truth") for xyxy in np.unique(there.xyxy, axis=0)]
        meant, said = row if missed else errors.target[row], None
        if meant != NO_TRUTH:
            there = there.take((there.xyxy == truth.xyxy[meant]).all(1))
        if missed:
            marks.append(mark(truth.xyxy[row], size, "truth", "missed"))
        else:
            said = (rows.action_names[rows.action[row]], float(rows.score[row]))
            marks.append(mark(rows.xyxy[row], size, "model"))
            person = person or Person(video, frame, xyxy=rows.xyxy[row] / np.tile(size, 2))
        labelled = [truth.action_names[action] for action in np.unique(there.action)]
        shown = picture(_read(dataset, video, _index(dataset, video, frame)), marks)
        mistakes.append(Mistake(kind, video, frame, shown, said, labelled))
    return mistakes, person


def wrong_events(
    spans: Spans, found: ActionBoxes, thresholds: Mapping[str, float], dataset: StretchDataset
) -> tuple[list[Mistake], Person | None]:
    """The surest false events, the longest that were missed, and the person in the first."""
    said = [span for span in spans.found if span.score >= thresholds[span.action]]
    false = sorted(_untouched(said, spans.truth), key=lambda span: -span.score)
    missed = sorted(_untouched(spans.truth, said), key=lambda span: span.start - span.end)
    mistakes, person = [], None
    for span in false[: _MISTAKES // 2] + missed[: _MISTAKES // 2]:
        video, footage = span.video, dataset.footage[span.video]
        size, times = dataset.labels.videos[video].size, footage.times[footage.keyframes]
        start, stop = times.searchsorted([span.start, span.end]).clip(max=len(times) - 1)
        rows = found.take(
            (np.array(found.video_names, object) == video)[found.video]
            & (np.array(found.action_names, object) == span.action)[found.action]
            & (found.frame >= footage.numbers[start])
            & (found.frame <= footage.numbers[stop])
        )
        frame, marks, score = int(footage.numbers[(start + stop) // 2]), [], None
        if len(rows):
            best = rows.score.argmax()
            frame, score = int(rows.frame[best]), (span.action, float(rows.score[best]))
            marks = [mark(rows.xyxy[best], size, "model")]
            person = person or Person(video, frame, xyxy=rows.xyxy[best] / np.tile(size, 2))
        index = _index(dataset, video, frame)
        labelled = {
            true.action
            for true in spans.truth
            if true.video == video and true.start <= footage.times[index] < true.end
        }
        kind = "False event" if span in false else "Missed event"
        shown = picture(_read(dataset, video, index), marks)
        mistakes.append(Mistake(kind, video, frame, shown, score, sorted(labelled)))
    return mistakes, person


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


def attention_view(model: ActionModel, dataset: StretchDataset, person: Person) -> dict[str, Any]:
    """Pictures of what the model attends to for one person."""
    video, number = person[:2]
    if video not in dataset.footage:
        raise InputError(f"{video!r} is not a test video, such as {next(iter(dataset.footage))!r}.")
    seen = attend(model.network, dataset, video, number)
    row, size, persons = _row(seen, person), seen.scene.size, seen.scene.persons
    index = _index(dataset, video, number)
    frame = picture(_read(dataset, video, index), [])
    panels = {}
    for kind, boxes in seen.boxes.items():
        if kind in seen.weights:
            marks: list[Mark] = [mark(persons.xyxy[row], size, "chosen")]
            weights = seen.weights[kind][row]
            marks += [
                mark(boxes[at], size, "attended", f"{weights[at]:.0%}", weights[at])
                for at in weights.argsort()
            ]
            panels[kind] = frame._replace(marks=marks)

    times = dataset.footage[video].times
    weights = seen.weights["memory"][row] if "memory" in seen.weights else np.zeros(0)
    moments = list(zip(times[seen.moments] - times[index], weights, strict=True))
    # The peak of each part, since the highest few would be neighbours that look the same.
    parts = np.array_split(np.arange(len(weights)), _MOMENTS)
    peaks = [part[weights[part].argmax()] for part in parts if len(part)]
    scores = seen.scores[row]
    return dict(
        video=video,
        frame=number,
        place=int((persons.xyxy[:, 0] < persons.xyxy[row, 0]).sum()) + 1,
        actions=[(model.classes[at], scores[at]) for at in scores.argsort()[::-1][:_ACTIONS]],
        panels=panels,
        moments=moments,
        peaks={at: picture(_read(dataset, video, seen.moments[at]), []) for at in peaks},
    )


def _row(seen: FrameAttention, person: Person) -> int:
    xyxy = seen.scene.persons.xyxy
    if person.xyxy is not None:
        return int(box_iou(xyxy, person.xyxy * np.tile(seen.scene.size, 2)).argmax())
    if person.place is None:
        return int(seen.scores.max(1).argmax())
    if not 1 <= person.place <= len(xyxy):
        raise InputError(
            f"Frame {person.frame} of {person.video} has no person {person.place}. "
            f"Choose from 1 to {len(xyxy)}, counting from the left."
        )
    return int(xyxy[:, 0].argsort()[person.place - 1])


def _index(dataset: StretchDataset, video: str, number: int) -> int:
    footage = dataset.footage[video]
    return int(footage.keyframes[footage.numbers.searchsorted(number)])


def _read(dataset: StretchDataset, video: str, index: int) -> np.ndarray:
    path = dataset.footage[video].path
    info = probe(path)
    return read_frames(path, [index], tile_size(display_size(info.size, info.pixel_aspect)))[0]
