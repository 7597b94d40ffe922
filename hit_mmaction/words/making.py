"""Make a model from words and examples, and save it as any trained one is saved."""

import warnings
from dataclasses import asdict, replace
from pathlib import Path

import torch

from hit_mmaction.datasets.scenes import EntityRules
from hit_mmaction.datasets.splitting import file_digest
from hit_mmaction.errors import InputError
from hit_mmaction.files import atomic_path, digest, fingerprint, shipped_configs
from hit_mmaction.inference.config_reading import run_config
from hit_mmaction.inference.loading import ActionModel, described, move_network
from hit_mmaction.inference.stored_config import build_model
from hit_mmaction.perception.settings import ModelFiles, PerceptionSettings
from hit_mmaction.structures.action_names import name_key
from hit_mmaction.structures.model_card import META_KEY, ModelCard
from hit_mmaction.video.sampling import Sampling
from hit_mmaction.words.action_list import NONE, Actions, read_actions
from hit_mmaction.words.examples import ExampleEncoder, list_examples
from hit_mmaction.words.teaching import teach
from hit_mmaction.words.xclip_source import DEFAULT_XCLIP, XCLIPSource


def make_model(
    actions: Actions | None = None,
    examples: str | Path | None = None,
    *,
    xclip: str | Path | None = None,
    perception: PerceptionSettings | None = None,
    model_files: ModelFiles | None = None,
    device: str | None = None,
) -> ActionModel:
    """A model for ``HITInferencer`` or ``save_model``, with no training run.

    Args:
        actions: Their names, in English or each with English phrases.
        examples: A folder with a folder of short clips for each action.
        xclip: X-CLIP's Hugging Face name or folder.
        perception: What finds the people in the examples, and by default in later videos.
        model_files: Your own configs and weights for it.
        device: By default the best there is.
    """
    phrases = {} if actions is None else read_actions(actions)
    clips = {} if examples is None else _named_alike(list_examples(examples), phrases)
    if not (classes := [name for name in {**phrases, **clips} if name != NONE]):
        raise InputError('Name an action, as in --actions "riding a bike", or give --examples.')
    source = XCLIPSource(xclip or DEFAULT_XCLIP)
    card = _card(source, classes, perception or PerceptionSettings())
    card.seen = sorted({file_digest(clip) for own in clips.values() for clip in own})
    network = build_model(card.model, source.name).eval()
    network.backbone.take(source.weights, source.name)
    move_network(network, device)
    model = replace(described(network, card, source.name, {}), identity=source.identity)

    vectors = ExampleEncoder(model, model_files or ModelFiles(), device)(clips)
    network.roi_head.name_classes(classes)
    options = card.model["roi_head"]["classifier"]
    options.update(teach(network.roi_head, source, phrases, vectors, options))
    shown = {name: [*map(fingerprint, own)] for name, own in clips.items()}
    return replace(model, identity=digest(source.identity, phrases, shown))


def save_model(model: ActionModel, path: str | Path) -> None:
    """Write what ``make_model`` gave as a checkpoint, which needs no text encoder."""
    if model.card is None or model.actors or not model.network.backbone.state_dict():
        raise InputError("This model was not made from words or examples. Copy its own file.")
    weights = {name: values.cpu() for name, values in model.network.state_dict().items()}
    with atomic_path(path) as partial, partial.open("wb") as file:
        torch.save({"meta": {META_KEY: model.card.to_dict()}, "state_dict": weights}, file)


def _named_alike(
    clips: dict[str, list[Path]], phrases: dict[str, list[str]]
) -> dict[str, list[Path]]:
    """A folder belongs to the action whose name it has, whatever its case and underscores."""
    known = {name_key(name): name for name in (NONE, *phrases)}
    if phrases and (alone := [name for name in clips if name_key(name) not in known]):
        warnings.warn(
            f"--actions does not name {', '.join(map(repr, alone))}, so only examples tell what "
            "that is. For words too, give the action and its folder the same name.",
            stacklevel=3,
        )
    return {known.get(name_key(name), name): own for name, own in clips.items()}


def _card(source: XCLIPSource, classes: list[str], perception: PerceptionSettings) -> ModelCard:
    """The shipped recipe, fitted to this X-CLIP's sizes."""
    recipe, sizes = run_config(shipped_configs() / "words" / "recipe.py"), source.vision_options
    model = recipe["model"]
    model["backbone"].update(sizes)
    model["close_ups"]["size"] = sizes["image_size"]
    model["roi_head"].update(
        in_channels=3 * sizes["hidden_size"] + sizes["mit_hidden_size"],
        featmap_stride=sizes["patch_size"],
        num_classes=len(classes),
    )
    return ModelCard(
        model=model,
        classes=classes,
        sampling=asdict(Sampling(**{**recipe["sampling"], "pass_len": sizes["num_frames"]})),
        entities=asdict(EntityRules()),
        perception=perception.to_dict(),
    )
