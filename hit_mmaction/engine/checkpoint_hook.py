"""Checkpoints that describe themselves, and loads that cannot go wrong quietly."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any
from unicodedata import normalize

from mmengine import Config
from mmengine.dist import barrier, master_only
from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from mmengine.runner import Runner

from hit_mmaction.datasets.splitting import seen_digests
from hit_mmaction.datasets.stretch_dataset import StretchDataset
from hit_mmaction.engine import resuming
from hit_mmaction.engine.cross_validation import cross_validated, validated
from hit_mmaction.engine.data import WholeVideos, labels_of
from hit_mmaction.engine.resuming import FINAL_NAME, RUN_KEY, video_digests
from hit_mmaction.engine.train_loop import SharesSettings
from hit_mmaction.engine.video_loops import unwrapped
from hit_mmaction.errors import InputError
from hit_mmaction.evaluation.thresholds import best_thresholds
from hit_mmaction.files import exclusive, is_whole_archive
from hit_mmaction.perception.actors.head import ActorHead
from hit_mmaction.perception.settings import NO_POSE
from hit_mmaction.runtime.checkpoint_file import read_checkpoint, require_fit, weights_of
from hit_mmaction.structures.model_card import (
    ACTORS_KEY,
    META_KEY,
    STOCK_KEY,
    ModelCard,
    without_sources,
)
from hit_mmaction.upstream.process import stop_with_mim

_ITS_CONFIG = "the config that it was trained with: <first time>/vis_data/config.py in its run"


@HOOKS.register_module()
class HITCheckpointHook(Hook):
    """Adds a ``ModelCard`` to each checkpoint, checks what is loaded, and guards the run's folder.

    Args:
        save_final: When training ends, write ``model.pth``: the weights and card, with thresholds
            from held-out videos, and nothing else of the run or its machine.
        test_final: Then test it.
    """

    priority = "VERY_HIGH"

    def __init__(self, save_final: bool = True, test_final: bool = False) -> None:
        self.save_final, self.test_final = save_final, test_final
        self._run: dict[str, str] = {}
        self._trained_on: set[str] = set()
        self._seen: set[str] = set()
        self._actors: ActorHead | None = None
        self._thresholds: dict[str, float] = {}
        self._is_final = False

    def before_run(self, runner: Runner) -> None:
        stop_with_mim()
        head = unwrapped(runner.model).roi_head
        if hasattr(getattr(head, "classifier", None), "name_classes"):
            head.name_classes(labels_of(_dataset(runner)).boxes.action_names)
        if runner._resume and not runner._has_loaded and _is_built(runner._train_loop):
            _choose_resumed(runner)

    def before_train(self, runner: Runner) -> None:
        _check_config(runner)
        self._note_videos(runner)
        if isinstance(dataset := runner.train_dataloader.dataset, StretchDataset):
            self._actors = dataset.actor_head()
        barrier()  # Every rank has loaded what may now be moved.
        self._take_folder(runner)

    @master_only
    def _take_folder(self, runner: Runner) -> None:
        folder = Path(runner.work_dir)
        refusal = f"Another run is training in {folder}. Stop it, or add --work-dir FOLDER."
        self._lock = ExitStack()
        # In a notebook, a run that was interrupted still holds it.
        self._lock.enter_context(exclusive(folder.resolve() / ".lock", refusal, nestable=True))
        self._run = resuming.describe_run(runner)
        is_new = not runner._resume or not _is_own(runner, runner._load_from)
        if (is_new or not _is_final_model(runner)) and (
            place := resuming.set_aside(runner, whole_run=is_new)
        ):
            runner.logger.warning(f"What was trained in {folder} before is now in {place}.")

    def _note_videos(self, runner: Runner) -> None:
        if not isinstance(dataset := runner.train_dataloader.dataset, StretchDataset):
            return
        footage = dict(dataset.footage)
        if (videos := getattr(runner.val_loop, "videos", None)) is not None:
            footage |= getattr(videos.dataset, "footage", {})
        paths = {name: footage[name].path for name in footage if name in dataset.labels.videos}
        self._trained_on |= {*video_digests(dataset).values()}
        self._seen |= seen_digests(dataset.labels, paths)

    def after_val(self, runner: Runner) -> None:
        if held_out := validated(runner):
            self._thresholds = best_thresholds(held_out.labels, held_out.found, held_out.videos)

    def after_train(self, runner: Runner) -> None:
        # A run that is resumed after its last iteration would otherwise lose its thresholds.
        if self.save_final and not getattr(runner.val_loop, "has_run", True):
            runner.val_loop.run()
        if self.save_final and (held_out := cross_validated(runner)):
            self._thresholds = best_thresholds(held_out.labels, held_out.found, held_out.videos)
        self._finish(runner)
        if self.test_final and labels_of(runner.train_dataloader.dataset).subsets.get("test"):
            if leak := _leak(self._trained_on, runner.test_loop.videos.dataset):
                runner.logger.warning(f"There is no test, as this model or its start {leak}")
            else:
                runner.test_loop.run()

    @master_only
    def _finish(self, runner: Runner) -> None:
        if self.save_final:
            self._is_final = True
            runner.save_checkpoint(
                runner.work_dir, FINAL_NAME, save_optimizer=False, save_param_scheduler=False
            )
            self._is_final = False
            runner.logger.info(f"The trained model is {Path(runner.work_dir, FINAL_NAME)}")
        self._lock.close()

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        if not all(weights.isfinite().all() for weights in checkpoint["state_dict"].values()):
            raise FloatingPointError(
                "Some weights are no longer finite. Training stops, and the checkpoints so far "
                "are sound. Lower optim_wrapper.optimizer.lr, and add --resume."
            )
        if self._is_final:
            del checkpoint["message_hub"]
            checkpoint["meta"] = dict(epoch=runner.epoch, iter=runner.iter, seed=int(runner.seed))
        else:
            checkpoint[RUN_KEY] = self._run
        if isinstance(runner.train_dataloader.dataset, StretchDataset):
            checkpoint["meta"][META_KEY] = self._card(runner).to_dict()
            if self._actors:
                checkpoint[ACTORS_KEY] = self._actors.to_tensors()
        elif self._is_final:
            checkpoint["meta"][STOCK_KEY] = _stock_settings(runner.cfg.to_dict())

    def _card(self, runner: Runner) -> ModelCard:
        dataset = runner.train_dataloader.dataset
        return ModelCard(
            model=runner.cfg.to_dict()["model"],
            classes=dataset.metainfo["classes"],
            sampling=asdict(dataset.sampling),
            entities=asdict(dataset.rules),
            perception=dataset.entity_files.perception,
            thresholds=self._thresholds,
            trained_on=sorted(self._trained_on),
            seen=sorted(self._seen),
        )

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        source, model = runner._load_from or "The checkpoint", unwrapped(runner.model)
        state, wanted = checkpoint.get("state_dict", checkpoint), model.state_dict()
        training, dataset = _is_built(runner._train_loop), _dataset(runner)
        fine_tuning = training and not runner._resume

        card = ModelCard.of(checkpoint, source)
        if card and not _same_classes(card.classes, labels_of(dataset).boxes.action_names):
            if not fine_tuning:
                raise InputError(
                    f"{source} was trained on other classes ({', '.join(card.classes[:4])}, ...) "
                    f"than {dataset.ann_file} has. Use its own config, or fine-tune it: load_from."
                )
            runner.logger.info("The classes are new, so their weights start afresh.")
            own = getattr(model.roi_head.classifier, "class_weights", [""])
            fresh = (*(f"roi_head.classifier.{part}" for part in own), "roi_head.pose_classifier.")
            state.update({name: wanted[name] for name in wanted if name.startswith(fresh)})
        if card and training:
            self._trained_on |= {*card.trained_on}
            self._seen |= {*card.seen, *card.trained_on}
        elif card and isinstance(dataset, StretchDataset):
            if not (actors := dataset.entity_files.actors):
                dataset.rules = replace(dataset.rules, box_fit=card.entities.get("box_fit"))
            if actors != (theirs := (card.perception or {}).get("actors")):
                option = f"--actors {source}" if theirs else "--no-actors"
                runner.logger.warning(
                    f"The entity files and {source} differ in their actor head, so `hit detect` "
                    f"would find other boxes than are tested. Run `hit prepare` with {option}."
                )
            if leak := _leak(card.trained_on, dataset):
                raise InputError(f"{source} {leak} Test it on the split that it was trained for.")
        if fine_tuning:
            wanted = {name: wanted[name] for name in wanted if name.startswith("backbone.")}
        # MMEngine would only log weights that do not fit, and then report a meaningless score.
        heading = f"{source} does not fill this model"
        require_fit(wanted, weights_of(state), heading, f"Use {_ITS_CONFIG}.", allow_spare=True)
        if training and runner._resume and "optimizer" in checkpoint:
            resuming.follow_schedule(runner, checkpoint)


def _choose_resumed(runner: Runner) -> None:
    """Point the runner at this run's checkpoint, or have it start where the config starts."""
    folder, is_named = Path(runner.work_dir), runner._load_from is not None
    if path := runner._load_from or resuming.last_checkpoint(folder):
        checkpoint = read_checkpoint(path)
        if "message_hub" not in checkpoint:
            raise InputError(
                f"{path} holds a model, and no run to resume. To train on from its weights, set "
                "load_from to it and leave out --resume."
            )
        done = checkpoint["meta"]["iter"]
        differs = resuming.what_differs(runner, checkpoint, path, is_named=is_named)
        if not differs:
            runner._load_from = path
            return
        other = f"{path} is of a run with another {' and '.join(differs)}"
        final = folder / FINAL_NAME
        if is_named or not final.is_file() or read_checkpoint(final)["meta"].get("iter") != done:
            unsure = "" if is_named or RUN_KEY in checkpoint else " Name that file after --resume."
            raise InputError(
                f"{other}. To train anew, leave out --resume; that run is kept. "
                f"To resume it, use its labels and {_ITS_CONFIG}.{unsure}"
            )
        runner.logger.warning(f"{other}, which has finished. This run starts from its beginning.")
    # MMAction2's --resume erases load_from, so a fine-tuning would start from random weights.
    config = runner.cfg.filename
    runner._load_from = Config.fromfile(config).get("load_from") if config else None
    runner._resume = False


def _check_config(runner: Runner) -> None:
    dataset = runner.train_dataloader.dataset
    if "classes" in runner.cfg and list(runner.cfg.classes) != dataset.metainfo["classes"]:
        raise InputError(
            f"The config's classes are not those of {dataset.ann_file}: "
            f"{dataset.metainfo['classes']}. Copy these, or delete the config and import again."
        )
    if "/" in repr(without_sources(runner.cfg.to_dict()["model"])):
        runner.logger.warning(
            "An option of the model holds a '/', so `hit detect` will refuse its checkpoints. "
            "Give a file or a name to download in an option that is called `pretrained`."
        )
    if not isinstance(dataset, StretchDataset):
        return
    if not isinstance(runner.train_loop, SharesSettings):
        raise InputError(
            "This loop would train without the config's split and sampling. "
            "Set train_cfg's type to HITTrainLoop or HITEpochTrainLoop."
        )
    if (
        runner.cfg.get("needs_poses")
        and (dataset.entity_files.perception or {}).get("pose") == NO_POSE
    ):
        runner.logger.warning(
            "This recipe needs poses, and the entity files have none, so it trains without its "
            "pose stream and hands. Run `hit prepare` with `--pose rtmpose-s`."
        )
    if unwrapped(runner.model).roi_head.movement_reach:
        dataset.require_entities_between_labels()


def _is_built(loop: object) -> bool:
    """The runner builds only the loop that it is about to run."""
    return not isinstance(loop, dict | None)


def _dataset(runner: Runner) -> Any:
    loops = (runner._train_loop, runner._test_loop, runner._val_loop)
    dataset = next(filter(_is_built, loops)).dataloader.dataset
    return dataset.dataset if isinstance(dataset, WholeVideos) else dataset


def _is_own(runner: Runner, checkpoint: str) -> bool:
    folder = Path(runner.work_dir).resolve()
    return Path(checkpoint).resolve().parent == folder or (
        checkpoint == resuming.last_checkpoint(folder)  # `out_dir` keeps them elsewhere.
    )


def _is_final_model(runner: Runner) -> bool:
    """Whether a resume has nothing left to change in the folder's ``model.pth``."""
    path = Path(runner.work_dir, FINAL_NAME)
    if runner.iter < runner.max_iters or not is_whole_archive(path):
        return False
    stored, ours = weights_of(read_checkpoint(path)), unwrapped(runner.model).state_dict()
    return all(name in stored and stored[name].equal(ours[name].cpu()) for name in ours)


def _same_classes(trained: Sequence[str], labelled: Sequence[str]) -> bool:
    """An empty name matches any, as AVA's shorter label map leaves some so."""
    return len(trained) == len(labelled) and all(
        normalize("NFC", first) == normalize("NFC", second) or not first or not second
        for first, second in zip(trained, labelled, strict=True)
    )


def _leak(trained_on: Iterable[str], dataset: StretchDataset) -> str | None:
    """The end of a sentence, if a test set holds one of a model's training videos."""
    known = set(trained_on if dataset.subset == "test" else ())
    if seen := [name for name, key in video_digests(dataset).items() if key in known]:
        return f"was trained on {len(seen)} of these test videos, such as {seen[0]}."
    return None


def _stock_settings(config: dict[str, Any]) -> dict[str, Any]:
    """What detection needs of a config with MMAction2's own data set, which gives no card."""
    dataset = (config.get("test_dataloader") or {}).get("dataset", {})
    kept = {name: dataset[name] for name in ("fps", "custom_classes") if name in dataset}
    first = (steps := dataset.get("pipeline") or [dict(type="")])[0]
    sampling = [
        step
        for step in first.get("transforms", steps)
        if step["type"] in ("SampleAVAFrames", "Resize")
    ]
    kept["pipeline"] = [dict(transforms=sampling, entities=first.get("entities"))]
    return dict(model=without_sources(config["model"]), test_dataloader=dict(dataset=kept))
