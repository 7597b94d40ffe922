"""MMEngine's checkpoints: loadable under ``weights_only``, and safe from a kill."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.logging import HistoryBuffer
from mmengine.runner import Runner, runner

from hit_mmaction.files import atomic_path


def _history_statistic(owner: object, name: str) -> Callable:
    """The only use of ``getattr`` that a checkpoint is allowed."""
    if owner is not HistoryBuffer or name not in ("min", "max", "current", "mean"):
        raise ValueError(f"A checkpoint may not look up {name!r} on {owner!r}.")
    return getattr(owner, name)


def allow_mmengine_contents() -> None:
    """Allow the log history and NumPy values that MMEngine stores, and nothing that runs code."""
    builders = {
        "_reconstruct": np.empty(0).__reduce__()[0],
        "scalar": np.float64().__reduce__()[0],
    }
    allowed: list[Any] = [
        HistoryBuffer,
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


def ignore_stored_config() -> None:
    """Keep ``Runner.resume`` from executing ``meta["config"]``, which MMEngine never writes."""
    load = Runner.load_checkpoint

    def load_checkpoint(*args: Any, **kwargs: Any) -> dict:
        checkpoint = load(*args, **kwargs)
        checkpoint.get("meta", {}).pop("config", None)
        return checkpoint

    Runner.load_checkpoint = load_checkpoint


def save_atomically() -> None:
    """Give a local checkpoint its name only once it is whole."""
    save = runner.save_checkpoint

    def save_checkpoint(checkpoint: dict, filename: str, **backend: Any) -> None:
        if "://" in filename or any(backend.values()):
            save(checkpoint, filename, **backend)
            return
        # Given a path, torch would hide the cause of a failed write, such as a full disk.
        with atomic_path(filename) as partial, partial.open("wb") as file:
            torch.save(checkpoint, file)

    runner.save_checkpoint = save_checkpoint


def resume_from_newest_file() -> None:
    """Let ``--resume`` carry on when a kill left ``last_checkpoint`` empty or unwritten."""
    find = runner.find_latest_checkpoint

    def find_latest_checkpoint(folder: str) -> str | None:
        named = find(folder)
        if named and ("://" in named or Path(named).is_file()):
            return named
        saved = [*Path(folder).glob("iter_*.pth"), *Path(folder).glob("epoch_*.pth")]
        return str(max(saved, key=lambda path: path.stat().st_mtime_ns)) if saved else None

    runner.find_latest_checkpoint = find_latest_checkpoint
