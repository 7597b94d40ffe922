"""From a Hugging Face model's files to this package's DETR, where they describe that network."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.utils import fuse_conv_bn_weights

from hit_mmaction.perception.detr import ResNet, Transformer
from hit_mmaction.runtime.checkpoint_file import HUB_FILE, State, hub_file, read_checkpoint
from hit_mmaction.runtime.int8 import FusedConv

_RESNET = "model.backbone.conv_encoder.model."
_NORM_EPSILON = 1e-5
_PLAIN = dict(activation_function="relu", position_embedding_type="sine", dilation=False)


class DetrFiles(NamedTuple):
    """A DETR's two halves, its classes, and ``[2, 3]`` the mean and spread of its RGB bytes."""

    resnet: ResNet
    transformer: Transformer
    class_names: dict[int, str]
    colours: Tensor


def read_detr(name: str) -> DetrFiles | None:
    """By its name on the hub or its folder. None for anything but DETR as it was published.

    ``transformers`` takes other networks and files, and says what is wrong with bad ones.
    """
    try:
        if not _is_plain(config := read_config(name)):
            return None
        steps = read_config(name, "preprocessor_config.json")
        if not steps["do_normalize"] or "height" in str(steps.get("size")):
            return None
        return DetrFiles(
            *_build(config, read_checkpoint(_find(name, HUB_FILE))),
            {int(number): label for number, label in config["id2label"].items()},
            255 * torch.tensor([steps["image_mean"], steps["image_std"]]),
        )
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RuntimeError):
        return None


def read_config(name: str, file: str = "config.json") -> Any:
    """One of a model's JSON files."""
    return json.loads(_find(name, file).read_bytes())


def _find(name: str, file: str) -> Path:
    return Path(name, file) if Path(name).is_dir() else hub_file(name, "", file=file)


def _is_plain(config: Mapping[str, Any]) -> bool:
    backbone = config.get("backbone") or (config.get("backbone_config") or {}).get("backbone")
    return (
        config.get("model_type") == "detr"
        and backbone in ("resnet50", "resnet101")
        and all(config.get(name, value) == value for name, value in _PLAIN.items())
    )


def _build(config: Mapping[str, Any], state: State) -> tuple[ResNet, Transformer]:
    """Raises a ``KeyError`` or ``RuntimeError`` if the weights are not those of such a network."""
    blocks = [re.match(rf"{_RESNET}layer(\d)\.\d+\.conv1\.weight", name) for name in state]
    stages = [block[1] for block in blocks if block]
    with torch.device("meta"):
        resnet, transformer = ResNet([*map(stages.count, "1234")]), Transformer(config)

    folded = {}
    for name, conv in resnet.named_modules():
        if isinstance(conv, FusedConv):
            norm = _RESNET + name.replace("conv", "bn").replace("downsample.0", "downsample.1")
            parts = ("running_mean", "running_var", "weight", "bias")
            mean, variance, gain, shift = (state[f"{norm}.{part}"].float() for part in parts)
            weights = state[f"{_RESNET}{name}.weight"].float()
            folded[f"{name}.weight"], folded[f"{name}.bias"] = fuse_conv_bn_weights(
                weights, None, mean, variance, _NORM_EPSILON, gain, shift
            )
    resnet.load_state_dict(folded, assign=True)

    own = {
        re.sub(r"^model\.(decoder\.(?=layernorm))?|layers\.", "", name): weights.float()
        for name, weights in state.items()
        if not name.startswith(_RESNET)
    }
    own["queries"] = own.pop("query_position_embeddings.weight")
    own["input_projection.weight"] = own["input_projection.weight"].flatten(1)
    transformer.load_state_dict(own, assign=True)
    return resnet.eval(), transformer.eval()
