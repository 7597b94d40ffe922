"""Validation and testing, which fill the memory and classify in one pass over the data."""

import sys
from collections.abc import Iterator
from typing import Any

import torch
from mmaction.registry import DATASETS
from mmaction.structures import ActionDataSample
from mmengine.dataset import pseudo_collate
from mmengine.model import is_model_wrapper
from mmengine.registry import LOOPS
from mmengine.runner import Runner, TestLoop, ValLoop
from torch import nn
from torch.utils.data import DataLoader

from hit_mmaction.engine.data import WholeVideos, labels_of, with_shared_settings
from hit_mmaction.errors import InputError
from hit_mmaction.models.detector import HITDetector
from hit_mmaction.models.roi_head import PooledClip, as_instances
from hit_mmaction.models.video_classifier import VideoClassifier

_LOADER_OPTIONS = ("batch_size", "num_workers", "pin_memory", "prefetch_factor")


def unwrapped(model: nn.Module) -> Any:
    """The model inside DDP, if it is in there."""
    return model.module if is_model_wrapper(model) else model


def pool_batch(model: Any, batch: dict) -> Iterator[PooledClip]:
    """Each clip's pooled scenes, from ``HITDetector`` or a stock detector with HIT's head."""
    if isinstance(model, HITDetector):
        yield from model.pool(batch["inputs"], batch["data_samples"])
        return
    # One at a time, as the stock preprocessor would pad clips to their batch mates' size.
    for clip, sample in zip(batch["inputs"], batch["data_samples"], strict=True):
        data = model.data_preprocessor(dict(inputs=[clip], data_samples=[sample]), False)
        yield from model.roi_head.pool(model.extract_feat(data["inputs"]), [sample])


class VideoPredictor:
    """Turns batches from ``WholeVideos`` into results, each as soon as its memory is filled."""

    def __init__(self, model: Any, videos: WholeVideos) -> None:
        self._model = model
        self._samples_left = {name: len(indices) for name, indices in videos.videos.items()}
        self._classifiers: dict[tuple[str, str], VideoClassifier] = {}

    @torch.no_grad()
    def __call__(self, batch: dict) -> list[ActionDataSample]:
        """A sample with ``pred_instances`` for each stretch and box source that is now ready."""
        results = []
        clips = pool_batch(self._model, batch)
        for sample, clip in zip(batch["data_samples"], clips, strict=True):
            video = sample.video_id
            self._samples_left[video] -= 1
            for source, pooled in clip.items():
                if (video, source) not in self._classifiers:
                    self._classifiers[video, source] = VideoClassifier(self._model.roi_head)
                scored = self._classifiers[video, source].add(pooled)
                if not self._samples_left[video]:
                    scored += self._classifiers.pop((video, source)).finish()
                about = dict(video_id=video, box_source=source, source_size=sample.source_size)
                results += [
                    ActionDataSample(pred_instances=as_instances(*part), metainfo=about)
                    for part in scored
                ]
        return results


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
                metric.use_labels(labels_of(dataset), list(self.videos.videos), folder)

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
