"""Whether a checkpoint fits the model and the data that it is loaded for."""

from collections.abc import Mapping, Sequence

from torch import Tensor

from hit_mmaction.datasets.stretch_dataset import StretchDataset
from hit_mmaction.errors import InputError
from hit_mmaction.files import digest
from hit_mmaction.structures.model_card import ModelCard


def video_digests(dataset: StretchDataset) -> dict[str, str]:
    """What a card's ``trained_on`` would hold for each of these videos."""
    return {name: digest(name, len(video.times))[:12] for name, video in dataset.footage.items()}


def same_classes(trained: Sequence[str], labelled: Sequence[str]) -> bool:
    """An empty name matches any, as AVA's shorter label map leaves some so."""
    return len(trained) == len(labelled) and all(
        first == second or not first or not second
        for first, second in zip(trained, labelled, strict=True)
    )


def require_unseen(card: ModelCard, dataset: StretchDataset, source: str) -> None:
    """Refuse a test set that holds one of the checkpoint's training videos."""
    known = set(card.trained_on if dataset.subset == "test" else ())
    if seen := [name for name, key in video_digests(dataset).items() if key in known]:
        raise InputError(
            f"{source} was trained on {len(seen)} of these test videos, such as "
            f"{seen[0]}. Test it on the split that it was trained for."
        )


def require_filled(wanted: Mapping[str, Tensor], state: Mapping[str, Tensor], source: str) -> None:
    """MMEngine would only log weights that do not fit, and then report a meaningless score."""
    unfilled = [
        name
        for name, weights in wanted.items()
        if getattr(state.get(name, state.get(f"module.{name}")), "shape", None) != weights.shape
        and not name.endswith("num_batches_tracked")
    ]
    if unfilled:
        raise InputError(
            f"{source} does not fill {len(unfilled)} weights of this model, such as {unfilled[0]}. "
            "Use the config that it was trained with: <first time>/vis_data/config.py in its run."
        )
