"""The memory bank: person features by video and step."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from hit_mmaction.models.features.pooled import PooledScene

_MAX_VALUES = 2**31  # 4 GiB of training's entries. AVA's take about half of that.


class Entry(NamedTuple):
    """One step's ``[persons, C]`` features, and the training loss when they were written."""

    features: Tensor
    loss: float | None = None


def scene_entries(pooled: PooledScene, max_persons: int) -> dict[int, Entry]:
    """Each step's entry: the most confident persons of its first keyframe, detached."""
    scene, persons = pooled.scene, pooled.scene.persons
    steps, keyframes = np.unique(scene.steps, return_index=True)
    # Size and place settle ties, so that the order in which persons come does not matter.
    boxes = persons.source_xyxy
    area = (boxes[:, 2:] - boxes[:, :2]).prod(1)
    kept = persons.best_of_keyframes([-persons.score, -area, *boxes.T], max_persons)
    kept = kept[np.isin(persons.keyframe[kept], keyframes)]
    counts = np.bincount(persons.keyframe[kept], minlength=len(scene.steps))[keyframes]
    parts = pooled.rows(pooled.person_rows[kept]).detach().split(counts.tolist())
    return {step: Entry(part) for step, part in zip(steps.tolist(), parts, strict=True)}


class MemoryBank:
    """Entries by video and step. A lookup costs the same however many there are.

    Past ``max_values`` numbers, the videos that were written longest ago are forgotten.

    Attributes:
        latest_loss: Training's most recent loss, against which entries grow stale.
    """

    def __init__(self, max_values: int = _MAX_VALUES) -> None:
        self._max_values, self._values = max_values, 0
        self._videos: dict[str, dict[int, Entry]] = {}
        self.latest_loss: float | None = None

    def __len__(self) -> int:
        return sum(map(len, self._videos.values()))

    def write(self, video: str, entries: Mapping[int, Entry]) -> None:
        stored = self._videos[video] = self._videos.pop(video, {})  # now the last in order
        self._values += _size(entries) - _size(self.read(video, entries))
        stored.update(entries)
        while self._values > self._max_values and len(self._videos) > 1:
            self._values -= _size(self._videos.pop(next(iter(self._videos))))

    def read(self, video: str, steps: Iterable[int]) -> dict[int, Entry]:
        """The entries that exist among these steps."""
        stored = self._videos.get(video, {})
        return {step: stored[step] for step in steps if step in stored}

    def forget_before(self, video: str, step: int) -> None:
        stored = self._videos.get(video, {})
        self._videos[video] = {at: entry for at, entry in stored.items() if at >= step}
        self._values += _size(self._videos[video]) - _size(stored)

    def freshness(self, entry: Entry) -> float:
        """The factor, at most 1, by which an entry written at another loss is scaled."""
        if entry.loss is None or self.latest_loss is None or entry.loss == self.latest_loss:
            return 1.0
        return min(entry.loss, self.latest_loss) / max(entry.loss, self.latest_loss)

    def state_dict(self) -> dict[str, Any]:
        """A few tensors for each video, which save far faster than one for each step."""
        videos = {
            video: dict(
                steps=torch.tensor(list(stored)),
                counts=torch.tensor([len(entry.features) for entry in stored.values()]),
                losses=torch.tensor([entry.loss for entry in stored.values()], dtype=torch.float64),
                features=torch.cat([entry.features for entry in stored.values()]),
            )
            for video, stored in self._videos.items()
            if stored
        }
        return dict(latest_loss=self.latest_loss, videos=videos)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.latest_loss, self._videos, self._values = state["latest_loss"], {}, 0
        for video, packed in state["videos"].items():
            parts = packed["features"].cpu().split(packed["counts"].tolist())
            # Copies let the packed tensor go, which any one view would keep alive.
            entries = map(Entry, map(torch.clone, parts), packed["losses"].tolist())
            self.write(video, dict(zip(packed["steps"].tolist(), entries, strict=True)))


def _size(entries: Mapping[int, Entry]) -> int:
    return sum(entry.features.numel() for entry in entries.values())
