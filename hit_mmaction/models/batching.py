"""From pooled scenes to the tensors of one call of the head."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from hit_mmaction.models.features.pooled import PooledScene
from hit_mmaction.models.interaction.unit import Keys
from hit_mmaction.models.memory import Entry, MemoryBank

# Added to the steps of each group in a batch, so that none can reach another's memory.
_STEPS_APART = 1 << 32


class HeadInputs(NamedTuple):
    """The entities of many keyframes, unpadded. Keyframes and steps are any distinct integers.

    Attributes:
        persons: ``[P, C]`` RoI features.
        person_keyframe: ``[P]``.
        person_step: ``[P]``.
        boxes: ``[P, 4]`` xyxy.
        keypoints: ``[P, 17, 3]`` in the same pixels.
        objects: ``[O, C]``.
        object_keyframe: ``[O]``.
        hands: ``[H, C]``.
        hand_keyframe: ``[H]``.
        memory: ``[R, C]``.
        memory_step: ``[R]``.
        movement: ``[P, M]``, for a head that takes it.
        trails: ``[P, T, POINTS, 3]`` from ``trails_of``, likewise.
    """

    persons: Tensor
    person_keyframe: Tensor
    person_step: Tensor
    boxes: Tensor
    keypoints: Tensor
    objects: Tensor
    object_keyframe: Tensor
    hands: Tensor
    hand_keyframe: Tensor
    memory: Tensor
    memory_step: Tensor
    movement: Tensor = torch.zeros(0, 0)
    trails: Tensor = torch.zeros(0, 0)

    def with_features(self, change: Callable[[Tensor], Tensor]) -> "HeadInputs":
        """The same, with a change to every kind of RoI feature."""
        names = ("persons", "objects", "hands", "memory")
        return self._replace(**{name: change(getattr(self, name)) for name in names})

    def keys(self, reach: int, *, past_only: bool = False) -> dict[str, Keys]:
        """What each person may attend to, by kind."""
        keyframe = self.person_keyframe[:, None]
        offsets = self.memory_step - self.person_step[:, None]  # [P, R]
        in_reach = (offsets >= -reach) & (offsets <= reach * (1 - past_only))
        return {
            "person": Keys(self.persons, keyframe == self.person_keyframe),
            "object": Keys(self.objects, keyframe == self.object_keyframe),
            "hand": Keys(self.hands, keyframe == self.hand_keyframe),
            "memory": Keys(self.memory, in_reach, (offsets + reach).clamp(0, 2 * reach)),
        }


class Group(NamedTuple):
    """Scenes of one video, and the entries by step that they share."""

    scenes: Sequence[PooledScene]
    memory: Mapping[int, Entry]


def steps_in_reach(scenes: Sequence[PooledScene], reach: int) -> range:
    """The steps that some person in these scenes of one video may remember."""
    steps = np.concatenate([part.scene.steps[part.scene.persons.keyframe] for part in scenes])
    return range(steps.min() - reach, steps.max() + reach + 1) if len(steps) else range(0)


def batch_groups(groups: Sequence[Group], bank: MemoryBank) -> HeadInputs:
    """Join groups, whose entries ``bank`` scales for their age. The head adds any trails."""
    nothing = groups[0].scenes[0].features[:0].detach().float()
    columns: dict[str, list] = defaultdict(list)
    freshness, first_keyframe = [], 0
    for index, (scenes, memory) in enumerate(groups):
        first_step = index * _STEPS_APART
        counts = [len(entry.features) for entry in memory.values()]
        freshness.append(np.repeat([bank.freshness(entry) for entry in memory.values()], counts))
        columns["memory"] += [nothing, *(entry.features for entry in memory.values())]
        columns["memory_step"].append(np.array([*memory], np.int64).repeat(counts) + first_step)
        for pooled in scenes:
            for name, values in _entities(pooled, first_keyframe, first_step).items():
                columns[name].append(values)
            first_keyframe += len(pooled.scene.frames)

    def join(parts: list) -> Tensor:
        if isinstance(parts[0], np.ndarray):
            parts = [torch.from_numpy(np.concatenate(parts))]
        # The bank's many entries cross to a GPU together.
        runs = (torch.cat([*run]) for _, run in groupby(parts, lambda part: part.device))
        return _joined([run.to(nothing.device, non_blocking=True) for run in runs])

    inputs = HeadInputs(**{name: join(parts) for name, parts in columns.items()})
    return inputs._replace(memory=inputs.memory * join(freshness).float()[:, None])


def _joined(parts: list[Tensor]) -> Tensor:
    return parts[0] if len(parts) == 1 else torch.cat(parts)


def _entities(pooled: PooledScene, first_keyframe: int, first_step: int) -> dict:
    scene, persons = pooled.scene, pooled.scene.persons
    keyframe, has_hands = persons.keyframe + first_keyframe, pooled.hand_rows >= 0
    return dict(
        persons=pooled.rows(pooled.person_rows),
        person_keyframe=keyframe,
        person_step=scene.steps[persons.keyframe] + first_step,
        boxes=persons.xyxy,
        keypoints=persons.keypoints,
        objects=pooled.rows(pooled.object_rows),
        object_keyframe=scene.object_keyframe + first_keyframe,
        hands=pooled.rows(pooled.hand_rows[has_hands]),
        hand_keyframe=keyframe[has_hands],
        movement=pooled.movement,
    )
