"""The one loop from a video's stretches to scores, in memory that does not grow with its length.

Testing, ``hit detect``, the report and the tools all feed it.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from mmengine.structures import BaseDataElement, InstanceData

from hit_mmaction.models.batching import Group, steps_in_reach
from hit_mmaction.models.features.pooled import PooledScene
from hit_mmaction.models.memory import MemoryBank
from hit_mmaction.structures.scene import Scene

# Attention is dense within a call, so its cost for each person grows with the call's size. Small
# calls spend their time reading the weights on a CPU, and launching kernels on a GPU.
_CPU_CALL = dict(most_persons=256, fewest_keyframes=16)
_GPU_CALL = dict(most_persons=2048, fewest_keyframes=256)


class Scored(NamedTuple):
    """A stretch's ``[P, classes]`` scores, for the persons of one source: labelled or detected.

    ``pooled`` holds their features, unless the model is one of MMAction2's own.
    """

    source: str
    scene: Scene
    scores: np.ndarray
    pooled: PooledScene | None = None


class Scorer:
    """Takes the stretches of any videos, each video's in order, and gives each back once, in order.

    A stretch is held back until the memory of its future is filled.

    Args:
        network: In evaluation mode: ``HITDetector``, or a stock detector with either head.
        past_only: Use no later step, and so hold nothing back.
        only: Gives a ``[P]`` mask of the persons to classify. All still fill the memory.
    """

    def __init__(
        self,
        network: Any,
        *,
        past_only: bool = False,
        only: Callable[[Scene], np.ndarray] | None = None,
    ) -> None:
        self._network, self._past_only, self._only = network, past_only, only
        self._videos: dict[str, dict[str, MemoryQueue]] = {}

    @torch.no_grad()
    def add(self, clips: Sequence[Any], samples: Sequence[BaseDataElement]) -> list[Scored]:
        """Take clips and their samples, as ``HITDetector.pool`` does, and give what is ready."""
        head, ready = self._network.roi_head, []
        if not hasattr(head, "pool"):
            return [self._by_stock_head(*both) for both in zip(clips, samples, strict=True)]
        for clip in self._pool(clips, samples):
            for source, pooled in clip.items():
                queues = self._videos.setdefault(pooled.scene.video, {})
                if source not in queues:
                    queues[source] = MemoryQueue(head, source, past_only=self._past_only)
                ready += queues[source].add(pooled, self._only and self._only(pooled.scene))
        return ready

    def finish(self, video: str) -> list[Scored]:
        """Give the rest of a video that has ended."""
        return [part for queue in self._videos.pop(video, {}).values() for part in queue.finish()]

    def _pool(self, clips: Sequence[Any], samples: Sequence[BaseDataElement]) -> Iterator[dict]:
        network = self._network
        if hasattr(network, "pool"):
            yield from network.pool(clips, samples)
            return
        # One at a time, as the stock preprocessor would pad clips to their batch mates' size.
        for clip, sample in zip(clips, samples, strict=True):
            data = network.data_preprocessor(dict(inputs=[clip], data_samples=[sample]), False)
            yield from network.roi_head.pool(network.extract_feat(data["inputs"]), [sample])

    def _by_stock_head(self, clip: Any, sample: Any) -> Scored:
        """MMAction2's own head has no memory, and takes a clip for each keyframe."""
        head, scene = self._network.roi_head.bbox_head, sample.scenes["detected"]
        scores = np.zeros((0, head.num_classes), np.float32)
        if len(scene.persons):
            sample = type(sample)(metainfo=dict(img_shape=scene.size[::-1]))
            sample.proposals = InstanceData(bboxes=torch.from_numpy(scene.persons.xyxy))
            (result,) = self._network.test_step(dict(inputs=[clip], data_samples=[sample]))
            scores = result.pred_instances.scores.cpu().numpy()
        return Scored("detected", scene, scores[:, int(head.background_class) :])


class MemoryQueue:
    """One video's pooled stretches that wait for a ``HITRoIHead``, and its memory of them."""

    def __init__(self, head: Any, source: str = "detected", *, past_only: bool = False) -> None:
        self._head, self._source, self._past_only = head, source, past_only
        self._wait = head.memory_reach if head.remembers and not past_only else 0
        self._call = _CPU_CALL if head.device.type == "cpu" else _GPU_CALL
        self._bank = MemoryBank()
        self._waiting: deque[PooledScene] = deque()

    def add(self, pooled: PooledScene, only: np.ndarray | None = None) -> list[Scored]:
        self._bank.write(pooled.scene.video, self._head.entries(pooled))
        self._waiting.append(pooled if only is None else pooled.keeping(only))
        latest = pooled.scene.steps[-1]
        ready = [part for part in self._waiting if part.scene.steps[-1] + self._wait <= latest]
        keyframes = sum(len(part.scene.steps) for part in ready)
        enough = self._past_only or keyframes >= self._call["fewest_keyframes"]
        return self._classify(len(ready)) if enough else []

    def finish(self) -> list[Scored]:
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
        by_scene = zip(ready, np.split(np.concatenate(scores), ends[:-1]), strict=True)
        return [Scored(self._source, part.scene, rows, part) for part, rows in by_scene]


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
