"""Compute a frozen backbone's features before the loop that needs them, as a phase of its own."""

from collections import Counter, defaultdict
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import torch
from mmengine.dataset import InfiniteSampler
from mmengine.device import get_device
from mmengine.hooks import Hook
from mmengine.registry import HOOKS, MODELS, init_default_scope
from mmengine.runner import IterBasedTrainLoop, Runner
from tqdm import tqdm

from hit_mmaction.cluster.progress import VideoBar
from hit_mmaction.cluster.workers import Report, Task, choose_workers
from hit_mmaction.datasets.stretch_dataset import StretchDataset
from hit_mmaction.datasets.transforms import PackStretch, RandomView
from hit_mmaction.engine.video_loops import unwrapped

_Datasets = Mapping[str, StretchDataset]  # by phase: "train", "val" or "test"
_NOT_KEPT = (
    "The cache does not keep the features, so the rest are computed as they are needed. Give "
    "HIT_CACHE a writable folder and HIT_CACHE_GB more room. Workers must share that folder, and "
    "have the same kind of device as this process."
)


class _Sample(NamedTuple):
    """A stretch of a phase's data set, mirrored or not, and how many of its passes are to do."""

    phase: str
    stretch: int
    is_flipped: bool
    passes: int = 0


@HOOKS.register_module()
class HITFeatureHook(Hook):
    """Fills the feature cache, with a progress bar. The loop's own estimate of time is then true.

    It does nothing unless the backbone is frozen and the pipeline gives the same clips every time.

    Args:
        workers: How many processes to spread the videos over.
        scheduler: In place of that, a Dask scheduler's address or file.
    """

    def __init__(self, workers: int | None = None, scheduler: str | None = None) -> None:
        self._workers = choose_workers(workers, scheduler)
        self._has_validation_features = False

    def before_train(self, runner: Runner) -> None:
        datasets = {"train": runner.train_dataloader.dataset, "val": _dataset_of(runner.val_loop)}
        self._fill(runner, datasets)
        self._has_validation_features = True

    def before_val(self, runner: Runner) -> None:
        if not self._has_validation_features:
            self._fill(runner, {"val": _dataset_of(runner.val_loop)})

    def before_test(self, runner: Runner) -> None:
        self._fill(runner, {"test": _dataset_of(runner.test_loop)})

    def _fill(self, runner: Runner, datasets: Mapping[str, Any]) -> None:
        model = unwrapped(runner.model)
        datasets = {phase: data for phase, data in datasets.items() if _flips(data)}
        if not (datasets and getattr(model, "frozen", False)):
            return
        with _leaving_no_trace(model):
            if not (videos := _missing(model, datasets, _needed(runner, datasets))):
                return
            sizes = {name: sum(sample.passes for sample in videos[name]) for name in videos}
            runner.logger.info(f"Computing the features of {len(videos)} videos, to be kept.")
            with (
                VideoBar(sizes, "passes", "Features", shown=not runner.rank) as bar,
                closing(self._computed(runner, datasets, videos, bar)) as finished,
            ):
                first = None
                for name, fault in finished:
                    if fault:
                        raise type(fault)(f"{name}: {fault}")
                    first = first or videos[name][0]
                    if model.uncached_passes(*_inputs(model, datasets, first)):
                        runner.logger.warning(_NOT_KEPT)
                        break

    def _computed(
        self, runner: Runner, datasets: _Datasets, videos: dict[str, list[_Sample]], bar: VideoBar
    ) -> Generator[tuple[str, Exception | None], None, None]:
        model = unwrapped(runner.model)
        if not self._workers:
            for name, samples in videos.items():
                _compute(model, datasets, samples, partial(bar.show, name))
                yield name, None
            return
        config = runner.cfg.to_dict()
        own = config.get("custom_imports", {}).get("imports", [])
        imports = ["hit_mmaction.plugin", *([own] if isinstance(own, str) else own)]
        # The weights may be a checkpoint's, so they travel through the folder that all can see.
        with TemporaryDirectory(prefix=".partial-", dir=runner.work_dir) as folder:
            torch.save(model.backbone.state_dict(), weights := Path(folder, "backbone.pth"))
            load = partial(_load_task, config, weights, datasets)
            yield from self._workers.spread(load, videos, bar.show, imports=imports)


def _dataset_of(loop: object) -> object:
    return getattr(getattr(loop, "videos", None), "dataset", None)


def _flips(dataset: object) -> list[bool]:
    """The ways in which a data set shows each stretch. There are none if they cannot be listed."""
    if not isinstance(dataset, StretchDataset):
        return []
    steps = dataset.pipeline.transforms
    if [*map(type, steps)] == [PackStretch]:
        return [False]
    if [*map(type, steps)] != [RandomView, PackStretch] or steps[0].max_zoom != 1:
        return []
    ratio = steps[0].flip_ratio * dataset.mirror
    return [False] * (ratio < 1) + [True] * (ratio > 0)


def _needed(runner: Runner, datasets: _Datasets) -> dict[str, list[_Sample]]:
    """By video, this rank's share of the samples that the run will ask for."""
    videos = defaultdict[str, list[_Sample]](list)
    for phase, dataset in datasets.items():
        flips = _flips(dataset)
        stretches = _drawn(runner, len(flips)) if phase == "train" else range(len(dataset))
        for stretch in stretches:
            video = dataset.data_list[stretch]["video_id"]
            videos[video] += [_Sample(phase, stretch, is_flipped) for is_flipped in flips]
    return {name: videos[name] for name in sorted(videos)[runner.rank :: runner.world_size]}


def _drawn(runner: Runner, times: int) -> Iterable[int]:
    """The stretches that training will draw at least so many times. A short run leaves some out."""
    loop, loader = runner.train_loop, runner.train_dataloader
    size = len(loader.dataset)
    if not (isinstance(loop, IterBasedTrainLoop) and isinstance(loader.sampler, InfiniteSampler)):
        return range(size)
    first, stop = (loader.batch_size * runner.world_size * at for at in (loop.iter, loop.max_iters))
    if stop - first >= (times + 1) * size:
        return range(size)
    draws = Counter(islice(loader.sampler._infinite_indices(), first, stop))
    return sorted(stretch for stretch, count in draws.items() if count >= times)


def _missing(
    model: Any, datasets: _Datasets, needed: Mapping[str, list[_Sample]]
) -> dict[str, list[_Sample]]:
    """Counted first, since a stretch takes a pass for each person, and some are cached already."""
    missing = defaultdict(list)
    for name in tqdm(needed, "Features: planning", unit="video", delay=2, mininterval=1):
        for sample in needed[name]:
            if passes := model.uncached_passes(*_inputs(model, datasets, sample)):
                missing[name].append(sample._replace(passes=passes))
    return dict(missing)


def _inputs(model: Any, datasets: _Datasets, sample: _Sample) -> tuple[Any, Any]:
    """A sample's clip and scenes. The model is put in the phase's mode, which chooses its crops."""
    if model.training != (sample.phase == "train"):
        model.train(sample.phase == "train")
    dataset = datasets[sample.phase]
    item = dataset.get_data_info(sample.stretch)
    if len(dataset.pipeline.transforms) > 1:
        item = RandomView(flip_ratio=float(sample.is_flipped))(item)
    packed = PackStretch()(item)
    return packed["inputs"], packed["data_samples"]


@torch.no_grad()
def _compute(model: Any, datasets: _Datasets, samples: Sequence[_Sample], report: Report) -> None:
    done, total = 0, sum(sample.passes for sample in samples)
    for sample in samples:
        clip, scenes = _inputs(model, datasets, sample)
        model.pool([clip], [scenes])
        report((done := done + sample.passes) / total)


def _load_task(config: dict, weights: Path, datasets: _Datasets, device: str | None) -> Task:
    init_default_scope(config.get("default_scope", "mmaction"))
    model = MODELS.build(config["model"])
    model.backbone.load_state_dict(torch.load(weights, "cpu", weights_only=True))
    return partial(_compute, model.to(device or get_device()).eval(), datasets)


@contextmanager
def _leaving_no_trace(model: Any) -> Iterator[None]:
    """Training must draw the same random numbers, whatever was in the cache."""
    state, was_training = np.random.get_state(), model.training
    try:
        with torch.random.fork_rng([]):
            yield
    finally:
        np.random.set_state(state)
        model.train(was_training)
