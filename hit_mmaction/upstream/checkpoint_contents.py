"""What a checkpoint may hold under ``weights_only``, and why one does not load."""

import pickle
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from mmengine.logging import HistoryBuffer, MessageHub

from hit_mmaction.errors import InputError


def _history_statistic(owner: object, name: str) -> Callable:
    """The only use of ``getattr`` that a checkpoint is allowed."""
    if owner is not HistoryBuffer or name not in ("min", "max", "current", "mean"):
        raise pickle.UnpicklingError(f"GLOBAL builtins.getattr may not look up {name!r}.")
    return getattr(owner, name)


def allow_mmengine_contents() -> None:
    """Allow the log history and NumPy values that MMEngine stores, and nothing that runs code."""
    builders = {
        "_reconstruct": np.empty(0).__reduce__()[0],
        "scalar": np.float64().__reduce__()[0],
    }
    allowed: list[Any] = [
        HistoryBuffer,
        MessageHub,  # Early releases stored the hub itself.
        (_history_statistic, "builtins.getattr"),
        np.ndarray,
        np.dtype,
        *{type(np.dtype(code)) for code in "?bBhHiIlLqQefdU"},
        # Files written under NumPy 1 say "core".
        *[
            (builder, f"numpy.{package}.multiarray.{name}")
            for name, builder in builders.items()
            for package in ("core", "_core")
        ],
    ]
    torch.serialization.add_safe_globals(allowed)


def unreadable(name: str, error: Exception) -> InputError:
    """Why a checkpoint did not load. Torch's own message advises switching its check off."""
    if code := re.search(r"GLOBAL (\w+\.[\w.]+)", str(error)):
        return InputError(
            f"{name} holds code ({code[1]}), which is never run. "
            "Ask its author for the weights alone: torch.save(model.state_dict(), FILE)."
        )
    return InputError(
        f"{name} is cut short, damaged or not a checkpoint. Download or copy it again."
    )
