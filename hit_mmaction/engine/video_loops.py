"""Validation and testing, which fill the memory and classify in one pass over the data."""

import sys
from typing import Any

from mmaction.registry import DATASETS
from mmaction.structures import ActionDataSample
from mmengine.dataset import pseudo_collate
from mmengine.model import is_model_wrapper
from mmengine.registry import LOOPS
from mmengine.runner import Runner, TestLoop, ValLoop
from torch import nn
from torch.utils.data import DataLoader

from hit_mmaction.engine.data import WholeVideos, keyframe_times, labels_of, with_shared_settings
from hit_mmaction.errors import InputError
from hit_mmaction.models.roi_head import as_instances
from hit_mmaction.models.scoring_loop import Scorer

_LOADER_OPTIONS = ("batch_size", "num_workers", "pin_memory", "prefetch_factor")


def unwrapped(model: nn.Module) -> Any:
    """The model inside DDP, if it is in there."""
    return model.module if is_model_wrapper(model) else model


class VideoPredictor:
    """Feeds ``Scorer`` with batches from ``WholeVideos``, and gives MMEngine's kind of results."""

    def __init__(self, model: Any, videos: WholeVideos) -> None:
        self._scorer = Scorer(model)
        self._samples_left = {name: len(indices) for name, indices in videos.videos.items()}
        self._sizes: dict[str, tuple[int, int]] = {}

    def __call__(self, batch: dict) -> list[ActionDataSample]:
        """A sample with ``pred_instances`` for each stretch and box source that is now ready."""
        ready = self._scorer.add(batch["inputs"], batch["data_samples"])
        for sample in batch["data_samples"]:
            self._sizes[sample.video_id] = sample.source_size
            self._samples_left[sample.video_id] -= 1
            if not self._samples_left[sample.video_id]:
                ready += self._scorer.finish(sample.video_id)
        return [
            ActionDataSample(
                pred_instances=as_instances(scene, scores),
                metainfo=dict(
                    video_id=scene.video, box_source=source, source_size=self._sizes[scene.video]
                ),
            )
            for source, scene, scores, _ in ready
        ]


class _VideoLoop:
    """What the two loops share. ``phase`` is the word in the names of their hooks."""

    phase: str
    runner: Runner
    dataloader: DataLoader
    evaluator: Any

    def __init__(self, runner: Runner, dataloader: dict, evaluator: Any) -> None:
        dataset = DATASETS.build(with_shared_settings(dataloader["dataset"], runner.cfg))
        self.videos = WholeVideos(dataset)
        if self.phase == "test" and not self.videos.videos:
            raise InputError(
                "There are no videos to test on. For subset 'val', set holdout above 0."
            )
        options = {name: dataloader[name] for name in _LOADER_OPTIONS if name in dataloader}
        loader = DataLoader(self.videos, collate_fn=pseudo_collate, **options)
        super().__init__(runner, loader, evaluator)  # type: ignore[call-arg]
        for metric in self.evaluator.metrics:
            if hasattr(metric, "use_labels"):
                folder = runner.work_dir if self.phase == "test" else None
                metric.use_labels(
                    labels_of(dataset), list(self.videos.videos), folder, keyframe_times(dataset)
                )

    def run(self) -> dict:
        call, phase = self.runner.call_hook, self.phase
        call(f"before_{phase}")
        call(f"before_{phase}_epoch")
        self.runner.model.eval()
        predict = VideoPredictor(unwrapped(self.runner.model), self.videos)
        for index, batch in enumerate(self.dataloader):
            call(f"before_{phase}_iter", batch_idx=index, data_batch=batch)
            outputs = predict(batch)
            self.evaluator.process(data_samples=outputs, data_batch=batch)
            call(f"after_{phase}_iter", batch_idx=index, data_batch=batch, outputs=outputs)
        # No rank's share is padded, so there is nothing to cut off the gathered results.
        metrics = self.evaluator.evaluate(sys.maxsize)
        call(f"after_{phase}_epoch", metrics=metrics)
        call(f"after_{phase}")
        return metrics


@LOOPS.register_module()
class HITValLoop(_VideoLoop, ValLoop):
    """Validation with a memory of its own. The loader's sampler is not used."""

    phase = "val"
    has_run = False

    def run(self) -> dict:
        """Do nothing where no videos are held out."""
        self.has_run = True
        return super().run() if self.videos.videos else {}


@LOOPS.register_module()
class HITTestLoop(_VideoLoop, TestLoop):
    """Testing with a memory of its own. The loader's sampler is not used."""

    phase = "test"
