"""A model's config from inside a checkpoint is a stranger's data: it is checked, then built."""

import importlib
from collections.abc import Iterator, Mapping
from typing import Any

from mmengine import ConfigDict, DefaultScope
from mmengine.registry import MODELS, Registry
from torch import nn

import hit_mmaction.models.registered  # noqa: F401
from hit_mmaction.errors import InputError

_SCOPES = ("mmaction", "mmdet")
_BLANKED = ("pretrained", "init_cfg", "train_cfg")
_PATHWAYS = ("slow_pathway", "fast_pathway")  # SlowFast looks their types up in its own table.
# Among OpenMMLab's other models are some that download or unpickle as they are built.
_OPENMMLAB = ("mmaction.", "mmdet.", "mmengine.")
_PLAIN_PARTS = (
    "mmaction.models.backbones.",
    "mmaction.models.common.",
    "mmaction.models.data_preprocessors.",
    "mmaction.models.roi_heads.bbox_heads.",
    "mmaction.models.roi_heads.roi_extractors.",
    "mmaction.models.roi_heads.roi_head",
    "mmaction.models.roi_heads.shared_heads.acrn_head",
    "mmdet.models.detectors.fast_rcnn",
)


def build_model(config: Mapping[str, Any], source: str) -> Any:
    """Build a network, without its weights, from registered classes alone. No file is opened."""
    try:
        settings = ConfigDict(checked_settings(config, "model"))
        if all(map(_is_ours, _types(settings))):
            return MODELS.build(settings)
        with DefaultScope.overwrite_default_scope("mmaction"):
            return _registry("mmaction").build(settings)
    except Exception as error:  # A constructor can fail in any way on a stranger's settings.
        cause = str(error) or type(error).__name__
        raise InputError(f"{source} describes no model that can be built: {cause}") from error


def checked_settings(value: Any, key: str, parent: str = "") -> Any:
    """The settings under a key, without weights to fetch. What could run code is refused."""
    if key in _BLANKED:
        return None
    if key == "type" and not (parent in _PATHWAYS and value in ("resnet3d", "resnet2d")):
        _check_type(value)
    # MMEngine imports a scope by its name, and transformers fetches code for an "owner/name".
    if (key == "_scope_" and value not in _SCOPES) or (isinstance(value, str) and "/" in value):
        raise InputError(f"its {key} is {value!r}, and a model may not load anything.")
    if isinstance(value, Mapping):
        return {name: checked_settings(item, name, key) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(checked_settings(item, "") for item in value)
    return value


def _types(value: Any) -> Iterator[object]:
    if isinstance(value, Mapping):
        yield from (value[key] for key in ("type", "_scope_") if key in value)
        value = [*value.values()]
    for item in value if isinstance(value, list | tuple) else ():
        yield from _types(item)


def _is_ours(name: object) -> bool:
    """Whether it names a class of this package, for which MMAction2 need not be imported."""
    found = MODELS.module_dict.get(name) if isinstance(name, str) else None
    return found is not None and found.__module__.startswith("hit_mmaction.")


def _registry(scope: str) -> Registry:
    importlib.import_module("hit_mmaction.plugin")
    return importlib.import_module(f"{scope}.registry").MODELS


def _check_type(name: object) -> None:
    """``Registry.get`` would import any dotted name, so only the registries' tables are asked."""
    if _is_ours(name):
        return
    scope, _, bare = name.rpartition(".") if isinstance(name, str) else ("?", "", "")
    registries = [_registry(own) for own in _SCOPES if scope in ("", own)]
    for registry in registries:
        registry.import_from_location()
    tables = [registry.module_dict for registry in (*registries, MODELS) if registries]
    if not (classes := [table[bare] for table in tables if bare in table]):
        raise InputError(
            f"{name!r} is not a registered model class. "
            "If it is your own, name the module that registers it: add --import MODULE_OR_FILE, "
            "or in Python imports=[...]."
        )
    for found in classes:
        module = found.__module__
        is_plain = module.startswith(_PLAIN_PARTS) or not module.startswith(_OPENMMLAB)
        if not (is_plain and isinstance(found, type) and issubclass(found, nn.Module)):
            raise InputError(f"{name} is no part of a detector that runs from its weights alone.")
