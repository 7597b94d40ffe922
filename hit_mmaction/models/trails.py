"""Each person's trail: their joints and box at even steps before and after the keyframe."""

import numpy as np

from hit_mmaction.models.movement import own_rows, whole_boxes
from hit_mmaction.structures.grouping import keys_of
from hit_mmaction.structures.keypoints import NUM_JOINTS
from hit_mmaction.structures.scene import Scene

POINTS = NUM_JOINTS + 2  # The joints, then the box's top left and bottom right corners.
_INTERVAL = 4  # steps between samples. Stored checkpoints rely on it.


def trail_offsets(reach: int) -> np.ndarray:
    """``[T]`` steps from the keyframe, which is the middle one."""
    return np.arange(-(reach // _INTERVAL), reach // _INTERVAL + 1) * _INTERVAL


def trails_of(scene: Scene, reach: int, *, edge_aware: bool = False) -> np.ndarray:
    """Follow each of a scene's persons through its surroundings.

    Each of ``trail_offsets`` takes the track's nearest keyframe, if there is one within half an
    interval, so a video with fewer frames than steps gives whole trails too. With
    ``edge_aware``, a box that the frame's edge has cut short counts as not seen.

    Returns:
        ``[P, T, POINTS, 3]`` float32 x, y (pixels) and score. What was not seen has score 0.
    """
    own, (steps, everyone, *_) = scene.persons, scene.around
    offsets = trail_offsets(reach)
    if not len(own):
        return np.zeros((0, len(offsets), POINTS, 3), np.float32)
    keys = keys_of(everyone.track, steps[everyone.keyframe])
    order = keys.argsort(kind="stable")
    keys = keys[order]
    now = keys_of(own.track, scene.steps[own.keyframe])[:, None]
    wanted = now + offsets  # [P, T]
    after = keys.searchsorted(wanted)
    near = np.stack([after - 1, after]).clip(0, len(keys) - 1)  # [2, P, T]
    # The surroundings may end at the reach, so nothing beyond it may count.
    distance = np.where(abs(keys[near] - now) <= reach, abs(keys[near] - wanted), _INTERVAL)
    rows = order[np.where(distance[1] < distance[0], near[1], near[0])]
    rows[:, len(offsets) // 2] = own_rows(scene)  # A step may hold several keyframes.
    seen = distance.min(0) <= _INTERVAL // 2
    if edge_aware:
        seen &= whole_boxes(scene, reach)[rows]
    trails = np.ones((*rows.shape, POINTS, 3), np.float32)
    trails[..., :NUM_JOINTS, :] = everyone.keypoints[rows]
    trails[..., NUM_JOINTS:, :2] = everyone.xyxy[rows].reshape(*rows.shape, 2, 2)
    trails[~seen] = 0
    return trails
