"""Where in a user's files a label came from, and what is wrong there."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

import numpy as np


class Place(NamedTuple):
    """A file, and in it a line from 1, an entry's key, or 0 for the whole file."""

    file: str
    spot: int | str = 0

    def __str__(self) -> str:
        if not self.spot:
            return self.file
        return f"{self.file}, {'line' if isinstance(self.spot, int) else 'entry'} {self.spot}"


@dataclass(frozen=True)
class RowPlaces:
    """The ``Place`` of each of ``N`` rows, as ``places[row]``.

    Attributes:
        files: What ``file`` indexes.
        file: ``[N]`` integers.
        line: ``[N]`` integers.
        entries: Keys by row, for rows of a format that has keys in place of lines.
    """

    files: tuple[str, ...]
    file: np.ndarray
    line: np.ndarray
    entries: dict[int, str] = field(default_factory=dict)

    @classmethod
    def of(cls, places: Iterable[tuple[str, int | str]]) -> "RowPlaces":
        files: dict[str, int] = {}
        file, line, entries = [], [], {}
        for row, (name, spot) in enumerate(places):
            file.append(files.setdefault(name, len(files)))
            line.append(spot if isinstance(spot, int) else 0)
            if isinstance(spot, str):
                entries[row] = spot
        return cls(tuple(files), np.array(file, np.int64), np.array(line, np.int64), entries)

    def __getitem__(self, row: int) -> Place:
        return Place(self.files[self.file[row]], self.entries.get(row, int(self.line[row])))


class Severity(IntEnum):
    """A note says what was inferred. A warning deserves a look. An error stops an import."""

    NOTE = 0
    WARNING = 1
    ERROR = 2


class Problem(NamedTuple):
    """One finding. It has no place if it is about the data set as a whole.

    ``video`` is the name or path in its message, so that it can be counted with other videos'.
    """

    place: Place | None
    message: str
    severity: Severity = Severity.ERROR
    video: str = ""

    def __str__(self) -> str:
        return (
            f"{self.severity.name.lower()}: {f'{self.place}: ' if self.place else ''}{self.message}"
        )
