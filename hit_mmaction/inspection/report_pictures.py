"""The report's pictures of a frame, and of one person's attention."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hit_mmaction.datasets.stretch_dataset import StretchDataset
from hit_mmaction.errors import InputError
from hit_mmaction.inference.loading import ActionModel
from hit_mmaction.inspection.attention import FrameAttention, attend
from hit_mmaction.structures.boxes import box_iou
from hit_mmaction.video.frames import display_size
from hit_mmaction.video.random_access import probe, read_frames
from hit_mmaction.visualization.pictures import Mark, Picture, mark, picture
from hit_mmaction.visualization.sheet import tile_size

_MOMENTS, _ACTIONS = 4, 3
_PEAK_OVER_EVEN = 1.5  # how many times an even share of attention a moment needs to stand out


class Person(NamedTuple):
    """Somebody in a frame: by their place from the left (from 1), their box, or the best score."""

    video: str
    frame: int
    place: int | None = None
    xyxy: np.ndarray | None = None  # in fractions of the frame


def attention_view(model: ActionModel, dataset: StretchDataset, person: Person) -> dict[str, Any]:
    """Pictures of what the model attends to for one person."""
    video, number = person[:2]
    if video not in dataset.footage:
        raise InputError(f"{video!r} is not a test video, such as {next(iter(dataset.footage))!r}.")
    seen = attend(model.network, dataset, video, number)
    row, size, persons = _row(seen, person), seen.scene.size, seen.scene.persons
    index = frame_index(dataset, video, number)
    frame = frame_picture(dataset, video, index)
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
    scores = seen.scores[row]
    return dict(
        video=video,
        frame=number,
        place=int((persons.xyxy[:, 0] < persons.xyxy[row, 0]).sum()) + 1,
        actions=[(model.classes[at], scores[at]) for at in scores.argsort()[::-1][:_ACTIONS]],
        panels=panels,
        moments=moments,
        peaks={at: frame_picture(dataset, video, seen.moments[at]) for at in peaks_of(weights)},
    )


def peaks_of(weights: np.ndarray) -> list[int]:
    """The few moments that stand out, in order of time. Even attention has none."""
    # Only the top of each hill counts, as its neighbours look the same.
    around = np.pad(weights, 1)
    is_top = (weights > around[:-2]) & (weights >= around[2:])
    tops = np.flatnonzero(is_top & (weights * len(weights) >= _PEAK_OVER_EVEN * weights.sum()))
    return sorted(tops[np.argsort(-weights[tops])[:_MOMENTS]].tolist())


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


def frame_index(dataset: StretchDataset, video: str, number: int) -> int:
    """The place in its video of the frame that labels call ``number``."""
    footage = dataset.footage[video]
    return int(footage.keyframes[footage.numbers.searchsorted(number)])


def frame_picture(
    dataset: StretchDataset, video: str, index: int, marks: Sequence[Mark] = ()
) -> Picture:
    path = dataset.footage[video].path
    info = probe(path)
    size = tile_size(display_size(info.size, info.pixel_aspect))
    return picture(read_frames(path, [index], size)[0], marks)
