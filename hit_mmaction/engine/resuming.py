"""Which run a folder's files belong to, so that a resume never continues another one."""

import copy
import json
import re
import warnings
from collections.abc import Mapping
from dataclasses import asdict
from hashlib import sha256
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.runner import Runner
from mmengine.runner import runner as runner_module

from hit_mmaction.datasets.splitting import video_digest
from hit_mmaction.datasets.stretch_dataset import StretchDataset
from hit_mmaction.files import digest, is_whole_archive
from hit_mmaction.structures.model_card import ModelCard, without_sources

FINAL_NAME = "model.pth"
RUN_KEY = "hit_run"

_RECIPE = "recipe"
_PRODUCTS = (FINAL_NAME, "results_*.csv.gz", "ava_*.csv", "report.html")
# Without the first, no resume finds the others, so a kill while they move does no harm.
_CHECKPOINTS = ("last_checkpoint", "iter_*.pth", "epoch_*.pth", "best_*.pth")
_LOGS = "[0-9]" * 8 + "_" + "[0-9]" * 6


def video_digests(dataset: StretchDataset) -> dict[str, str]:
    """What a card's ``trained_on`` would hold for each of these videos."""
    return {name: video_digest(name, len(video.times)) for name, video in dataset.footage.items()}


def describe_run(runner: Runner) -> dict[str, str]:
    """Digests of what a run is, by the words for them. They hold no path, so folders may move."""
    dataset, config = runner.train_dataloader.dataset, runner.cfg.to_dict()
    run = {
        "model": _model_digest(config["model"]),
        "kind of optimiser": type(runner.optim_wrapper.optimizer).__name__,
    }
    if isinstance(dataset, StretchDataset):
        run["set of training videos"] = digest(sorted(video_digests(dataset).values()))
        run["labelling"] = _labels_digest(dataset)
        run["sampling"] = _plain_digest(asdict(dataset.sampling))
        run["choice of boxes"] = _plain_digest([config.get("entities"), dataset.box_sources])
        run["mirroring"] = str(bool(dataset.mirror))
        run["perception"] = _plain_digest(dataset.entity_files.perception)
        loader, wrapper = config["train_dataloader"], config["optim_wrapper"]
        steps = loader.get("batch_size"), loader["dataset"].get("pipeline")
        rates = wrapper["optimizer"], wrapper.get("paramwise_cfg"), config.get("param_scheduler")
        run[_RECIPE] = _plain_digest([steps, rates])
    elif (labels := Path(getattr(dataset, "ann_file", ""))).is_file():
        run["labelling"] = sha256(labels.read_bytes()).hexdigest()
    return run


def what_differs(runner: Runner, checkpoint: Mapping, path: str, *, is_named: bool) -> list[str]:
    """Words for the ways in which a checkpoint is of another run.

    Args:
        runner: About to train.
        checkpoint: What it would resume.
        path: Its file.
        is_named: Whether the user chose that file.
    """
    ours, theirs = describe_run(runner), dict(checkpoint.get(RUN_KEY, {}))
    if not theirs and (card := ModelCard.of(checkpoint, path)):
        # Before version 3 there is only the card to go by, and the time of the labels' file.
        dataset = runner.train_dataloader.dataset
        theirs["model"] = _model_digest(card.model)
        theirs["set of training videos"] = digest(sorted(card.trained_on))
        theirs["sampling"] = _plain_digest(asdict(dataset.sampling) | card.sampling)
        if not is_named and Path(dataset.ann_file).stat().st_mtime > Path(path).stat().st_mtime:
            theirs["labelling"] = "older"
    if checkpoint["meta"]["iter"] < runner.max_iters:
        ours.pop(_RECIPE, None)  # The iterations that are left can follow the new one.
    elif checkpoint["meta"]["iter"] > runner.max_iters:
        return ["length"]
    return [name for name, value in ours.items() if theirs.get(name, value) != value]


def last_checkpoint(folder: Path) -> str | None:
    """The folder's own latest whole checkpoint, though it was copied from one that still exists."""
    if (named := runner_module.find_latest_checkpoint(str(folder))) is None:
        return None
    last = folder / Path(named).name
    if not last.is_file():
        return named
    alike = folder.glob(re.sub(r"\d+", "*", last.name))
    newest_first = sorted(alike, key=lambda path: (len(path.name), path.name), reverse=True)
    return str(next(filter(is_whole_archive, newest_first[newest_first.index(last) :]), last))


def follow_schedule(runner: Runner, checkpoint: dict) -> None:
    """Put in a checkpoint the rates that this run's config gives at its iteration.

    MMEngine would bring the old schedule back, so a run that is made longer would stay at rate 0.
    """
    schedulers, meta = runner.param_schedulers or [], checkpoint["meta"]
    if any(getattr(scheduler, "need_val_args", False) for scheduler in schedulers):
        return  # Its course depends on validation results, and cannot be run through again.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # They expect the optimiser to have made steps.
        for scheduler in schedulers:
            for _ in range(meta["epoch" if scheduler.by_epoch else "iter"]):
                scheduler.step()
    checkpoint.pop("param_schedulers", None)
    fresh, stored = runner.optim_wrapper.state_dict(), checkpoint["optimizer"]
    for name in fresh.keys() & {"param_groups", "base_param_settings"}:
        stored[name] = copy.deepcopy(fresh[name])


def set_aside(runner: Runner, *, whole_run: bool) -> Path | None:
    """Move an earlier model and its results into ``earlier/N``, and give that if there were any.

    With ``whole_run``, its checkpoints and logs go too.
    """
    folder = Path(runner.work_dir)
    patterns = (*_CHECKPOINTS, *_PRODUCTS) if whole_run else _PRODUCTS
    if not (files := [path for pattern in patterns for path in folder.glob(pattern)]):
        return None
    if whole_run:
        files += [path for path in folder.glob(_LOGS) if path.name != runner.timestamp]
    numbered = (folder / "earlier" / str(number) for number in count(1))
    (place := next(path for path in numbered if not path.exists())).mkdir(parents=True)
    for path in files:
        path.rename(place / path.name)
    return place


def _plain_digest(settings: Any) -> str:
    """The same for a tuple as for a list, and for any order of keys."""
    return digest(json.dumps(settings, sort_keys=True, default=repr))


def _model_digest(model: Mapping[str, Any]) -> str:
    return _plain_digest(without_sources({**model, "fast": None}))


def _labels_digest(dataset: StretchDataset) -> str:
    labels, names = dataset.labels, dataset.labels.boxes.video_names
    # Rows and videos count in any order.
    ranks = {name: number for number, name in enumerate(sorted(dataset.footage))}
    rank = np.array([ranks.get(name, -1) for name in names])
    boxes = labels.boxes.take(rank[labels.boxes.video] >= 0)
    rows = np.column_stack([rank[boxes.video], boxes.frame, boxes.action, boxes.xyxy])
    looked_at = [labels.videos[name].labelled_frames for name in sorted(dataset.footage)]
    return digest(
        boxes.action_names,
        sha256(rows[np.lexsort(rows.T)].astype(np.float32).tobytes()).hexdigest(),
        [None if frames is None else frames.tolist() for frames in looked_at],
        *sorted(
            [rank[video].item(), *rest] for video, *rest in labels.timed.rows() if rank[video] >= 0
        ),
    )
