"""The earlier model that a data set's config fine-tunes, kept inside the data set's folder."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hit_mmaction.datasets.formats.dataset_file import open_dataset
from hit_mmaction.datasets.splitting import seen_digests, video_digest
from hit_mmaction.errors import InputError
from hit_mmaction.files import atomic_path
from hit_mmaction.perception.settings import PerceptionSettings
from hit_mmaction.structures.model_card import ACTORS_KEY, META_KEY, ModelCard

if TYPE_CHECKING:
    from hit_mmaction.perception.actors.head import ActorHead

WEIGHTS_FILE = "_base_/start.pth"
_PERCEPTION_FILE = "_base_/perception.json"


@dataclass(frozen=True)
class Start:
    """A checkpoint's card, its weights, and the tensors of its actor head if it has one."""

    card: ModelCard
    weights: dict[str, Any]
    actors: dict[str, Any] | None = None


def seen_by(start: Start, checkpoint: Path) -> set[str]:
    """Digests of the videos and groups that trained or validated a model.

    A card of version 2 lists only the training videos, so the data set that the checkpoint lies in
    is asked for the rest.
    """
    seen = {*start.card.trained_on, *start.card.seen}
    with suppress(InputError, OSError):
        stored = open_dataset(checkpoint.absolute().parent.parent)
        labels, paths = stored.labels, stored.video_paths
        used = [
            n for n, video in labels.videos.items() if video_digest(n, video.num_frames) in seen
        ]
        if used:
            used += labels.subsets.get("val", ())
            seen |= seen_digests(labels, {name: paths[name] for name in used})
    return seen


def keep_start(folder: Path, start: Start | None) -> None:
    """Copy it, since the folder may move and training may replace the original. None forgets."""
    (folder / _PERCEPTION_FILE).unlink(missing_ok=True)
    if start is None:
        return
    import torch

    with atomic_path(folder / WEIGHTS_FILE) as partial:
        meta = {META_KEY: start.card.to_dict()}
        torch.save({"meta": meta, "state_dict": start.weights, ACTORS_KEY: start.actors}, partial)
    if start.card.perception:
        with atomic_path(folder / _PERCEPTION_FILE) as partial:
            partial.write_text(json.dumps(start.card.perception), "utf-8")


def starting_head(folder: Path) -> "ActorHead | None":
    """The actor head of the folder's earlier model, if there is one and it has one."""
    from hit_mmaction.perception.actors.head import stored_head  # `hit import` needs no torch.

    return stored_head(folder / WEIGHTS_FILE) if (folder / _PERCEPTION_FILE).is_file() else None


def default_perception(folder: Path) -> PerceptionSettings:
    """What the folder's earlier model was trained with, or else the usual settings."""
    if not (path := folder / _PERCEPTION_FILE).is_file():
        return PerceptionSettings()
    try:
        return PerceptionSettings.from_dict(json.loads(path.read_bytes()))
    except ValueError as error:
        raise InputError(f"{path} is damaged ({error}). Delete it, or import again.") from error
