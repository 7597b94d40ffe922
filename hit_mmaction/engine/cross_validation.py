"""Results on the training videos, each from a model that did not learn from it."""

import copy
from collections.abc import Iterator
from tempfile import TemporaryDirectory
from typing import NamedTuple

from mmengine import Config
from mmengine.dist import broadcast_object_list
from mmengine.runner import Runner

from hit_mmaction.datasets.video_groups import groups_of
from hit_mmaction.engine.video_loops import HITValLoop, unwrapped
from hit_mmaction.structures.actions import ActionBoxes, Labels


class HeldOut(NamedTuple):
    """The truth, the videos that were held out, and the detections on them."""

    labels: Labels
    videos: list[str]
    found: ActionBoxes


_FOLDS_FOR_THRESHOLDS = 3


def cross_validated(runner: Runner) -> HeldOut | None:
    """Results to choose thresholds on, for a trained run that has no validation videos.

    Only a frozen backbone makes that quick enough.
    """
    if not isinstance(runner.val_loop, HITValLoop) or runner.val_loop.videos.videos:
        return None
    if not getattr(unwrapped(runner.model), "frozen", False):
        return None
    labels = runner.train_dataloader.dataset.labels
    groups = groups_of(labels)
    folds = min(len({groups[name] for name in labels.subsets["train"]}), _FOLDS_FOR_THRESHOLDS)
    runner.logger.info(f"No videos are held out, so {folds} more trainings choose the thresholds.")
    try:
        return cross_validate(runner.cfg, folds)
    finally:  # MMEngine's current logger and hub are those that were asked for last.
        for own in (runner.logger, runner.message_hub):
            type(own)._instance_dict.move_to_end(own.instance_name)


def cross_validate(config: Config, folds: int) -> HeldOut | None:
    """Train the config once for each fold. Ranks other than the first get None.

    The training and validation videos are dealt to the folds with their groups kept whole. Test
    videos take no part.
    """
    if not (parts := [*_folds(config, folds)]):
        return None
    videos = [name for part in parts for name in part.videos]
    return HeldOut(parts[0].labels, videos, ActionBoxes.join([part.found for part in parts]))


def _folds(config: Config, count: int) -> Iterator[HeldOut]:
    for fold in range(count):
        own = copy.deepcopy(config)
        own.default_hooks.checkpoint = None
        own.custom_hooks = [
            dict(hook, save_final=False, test_final=False)
            if hook["type"] == "HITCheckpointHook"
            else hook
            for hook in own.custom_hooks
        ]
        with TemporaryDirectory() as folder:
            broadcast_object_list(shared := [folder])
            # MMEngine keeps one logger for each name, for as long as the process lives.
            name = shared[0].replace("/", "_").replace("\\", "_")
            own.update(fold=(fold, count), resume=False, log_level="ERROR")
            own.update(work_dir=shared[0], experiment_name=name)
            runner = Runner.from_cfg(own)
            runner.train()
            if not runner.val_loop.has_run:
                runner.val_loop.run()
        yield from filter(None, [validated(runner)])


def validated(runner: Runner) -> HeldOut | None:
    """The results of a run's latest validation."""
    latest = (getattr(metric, "latest", None) for metric in runner.val_evaluator.metrics)
    return next((HeldOut(*results) for results in latest if results), None)
