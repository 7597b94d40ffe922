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
from typing import TYPE_CHECKING

import numpy as np

from hit_mmaction.errors import InputError
from hit_mmaction.files import atomic_path

# Only reading needs pandas, which `hit detect` should not wait for.
if TYPE_CHECKING:
    import pandas as pd

MAX_BYTES = 2**31  # of text: some 40 million detections
_HEAD_BYTES = 2**18
_HEAD_LINES = 50  # in which a table must start
_SEPARATORS = ",;\t|"
_FORMULA_START = re.compile(r"'*[=+\-@\t\r]")
_NUMBER = re.compile(r"[-+]?\d+([.,]\d*)?")
_MAYBE_THOUSANDS = r"[-+]?[1-9]\d{0,2},\d{3}"
_LINE_BREAK = r"\r\n|\r|\n"

_Head = dict[str, list[tuple[int, list[str]]]]  # by separator: rows, with the line each ends on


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
        texts: The columns that hold names, whatever they look like.
    """

    path: Path
    cells: "pd.DataFrame"
    texts: Collection[str] = ()

    def __len__(self) -> int:
        return len(self.cells)

    def __contains__(self, column: str) -> bool:
        return column in self.cells

    def take(self, rows: np.ndarray) -> "Table":
        """The rows that a mask or indices choose."""
        return Table(self.path, self.cells.iloc[rows], self.texts)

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
        import pandas as pd

        self._refuse_empty(column, empty)
        codes, cells = pd.factorize(self.cells[column], use_na_sentinel=False)
        texts = [empty if pd.isna(cell) else unescape_text(str(cell).strip()) for cell in cells]
        merged, names = pd.factorize(np.array(texts, object))
        return tuple(names), merged[codes]

    def numbers(self, column: str, *, empty: float | None = None) -> np.ndarray:
        """A column as ``[N]`` finite floats."""
        return self._parse(column, empty, whole=False)

    def integers(self, column: str, *, empty: int | None = None) -> np.ndarray:
        """A column as ``[N]`` integers; ``0902`` and ``902.0`` are both 902."""
        values = self._parse(column, empty, whole=True)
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

    def _parse(self, column: str, empty: float | None, *, whole: bool) -> np.ndarray:
        import pandas as pd

        self._refuse_empty(column, empty)
        cells = self.cells[column]
        if cells.dtype.kind not in "iuf":
            cells = cells.astype(str).str.strip()
            unclear = cells.str.fullmatch(_MAYBE_THOUSANDS).to_numpy(bool)
            if unclear.any() and (whole or not self._has_decimal_commas()):
                remedy = "its comma is ambiguous. Write it as 1280 or as 1.28 is written."
                self._refuse_cells(column, unclear, remedy)
            cells = pd.to_numeric(cells.str.replace(",", "."), errors="coerce")
        values = cells.to_numpy(float)
        blank = self.is_empty(column)
        self._refuse_cells(column, ~(np.isfinite(values) | blank), "it must be a plain number.")
        return values if empty is None else np.where(blank, empty, values)

    def _has_decimal_commas(self) -> bool:
        """Whether a number in the table has a comma that cannot divide thousands, as in 0,5."""
        for name, cells in self.cells.items():
            if name not in self.texts and cells.dtype.kind not in "iuf":
                values = cells.dropna().astype(str).str.strip()
                values = values[values.str.fullmatch(r"[-+]?\d+,\d+")]
                if not values.str.fullmatch(_MAYBE_THOUSANDS).all():
                    return True
        return False

    def _refuse_empty(self, column: str, empty: object) -> None:
        if empty is None:
            self.refuse(self.is_empty(column), f"{column} is empty. Fill it in, or remove the row.")

    def _refuse_cells(self, column: str, bad: np.ndarray, remedy: str) -> None:
        self.refuse(bad, lambda row: f'{column} is "{self.cells[column].iloc[row]}"; {remedy}')


def read_table(
    path: str | Path,
    columns: Sequence[str],
    *,
    text: Collection[str] = (),
    header: bool = True,
    verbatim: tuple[str, ...] = (),
) -> Table:
    """Read a UTF-8 CSV file, gzipped if its name ends in ``.gz``.

    Args:
        path: The file. A title above the table, and empty rows, are passed over.
        columns: The lower-case names that the header must have; its other columns are read too.
            With no header, the names of the columns in order.
        text: The columns to keep as text, even where they look like numbers.
        header: If false, the table starts at the first row with a number in it.
        verbatim: A column whose name starts with one of these keeps its case and its spaces.
    """
    import pandas as pd

    path = Path(path)
    with _reading(path):
        content = _read_bytes(path, MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise InputError(f"{path} holds over {MAX_BYTES >> 30} GiB of text. Use fewer rows.")
        head = _head_rows(content)
        if header:
            separator, skipped, names = _find_header(head, columns)
            written = zip(dict(head[separator]).get(skipped, ()), names, strict=True)
            names = [cell if cell.startswith(verbatim) else name for cell, name in written]
            _check_header(path, skipped, names, columns)
        else:
            (separator, skipped), names = _find_numbers(path, head), list(columns)
        width = max([len(names), *(len(row) for line, row in head[separator] if line > skipped)])
        stream = io.BytesIO(content)
        start = stream.seek(sum(map(len, content[:_HEAD_BYTES].splitlines(True)[:skipped])))
        try:
            cells = pd.read_csv(
                stream,
                sep=separator,
                names=range(width),
                # As a category, pandas would make a number of 001.
                dtype={place: object for place, name in enumerate(names) if name in text},
                keep_default_na=False,
                na_values=[""],
                skip_blank_lines=False,
                skipinitialspace=True,
                low_memory=False,
            )
        except pd.errors.ParserError as error:
            line, fault = _first_broken_row(content[start:], separator, len(names))
            raise InputError(f"{path}, line {skipped + line}: {fault}") from error
    cells.index += skipped + 1
    if b'"' in content:
        breaks = np.zeros(len(cells), int)
        for _, column in cells.select_dtypes(exclude=["number", "bool"]).items():
            codes, values = pd.factorize(column, use_na_sentinel=False)
            breaks += np.array([len(re.findall(_LINE_BREAK, str(v))) for v in values], int)[codes]
        cells.index += breaks.cumsum() - breaks
    filled = cells.notna().to_numpy(bool)
    Table(path, cells).refuse(filled[:, len(names) :].any(1), _too_wide(len(names), separator))
    named = {name: cells[place] for place, name in enumerate(names) if name}
    table = Table(path, pd.DataFrame(named, copy=False), text)
    return table if filled.any(1).all() else table.take(filled.any(1))


def header_names(path: str | Path, columns: Collection[str]) -> set[str]:
    """Which of some lower-case names a file's header has. Only its start is read."""
    return {name for name in _find_header(_head_of(Path(path)), columns)[2] if name in columns}


def rows_above(path: str | Path, columns: Collection[str]) -> list[list[str]]:
    """The cells of the rows above the header that has these lower-case names."""
    separator, header_line, _ = _find_header(head := _head_of(Path(path)), columns)
    return [row for line, row in head[separator] if line < header_line]


def _head_of(path: Path) -> _Head:
    with _reading(path):
        return _head_rows(_read_bytes(path, _HEAD_BYTES))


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
    except csv.Error as error:
        raise InputError(f"{path} cannot be read as CSV ({error}). Check its quotes.") from error


def _too_wide(width: int, separator: str) -> str:
    return f"there are more than {width} cells. Put quotes around any that holds {separator!r}."


def _first_broken_row(content: bytes, separator: str, width: int) -> tuple[int, str]:
    """The line and the fault of the row that stopped pandas, which counts rows, not lines."""
    text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", newline="")
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True)
    line = following = 1
    try:
        for row in reader:
            line, following = following, reader.line_num + 1
            if len(row) > width:
                return line, _too_wide(width, separator)
    except csv.Error:  # The cell is longer than any should be.
        line = following
    return line, "this row has an open quote. Close it, or remove it."


def _read_bytes(path: Path, limit: int) -> bytes:
    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
        return file.read(limit)


def _head_rows(content: bytes) -> _Head:
    """The first rows as cells, for each separator that the file might use."""
    lines = content[:_HEAD_BYTES].splitlines(keepends=True)[:_HEAD_LINES]
    texts = [line.decode("utf-8-sig") for line in lines]
    head = {}
    for mark in _SEPARATORS:
        reader = csv.reader(texts, delimiter=mark, skipinitialspace=True)
        head[mark] = [(reader.line_num, row) for row in reader]
    return head


def _find_header(head: _Head, columns: Collection[str]) -> tuple[str, int, list[str]]:
    """The separator, last line and names of the row that has the most of ``columns``."""
    rows = [
        (separator, line, [" ".join(cell.lower().split()) for cell in row])
        for separator, split in head.items()
        for line, row in split
    ]
    return max(
        rows, key=lambda row: sum(name in columns for name in set(row[2])), default=(",", 1, [])
    )


def _check_header(path: Path, line: int, names: list[str], columns: Sequence[str]) -> None:
    if missing := [column for column in columns if column not in names]:
        raise InputError(
            f"{path}, line {line}: the header lacks {', '.join(missing)}. "
            f"It must name the columns {','.join(columns)}."
        )
    if repeated := [name for name in names if name and names.count(name) > 1]:
        raise InputError(f"{path}, line {line}: two columns are named {repeated[0]}. Remove one.")


def _find_numbers(path: Path, head: _Head) -> tuple[str, int]:
    """The separator that gives the most numbers, and how many lines come before the first."""
    counts = {
        separator: [sum(bool(_NUMBER.fullmatch(cell.strip())) for cell in row) for _, row in rows]
        for separator, rows in head.items()
    }
    separator = max(counts, key=lambda mark: sum(counts[mark]))
    if not any(counts[separator]) and any(any(row) for _, row in head[separator]):
        raise InputError(f"{path} has no row with numbers in it. Check that it is the right file.")
    first = next((row for row, count in enumerate(counts[separator]) if count), 0)
    return separator, head[separator][first - 1][0] if first else 0
