"""Scenes with their RoI features: all that is left of a clip after the backbone."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from hit_mmaction.models.movement import BOX_CHANNELS, CHANNELS
from hit_mmaction.structures.scene import Scene


@dataclass(frozen=True)
class PooledScene:
    """A scene, and where to find each of its entities' features.

    Attributes:
        scene: Its ``P`` persons and ``O`` objects.
        features: ``[N, C]`` for all distinct boxes of the clip.
        person_rows: ``[P]`` indices into ``features``.
        hand_rows: ``[P]`` likewise, or -1 for a person with no wrist.
        object_rows: ``[O]`` likewise.
        movement: ``[P, M]`` from ``describe_movement`` and ``describe_posture``, as far as the
            head takes them.
    """

    scene: Scene
    features: Tensor
    person_rows: np.ndarray
    hand_rows: np.ndarray
    object_rows: np.ndarray
    movement: np.ndarray

    def rows(self, indices: np.ndarray) -> Tensor:
        """``[len(indices), C]`` float32 features."""
        index = torch.from_numpy(indices).to(self.features.device, non_blocking=True)
        return self.features.index_select(0, index).float()

    def keeping(self, persons: np.ndarray) -> "PooledScene":
        """Only these persons, by mask or index, and the objects of their keyframes."""
        scene, objects = self.scene.keeping(persons)
        rows = self.person_rows[persons], self.hand_rows[persons], self.object_rows[objects]
        return PooledScene(scene, self.features, *rows, self.movement[persons])

    def without_poses(self) -> "PooledScene":
        """As if no pose, and so no hands, had been found."""
        around = self.scene.around
        persons, everyone = (
            replace(part, keypoints=np.zeros_like(part.keypoints))
            for part in (self.scene.persons, around.persons)
        )
        no_hands = np.full_like(self.hand_rows, -1)
        movement = self.movement.copy()
        movement[:, BOX_CHANNELS:CHANNELS] = 0
        scene = replace(self.scene, persons=persons, around=around._replace(persons=everyone))
        return replace(self, scene=scene, hand_rows=no_hands, movement=movement)
