"""Which persons of a training sample are classified."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from hit_mmaction.models.features.pooled import PooledScene


@dataclass(frozen=True, kw_only=True)
class PersonSampler:
    """The random choices that come after pooling, and so also apply to cached features.

    Attributes:
        max_persons: Of each keyframe. Those who do something are taken first.
        max_keyframes: Of each stretch; by default all that are labelled. Neighbouring frames teach
            much the same, and the rest still fill the memory.
        pose_dropout: The share of samples that lose their poses and hands, so that the model
            stays useful where there are none.
    """

    max_persons: int = 10
    max_keyframes: int | None = None
    pose_dropout: float = 0.1

    def choose_scene(self, scenes: Mapping[str, PooledScene]) -> PooledScene:
        """The labelled or the detected boxes, where a sample has both."""
        usable = [part for part in scenes.values() if part.scene.persons.trained.any()]
        choices = usable or list(scenes.values())
        return choices[np.random.randint(len(choices))]

    def thin(self, pooled: PooledScene) -> PooledScene:
        """Keep a random part of the scene."""
        persons = pooled.scene.persons
        keyframes = np.random.permutation(np.unique(persons.keyframe[persons.trained]))
        priority = np.random.random(len(persons)) - persons.targets.any(1)
        kept = persons.best_of_keyframes([priority], self.max_persons)
        pooled = pooled.keeping(
            kept[np.isin(persons.keyframe[kept], keyframes[: self.max_keyframes])]
        )
        return pooled.without_poses() if np.random.random() < self.pose_dropout else pooled
