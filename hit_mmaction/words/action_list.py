"""Actions and their phrases, as people type them or keep them in a file."""

import os
import re
import unicodedata
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from hit_mmaction.datasets.formats.spreadsheet import header_names, read_table
from hit_mmaction.errors import InputError
from hit_mmaction.structures.action_names import name_key, spoken

# Text as `--actions` takes it, a file, names, or each name's phrases.
Actions = str | Path | Sequence[str] | Mapping[str, str | Sequence[str]]

NONE = "none"  # What is given under this name is not to be taken for any action.
MAX_PHRASES = 500
_MAX_BYTES = 1 << 20
_COLUMNS = ("action", "phrase")
_TABLE_SUFFIXES = (".csv", ".tsv")
_FILE_NAME = re.compile(r"[^,|]*\.(txt|csv|tsv|md|xlsx?|docx?|json|ya?ml)|[~.]*/\S*", re.I)
_BULLET = re.compile(r"^\s*([-*\u2022]|\d+[.)])\s+")
_QUOTES = "\"'\u2018\u2019\u201c\u201d "

_Entry = tuple[str, str, list[str]]  # where it was given, a name, and its phrases


def read_actions(actions: Actions) -> dict[str, list[str]]:
    """Each action's phrases, in the order given. A name without any is its own phrase."""
    names: dict[str, str] = {}
    phrases: dict[str, dict[str, None]] = {}
    count = 0
    for place, name, given in _entries(actions):
        if not name_key(name := _tidy(name)):
            raise InputError(f"{place}: an action has no name. Write it as: cycling: riding a bike")
        own = phrases.setdefault(names.setdefault(name_key(name), canonical(name)), {})
        for phrase in [*filter(None, map(_tidy, given))] or [name]:
            own[spoken(phrase)] = None
            if (count := count + 1) > MAX_PHRASES:
                raise InputError(f"{place}: there are over {MAX_PHRASES} phrases. Give fewer.")
            if not re.search("[a-z]", spoken(phrase)):
                warnings.warn(
                    f"{place}: the model knows only English, so {phrase!r} will not be found. "
                    f"Add what it means, as in `{name}: riding a bike`.",
                    stacklevel=2,
                )
    if not phrases:
        source = actions if isinstance(actions, str | Path) and _is_file(actions) else "--actions"
        raise InputError(f'{source} names no action. Give some, as in "walking, riding a bike".')
    return {name: list(own) for name, own in phrases.items()}


def canonical(name: str) -> str:
    """The name as it is reported, or ``NONE``."""
    return NONE if name_key(name) in (NONE, "none of these") else unicodedata.normalize("NFC", name)


def _entries(actions: Actions) -> Iterable[_Entry]:
    if isinstance(actions, Mapping):
        return (
            ("--actions", name, given.split("|") if isinstance(given, str) else list(given))
            for name, given in actions.items()
        )
    if not isinstance(actions, str | Path):
        return (_entry("--actions", item, "|") for item in actions)
    if _is_file(actions):
        return _in_file(Path(actions).expanduser())
    if isinstance(actions, Path) or _FILE_NAME.fullmatch(actions.strip()):
        raise InputError(f"{actions} is not a file. Check the path after --actions.")
    return (_entry("--actions", item, "|") for item in _items(actions))


def _is_file(actions: str | Path) -> bool:
    """A folder of clips that is called "walking" must not hide that word."""
    path = os.path.expanduser(actions)
    return os.path.exists(path) and not os.path.isdir(path)


def _in_file(path: Path) -> Iterator[_Entry]:
    if path.stat().st_size > _MAX_BYTES:
        raise InputError(f"{path} is over 1 MB, too long for a list of actions. Check --actions.")
    # A pipe can be read only once.
    named = header_names(path, _COLUMNS) if path.is_file() else set()
    if path.suffix.lower() in _TABLE_SUFFIXES or len(named) == len(_COLUMNS):
        yield from _in_table(path)
        return
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    for number, line in enumerate(text.splitlines(), 1):
        place, line = f"{path}, line {number}", _BULLET.sub("", line)
        if "\0" in line:
            raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.")
        if not (line := re.split(r"(?:^|\s)#", line)[0].strip()):
            continue
        if ":" in line:
            yield _entry(place, line, ",;|")
        else:
            yield from (_entry(place, item, "|") for item in _items(line))


def _in_table(path: Path) -> Iterator[_Entry]:
    table = read_table(path, _COLUMNS[:1], text=_COLUMNS)
    unread = [name for name in table.cells if re.match("phrase.|descri|prompt|text", name)]
    if unread and "phrase" not in table:
        raise InputError(f'{path} has a column "{unread[0]}". For phrases, name it "phrase".')
    names, named = table.names("action")
    phrases, said = table.names("phrase", empty="") if "phrase" in table else (("",), named * 0)
    for line, name, phrase in zip(table.cells.index, named, said, strict=True):
        yield f"{path}, line {line}", names[name], phrases[phrase].split("|")


def _items(text: str) -> list[str]:
    return [item for item in re.split("[,;\n\uff0c\u3001]", text) if _tidy(item)]


def _entry(place: str, text: str, separators: str) -> _Entry:
    """``name: phrase | phrase``. With no colon, the first phrase is the name."""
    name, colon, rest = text.partition(":")
    phrases = re.split(f"[{separators}]", rest if colon else text)
    return place, name if colon else phrases[0], phrases


def _tidy(text: str) -> str:
    return " ".join(text.split()).strip(_QUOTES)
