"""Read a checkpoint whose settings are to be written into a config, which is a program."""

import ast
from collections.abc import Sequence

import hit_mmaction.plugin  # noqa: F401
from hit_mmaction.errors import InputError
from hit_mmaction.inference.stored_config import checked_settings
from hit_mmaction.labels.starting_model import Start
from hit_mmaction.runtime.checkpoint_file import read_checkpoint
from hit_mmaction.structures.model_card import ACTORS_KEY, ModelCard
from hit_mmaction.upstream.process import import_own_module


def read_start(source: str, imports: Sequence[str] = ()) -> Start:
    """A model to fine-tune, whose card holds literals and registered classes alone."""
    for module in imports:
        import_own_module(module)
    checkpoint = read_checkpoint(source)
    card = ModelCard.of(checkpoint, source)
    if card is None or "state_dict" not in checkpoint or "roi_head" not in card.model:
        raise InputError(f"{source} is not a trained HIT model. Give a run's model.pth.")
    try:
        card = ModelCard(**ast.literal_eval(repr(card.to_dict())))
        card.model = checked_settings(card.model, "model")
    except (SyntaxError, ValueError) as error:
        raise InputError(
            f"{source} cannot be fine-tuned from its card: {error}\n"
            "Set load_from in a copy of the config that it was trained with."
        ) from None
    return Start(card, checkpoint["state_dict"], checkpoint.get(ACTORS_KEY))
