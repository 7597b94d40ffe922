"""Crops around each person, for a backbone whose cells are too coarse to tell people apart."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hit_mmaction.structures.boxes import box_iou, grow_boxes
from hit_mmaction.structures.scene import Persons, Scene

_SAME_CROP_IOU = 0.7
_TIGHT_MARGIN = 0.1
# An action's score is at most its person's. Below this it seldom reaches a threshold, so such
# people, whom an actor head takes for bystanders, are only context and share the whole frame.
_LEAST_SCORE = 0.2


@dataclass(frozen=True, kw_only=True)
class CloseUps:
    """The backbone runs on a crop around each person's path through a pass, not on the frame.

    Args:
        size: The side in pixels to which each crop is scaled.
        max_count: In training, a stretch keeps all who act and no more than so many people in all,
            the largest and surest. Testing and detection keep everyone.
        max_crops: Only so many of a stretch's largest and surest get a crop, which bounds the cost
            of a crowd. The others share one pass over the whole frame. By default all get one.
        context: A crop's side over the longer side of the path.
        least_side: As a fraction of the frame's shorter side.
        second_look: Also run the backbone on a mirrored crop that hugs the path, stretched to a
            square, and average the two. It doubles the backbone's work.
    """

    size: int = 224
    max_count: int = 6
    max_crops: int | None = None
    context: float = 1.2
    least_side: float = 0.4
    second_look: bool = False

    def looks(self, scene: Scene) -> list[np.ndarray]:
        """For each look, ``[P, 4]`` whole-pixel xyxy: the crop from which each person is pooled.

        A mirrored crop has its left and right swapped.
        """
        looks = [_crops(scene, self._around, self.max_crops)]
        if self.second_look:
            looks.append(_crops(scene, _hugging, self.max_crops)[:, [2, 1, 0, 3]])
        return looks

    def for_training(self, scene: Scene) -> Scene:
        """The scene without the bystanders who are past ``max_count``."""
        persons = scene.persons
        actors, tracks = persons.track[persons.targets.any(1)], by_prominence(persons)
        others = tracks[~np.isin(tracks, actors)]
        # A person whose event was rejected teaches more than a larger one whom nobody reviewed.
        others = others[np.argsort(~np.isin(others, persons.track[persons.trained]), kind="stable")]
        left_out = others[max(self.max_count - (len(tracks) - len(others)), 1) :]
        return scene.keeping(~np.isin(persons.track, left_out))[0] if len(left_out) else scene

    def _around(self, boxes: np.ndarray, frame: tuple[int, int]) -> np.ndarray:
        low, high = boxes[:, :2].min(0), boxes[:, 2:].max(0)
        side = min(max(self.context * (high - low).max(), self.least_side * min(frame)), min(frame))
        # Square, unless the path is longer than the frame's shorter side.
        sides = np.ceil(np.maximum(side, high - low)).clip(max=frame)
        corner = np.rint((low + high - sides) / 2).clip(0, frame - sides)
        return np.concatenate([corner, corner + sides]).astype(int)


def _hugging(boxes: np.ndarray, frame: tuple[int, int]) -> np.ndarray:
    hull = np.concatenate([boxes[:, :2].min(0), boxes[:, 2:].max(0)])
    low, high = grow_boxes(hull[None], _TIGHT_MARGIN).reshape(2, 2).clip(0, frame)
    return np.concatenate([np.floor(low), np.ceil(high)]).astype(int)


def by_prominence(persons: Persons) -> np.ndarray:
    """Track numbers, the largest and surest first."""
    tracks, rows = np.unique(persons.track, return_inverse=True)
    heights = persons.xyxy[:, 3] - persons.xyxy[:, 1]
    return tracks[np.argsort(-np.bincount(rows, persons.score * heights), kind="stable")]


def _crops(scene: Scene, crop_of: Callable[..., np.ndarray], most: int | None) -> np.ndarray:
    persons, (_, everyone, _, in_pass) = scene.persons, scene.around
    everyone = everyone.take(in_pass[everyone.keyframe])
    crops, chosen = np.zeros((len(persons), 4), int), np.zeros((0, 4), int)
    for track in by_prominence(persons):
        if everyone.score[own := everyone.track == track].max() < _LEAST_SCORE:
            crops[persons.track == track] = 0, 0, *scene.size
            continue
        crop = crop_of(everyone.xyxy[own], scene.size)
        overlap = box_iou(chosen, crop)
        if overlap.max(initial=0) >= _SAME_CROP_IOU:
            crop = chosen[overlap.argmax()]
        elif len(chosen) == most:
            crop = np.array([0, 0, *scene.size])
        else:
            chosen = np.vstack([chosen, crop])
        crops[persons.track == track] = crop
    return crops
