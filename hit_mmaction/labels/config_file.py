"""Write ``DATASET/config.py`` and the recipe that it inherits, sparing whatever was edited."""

import hashlib
import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from hit_mmaction.files import atomic_path, shipped_configs
from hit_mmaction.labels.config_text import (
    BASE_FILES,
    MODULES_FOLDER,
    config_text,
    training_seconds,
)
from hit_mmaction.labels.starting_model import Start, keep_start
from hit_mmaction.structures.actions import Labels
from hit_mmaction.structures.problems import Place, Problem, Severity

CONFIG_NAME = "config.py"
PAPER_RECIPE_SECONDS = 3600
_DESCRIPTIONS = {
    "quick": "the quick recipe: a frozen backbone, which needs no GPU",
    "paper": "the paper's recipe, which trains the backbone too, and needs a GPU and poses "
    "(`hit prepare --pose rtmpose-s`)",
}
_SEAL = "\n# `hit import` replaces this file only while it is unedited, as this tells: "


def write_config(
    folder: Path,
    labels: Labels,
    recipe: str | None = None,
    start: Start | None = None,
    imports: Sequence[str] = (),
) -> list[Problem]:
    """Write the config, and give notes on what was chosen or left alone.

    Args:
        folder: The data set.
        labels: Its labels, with the split.
        recipe: ``"quick"`` or ``"paper"``; by default the one that suits.
        start: A model to fine-tune, which decides the recipe.
        imports: Modules or ``.py`` files that register the user's own classes.
    """
    path = folder / CONFIG_NAME
    place = Place(str(path))
    if _is_edited(path):
        unused = " --recipe and --from have no effect." if recipe or start else ""
        message = f"it was edited, and is kept.{unused} For a new one, delete it and import again."
        return [Problem(place, message, Severity.WARNING if unused else Severity.NOTE)]
    if start:
        recipe = "quick" if start.card.model.get("frozen") else "paper"
    elif recipe is None:
        plenty = training_seconds(labels) >= PAPER_RECIPE_SECONDS
        recipe = "paper" if plenty and _has_gpu() else "quick"

    verb = "fine-tunes the given model with" if start else "trains a new model with"
    notes = [Problem(place, f"it {verb} {_DESCRIPTIONS[recipe]}.", Severity.NOTE)]
    trained = any(folder.glob("run/*.pth"))
    for name in ("runtime.py", *BASE_FILES[recipe]):
        copy = folder / "_base_" / name
        text = (shipped_configs() / "_base_" / name).read_text("utf-8")
        if _is_edited(copy):
            notes.append(Problem(Place(str(copy)), "it was edited, and is kept.", Severity.NOTE))
        elif trained and copy.exists() and copy.read_text("utf-8") != _sealed(text):
            message = "it is kept, to fit the run. For this release's, delete it and import again."
            notes.append(Problem(Place(str(copy)), message, Severity.NOTE))
        else:
            _write_sealed(copy, text)
    keep_start(folder, start)
    if start and (start.card.model.get("close_ups") or {}).get("second_look"):
        message = "the model's second look is turned off: its mirrored crop blurs left and right."
        notes.append(Problem(place, message, Severity.NOTE))
    modules = [_keep_module(folder, name) for name in imports]
    card = start.card if start else None
    _write_sealed(path, config_text(labels, recipe, card, modules))
    if '"' in str(folder.absolute()):
        message = 'MMEngine cannot load a config whose path has a ". Rename the folder.'
        notes.append(Problem(place, message, Severity.WARNING))
    return notes


def _keep_module(folder: Path, name: str) -> str:
    """The name to import. A file is copied into the data set, which may move."""
    if not name.endswith(".py"):
        return name
    with atomic_path(folder / MODULES_FOLDER / Path(name).name) as partial:
        shutil.copyfile(name, partial)
    return Path(name).stem


def _has_gpu() -> bool:
    """Ask NVIDIA's driver, which answers far sooner than torch would."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") or not shutil.which("nvidia-smi"):
        return False
    return subprocess.run(["nvidia-smi", "-L"], capture_output=True).stdout.startswith(b"GPU ")


def _sealed(text: str) -> str:
    return f"{text}{_SEAL}{hashlib.sha256(text.encode()).hexdigest()[:12]}\n"


def _write_sealed(path: Path, text: str) -> None:
    with atomic_path(path) as partial:
        partial.write_text(_sealed(text), "utf-8")


def _is_edited(path: Path) -> bool:
    if not path.exists():
        return False
    text = path.read_text("utf-8", "replace")
    return text != _sealed(text.rpartition(_SEAL)[0])
