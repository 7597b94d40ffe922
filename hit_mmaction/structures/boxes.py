"""Arithmetic on ``[..., 4]`` boxes given as x1, y1, x2, y2 (xyxy)."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment

_TINY = np.finfo(np.float32).tiny


def box_iou(first: np.ndarray, second: np.ndarray, *, extra_pixel: float = 0.0) -> np.ndarray:
    """IoU of two arrays of boxes that broadcast against each other; 0 where neither has area.

    Args:
        first: ``[..., 4]`` boxes.
        second: ``[..., 4]`` boxes.
        extra_pixel: Added to every width and height, as protocols with inclusive corners do.
    """
    shared = _shared_area(first, second, extra_pixel)
    areas = [(box[..., 2:] - box[..., :2] + extra_pixel).prod(-1) for box in (first, second)]
    return shared / np.maximum(areas[0] + areas[1] - shared, _TINY)


def share_inside(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """How much of each first box's area lies in the second. They broadcast as for ``box_iou``."""
    return _shared_area(first, second) / (first[..., 2:] - first[..., :2]).prod(-1).clip(_TINY)


def _shared_area(first: np.ndarray, second: np.ndarray, extra_pixel: float = 0.0) -> np.ndarray:
    low = np.maximum(first[..., :2], second[..., :2])
    high = np.minimum(first[..., 2:], second[..., 2:])
    return np.maximum(high - low + extra_pixel, 0).prod(-1)


def pairwise_iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """``[N, M]`` IoU of ``[N, 4]`` with ``[M, 4]`` boxes."""
    return box_iou(first[:, None], second[None])


def match_boxes(
    first: np.ndarray, second: np.ndarray, min_iou: float
) -> tuple[np.ndarray, np.ndarray]:
    """Pair boxes one to one for the largest total IoU.

    Returns:
        Indices into ``first`` and into ``second`` of the pairs that reach ``min_iou``.
    """
    iou = pairwise_iou(first, second)
    rows, columns = linear_sum_assignment(np.where(iou >= min_iou, iou, 0), maximize=True)
    kept = iou[rows, columns] >= min_iou
    return rows[kept], columns[kept]


def distinct_boxes(boxes: np.ndarray, scores: np.ndarray, max_iou: float) -> np.ndarray:
    """Greedy NMS: a ``[N]`` mask of the boxes that no better kept one overlaps by more."""
    return best_of_repeats(pairwise_iou(boxes, boxes) > max_iou, scores)


def best_of_repeats(repeats: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """A ``[N]`` mask of those that repeat no better kept one, given ``[N, N]`` who repeats whom."""
    kept = np.zeros(len(scores), bool)
    for box in np.argsort(-scores, kind="stable"):
        kept[box] = not (repeats[box] & kept).any()
    return kept


def grow_boxes(boxes: np.ndarray, margins: ArrayLike) -> np.ndarray:
    """Move the left, top, right and bottom sides outward by fractions of the width and height."""
    sizes = boxes[..., 2:] - boxes[..., :2]
    return (boxes + np.concatenate([-sizes, sizes], -1) * np.asarray(margins)).astype(boxes.dtype)
