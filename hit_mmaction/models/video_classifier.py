"""Classifying a video as its stretches arrive, in memory that does not grow with its length."""

from collections import deque

import numpy as np

from hit_mmaction.models.batching import Group, steps_in_reach
from hit_mmaction.models.features.pooled import PooledScene
from hit_mmaction.models.memory import MemoryBank
from hit_mmaction.models.roi_head import HITRoIHead
from hit_mmaction.structures.scene import Scene

# Attention is dense within a call, so its cost for each person grows with the call's size. Small
# calls spend their time reading the weights on a CPU, and launching kernels on a GPU.
_CPU_CALL = dict(most_persons=256, fewest_keyframes=16)
_GPU_CALL = dict(most_persons=2048, fewest_keyframes=256)

Scored = tuple[Scene, np.ndarray]


class VideoClassifier:
    """Holds each stretch of one video back until the memory of its future is filled.

    Args:
        head: In evaluation mode.
        past_only: Use no later step, and so hold nothing back.
    """

    def __init__(self, head: HITRoIHead, *, past_only: bool = False) -> None:
        self._head, self._past_only = head, past_only
        self._wait = head.memory_reach if head.remembers and not past_only else 0
        self._call = _CPU_CALL if head.classifier.logits.weight.is_cpu else _GPU_CALL
        self._bank = MemoryBank()
        self._waiting: deque[PooledScene] = deque()

    def add(self, pooled: PooledScene) -> list[Scored]:
        """Take the next stretch, and give those now ready with their ``[P, classes]`` scores."""
        self._bank.write(pooled.scene.video, self._head.entries(pooled))
        self._waiting.append(pooled)
        latest = pooled.scene.steps[-1]
        ready = [part for part in self._waiting if part.scene.steps[-1] + self._wait <= latest]
        keyframes = sum(len(part.scene.steps) for part in ready)
        enough = self._past_only or keyframes >= self._call["fewest_keyframes"]
        return self._classify(len(ready)) if enough else []

    def finish(self) -> list[Scored]:
        """Give the rest, once the video has ended."""
        return self._classify(len(self._waiting))

    def _classify(self, count: int) -> list[Scored]:
        ready = [self._waiting.popleft() for _ in range(count)]
        if not ready:
            return []
        video, reach = ready[0].scene.video, self._head.memory_reach
        scores = [np.zeros((0, self._head.num_classes), np.float32)]
        for scenes in _calls(ready, self._call["most_persons"]):
            group = Group(scenes, self._bank.read(video, steps_in_reach(scenes, reach)))
            scores += self._head.score([group], past_only=self._past_only)
        self._bank.forget_before(video, ready[-1].scene.steps[-1] - reach)
        ends = np.cumsum([len(part.scene.persons) for part in ready])
        by_scene = np.split(np.concatenate(scores), ends[:-1])
        return [(part.scene, rows) for part, rows in zip(ready, by_scene, strict=True)]


def _calls(scenes: list[PooledScene], persons: int) -> list[list[PooledScene]]:
    """Regroup whole keyframes, in order, into calls of about so many persons."""
    calls: dict[int, list[PooledScene]] = {}
    before = 0
    for pooled in scenes:
        keyframe = pooled.scene.persons.keyframe
        call = (before + np.searchsorted(keyframe, keyframe)) // persons
        for number in np.unique(call).tolist():
            calls.setdefault(number, []).append(pooled.keeping(call == number))
        before += len(keyframe)
    return list(calls.values())
