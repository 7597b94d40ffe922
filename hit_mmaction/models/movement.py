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

_EDGE = 0.025  # of the frame's shorter side: a box that ends so near to an edge may be cut by it
_UPRIGHT_WIDTH = 0.45  # of someone's height, with their arms and a stride
_OUT_OF_SIGHT, _IN_SIGHT = 0.35, 0.7  # shares of a person's box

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

    def largest(self, values: np.ndarray) -> np.ndarray:
        """Of ``[P, D]`` values."""
        ordered = np.pad(values[self._order], ((0, 1), (0, 0)))
        return np.maximum.reduceat(ordered, np.stack([self._start, self._stop], 1).ravel())[::2]

    def changes(self, values: np.ndarray, seen: np.ndarray) -> np.ndarray:
        """``[P, 3 D]`` in the values' units: trend, standard deviation, and change in a lag."""
        mean, when = self.mean(values, seen), self.mean(self._time, seen)
        duration = (self.mean(self._time**2, seen) - when**2).clip(1) ** 0.5
        trend = (self.mean(values * self._time, seen) - mean * when) / duration
        spread = (self.mean(values**2, seen) - mean**2).clip(0) ** 0.5
        change = abs(values - values[self._earlier]) * MOVEMENT_LAG / self._elapsed.clip(1)
        speed = self.mean(change, seen & seen[self._earlier] & (self._elapsed > 0))
        return np.hstack([trend, spread, speed])


def describe_movement(scene: Scene, reach: int, *, edge_aware: bool = False) -> np.ndarray:
    """Sum up each person's track within ``reach`` steps of their keyframe.

    Lengths are in units of the person's own size, and places in the frame play no part. With
    ``edge_aware``, nor do the boxes that an edge of the frame has cut short.

    Returns:
        ``[P, CHANNELS]`` float32. After the first ``BOX_CHANNELS`` they describe joints, and are 0
        where the track has none.
    """
    if not len(scene.persons):
        return np.zeros((0, CHANNELS), np.float32)
    steps, everyone, *_ = scene.around
    whole = whole_boxes(scene, reach) if edge_aware else np.ones(len(everyone), bool)
    return _describe(everyone, steps, reach, whole[:, None])[own_rows(scene)]


def in_sight(scene: Scene, reach: int) -> np.ndarray:
    """``[P]`` from 1 for a person who is in the picture, to 0 for one who is mostly out of it."""
    if not len(scene.persons):
        return np.zeros(0)
    share = _share_in_sight(scene, reach)[own_rows(scene)]
    return np.interp(share, (_OUT_OF_SIGHT, _IN_SIGHT), (0, 1))


def whole_boxes(scene: Scene, reach: int) -> np.ndarray:
    """For everyone in the surroundings, whether no edge of the frame has cut their box short."""
    return _share_in_sight(scene, reach) >= _IN_SIGHT


def own_rows(scene: Scene) -> np.ndarray:
    """Where the scene's persons are among those of its surroundings."""
    own, (_, everyone, first, _) = scene.persons, scene.around
    keys = keys_of(everyone.keyframe, everyone.track)
    order = keys.argsort()
    return order[keys.searchsorted(keys_of(own.keyframe + first, own.track), sorter=order)]


def _share_in_sight(scene: Scene, reach: int) -> np.ndarray:
    """For everyone in the surroundings, how much of the box that their track has had is left."""
    steps, persons, *_ = scene.around
    boxes, margin = persons.xyxy.astype(float), _EDGE * min(scene.size)
    # Whoever reaches two opposite edges fills the picture.
    beside, above_or_below = (
        (boxes[:, :2] <= margin) != (boxes[:, 2:] >= np.subtract(scene.size, margin))
    ).T
    sides = boxes[:, 2:] - boxes[:, :2]
    measures = np.column_stack([sides[:, 0], sides.max(1), sides.prod(1)])
    most = _Windows(persons.track, steps[persons.keyframe], reach).largest(measures).clip(1e-6)
    across = sides[:, 0] / np.maximum(most[:, 0], _UPRIGHT_WIDTH * most[:, 1])
    # Someone who lies down loses height too, but keeps their length or their area.
    down = (measures / most)[:, 1:].max(1)
    return np.minimum(np.where(beside, across, 1), np.where(above_or_below, down, 1))


def _describe(persons: Persons, steps: np.ndarray, reach: int, whole: np.ndarray) -> np.ndarray:
    """``whole`` is a ``[P, 1]`` mask of the boxes that show where a person ends."""
    step = steps[persons.keyframe]
    windows = _Windows(persons.track, step, reach)
    boxes, always = persons.xyxy.astype(float), np.ones((len(persons), 1), bool)
    sides = boxes[:, 2:] - boxes[:, :2]
    num_whole, num_boxes = windows.sum(whole), windows.sum(always)
    shape = np.column_stack([sides, sides.max(1)])
    shape = np.where(num_whole > 0, windows.mean(shape, whole), windows.mean(shape, always))
    size = shape[:, 2:]

    near = steps.searchsorted(step + reach, "right") - steps.searchsorted(step - reach)
    largest = np.zeros(len(steps))
    np.maximum.at(largest, persons.keyframe, size[:, 0])
    standing = [
        # A track that ends at an edge was not lost by the detector.
        np.where(num_whole < num_boxes, 1, num_boxes / near[:, None]),
        size / largest[persons.keyframe, None],
        shape[:, :2] / size,
    ]

    found = (persons.keypoints[..., 2:] >= _MIN_JOINT_SCORE) & whole[:, None]
    joints = persons.keypoints[..., :2] - (boxes[:, None, :2] + boxes[:, None, 2:]) / 2
    places, seen = joints.reshape(len(joints), -1), found.repeat(2, -1).reshape(len(joints), -1)
    sticks = joints[:, _STICKS[:, 1]] - joints[:, _STICKS[:, 0]]
    sticks /= np.linalg.norm(sticks, axis=-1, keepdims=True).clip(1e-6)
    pointing = (sticks @ _DIRECTIONS).clip(0) ** 4 * found[:, _STICKS].all(2)

    # The gains bring each part near the spread of RoI features. Stored checkpoints rely on them.
    parts = [
        _root(windows.changes(np.hstack([boxes, sides]), whole) / size) * 12,
        np.hstack(standing) * 4,
        _root(windows.changes(places, seen) / size) * 6,
        windows.mean(places, seen) / size * 6,
        _root(windows.mean(pointing.reshape(len(joints), -1), whole)) * 2,
    ]
    return np.hstack(parts, dtype=np.float32)


def _root(values: np.ndarray) -> np.ndarray:
    """Small movements differ as much as large ones do. The 0.01 keeps rounding errors small."""
    return values / np.sqrt(abs(values) + 0.01)
