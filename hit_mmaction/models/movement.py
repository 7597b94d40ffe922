"""How each person's box and joints move, for a backbone that sees little motion.

This is not in the paper, whose SlowFast backbone sees motion itself.
"""

import numpy as np

from hit_mmaction.structures.grouping import keys_of
from hit_mmaction.structures.keypoints import LIMBS, NUM_JOINTS
from hit_mmaction.structures.scene import MOVEMENT_LAG, Persons, Scene

_MIN_JOINT_SCORE = 0.3
# The body's limbs, then how the hands lie to the shoulders, the nose and each other, and the feet.
_STICKS = np.array([*LIMBS[4:], (5, 9), (6, 10), (0, 9), (0, 10), (9, 10), (15, 16)])
_ANGLES = np.arange(8) * np.pi / 4
_DIRECTIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)])

BOX_CHANNELS = 3 * 6 + 4
CHANNELS = BOX_CHANNELS + 4 * 2 * NUM_JOINTS + len(_STICKS) * len(_ANGLES)


class _Windows:
    """For each of ``P`` rows, the rows of the same track within ``reach`` steps."""

    def __init__(self, track: np.ndarray, step: np.ndarray, reach: int) -> None:
        self._time = (step - step.min())[:, None].astype(float)
        key = track * (np.ptp(step) + max(reach, MOVEMENT_LAG) + 1) + step
        self._order = np.argsort(key, kind="stable")
        ordered = key[self._order]
        self._start = ordered.searchsorted(key - reach)
        self._stop = ordered.searchsorted(key + reach, "right")
        self._earlier = self._order[ordered.searchsorted(key - MOVEMENT_LAG, "right") - 1]
        elapsed = (step - step[self._earlier]) * (track == track[self._earlier])
        self._elapsed = elapsed.clip(0)[:, None]

    def mean(self, values: np.ndarray, seen: np.ndarray) -> np.ndarray:
        """Of ``[P, D]`` values where they are ``seen``; 0 where they never are."""
        return self.sum(values * seen) / self.sum(seen).clip(1)

    def sum(self, values: np.ndarray) -> np.ndarray:
        totals = np.zeros((len(values) + 1, *values.shape[1:]))
        np.cumsum(values[self._order], 0, out=totals[1:])
        return totals[self._stop] - totals[self._start]

    def changes(self, values: np.ndarray, seen: np.ndarray) -> np.ndarray:
        """``[P, 3 D]`` in the values' units: trend, standard deviation, and change in a lag."""
        mean, when = self.mean(values, seen), self.mean(self._time, seen)
        duration = (self.mean(self._time**2, seen) - when**2).clip(1) ** 0.5
        trend = (self.mean(values * self._time, seen) - mean * when) / duration
        spread = (self.mean(values**2, seen) - mean**2).clip(0) ** 0.5
        change = abs(values - values[self._earlier]) * MOVEMENT_LAG / self._elapsed.clip(1)
        speed = self.mean(change, seen & seen[self._earlier] & (self._elapsed > 0))
        return np.hstack([trend, spread, speed])


def describe_movement(scene: Scene, reach: int) -> np.ndarray:
    """Sum up each person's track within ``reach`` steps of their keyframe.

    Lengths are in units of the person's own size, and places in the frame play no part.

    Returns:
        ``[P, CHANNELS]`` float32. After the first ``BOX_CHANNELS`` they describe joints, and are 0
        where the track has none.
    """
    if not len(own := scene.persons):
        return np.zeros((0, CHANNELS), np.float32)
    steps, everyone, first, _ = scene.around
    keys = keys_of(everyone.keyframe, everyone.track)
    order = keys.argsort()
    rows = order[keys.searchsorted(keys_of(own.keyframe + first, own.track), sorter=order)]
    return _describe(everyone, steps, reach)[rows]


def _describe(persons: Persons, steps: np.ndarray, reach: int) -> np.ndarray:
    step = steps[persons.keyframe]
    windows = _Windows(persons.track, step, reach)
    boxes, always = persons.xyxy.astype(float), np.ones((len(persons), 1), bool)
    sides = boxes[:, 2:] - boxes[:, :2]
    size = windows.mean(sides.max(1, keepdims=True), always)

    near = steps.searchsorted(step + reach, "right") - steps.searchsorted(step - reach)
    largest = np.zeros(len(steps))
    np.maximum.at(largest, persons.keyframe, size[:, 0])
    standing = [
        windows.sum(always) / near[:, None],
        size / largest[persons.keyframe, None],
        windows.mean(sides, always) / size,
    ]

    found = persons.keypoints[..., 2:] >= _MIN_JOINT_SCORE
    joints = persons.keypoints[..., :2] - (boxes[:, None, :2] + boxes[:, None, 2:]) / 2
    places, seen = joints.reshape(len(joints), -1), found.repeat(2, -1).reshape(len(joints), -1)
    sticks = joints[:, _STICKS[:, 1]] - joints[:, _STICKS[:, 0]]
    sticks /= np.linalg.norm(sticks, axis=-1, keepdims=True).clip(1e-6)
    pointing = (sticks @ _DIRECTIONS).clip(0) ** 4 * found[:, _STICKS].all(2)

    # The gains bring each part near the spread of RoI features. Stored checkpoints rely on them.
    parts = [
        _root(windows.changes(np.hstack([boxes, sides]), always) / size) * 12,
        np.hstack(standing) * 4,
        _root(windows.changes(places, seen) / size) * 6,
        windows.mean(places, seen) / size * 6,
        _root(windows.mean(pointing.reshape(len(joints), -1), always)) * 2,
    ]
    return np.hstack(parts, dtype=np.float32)


def _root(values: np.ndarray) -> np.ndarray:
    """Small movements differ as much as large ones do. The 0.01 keeps rounding errors small."""
    return values / np.sqrt(abs(values) + 0.01)
