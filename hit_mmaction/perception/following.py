"""Entities and identities for every frame of a stream, from a look at only some of them."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from hit_mmaction.perception.finders import Perception, check_crowd
from hit_mmaction.perception.settings import MAX_EVERY
from hit_mmaction.perception.tracking import PersonTracker
from hit_mmaction.structures.boxes import match_boxes
from hit_mmaction.structures.entities import FrameEntities
from hit_mmaction.video.frames import Frame

_PERIOD = 0.155  # seconds; a little under a sixth, so that 30 frames/s always gives every 5th
_SAME_OBJECT_IOU = 0.3


class Perceived(NamedTuple):
    """A frame, what is in it, and the ``[P]`` track numbers of ``entities.persons``."""

    frame: Frame
    entities: FrameEntities
    tracks: np.ndarray


def perceive(
    frames: Iterable[Frame], perception: Perception, *, live: bool = False
) -> Iterator[Perceived]:
    """Give every frame of one video its entities, in order and with flat memory.

    Args:
        frames: Their indices may have gaps.
        perception: It looks at the first frame, at every nth and, unless live, at the last.
        live: Give each frame at once, with the last look's entities. Otherwise a frame waits for
            the next look (or batch of looks), and its entities are interpolated.
    """
    tracker, size, previous = PersonTracker(), None, None
    for steps in _batches(frames, perception, live):
        looked_at = [frame for frame, is_look in steps if is_look]
        if size is None:
            height, width, _ = looked_at[0].rgb().shape
            size = (width, height)
        found = iter(perception.find(looked_at, size) if looked_at else ())
        between: list[Frame] = []
        for frame, is_look in steps:
            if is_look:
                entities = next(found)
                check_crowd(entities.persons, frame)
                current = Perceived(frame, entities, tracker.update(entities.persons, frame.time))
                if previous is not None:
                    yield from (_interpolate(skipped, previous, current) for skipped in between)
                yield current
                previous, between = current, []
            elif live and previous is not None:
                yield previous._replace(frame=frame)
            else:
                between.append(frame)


def _batches(
    frames: Iterable[Frame], perception: Perception, live: bool
) -> Iterator[list[tuple[Frame, bool]]]:
    """Runs of frames, each with whether to look at it. Unless live, a run ends with a look."""
    steps: list[tuple[Frame, bool]] = []
    last, looks = None, 0
    for frame in frames:
        is_look = last is None or _is_due(frame, last, perception.every)
        steps.append((frame, is_look))
        if is_look:
            last, looks = frame, looks + 1
        if live or looks == perception.batch_size:
            yield steps
            steps, looks = [], 0
    if steps:
        yield [*steps[:-1], (steps[-1][0], True)]


def _is_due(frame: Frame, last: Frame, every: int | None) -> bool:
    if every is None and frame.time - last.time >= _PERIOD:
        return True
    return frame.index - last.index >= (every or MAX_EVERY)


def _interpolate(frame: Frame, before: Perceived, after: Perceived) -> Perceived:
    """The nearer look's entities, each moved toward its place in the other look if it has one."""
    share = (frame.index - before.frame.index) / (after.frame.index - before.frame.index)
    near, far = (before, after) if share <= 0.5 else (after, before)
    share = min(share, 1 - share)

    def moved(name: str, rows: np.ndarray, far_rows: np.ndarray) -> np.ndarray:
        values, targets = getattr(near.entities, name).copy(), getattr(far.entities, name)
        if len(values) and len(targets):
            values[rows] += share * (targets[far_rows] - values[rows])
        return values

    _, *persons = np.intersect1d(near.tracks, far.tracks, return_indices=True)
    objects = match_boxes(
        near.entities.objects[:, :4], far.entities.objects[:, :4], _SAME_OBJECT_IOU
    )
    entities = FrameEntities(
        moved("persons", *persons),
        moved("objects", *objects),
        moved("pose_boxes", *persons),
        moved("keypoints", *persons),
    )
    return Perceived(frame, entities, near.tracks)
