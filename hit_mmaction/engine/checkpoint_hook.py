"""Checkpoints that describe themselves, and loads that cannot go wrong quietly."""

from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from mmengine.dist import master_only
from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from mmengine.runner import Runner

from hit_mmaction.datasets.stretch_dataset import StretchDataset
from hit_mmaction.engine.checkpoint_checks import (
    require_filled,
    require_unseen,
    same_classes,
    video_digests,
)
from hit_mmaction.engine.data import WholeVideos, labels_of
from hit_mmaction.engine.train_loop import SharesSettings
from hit_mmaction.engine.video_loops import unwrapped
from hit_mmaction.errors import InputError
from hit_mmaction.files import exclusive
from hit_mmaction.models.roi_head import AFTER_NAN
from hit_mmaction.structures.model_card import META_KEY, ModelCard

FINAL_NAME = "model.pth"


@HOOKS.register_module()
class HITCheckpointHook(Hook):
    """Adds a ``ModelCard`` to each checkpoint, checks what is loaded, and guards the run's folder.

    Args:
        save_final: When training ends, write ``model.pth``: the weights and card, with the last
            validation's thresholds, and without what only ``--resume`` needs.
        test_final: Then test it.
    """

    priority = "VERY_HIGH"

    def __init__(self, save_final: bool = True, test_final: bool = False) -> None:
        self.save_final, self.test_final = save_final, test_final

    def before_run(self, runner: Runner) -> None:
        head, names = (
            unwrapped(runner.model).roi_head,
            labels_of(_dataset(runner)).boxes.action_names,
        )
        # With another count, the checkpoint or the first batch has a better error to give.
        if len(names) == head.num_classes:
            head.name_classes(names)

    @master_only
    def before_train(self, runner: Runner) -> None:
        dataset = runner.train_dataloader.dataset
        if "classes" in runner.cfg and list(runner.cfg.classes) != dataset.metainfo["classes"]:
            raise InputError(
                f"The config's classes are not those of {dataset.ann_file}: "
                f"{dataset.metainfo['classes']}. Copy these, or delete the config and import again."
            )
        if isinstance(dataset, StretchDataset) and not isinstance(
            runner.train_loop, SharesSettings
        ):
            raise InputError(
                "This loop would train without the config's split and sampling. "
                "Set train_cfg's type to HITTrainLoop or HITEpochTrainLoop."
            )
        if isinstance(dataset, StretchDataset) and unwrapped(runner.model).roi_head.movement_reach:
            dataset.require_entities_between_labels()
        folder = runner.work_dir
        refusal = f"Another run is training in {folder}. Stop it, or add --work-dir FOLDER."
        self._lock = ExitStack()
        self._lock.enter_context(exclusive(Path(folder, ".lock"), refusal))

    def after_train(self, runner: Runner) -> None:
        # A run that is resumed after its last iteration would otherwise lose its thresholds.
        if self.save_final and not getattr(runner.val_loop, "has_run", True):
            runner.val_loop.run()
        self._finish(runner)
        if self.test_final and labels_of(runner.train_dataloader.dataset).subsets.get("test"):
            runner.test_loop.run()

    @master_only
    def _finish(self, runner: Runner) -> None:
        if self.save_final:
            runner.save_checkpoint(
                runner.work_dir,
                FINAL_NAME,
                save_optimizer=False,
                save_param_scheduler=False,
                meta=dict(epoch=runner.epoch, iter=runner.iter),
            )
            runner.logger.info(f"The trained model is {Path(runner.work_dir, FINAL_NAME)}")
        self._lock.close()

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        if not all(weights.isfinite().all() for weights in checkpoint["state_dict"].values()):
            raise FloatingPointError(f"Some weights are no longer finite. {AFTER_NAN}")
        dataset = runner.train_dataloader.dataset
        if not isinstance(dataset, StretchDataset):
            return
        metrics = runner.val_evaluator.metrics if runner.val_loop else []
        card = ModelCard(
            model=runner.cfg.to_dict()["model"],
            classes=dataset.metainfo["classes"],
            sampling=asdict(dataset.sampling),
            entities=asdict(dataset.rules),
            perception=dataset.entity_files.perception,
            thresholds=next((m.thresholds for m in metrics if hasattr(m, "thresholds")), {}),
            trained_on=[*video_digests(dataset).values()],
        )
        checkpoint["meta"][META_KEY] = card.to_dict()

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        source = runner._load_from or "The last checkpoint"
        state = checkpoint.get("state_dict", checkpoint)
        wanted = unwrapped(runner.model).state_dict()
        training, dataset = _is_built(runner._train_loop), _dataset(runner)
        fine_tuning = training and not runner._resume

        card = ModelCard.of(checkpoint, source)
        if card and not same_classes(card.classes, labels_of(dataset).boxes.action_names):
            if not fine_tuning:
                raise InputError(
                    f"{source} was trained on other classes ({', '.join(card.classes[:4])}, ...) "
                    f"than {dataset.ann_file} has. Use its own config, or fine-tune it: load_from."
                )
            runner.logger.info("The classes are new, so their weights start afresh.")
            own = getattr(unwrapped(runner.model).roi_head.classifier, "class_weights", [""])
            fresh = tuple(f"roi_head.classifier.{prefix}" for prefix in own)
            state.update({name: wanted[name] for name in wanted if name.startswith(fresh)})
        if card and not training and isinstance(dataset, StretchDataset):
            dataset.rules = replace(dataset.rules, box_fit=card.entities.get("box_fit"))
            require_unseen(card, dataset, source)
        if fine_tuning:
            wanted = {name: wanted[name] for name in wanted if name.startswith("backbone.")}
        require_filled(wanted, state, source)


def _is_built(loop: object) -> bool:
    """The runner builds only the loop that it is about to run."""
    return not isinstance(loop, dict | None)


def _dataset(runner: Runner) -> Any:
    loops = (runner._train_loop, runner._test_loop, runner._val_loop)
    dataset = next(filter(_is_built, loops)).dataloader.dataset
    return dataset.dataset if isinstance(dataset, WholeVideos) else dataset
