"""What a checkpoint says about its model, as plain data, so that it needs no config beside it."""

import copy
from collections.abc import Mapping
from typing import Any

import msgspec

from hit_mmaction.errors import InputError, newer_format

VERSION = 4  # 2 to 4 added options and fields, which an older card gets the defaults of.
META_KEY = "hit"
ACTORS_KEY = "actors"  # Beside a checkpoint's "state_dict": the tensors of its actor head.
STOCK_KEY = "hit_stock"  # In place of a card, parts of a config with MMAction2's own data set.

_SOURCES = ("pretrained", "init_cfg")


def without_sources(settings: Any) -> Any:
    """A model's config without the places that its first weights came from."""
    if isinstance(settings, Mapping):
        return {
            name: None if name in _SOURCES else without_sources(value)
            for name, value in settings.items()
        }
    if isinstance(settings, list | tuple):
        return type(settings)(map(without_sources, settings))
    return settings


class ModelCard(msgspec.Struct, kw_only=True):
    """Kept under ``checkpoint["meta"]["hit"]``.

    Attributes:
        version: Of this format, and of the weights' names.
        model: The model's config, ``without_sources``.
        classes: Action names, in the order of its scores.
        sampling: Options of ``Sampling``.
        entities: Options of ``EntityRules``.
        perception: The settings of ``hit prepare`` for its training data, where they are known.
        thresholds: For each class with validation examples, the score that gave the best F1.
        trained_on: A digest of each training video's name and length, so none is tested on.
            Those of the models that it started from count too.
        seen: Likewise, of the videos and groups that trained or validated any of them.
    """

    version: int = VERSION
    model: dict[str, Any]
    classes: list[str]
    sampling: dict[str, Any]
    entities: dict[str, Any]
    perception: dict[str, Any] | None = None
    thresholds: dict[str, float] = {}
    trained_on: list[str] = []
    seen: list[str] = []

    def __post_init__(self) -> None:
        self.model = without_sources(self.model)

    def to_dict(self) -> dict[str, Any]:
        """A copy, as plain data."""
        return copy.deepcopy(msgspec.structs.asdict(self))

    @classmethod
    def of(cls, checkpoint: Mapping[str, Any], source: str) -> "ModelCard | None":
        """A checkpoint's card, or None if it is not one of ours."""
        if (stored := checkpoint.get("meta", {}).get(META_KEY)) is None:
            return None
        try:
            if stored["version"] <= VERSION:
                return msgspec.convert(stored, cls)
        except (KeyError, TypeError, msgspec.ValidationError) as error:
            raise InputError(f"{source} has a damaged model card. Use another copy.") from error
        raise newer_format(source, stored["version"], VERSION)
