"""Which boxes to pool from a clip, and whose they are."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from hit_mmaction.models.features.close_ups import CloseUps
from hit_mmaction.models.features.pooled import PooledScene
from hit_mmaction.models.movement import describe_movement
from hit_mmaction.models.posture import describe_posture
from hit_mmaction.structures.boxes import pairwise_iou
from hit_mmaction.structures.keypoints import hand_boxes
from hit_mmaction.structures.scene import Scene
from hit_mmaction.structures.view import View


class Pass(NamedTuple):
    """What one run of the backbone sees, and what is pooled from it.

    Attributes:
        crop: ``[4]`` xyxy of the clip. With its left and right swapped, it is seen mirrored.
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
        groups = []  # for each look, rows of crop, keyframe and box
        for scene in scenes.values():
            persons = scene.persons
            hands, found = hand_boxes(persons.keypoints, persons.xyxy)
            self._has_hands.append(found)
            whole = [0, 0, *scene.size]
            crops = np.tile(whole, (1, len(persons), 1))
            if close_ups:
                crops = np.stack(close_ups.looks(scene))
            object_crops = np.tile(whole, (len(crops), len(scene.objects), 1))
            if close_ups and len(persons):
                object_crops = crops[:, _owners(scene)]
            groups += [
                _table(crops, persons.keyframe, persons.roi),
                _table(crops, persons.keyframe, hands)[:, found],
                _table(object_crops, scene.object_keyframe, scene.objects),
            ]
        self._windows, self._size = scene.windows, scene.size
        table = np.concatenate(groups, 1)
        self._table, rows = np.unique(np.concatenate(table), axis=0, return_inverse=True)
        self._rows = rows.reshape(table.shape[:2])
        self._edges = np.cumsum([group.shape[1] for group in groups])[:-1]

    def __len__(self) -> int:
        return len(self._table)

    def passes(self) -> Iterator[Pass]:
        """At least one pass. Their features, one after another, are what ``attach`` takes."""
        _, starts = np.unique(self._table[:, :4], axis=0, return_index=True)
        size = (self._close_ups.size,) * 2 if self._close_ups else self._size
        for rows in np.split(self._table, starts[1:]):
            crop = rows[0, :4].astype(int) if len(rows) else np.array([0, 0, *self._size])
            low, high = np.sort(crop.reshape(2, 2), axis=0)
            view = View.resizing(tuple(high - low), size)
            view = view.flipped() if crop[0] > crop[2] else view
            boxes = view.boxes(rows[:, 5:] - np.tile(low, 2))
            counts = np.bincount(rows[:, 4].astype(int), minlength=len(self._windows))
            yield Pass(crop, size, boxes, counts, self._windows)

    def attach(
        self,
        features: Tensor,
        movement_reach: int = 0,
        *,
        edge_aware: bool = False,
        posture: bool = False,
    ) -> dict[str, PooledScene]:
        """Give each scene its share of the ``[len(self), C]`` features, and its movement."""
        rows = torch.from_numpy(self._rows).to(features.device, non_blocking=True)
        features = features.index_select(0, rows.flatten()).unflatten(0, rows.shape).mean(0)
        groups = np.split(np.arange(len(features)), self._edges)
        pooled = {}
        for index, (name, scene) in enumerate(self._scenes.items()):
            persons, hands, objects = groups[3 * index : 3 * index + 3]
            hand_rows = np.full(len(persons), -1)
            hand_rows[self._has_hands[index]] = hands
            movement = np.zeros((len(persons), 0), np.float32)
            if movement_reach:
                movement = describe_movement(scene, movement_reach, edge_aware=edge_aware)
            if posture:
                movement = np.hstack([movement, describe_posture(scene, movement_reach)])
            pooled[name] = PooledScene(scene, features, persons, hand_rows, objects, movement)
        return pooled


def _owners(scene: Scene) -> np.ndarray:
    """For each object, the person of its keyframe whom it overlaps most."""
    together = scene.object_keyframe[:, None] == scene.persons.keyframe
    return (pairwise_iou(scene.objects, scene.persons.xyxy) + together).argmax(1)


def _table(crops: np.ndarray, keyframe: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    return np.stack([np.column_stack([look, keyframe, boxes]) for look in crops])
