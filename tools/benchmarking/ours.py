"""The full HIT model on the same backbone, with the shipped configs' settings."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mmaction.registry import DATASETS, MODELS
from mmengine import Config
from mmengine.optim import build_optim_wrapper

from hit_mmaction import HITInferencer
from hit_mmaction.datasets.scenes import EntityRules
from hit_mmaction.engine.data import WholeVideos
from hit_mmaction.engine.video_loops import VideoPredictor
from hit_mmaction.files import shipped_configs
from hit_mmaction.inference.loading import ActionModel
from hit_mmaction.perception.settings import PerceptionSettings
from hit_mmaction.video.sampling import Sampling

from benchmarking.footage import NUM_CLASSES, Work
from benchmarking.peer import DEMO_STEP


class Ours:
    """As ``Peer``. Attributes ``dense`` and ``sparse`` are J-HMDB's and AVA's sampling."""

    def __init__(self, device: str) -> None:
        self.config = Config.fromfile(shipped_configs() / "hit_slowfast_r50_jhmdb.py")
        self.dense = self.config.sampling
        self.sparse = Config.fromfile(shipped_configs() / "hit_slowfast_r101_ava22.py").sampling
        self.config.model.roi_head.num_classes = NUM_CLASSES
        self.model, self.device = MODELS.build(self.config.model), device

    def test(self, work: Work) -> Callable[[], int]:
        videos = WholeVideos(self._dataset(work, "detected", self.config.test_pipeline))
        model = self.model.to(self.device).eval()

        def run() -> int:
            videos.dataset._stretch.cache_clear()  # Gathering entities is part of the work.
            predict = VideoPredictor(model, videos)
            batches = work.loader(videos, self.config.test_dataloader.batch_size)
            results = [part for batch in batches for part in predict(batch)]
            return sum(len(part.pred_instances) for part in results) // work.persons

        return run

    def train(self, work: Work) -> Callable[[], int]:
        dataset = self._dataset(work, "labelled", self.config.train_pipeline)
        model = self.model.to(self.device).train()
        self.config.optim_wrapper.accumulative_counts = 1
        self.config.optim_wrapper.optimizer.lr = 1e-6  # Random weights would diverge.
        optimiser = build_optim_wrapper(model, self.config.optim_wrapper)

        def run() -> int:
            dataset._stretch.cache_clear()
            for batch in work.loader(dataset, self.config.train_dataloader.batch_size):
                model.train_step(batch, optimiser)
            return work.keyframes * work.copies

        return run

    def detect(self, video: Path, detector: str, size: int) -> Callable[[], int]:
        """It detects and classifies as often as the peer's demo, but draws every frame."""
        sampling = {
            **self.sparse,
            "step": DEMO_STEP,
            "stretch": self.sparse.stretch * self.sparse.step // DEMO_STEP,
        }
        model = ActionModel(
            self.model.to(self.device).eval(),
            tuple(map(str, range(NUM_CLASSES))),
            {},
            Sampling(**sampling),
            EntityRules(min_person_score=0.9),
            PerceptionSettings(detector, "none", every=DEMO_STEP, short_side=size),
        )
        inferencer = HITInferencer(model, device=self.device)

        def run() -> int:
            with TemporaryDirectory() as out:
                summary = inferencer.write(video, out, progress=False).summary
            return round(summary.duration * sampling["fps"])

        return run

    def _dataset(self, work: Work, boxes: str, pipeline: list) -> Any:
        return DATASETS.build(
            dict(
                type="ImportedDataset",
                data_root=str(work.folder),
                boxes=boxes,
                pipeline=pipeline,
                sampling=self.dense if work.step == 1 else self.sparse,
            )
        )
