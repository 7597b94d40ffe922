"""COCO's 17 joints, held as ``[..., 17, 3]``: x, y (pixels) and score. Score 0 means not found."""

import numpy as np

from hit_mmaction.structures.boxes import grow_boxes

_PAIRED = ("eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle")
JOINT_NAMES = ("nose", *(f"{side}_{part}" for part in _PAIRED for side in ("left", "right")))
NUM_JOINTS = len(JOINT_NAMES)
WRISTS = [9, 10]
MIRRORED_JOINTS = [0, 2, 1, 4, 3, 6, 5, 8, 7, 10, 9, 12, 11, 14, 13, 16, 15]
LIMBS = (
    *((0, 1), (0, 2), (1, 3), (2, 4)),
    *((5, 6), (5, 11), (6, 12), (11, 12)),
    *((5, 7), (7, 9), (6, 8), (8, 10)),
    *((11, 13), (13, 15), (12, 14), (14, 16)),
)
# Someone standing, from the middle of their box and in halves of its height: the nose, then the
# left joint of each pair.
_LEFT_SIDE = (
    *((0.05, -0.86), (0.12, -0.82), (0.2, -0.56), (0.3, -0.3)),
    *((0.25, -0.05), (0.13, 0.1), (0.15, 0.48), (0.15, 0.86)),
)
UPRIGHT = ((0.0, -0.82), *((side * x, y) for x, y in _LEFT_SIDE for side in (1, -1)))

_HAND_MARGINS = (0.1, 0.4, 0.1, 0.4)  # 20% wider and 80% taller
_LEAST_HAND_SIDE = 0.15  # of the person box's longer side


def hand_boxes(
    keypoints: np.ndarray, person_boxes: np.ndarray, min_score: float = 0.3
) -> tuple[np.ndarray, np.ndarray]:
    """Box each person's wrists, and so whatever they hold between them.

    Args:
        keypoints: ``[persons, 17, 3]`` joints.
        person_boxes: ``[persons, 4]`` xyxy. They set the least size, for wrists that are level.
        min_score: Wrists below this score are ignored.

    Returns:
        ``[persons, 4]`` xyxy boxes, and a ``[persons]`` mask of those with a wrist.
    """
    wrists = keypoints[:, WRISTS]
    seen = wrists[..., 2] >= min_score
    points = np.where(seen[..., None], wrists[..., :2], wrists[:, ::-1, :2])
    boxes = grow_boxes(np.concatenate([points.min(1), points.max(1)], 1), _HAND_MARGINS)
    least = _LEAST_HAND_SIDE * (person_boxes[:, 2:] - person_boxes[:, :2]).max(1, keepdims=True)
    lack = np.maximum(least - (boxes[:, 2:] - boxes[:, :2]), 0) / 2
    return boxes + np.concatenate([-lack, lack], 1), np.any(seen, axis=1)
