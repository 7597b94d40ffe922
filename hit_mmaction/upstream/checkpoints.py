"""MMEngine's checkpoints: loaded without running code, and safe from a kill."""

import pickle
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from mmengine.dist import is_main_process
from mmengine.hooks import CheckpointHook
from mmengine.runner import Runner, runner
from mmengine.runner import checkpoint as loaders

from hit_mmaction.files import atomic_path
from hit_mmaction.upstream.checkpoint_contents import unreadable


def check_downloads() -> None:
    """Hold a checkpoint at a URL to torch's rule for files. ``torch.hub`` would run its code."""
    loaders.load_url = partial(loaders.load_url, weights_only=None)


def explain_failed_loads() -> None:
    """Say which checkpoint cannot be loaded and why, in place of torch's inner error."""
    load = runner._load_checkpoint

    def load_or_explain(filename: str, *args: Any, **kwargs: Any) -> dict:
        try:
            return load(filename, *args, **kwargs)
        except (RuntimeError, EOFError, OSError, pickle.UnpicklingError) as error:
            # A full GPU, a missing file or a failed download is not the checkpoint's fault.
            if (
                isinstance(error, torch.OutOfMemoryError | PermissionError)
                or not Path(filename).is_file()
            ):
                raise
            raise unreadable(filename, error) from None

    runner._load_checkpoint = load_or_explain


def ignore_stored_config() -> None:
    """Keep ``Runner.resume`` from executing ``meta["config"]``, which MMEngine never writes."""
    resume = Runner.resume

    def resume_without_config(self: Runner, *args: Any, **kwargs: Any) -> None:
        load = self.load_checkpoint

        def load_without_config(*args: Any, **kwargs: Any) -> dict:
            checkpoint = load(*args, **kwargs)
            checkpoint.get("meta", {}).pop("config", None)
            return checkpoint

        with mock.patch.object(self, "load_checkpoint", load_without_config):
            resume(self, *args, **kwargs)

    Runner.resume = resume_without_config


def save_atomically() -> None:
    """Give a local checkpoint its name only once it is whole."""
    save = runner.save_checkpoint

    def save_checkpoint(checkpoint: dict, filename: str, **backend: Any) -> None:
        if "://" in filename or any(backend.values()):
            save(checkpoint, filename, **backend)
            return
        with atomic_path(filename) as hidden:
            save(checkpoint, str(hidden))

    runner.save_checkpoint = save_checkpoint


def remove_old_after_saving() -> None:
    """With ``max_keep_ckpts=1``, MMEngine deletes the only checkpoint before it writes the next."""
    save = CheckpointHook._save_checkpoint_with_step

    def save_then_remove(self: CheckpointHook, runner: Runner, step: int, meta: dict) -> None:
        if is_main_process():
            # Should a kill follow the first save, the empty file tells ``--resume`` to look for it.
            Path(runner.work_dir, "last_checkpoint").touch()
        old: list[str] = []
        with mock.patch.object(self.file_backend, "remove", old.append):
            save(self, runner, step, meta)
        for path in old:
            self.file_backend.remove(path)

    CheckpointHook._save_checkpoint_with_step = save_then_remove


def resume_from_newest_file() -> None:
    """Let ``--resume`` carry on when a kill left ``last_checkpoint`` empty, or the folder moved."""
    find = runner.find_latest_checkpoint

    def find_latest_checkpoint(folder: str) -> str | None:
        named = find(folder)
        if named is None or "://" in named or Path(named).is_file():
            return named
        saved = [*Path(folder).glob("iter_*.pth"), *Path(folder).glob("epoch_*.pth")]
        if not saved:
            # A checkpoint that is named but gone stays an error, not a silent fresh start.
            return named or None
        # By number, since copying a folder changes its files' times. "9" is shorter than "10".
        return str(max(saved, key=lambda path: (len(path.name), path.name)))

    runner.find_latest_checkpoint = find_latest_checkpoint
