"""MMAction2's stock SlowFast-R50 8x8 detector, from its own config and classes."""

import copy
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cv2
import mmcv
import numpy as np
import torch
from mmaction.registry import DATASETS, MODELS
from mmaction.structures import ActionDataSample
from mmaction.utils import frame_extract
from mmengine.hub import get_config
from mmengine.optim import build_optim_wrapper
from mmengine.structures import InstanceData

from hit_mmaction.video.writer import VideoWriter

from benchmarking.footage import FPS, Work

CONFIG = "detection/slowfast/slowfast_kinetics400-pretrained-r50_8xb8-8x8x1-20e_ava21-rgb.py"
DEMO_STEP = 8  # Its demo classifies every 8th frame, and draws every 4th.


class Peer:
    """Each method sets a task up, and gives a function that does it and counts what it did."""

    def __init__(self, frames: Path, device: str) -> None:
        self.config, self.frames, self.device = get_config(f"mmaction::{CONFIG}"), frames, device
        self.config.model.init_cfg = None
        self.model = MODELS.build(self.config.model)

    def test(self, work: Work, count: int) -> Callable[[], int]:
        dataset, model = self._dataset(work), self.model.to(self.device).eval()
        indices = [*range(count)] * work.copies

        @torch.no_grad()
        def run() -> int:
            for batch in work.loader(dataset, self.config.val_dataloader.batch_size, indices):
                model.test_step(batch)
            return len(indices)

        return run

    def train(self, work: Work, count: int) -> Callable[[], int]:
        """At the test's resolution, as ours is, and not on its own smaller crops."""
        dataset, model = self._dataset(work), self.model.to(self.device).train()
        self.config.optim_wrapper.optimizer.lr = 1e-6  # Random weights would diverge.
        optimiser = build_optim_wrapper(model, self.config.optim_wrapper)
        indices = [*range(count)] * work.copies

        def run() -> int:
            for batch in work.loader(dataset, self.config.train_dataloader.batch_size, indices):
                model.train_step(batch, optimiser)
            return len(indices)

        return run

    def detect(self, video: Path, detector: str, size: int, limit: int | None) -> Callable[[], int]:
        """The steps of its ``demo_spatiotemporal_det.py``, which is not in its wheel.

        With ``limit``, the networks run on only so many keyframes: enough to measure memory.
        """
        from transformers import pipeline

        find: Any = pipeline("object-detection", detector, device=self.device)
        find.image_processor.size = dict(shortest_edge=size, longest_edge=4 * size)
        self.model.to(self.device).eval()

        def run() -> int:
            with TemporaryDirectory() as scratch:
                paths, originals = frame_extract(str(video), out_dir=scratch)
                frames = [mmcv.imrescale(frame, (np.inf, 256)) for frame in originals]
                scale = len(frames[0]) / len(originals[0])
                # The demo leaves out the first and last second. Here their clips repeat the edge.
                centres = range(DEMO_STEP // 2, len(frames) - 2, DEMO_STEP)
                results = {}
                for centre in centres[:limit]:
                    found = [
                        x["box"]
                        for x in find(paths[centre], threshold=0.9)
                        if x["label"] == "person"
                    ]
                    boxes = np.array([[*box.values()] for box in found]).reshape(-1, 4)
                    clip = [
                        frames[at]
                        for at in np.arange(centre - 32, centre + 32, 2).clip(0, len(frames) - 1)
                    ]
                    results[centre] = self._classify(clip, boxes, scale) if found else []
                shown = [(centre, centre + offset) for centre in centres for offset in (-2, 2)]
                pictures: list[Any] = [cv2.imread(paths[frame]) for _, frame in shown]
                drawn = copy.deepcopy(pictures)
                size = (drawn[0].shape[1], drawn[0].shape[0])
                with VideoWriter(Path(scratch, "out.mp4"), size, FPS / 4) as writer:
                    for picture, (centre, _) in zip(drawn, shown, strict=True):
                        for (x1, y1, x2, y2), action in results.get(centre, ()):
                            cv2.rectangle(picture, (x1, y1), (x2, y2), (255, 0, 0), 2)
                            cv2.putText(picture, str(action), (x1, y1), 0, 0.5, (255, 255, 255))
                        writer.write(picture[..., ::-1])
            return len(frames)

        return run

    @torch.no_grad()
    def _classify(self, clip: list, boxes: np.ndarray, scale: float) -> list:
        proposals = InstanceData(bboxes=torch.from_numpy(boxes * scale).float())
        sample = ActionDataSample(proposals=proposals, metainfo=dict(img_shape=clip[0].shape[:2]))
        inputs = torch.from_numpy(np.stack(clip)).permute(3, 0, 1, 2)
        (result,) = self.model.test_step(dict(inputs=[inputs], data_samples=[sample]))
        return [*zip(boxes.tolist(), result.pred_instances.scores.argmax(1).tolist(), strict=True)]

    def _dataset(self, work: Work) -> Any:
        dataset = copy.deepcopy(self.config.val_dataloader.dataset)
        dataset.pipeline[0].frame_interval = 1 if work.step == 1 else 2
        dataset.update(
            ann_file=str(work.folder / "ava.csv"),
            proposal_file=str(work.folder / "proposals.pkl"),
            data_prefix=dict(img=str(self.frames)),
            exclude_file=None,
            label_file=None,
            timestamp_start=0,
            fps=work.step,
        )
        return DATASETS.build(dataset)
