"""Average an actor head's boxes and actorness along each track.

The head judges each look by itself, so its boxes shake and its scores flicker, while people do
neither. A flickering score would cut one action into several events.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from hit_mmaction.perception.following import Perceived
from hit_mmaction.structures.entities import FrameEntities

# Standard deviations in seconds. A place changes much faster than a size or a role.
_CENTRE_TIME, _SIZE_TIME, _ACTORNESS_TIME = 0.1, 0.4, 0.4
_REACH = 0.81  # seconds to each side; off the frame times of usual rates
_OTHER_SHAPE = 0.4  # A log of sides. A box that differs by much more, as after a fall, stays apart.
_LEAST_WEIGHT = 0.02


def steadied(frames: Iterable[Perceived]) -> Iterator[Perceived]:
    """The same frames of one video, each given once those within 0.8 s after it have come."""
    near: deque[Perceived] = deque()
    waiting: deque[Perceived] = deque()

    def give() -> Perceived:
        moment, found = waiting.popleft()
        while near[0][0].time < moment.time - _REACH:
            near.popleft()
        return moment, _steady(found, moment.time, near)

    for frame in frames:
        while waiting and frame[0].time > waiting[0][0].time + _REACH:
            yield give()
        near.append(frame)
        waiting.append(frame)
    while waiting:
        yield give()


def _steady(found: FrameEntities, time: float, near: Sequence[Perceived]) -> FrameEntities:
    if not len(found.persons):
        return found
    persons, tracks, actorness = (
        np.concatenate([getattr(other, name) for _, other in near])
        for name in ("persons", "tracks", "actorness")
    )
    apart = np.concatenate([np.full(len(e.persons), moment.time - time) for moment, e in near])
    same = found.tracks[:, None] == tracks  # [P, rows]

    def mean(values: np.ndarray, deviation: float, weights: np.ndarray) -> np.ndarray:
        weights = weights * np.exp(-((apart / deviation) ** 2) / 2)
        return weights @ values / weights.sum(1, keepdims=True)

    sure = same * (persons[:, 4] * actorness + _LEAST_WEIGHT)
    shapes = _log_sides(persons)
    unlike = ((_log_sides(found.persons)[:, None] - shapes) ** 2).sum(2) / _OTHER_SHAPE**2
    sides = np.exp(mean(shapes, _SIZE_TIME, sure * np.exp(-unlike / 2)))
    centres = mean((persons[:, :2] + persons[:, 2:4]) / 2, _CENTRE_TIME, sure)
    # Within what was seen, a box cannot leave the picture.
    boxes = np.hstack([centres - sides / 2, centres + sides / 2])
    boxes = boxes.clip(0, np.tile(persons[:, 2:4].max(0), 2)).astype(np.float32).round(1)
    posed = (found.pose_boxes[:, None] == found.persons[:, :4]).all(2).argmax(1)
    return replace(
        found,
        persons=np.column_stack([boxes, found.persons[:, 4]]),
        pose_boxes=boxes[posed],
        actorness=mean(actorness[:, None], _ACTORNESS_TIME, same)[:, 0].astype("f4").round(3),
    )


def _log_sides(persons: np.ndarray) -> np.ndarray:
    return np.log((persons[:, 2:4] - persons[:, :2]).clip(1))
