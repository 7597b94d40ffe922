"""An action's name as words, however it was written."""

import re
import unicodedata


def spoken(name: str) -> str:
    """``WalkingWithDog`` and ``walking_with_dog`` as "walking with dog"."""
    text = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", unicodedata.normalize("NFKC", name))
    return " ".join(text.replace("_", " ").split()).casefold()


def name_key(name: str) -> str:
    """Equal for the ways in which a folder, a label and a list may write one name."""
    return " ".join(spoken(name).replace("-", " ").split())
