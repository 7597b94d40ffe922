"""Which boxes to pool from a clip, and whose they are."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from torch import Tensor

from hit_mmaction.models.close_ups import CloseUps
from hit_mmaction.models.pooled import PooledScene
from hit_mmaction.structures.boxes import pairwise_iou
from hit_mmaction.structures.keypoints import hand_boxes
from hit_mmaction.structures.scene import Scene
from hit_mmaction.structures.view import View


class Pass(NamedTuple):
    """What one run of the backbone sees, and what is pooled from it.

    Attributes:
        crop: ``[4]`` xyxy of the clip.
        size: The width and height to which that is scaled.
        boxes: ``[N, 4]`` xyxy in those pixels, sorted by keyframe.
        counts: ``[K]`` how many of them each keyframe has.
        windows: ``[K, 2]`` the keyframes' windows.
    """

    crop: np.ndarray
    size: tuple[int, int]
    boxes: np.ndarray
    counts: np.ndarray
    windows: np.ndarray

    def identity(self) -> bytes:
        """Bytes that differ whenever what is seen or pooled does."""
        return b"".join(np.asarray(values).tobytes() for values in self)


class Regions:
    """The distinct person, hand and object boxes of one or more scenes of the same keyframes.

    Args:
        scenes: By name, all seen through the clip's view.
        close_ups: How to crop around persons. With None, there is one pass over the whole frame.
    """

    def __init__(self, scenes: Mapping[str, Scene], close_ups: CloseUps | None = None) -> None:
        self._scenes, self._close_ups = scenes, close_ups
        self._has_hands = []
        groups = []  # rows of crop, keyframe and box
        for scene in scenes.values():
            persons = scene.persons
            hands, found = hand_boxes(persons.keypoints, persons.xyxy)
            self._has_hands.append(found)
            crops = np.tile([0, 0, *scene.size], (len(persons), 1))
            object_crops = np.tile([0, 0, *scene.size], (len(scene.objects), 1))
            if close_ups and len(persons):
                crops = close_ups.crops(scene)
                together = scene.object_keyframe[:, None] == persons.keyframe
                object_crops = crops[
                    (pairwise_iou(scene.objects, persons.xyxy) + together).argmax(1)
                ]
            groups += [
                np.column_stack([crops, persons.keyframe, persons.roi]),
                np.column_stack([crops, persons.keyframe, hands])[found],
                np.column_stack([object_crops, scene.object_keyframe, scene.objects]),
            ]
        self._windows, self._size = scene.windows, scene.size
        self._table, rows = np.unique(np.concatenate(groups), axis=0, return_inverse=True)
        self._rows = np.split(rows, np.cumsum([len(group) for group in groups])[:-1])

    def __len__(self) -> int:
        return len(self._table)

    def passes(self) -> Iterator[Pass]:
        """At least one pass. Their features, one after another, are what ``attach`` takes."""
        _, starts = np.unique(self._table[:, :4], axis=0, return_index=True)
        size = (self._close_ups.size,) * 2 if self._close_ups else self._size
        for rows in np.split(self._table, starts[1:]):
            crop = rows[0, :4].astype(int) if len(rows) else np.array([0, 0, *self._size])
            view = View.resizing(tuple(crop[2:] - crop[:2]), size)
            boxes = view.boxes(rows[:, 5:] - np.tile(crop[:2], 2))
            counts = np.bincount(rows[:, 4].astype(int), minlength=len(self._windows))
            yield Pass(crop, size, boxes, counts, self._windows)

    def attach(self, features: Tensor) -> dict[str, PooledScene]:
        """Give each scene its share of the ``[len(self), C]`` features."""
        pooled = {}
        for index, (name, scene) in enumerate(self._scenes.items()):
            persons, hands, objects = self._rows[3 * index : 3 * index + 3]
            hand_rows = np.full(len(persons), -1)
            hand_rows[self._has_hands[index]] = hands
            pooled[name] = PooledScene(scene, features, persons, hand_rows, objects)
        return pooled
