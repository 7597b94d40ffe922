"""Which boxes of a stretch are the same person."""

from functools import lru_cache

import numpy as np

from hit_mmaction.structures.boxes import match_boxes
from hit_mmaction.structures.scene import Persons

_SAME_PERSON_IOU = 0.2  # with their box in an earlier keyframe


def number_paths(persons: Persons) -> np.ndarray:
    """``[P]`` numbers from 0, equal for the boxes that one person leaves through the keyframes."""
    return _follow(np.column_stack([persons.keyframe, persons.xyxy]).astype(float).tobytes())


@lru_cache(2048)  # Training on cached features meets the same boxes in every epoch.
def _follow(table: bytes) -> np.ndarray:
    keyframe, boxes = np.hsplit(np.frombuffer(table).reshape(-1, 5), [1])
    path = np.zeros(len(boxes), int)
    latest = np.zeros((0, 4), boxes.dtype)
    for rows in np.split(np.arange(len(boxes)), np.flatnonzero(np.diff(keyframe[:, 0])) + 1):
        known, paths = match_boxes(boxes[rows], latest, _SAME_PERSON_IOU)
        new = np.delete(rows, known)
        path[rows[known]], latest[paths] = paths, boxes[rows[known]]
        path[new] = len(latest) + np.arange(len(new))
        latest = np.concatenate([latest, boxes[new]])
    return path
