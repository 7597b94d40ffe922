"""Each action's threshold, from the model's own and what the user asks for."""

import unicodedata
from collections.abc import Iterable, Mapping

from hit_mmaction.errors import InputError

DEFAULT_THRESHOLD = 0.5

# One for all actions, or one for each that is named, with the key None for all the others.
MinScore = float | Mapping[str, float] | Mapping[str | None, float] | None


def parse_min_scores(texts: Iterable[str]) -> dict[str | None, float]:
    """Read the values of ``--min-score``, such as ``0.5`` and ``falling=0.8``."""
    chosen = {}
    for text in texts:
        action, _, number = text.rpartition("=")
        try:
            chosen[action or None] = float(number)
        except ValueError:
            raise InputError(
                f"--min-score is {text!r}. Give a score such as 0.5, or one action's such as "
                "falling=0.8. Repeat the option for each action."
            ) from None
    return chosen


def choose_thresholds(
    actions: Iterable[str], own: Mapping[str, float], min_score: MinScore = None
) -> dict[str, float]:
    """For each action: what is asked for it, or else for all, or else its own, or else 0.5."""
    thresholds = {action: own.get(action, DEFAULT_THRESHOLD) for action in actions if action}
    asked: dict = dict(min_score) if isinstance(min_score, Mapping) else {None: min_score}
    known = {folded(action): action for action in thresholds}
    for name, score in sorted(asked.items(), key=lambda item: item[0] is not None):
        if score is None:
            continue
        if not 0 <= score <= 1:
            raise InputError(f"--min-score is {score}. Give 0 to 1, such as 0.5.")
        if name is None:
            thresholds = dict.fromkeys(thresholds, score)
        elif folded(name) in known:
            thresholds[name if name in thresholds else known[folded(name)]] = score
        else:
            raise InputError(
                f"--min-score names {name!r}, which is no action. Choose from "
                f"{', '.join(map(repr, thresholds))}."
            )
    return thresholds


def folded(name: str) -> str:
    """What is left of a name without its case, outer spaces and choice of Unicode form."""
    return unicodedata.normalize("NFC", name.strip().casefold())
