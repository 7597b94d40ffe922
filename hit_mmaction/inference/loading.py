"""Load a model for detection: one of ours, an exported one, or one of MMAction2's."""

import importlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mmengine.device import get_device

from hit_mmaction.datasets.scenes import EntityRules
from hit_mmaction.errors import InputError
from hit_mmaction.files import fingerprint
from hit_mmaction.inference.config_reading import parse_settings, run_config
from hit_mmaction.inference.stock_actions import AVA_ACTIONS, MULTISPORTS_ACTIONS
from hit_mmaction.inference.stored_config import build_model
from hit_mmaction.models.detector import HITDetector
from hit_mmaction.models.roi_head import HITRoIHead
from hit_mmaction.perception.actors.head import ActorHead, required_head
from hit_mmaction.perception.settings import PerceptionSettings
from hit_mmaction.runtime.accelerate import fold_norms
from hit_mmaction.runtime.checkpoint_file import (
    FILE_SUFFIXES,
    read_checkpoint,
    require_fit,
    weights_of,
)
from hit_mmaction.runtime.empty_weights import adopt_weights, without_random_weights
from hit_mmaction.structures.model_card import STOCK_KEY, ModelCard
from hit_mmaction.upstream.process import import_own_module
from hit_mmaction.video.sampling import Sampling

_MULTISPORTS_FPS = 25


@dataclass(frozen=True)
class ActionModel:
    """A network in evaluation mode, and how it looks at video.

    Attributes:
        network: An MMAction2 detector.
        classes: Action names, in the order of its scores. An empty one is never reported.
        thresholds: For the actions that have one of their own.
        sampling: Which frames it sees.
        rules: Which persons and objects it sees.
        perception: What it was trained with, or else the default.
        identity: Plain values that differ whenever its files do.
        actors: What it learnt of who acts and how their boxes are drawn, if anything.
        card: How it describes itself, unless it is one of MMAction2's.
    """

    network: Any
    classes: tuple[str, ...]
    thresholds: dict[str, float]
    sampling: Sampling
    rules: EntityRules
    perception: PerceptionSettings
    identity: object = None
    actors: ActorHead | None = None
    card: ModelCard | None = None


def load_model(
    source: str | Path,
    *,
    config: str | Path | None = None,
    label_map: str | Path | None = None,
    device: str | None = None,
    imports: Sequence[str | Path] = (),
) -> ActionModel:
    """Load a model, running no code from its checkpoint.

    Args:
        source: A checkpoint's path or URL, the folder that ``hit export`` wrote, or the name of
            a detector in MMAction2's model index.
        config: For a checkpoint of MMAction2's that holds no config: its file, or its name there.
        label_map: For one whose classes are neither AVA's nor MultiSports': their names' file.
        device: By default the best there is.
        imports: Names or ``.py`` files of modules that register the model's own classes.
    """
    names = [imports] if isinstance(imports, str | Path) else imports
    if names:  # They may build on anything of MMAction2's or ours.
        importlib.import_module("hit_mmaction.plugin")
    code = [getattr(import_own_module(module), "__file__", None) for module in names]
    name, path = str(source), Path(source).expanduser()
    if path.is_dir():
        from hit_mmaction.models.exported import load_exported

        if config or label_map or device not in (None, "cpu"):
            raise InputError(
                f"{name} is an export, which describes itself and runs on the CPU. "
                "Leave out --config, --label-map and --device."
            )
        model = described(*load_exported(path), name, None)
    else:
        model = _from_checkpoint(name, config, label_map)
        move_network(model.network, device)
    files = [Path(file) for file in (path, config, label_map, *code) if file]
    return replace(model, identity=[fingerprint(file) or str(file) for file in files])


def _from_checkpoint(
    source: str, config: str | Path | None, label_map: str | Path | None
) -> ActionModel:
    if _is_published(source):
        # A model that cannot run is refused before its weights are fetched.
        model = _stock(_read_config(config or source), label_map, source)
        url = _published(source)[1]
        checkpoint = read_checkpoint(url, f"Use `--model FILE --config {source}`.")
    elif card := ModelCard.of(checkpoint := read_checkpoint(source), source):
        if config or label_map:
            raise InputError(f"{source} describes itself. Leave out --config and --label-map.")
        with without_random_weights():
            network = build_model(card.model, source)
        model = described(network, card, source, checkpoint)
    elif config:
        model = _stock(_read_config(config), label_map, str(config))
    else:
        model = _stock(_stored_config(checkpoint, source), label_map, source)
    if isinstance(head := model.network.roi_head, HITRoIHead):
        head.name_classes(model.classes)
    state, advice = weights_of(checkpoint), "Use another copy, or the config of their training."
    heading = f"The weights in {source} do not fit its config"
    require_fit(model.network.state_dict(), state, heading, advice)
    adopt_weights(model.network, state)
    model.network.eval()
    if not isinstance(model.network, HITDetector):  # That folds a copy by itself.
        fold_norms(model.network)
    return model


def _published(name: str) -> tuple[Path, str]:
    """The config and the weights' URL of a model in MMAction2's index."""
    from hit_mmaction.perception.openmmlab import find_published

    return find_published("mmaction", name)


def _is_published(name: str) -> bool:
    return not ("/" in name or name.endswith((*FILE_SUFFIXES, ".py")) or Path(name).exists())


def described(network: Any, card: ModelCard, source: str, checkpoint: dict | None) -> ActionModel:
    """A network with what its card says. ``source`` names it in errors."""
    try:
        sampling, rules = Sampling(**card.sampling), EntityRules(**card.entities)
        fits = len(card.classes) == network.roi_head.num_classes
    except (TypeError, AttributeError):
        fits = False
    if not fits:
        raise InputError(f"{source} has a model card that does not fit it. Use another copy.")
    perception = PerceptionSettings.from_dict(card.perception or {})
    actors = required_head(
        perception.actors, Path(source).expanduser(), "Use another copy.", checkpoint
    )
    classes = tuple(card.classes)
    return ActionModel(
        network, classes, card.thresholds, sampling, rules, perception, actors=actors, card=card
    )


def _read_config(config: str | Path) -> Mapping[str, Any]:
    """The user's own config, or an installed one. Unlike a stored one, it is run."""
    file = _published(str(config))[0] if _is_published(str(config)) else config
    return run_config(file)


def _stored_config(checkpoint: Mapping[str, Any], source: str) -> Mapping[str, Any]:
    if STOCK_KEY in checkpoint.get("meta", {}):
        return checkpoint["meta"][STOCK_KEY]
    if not isinstance(text := checkpoint.get("meta", {}).get("cfg"), str):
        raise InputError(f"{source} does not say what model it is. Give its config with --config.")
    return parse_settings(text, ("model", "test_dataloader"), source)


def _stock(config: Mapping[str, Any], label_map: str | Path | None, source: str) -> ActionModel:
    """A detector in MMAction2's AVA layout, in which each keyframe has a clip of its own."""
    try:
        settings, dataset = config["model"], config["test_dataloader"]["dataset"]
        # HIT's `WithEntities` wraps the stock steps.
        wrapper = dataset["pipeline"][0]
        steps = {step["type"]: step for step in wrapper.get("transforms", dataset["pipeline"])}
        clip, fps = steps["SampleAVAFrames"], dataset.get("fps", 30)
        # With fps=1, timestamps count frames rather than seconds, and each one is a keyframe.
        sampling = Sampling(
            fps=_MULTISPORTS_FPS if fps == 1 else fps,
            step=round(fps),
            stretch=1,
            clip_len=clip["clip_len"],
            frame_interval=clip.get("frame_interval", 2),
            short_side=min(side for side in steps["Resize"]["scale"] if side > 0),
        )
        rules = EntityRules(**wrapper.get("entities") or {})
    except (LookupError, TypeError, AttributeError):
        raise InputError(
            f"{source} is no spatio-temporal detector: it does not test with SampleAVAFrames and "
            "Resize. Give a model of HIT's, or one from MMAction2's configs/detection."
        ) from None
    network = build_model(settings, source)
    if isinstance(head := network.roi_head, HITRoIHead):
        first, count = 1, head.num_classes
    else:
        first = int(head.bbox_head.background_class)  # the first label that is an action
        count = head.bbox_head.num_classes - first
    labels = dataset.get("custom_classes") or range(first, first + count)
    published = MULTISPORTS_ACTIONS if fps == 1 else AVA_ACTIONS
    if label_map:
        from hit_mmaction.datasets.formats.ava import read_label_map  # It needs pandas.

        names = read_label_map(label_map)
        if not first and 0 not in names and count in names:  # It counts from 1.
            labels = range(1, count + 1)
    elif dataset.get("custom_classes") or count == len(published):
        names = dict(enumerate(published, first))
    else:
        raise InputError(
            f"{source} has {count} classes, which are neither AVA's nor MultiSports'. "
            "Name them with --label-map."
        )
    classes = tuple(names.get(label, "") for label in labels)
    if len(classes) != count or not any(classes):
        raise InputError(f"{label_map or source} does not name this model's {count} classes.")
    return ActionModel(network, classes, {}, sampling, rules, PerceptionSettings())


def move_network(network: Any, device: str | None) -> None:
    """To a device that the user named, or else to the best there is."""
    try:
        network.to(device := device or get_device())
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"The device {device} cannot be used ({error}). Try cpu.") from None
