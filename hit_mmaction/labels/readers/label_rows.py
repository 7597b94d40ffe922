"""What every reader of a labelling tool's file gives: rows that no video has been asked about."""

import codecs
import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import lru_cache
from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec

from hit_mmaction.datasets.formats.corrections_file import VideoCorrections
from hit_mmaction.errors import InputError
from hit_mmaction.files import FileStamp, file_stamp
from hit_mmaction.structures.problems import Place, Problem, Severity

MAX_ROWS = 5_000_000  # in a file; AVA's training set has under a million
MAX_JSON_BYTES = 2**27
AVA_START_SECOND = 900  # AVA labels its films from here on, and its videos are often cut here
GROUP_COLUMNS = ("subject", "subject_id", "subject id", "participant", "participant_id", "group")
MAX_FPS = 1000
MAX_NUMBER = 1e9  # above any frame, second or pixel, and within what is stored
WHOLE_VIDEO = (0.0, math.inf)  # as a span's start and end

Box = tuple[float, float, float, float]
JsonNumber = Annotated[float, msgspec.Meta(ge=-MAX_NUMBER, le=MAX_NUMBER)]


class Row(NamedTuple):
    """One action of one person, a person with no action, or (with no box) an empty frame."""

    spot: int | str  # line or entry
    moment: float  # on its group's clock
    xyxy: Box | None = None
    action: str | None = None
    track: str | None = None
    turn: float = 0  # degrees clockwise about the box's top left corner


class SpanRow(NamedTuple):
    """A time in which somebody does an action, or (with no action) in which nobody does.

    In frames, the end is the last of them. In seconds, a span that ends at its start is an instant.
    """

    spot: int | str
    start: float
    end: float
    action: str | None = None
    person: str = ""  # tells apart two who do the same at the same time


class MomentUnit(Enum):
    """What a row's moment counts."""

    FRAMES = auto()  # from 0
    SECONDS = auto()  # the nearest frame is meant
    PLAYER_SECONDS = auto()  # the frame that a player shows then is meant
    AVA_SECONDS = auto()  # seconds, perhaps of the film that the video was cut from


@dataclass
class VideoRows:
    """What one file says about one video.

    Attributes:
        place: Where the file names the video.
        names: What the video may be called, the likeliest first.
        clock: The unit of each row's moment.
        unnamed: The file does not name its video, so ``names`` are guesses.
        in_fractions: Boxes are fractions of the frame, not pixels.
        size: The width and height on which boxes were drawn, if the file says.
        as_displayed: Boxes were drawn in a player, which stretches pixels that are not square.
        rate: Frames a second of the copy whose frames the moments count, if the file says.
        length: The number of frames of that copy, if the file seems to say.
        on_stills: That copy is a set of images.
        images: Their file names by moment, if the file says.
        columns: The values of further columns that may name its group, such as "subject".
        frames: The frames that were given out for labelling, if the file says.
        open_coverage: It is open whether frames with no row were looked at. Otherwise they were
            if they are among ``frames``.
        hint: What to try if a moment is past the end.
        spans: Times without boxes, in place of ``rows``.
        typed: They were typed from a player's display, which may show only whole seconds.
        player_rate: The tool counts frames by time at this rate, whatever the video's own.
            Without ``rate``, that is only its default.
        playlist: Videos that were played in a row, through all of which the spans' clock runs.
        playlist_seconds: Their length in all, if there is a doubt whether they are all named.
        corrections: What a reviewer made of a model's events, in place of ``rows`` and ``spans``.
    """

    place: Place
    names: tuple[str, ...]
    clock: MomentUnit
    rows: list[Row] = field(default_factory=list)
    unnamed: bool = False
    in_fractions: bool = False
    size: tuple[float, float] | None = None
    as_displayed: bool = False
    rate: float | None = None
    length: int | None = None
    on_stills: bool = False
    images: dict[int, str] = field(default_factory=dict)
    columns: dict[str, set[str]] = field(default_factory=dict)
    frames: range | None = None
    open_coverage: bool = False
    hint: str = ""
    spans: list[SpanRow] = field(default_factory=list)
    typed: bool = False
    player_rate: float | None = None
    playlist: tuple[str, ...] = ()
    playlist_seconds: float | None = None
    corrections: VideoCorrections | None = None

    def actions(self) -> set[str]:
        """Those that its boxes, spans and confirmed events have."""
        named = {row.action for row in self.rows} | {span.action for span in self.spans}
        events = self.corrections.events if self.corrections else ()
        named |= {event.action for event in events if event.verdict == "confirmed"}
        return {action for action in named if action is not None}


@dataclass
class LabelFile:
    """One file's rows, the actions that it declares (in order), and what reading it found.

    A declared action that no label has becomes a class only with ``keeps_actions``.
    """

    name: str
    videos: list[VideoRows] = field(default_factory=list)
    actions: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    keeps_actions: bool = False

    def report(
        self, message: str, severity: Severity = Severity.ERROR, spot: int | str = 0
    ) -> None:
        self.problems.append(Problem(Place(self.name, spot), message, severity))


def file_head(path: Path) -> bytes:
    """The start of a file, by which to recognise it, with no byte order mark or white space."""
    with path.open("rb") as file:
        return file.read(2**14).removeprefix(codecs.BOM_UTF8).lstrip()


def json_keys(path: Path) -> frozenset[str]:
    """The keys of a JSON file's object, or of the objects in its list. Other files have none."""
    is_json = re.match(rb'{\s*(["}]|$)|\[\s*([{\]]|$)', file_head(path))
    return _json_keys(file_stamp(path)) if is_json else frozenset()


@lru_cache(1)
def _json_keys(stamp: FileStamp) -> frozenset[str]:
    path, size, _ = stamp
    check_limit(Place(path), size, MAX_JSON_BYTES, "bytes of JSON")
    try:
        top = msgspec.json.decode(
            Path(path).read_text("utf-8-sig"),
            type=dict[str, msgspec.Raw] | list[dict[str, msgspec.Raw]],
        )
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not whole JSON in UTF-8 ({error}). Save it again.") from error
    return frozenset(top if isinstance(top, dict) else (key for item in top for key in item))


def bounded(value: float) -> float:
    """The value, if it could be a frame, a time or a coordinate. Otherwise ``ValueError``."""
    if math.isnan(value) or abs(value) > MAX_NUMBER:
        raise ValueError(f"{value} is not a usable number")
    return value


def checked_rate(rate: float, place: Place) -> float | None:
    """A frame rate that a file states, or None for 0."""
    if rate and not 0.01 <= rate <= MAX_FPS:
        raise InputError(f"{place}: {rate:g} is no frame rate. Correct it.")
    return float(rate) or None


def check_limit(place: Place, amount: int, limit: int, unit: str) -> None:
    """Refuse a label file that is past a limit."""
    if amount > limit:
        raise InputError(f"{place}: the limit is {limit:,} {unit}. Export it in smaller parts.")


_ACTION_ATTRIBUTES = {"action", "actions", "activity", "behavior", "behaviour"}
_NO_ACTION = {"", "none", "no action", "no_action", "__undefined__"}


def action_or_none(value: str) -> str | None:
    """An attribute's or a cell's value as an action, unless it is a way to say "nothing"."""
    return None if value.strip().casefold() in _NO_ACTION else value.strip()


def choose_attributes(
    kinds: Mapping[str, str], wanted: Collection[str], place: Place, *, guess: bool = True
) -> list[str]:
    """Tell which of a box's attributes hold its actions.

    Args:
        kinds: By name: ``"checkbox"``, ``"choice"`` (one of a list), or anything else.
        wanted: What ``--actions-from`` gave: names, ``"checkboxes"`` or ``"label"``.
        place: For the error, where the answer is not obvious.
        guess: Whether the box is known to be a person, so that its checkboxes or its only list
            can be taken for actions whatever they are called.
    """
    checkboxes = [name for name, kind in kinds.items() if kind == "checkbox"]
    choices = [name for name, kind in kinds.items() if kind == "choice"]
    if wanted:
        ticked = checkboxes if "checkboxes" in wanted else []
        return [name for name in kinds if name in wanted or name in ticked]
    named = [name for name in kinds if name.casefold() in _ACTION_ATTRIBUTES]
    if named and not set(named) & set(checkboxes):
        return named
    if not (checkboxes or choices) or (guess and (checkboxes or len(choices) == 1)):
        return checkboxes or choices
    raise InputError(
        f"{place}: it is not clear whether the actions are in {quoted(checkboxes + choices)}. "
        "Give --actions-from with attribute names, `checkboxes`, or `label` for CVAT's labels."
    )


def quoted(names: Collection[str], most: int = 6) -> str:
    """A few names, for a message."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(repr, list(names)[:most])) + more
