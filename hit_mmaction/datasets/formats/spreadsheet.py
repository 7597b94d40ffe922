"""CSV tables as people and spreadsheets save them, and text that stays text in a spreadsheet."""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from hit_mmaction.errors import InputError
from hit_mmaction.files import atomic_path

MAX_BYTES = 2**31  # of text: some 40 million detections
_HEAD_BYTES = 2**16
_HEAD_LINES = 50  # in which a table must start
_SEPARATORS = ",;\t|"
_FORMULA_START = re.compile(r"'*[=+\-@\t\r]")
_NUMBER = re.compile(r"[-+]?\d+([.,]\d*)?")
_MAYBE_THOUSANDS = r"[-+]?[1-9]\d{0,2},\d{3}"


def escape_text(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA_START.match(text) else text


def unescape_text(cell: str) -> str:
    """Undo ``escape_text``."""
    return cell.removeprefix("'") if _FORMULA_START.match(cell) else cell


@dataclass(frozen=True)
class Table:
    """The ``N`` rows of a CSV file that are not empty.

    Attributes:
        path: The file, for messages.
        cells: Columns by lower-case name, indexed by line number. An empty cell is NaN.
        separator: What the file has between cells.
    """

    path: Path
    cells: pd.DataFrame
    separator: str

    def __len__(self) -> int:
        return len(self.cells)

    def __contains__(self, column: str) -> bool:
        return column in self.cells

    def take(self, rows: np.ndarray) -> "Table":
        """The rows that a mask or indices choose."""
        return Table(self.path, self.cells.iloc[rows], self.separator)

    def refuse(self, bad: np.ndarray, problem: str | Callable[[int], str]) -> None:
        """Raise ``InputError`` at the first row of an ``[N]`` mask, if there is one.

        Args:
            bad: The rows that are wrong.
            problem: The message, or a function from the row's position to it.
        """
        if bad.any():
            row = int(bad.argmax())
            message = problem if isinstance(problem, str) else problem(row)
            raise InputError(f"{self.path}, line {self.cells.index[row]}: {message}")

    def is_empty(self, column: str) -> np.ndarray:
        """``[N]`` mask of the rows with nothing in a column."""
        return self.cells[column].isna().to_numpy()

    def names(self, column: str, *, empty: str | None = None) -> tuple[tuple[str, ...], np.ndarray]:
        """A text column as its distinct values, in order of appearance, and ``[N]`` indices.

        Empty cells are refused unless ``empty`` gives their value, here and in the methods below.
        """
        self._refuse_empty(column, empty)
        codes, cells = pd.factorize(self.cells[column], use_na_sentinel=False)
        texts = [empty if pd.isna(cell) else unescape_text(str(cell).strip()) for cell in cells]
        merged, names = pd.factorize(np.array(texts, object))
        return tuple(names), merged[codes]

    def numbers(self, column: str, *, empty: float | None = None) -> np.ndarray:
        """A column as ``[N]`` finite floats."""
        return self._parse(column, empty, may_group_digits=self.separator == ",")

    def integers(self, column: str, *, empty: int | None = None) -> np.ndarray:
        """A column as ``[N]`` integers; ``0902`` and ``902.0`` are both 902."""
        values = self._parse(column, empty, may_group_digits=True)
        self._refuse_cells(column, values != values.round(), "it must be a whole number.")
        self._refuse_cells(column, abs(values) >= 2**31, "it must be below 2,147,483,648.")
        return values.astype(np.int64)

    def boxes(
        self, columns: Sequence[str] = ("x1", "y1", "x2", "y2"), *, action: str | None = None
    ) -> np.ndarray:
        """Four columns as ``[N, 4]`` floats.

        Given the ``action`` column, a row with neither a box nor an action marks a frame with no
        one in it, and gets NaN.
        """
        if action is None:
            return np.stack([self.numbers(column) for column in columns], 1)
        boxed = ~np.logical_and.reduce([self.is_empty(name) for name in (*columns, action)])
        if boxed.all():
            return self.boxes(columns)
        boxes = np.full((len(self), 4), np.nan)
        boxes[boxed] = self.take(boxed).boxes(columns)
        return boxes

    def _parse(self, column: str, empty: float | None, *, may_group_digits: bool) -> np.ndarray:
        self._refuse_empty(column, empty)
        cells = self.cells[column]
        if cells.dtype.kind not in "iuf":
            cells = cells.astype(str).str.strip()
            if may_group_digits:
                unclear = cells.str.fullmatch(_MAYBE_THOUSANDS).to_numpy(bool)
                self._refuse_cells(column, unclear, "write it with no comma, which is ambiguous.")
            cells = pd.to_numeric(cells.str.replace(",", "."), errors="coerce")
        values = cells.to_numpy(float)
        blank = self.is_empty(column)
        self._refuse_cells(column, ~(np.isfinite(values) | blank), "it must be a plain number.")
        return values if empty is None else np.where(blank, empty, values)

    def _refuse_empty(self, column: str, empty: object) -> None:
        if empty is None:
            self.refuse(self.is_empty(column), f"{column} is empty. Fill it in, or remove the row.")

    def _refuse_cells(self, column: str, bad: np.ndarray, remedy: str) -> None:
        self.refuse(bad, lambda row: f'{column} is "{self.cells[column].iloc[row]}"; {remedy}')


def read_table(
    path: str | Path, columns: Sequence[str], *, text: Collection[str] = (), header: bool = True
) -> Table:
    """Read a UTF-8 CSV file, gzipped if its name ends in ``.gz``.

    Args:
        path: The file. A title above the table, and empty rows, are passed over.
        columns: The lower-case names that the header must have; its other columns are read too.
            With no header, the names of the columns in order.
        text: The columns to keep as text, even where they look like numbers.
        header: If false, the table starts at the first row with a number in it.
    """
    path = Path(path)
    with _reading(path):
        content = _read_bytes(path, MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise InputError(f"{path} holds over {MAX_BYTES >> 30} GiB of text. Use fewer rows.")
        head = _head_rows(content)
        if header:
            separator, skipped, names = _find_header(head, columns)
            _check_header(path, skipped, names, columns)
        else:
            (separator, skipped), names = _find_numbers(path, head), list(columns)
        width = max([len(names), *map(len, head[separator][skipped:])])
        stream = io.BytesIO(content)
        stream.seek(sum(map(len, content[:_HEAD_BYTES].splitlines(keepends=True)[:skipped])))
        cells = pd.read_csv(
            stream,
            sep=separator,
            names=range(width),
            dtype={place: "category" for place, name in enumerate(names) if name in text},
            keep_default_na=False,
            na_values=[""],
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
        )
    cells.index += skipped + 1
    filled = cells.notna().to_numpy(bool)
    Table(path, cells, separator).refuse(
        filled[:, len(names) :].any(1),
        f"there are more than {len(names)} cells. Put quotes around any that holds {separator!r}.",
    )
    named = {name: cells[place] for place, name in enumerate(names) if name}
    table = Table(path, pd.DataFrame(named, copy=False), separator)
    return table if filled.any(1).all() else table.take(filled.any(1))


def header_names(path: str | Path, columns: Sequence[str]) -> set[str]:
    """Which of some lower-case names a file's header has. Only its start is read."""
    with _reading(Path(path)):
        head = _head_rows(_read_bytes(Path(path), _HEAD_BYTES))
    return set(_find_header(head, columns)[2]) & set(columns)


@contextmanager
def create_csv(path: str | Path) -> Iterator[io.TextIOBase]:
    """Open a file for rows, gzipped if its name ends in ``.gz``. It appears only when whole."""
    opener = gzip.open if Path(path).suffix.lower() == ".gz" else open
    with atomic_path(path) as partial, opener(partial, "wt", encoding="utf-8", newline="") as file:
        yield file


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError as error:
        raise InputError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from error
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{path} is not a whole gzip file ({error}). Copy it again.") from error
    except (csv.Error, pd.errors.ParserError) as error:
        raise InputError(
            f"{path} has a row with too many cells or an open quote. "
            f"Counting from the first row of data: {str(error).split('C error: ')[-1].strip()}."
        ) from error


def _read_bytes(path: Path, limit: int) -> bytes:
    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
        return file.read(limit)


def _head_rows(content: bytes) -> dict[str, list[list[str]]]:
    """The first lines as cells, for each separator that the file might use."""
    lines = content[:_HEAD_BYTES].splitlines()[:_HEAD_LINES]
    texts = [line.decode("utf-8-sig") for line in lines]
    return {
        mark: [next(csv.reader([text], delimiter=mark, skipinitialspace=True)) for text in texts]
        for mark in _SEPARATORS
    }


def _find_header(
    head: dict[str, list[list[str]]], columns: Sequence[str]
) -> tuple[str, int, list[str]]:
    """The separator, line number and names of the row that has the most of ``columns``."""
    rows = [
        (separator, line, [cell.strip().lower() for cell in row])
        for separator, split in head.items()
        for line, row in enumerate(split, 1)
    ]
    return max(rows, key=lambda row: len(set(row[2]) & set(columns)), default=(",", 1, []))


def _check_header(path: Path, line: int, names: list[str], columns: Sequence[str]) -> None:
    if missing := [column for column in columns if column not in names]:
        raise InputError(
            f"{path}, line {line}: the header lacks {', '.join(missing)}. "
            f"It must name the columns {','.join(columns)}."
        )
    if repeated := [name for name in names if name and names.count(name) > 1]:
        raise InputError(f"{path}, line {line}: two columns are named {repeated[0]}. Remove one.")


def _find_numbers(path: Path, head: dict[str, list[list[str]]]) -> tuple[str, int]:
    """The separator that gives the most numbers, and how many lines come before the first."""
    counts = {
        separator: [sum(bool(_NUMBER.fullmatch(cell.strip())) for cell in row) for row in rows]
        for separator, rows in head.items()
    }
    separator = max(counts, key=lambda mark: sum(counts[mark]))
    if not any(counts[separator]) and any(map(any, head[separator])):
        raise InputError(f"{path} has no row with numbers in it. Check that it is the right file.")
    return separator, next((line for line, count in enumerate(counts[separator]) if count), 0)
