"""Crops around each person, for a backbone whose cells are too coarse to tell people apart."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from hit_mmaction.structures.boxes import box_iou, match_boxes
from hit_mmaction.structures.scene import Scene

_SAME_PERSON_IOU = 0.2  # with their box in an earlier keyframe
_SAME_CROP_IOU = 0.7


@dataclass(frozen=True, kw_only=True)
class CloseUps:
    """The backbone runs on a crop around each person's path through a stretch, not on the frame.

    Args:
        size: The side in pixels to which each crop is scaled.
        max_count: Of a stretch. Further persons, the smallest and least sure, share the frame.
        context: A crop's side over the longer side of the path.
        least_side: As a fraction of the frame's shorter side.
    """

    size: int = 224
    max_count: int = 6
    context: float = 1.2
    least_side: float = 0.4

    def crops(self, scene: Scene) -> np.ndarray:
        """``[P, 4]`` whole-pixel xyxy: the crop from which each person is pooled."""
        persons = scene.persons
        path = _follow(np.column_stack([persons.keyframe, persons.xyxy]).astype(float).tobytes())
        heights = persons.xyxy[:, 3] - persons.xyxy[:, 1]
        crops = np.tile([0, 0, *scene.size], (len(persons), 1))
        chosen = np.zeros((0, 4), int)
        for number in np.argsort(-np.bincount(path, persons.score * heights), kind="stable"):
            crop = self._around(persons.xyxy[path == number], scene.size)
            overlap = box_iou(chosen, crop)
            if overlap.max(initial=0) >= _SAME_CROP_IOU:
                crops[path == number] = chosen[overlap.argmax()]
            elif len(chosen) < self.max_count:
                chosen = np.vstack([chosen, crop])
                crops[path == number] = crop
        return crops

    def _around(self, boxes: np.ndarray, frame: tuple[int, int]) -> np.ndarray:
        low, high = boxes[:, :2].min(0), boxes[:, 2:].max(0)
        side = min(max(self.context * (high - low).max(), self.least_side * min(frame)), min(frame))
        # Square, unless the path is longer than the frame's shorter side.
        sides = np.ceil(np.maximum(side, high - low)).clip(max=frame)
        corner = np.rint((low + high - sides) / 2).clip(0, frame - sides)
        return np.concatenate([corner, corner + sides]).astype(int)


@lru_cache(2048)  # Training on cached features meets the same boxes in every epoch.
def _follow(table: bytes) -> np.ndarray:
    """Number the paths that persons form, given as the bytes of rows of keyframe and xyxy."""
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
