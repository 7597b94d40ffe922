"""Which persons of a training sample are classified, and who is taken to do a timed action."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from hit_mmaction.models.features.pooled import PooledScene
from hit_mmaction.structures.scene import Scene

# The odds, beside what the model says, that one more person does a timed action than the labels
# count. At 1, everybody who is usually in view when it happens would come to be doing it.
_ANOTHER_ACTOR = 0.1
_LEAST_DOUBT = 1e-4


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
        if pooled.scene.somebody is not None:
            priority -= _prominence(pooled.scene)
        kept = persons.best_of_keyframes([priority], self.max_persons)
        pooled = pooled.keeping(
            kept[np.isin(persons.keyframe[kept], keyframes[: self.max_keyframes])]
        )
        return pooled.without_poses() if np.random.random() < self.pose_dropout else pooled


def draw_actors(scene: Scene, probabilities: np.ndarray) -> np.ndarray:
    """``[P, classes]`` targets, in which somebody does each action that has only a time.

    Whoever is alone does it. Among several, the actor is drawn by the odds that the model now
    gives them (``[P, classes]``), and at first by how prominent they are. That is stochastic EM:
    those who are also there when nobody acts lose the draw more and more often.
    """
    persons, targets = scene.persons, scene.persons.targets.copy()
    if scene.somebody is None:
        return targets
    sure = probabilities.astype(float).clip(_LEAST_DOUBT, 1 - _LEAST_DOUBT)
    log_odds = np.log(sure / (1 - sure) * _prominence(scene)[:, None])
    for keyframe in np.unique(persons.keyframe):
        for action in np.flatnonzero(counts := scene.somebody[keyframe]):
            rows = np.flatnonzero((persons.keyframe == keyframe) & ~persons.targets[:, action])
            odds = log_odds[rows, action]
            targets[rows, action] = np.random.logistic(odds + np.log(_ANOTHER_ACTOR)) > 0
            targets[rows[np.argsort(-np.random.gumbel(odds))[: counts[action]]], action] = True
    return targets


def _prominence(scene: Scene) -> np.ndarray:
    """``[P]`` up to 1, for the surest and largest person of each keyframe."""
    persons, most = scene.persons, np.zeros(len(scene.frames))
    sizes = persons.score.clip(_LEAST_DOUBT) * (persons.xyxy[:, 2:] - persons.xyxy[:, :2]).max(1)
    np.maximum.at(most, persons.keyframe, sizes)
    return sizes / most[persons.keyframe]
