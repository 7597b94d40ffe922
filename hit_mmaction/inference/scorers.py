"""The little that the inferencer needs of a model: scores for one stretch after another."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np
import torch
from mmaction.structures import ActionDataSample
from mmengine.structures import InstanceData

from hit_mmaction.engine.video_loops import pool_batch
from hit_mmaction.models.movement import MovementTrail
from hit_mmaction.models.video_classifier import Scored, VideoClassifier
from hit_mmaction.structures.scene import Scene


class Scorer(Protocol):
    """Scores one video. Every scene comes back once, in order, with ``[P, classes]`` scores."""

    def add(self, images: Sequence[np.ndarray], scene: Scene) -> list[Scored]:
        """Take the next pass's RGB images and its scene in their pixels; give what is ready."""

    def finish(self) -> list[Scored]:
        """Give the rest, once the video has ended."""


class HITScorer:
    """A detector with HIT's head. With ``past_only`` it waits for no later memory."""

    def __init__(self, network: Any, *, past_only: bool) -> None:
        self._network = network
        self._classifier = VideoClassifier(network.roi_head, past_only=past_only)
        # A live stretch is shorter than training's, and alone would show too little movement.
        reach = network.roi_head.movement_reach
        self._trail = MovementTrail(reach) if past_only and reach else None

    @torch.no_grad()
    def add(self, images: Sequence[np.ndarray], scene: Scene) -> list[Scored]:
        sample = ActionDataSample(scenes={"detected": scene})
        (clip,) = pool_batch(self._network, _batch(images, sample))
        pooled = clip["detected"]
        if self._trail:
            pooled = replace(pooled, movement=self._trail.describe(scene))
        return self._classifier.add(pooled)

    def finish(self) -> list[Scored]:
        return self._classifier.finish()


class StockScorer:
    """One of MMAction2's own AVA detectors, which takes a clip for each keyframe."""

    def __init__(self, network: Any) -> None:
        self._network = network

    @torch.no_grad()
    def add(self, images: Sequence[np.ndarray], scene: Scene) -> list[Scored]:
        head = self._network.roi_head.bbox_head
        scores = np.zeros((0, head.num_classes), np.float32)
        if len(scene.persons):
            sample = ActionDataSample(metainfo=dict(img_shape=scene.size[::-1]))
            sample.proposals = InstanceData(bboxes=torch.from_numpy(scene.persons.xyxy))
            (result,) = self._network.test_step(_batch(images, sample))
            scores = result.pred_instances.scores.cpu().numpy()
        return [(scene, scores[:, int(head.background_class) :])]

    def finish(self) -> list[Scored]:
        return []


def _batch(images: Sequence[np.ndarray], sample: ActionDataSample) -> dict:
    return dict(inputs=[torch.from_numpy(np.stack(images)).movedim(3, 0)], data_samples=[sample])
