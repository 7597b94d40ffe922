"""The Holistic Interaction Transformer (HIT) as a plugin for MMAction2."""

import importlib
from typing import Any

__version__ = "0.3.0"

_PUBLIC = {
    "AFM": "models.interaction.fusion",
    "HITDetector": "models.detector",
    "HITInferencer": "apis.inferencer",
    "HITRoIHead": "models.roi_head",
    "PoseEncoder": "models.pose_encoder",
    "make_model": "words.making",
    "save_model": "words.making",
}


def __getattr__(name: str) -> Any:
    """Import on first use, since ``hit --help`` and ``hit evaluate`` must not wait for torch."""
    if name not in _PUBLIC:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    importlib.import_module(f"{__name__}.upstream").make_importable()
    if _PUBLIC[name].startswith("models."):  # These are used in configs, beside MMAction2's parts.
        importlib.import_module(f"{__name__}.plugin")
    return getattr(importlib.import_module(f"{__name__}.{_PUBLIC[name]}"), name)
