"""``scores.csv.gz``, ``results.csv`` and ``events.json``: the outputs that programs read."""

import csv
import gzip
import io
import warnings
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from hit_mmaction.datasets.formats.events_file import VideoEvents, write_events
from hit_mmaction.datasets.formats.results_csv import (
    COLUMNS,
    TIME,
    person_header,
    person_rows,
    result_rows,
)
from hit_mmaction.outputs.output_folder import EVENTS, RESULTS, SCORES
from hit_mmaction.outputs.output_writer import OutputWriter, VideoJob
from hit_mmaction.structures.actions import MIN_SCORE, ActionBoxes
from hit_mmaction.structures.results import FrameResult

_MAX_RESULTS_BYTES = 2_000_000
_BLOCK_ROWS = 4096
_COMPRESSION = 6


class ScoresWriter(OutputWriter):
    """A row for each person in each frame, with a column for each action.

    The file grows by blocks that are each whole gzip, so it is valid after a kill or a full disk.
    """

    def __init__(self, folder: Path, job: VideoJob, resources: ExitStack) -> None:
        super().__init__(folder, job, resources)
        self._actions = list(job.thresholds)
        self._rows: list[tuple] = [person_header(self._actions)]
        self._write_block()

    def add(self, result: FrameResult) -> None:
        self._rows += person_rows(self.job.name, result, self._actions)
        if len(self._rows) >= _BLOCK_ROWS:
            self._write_block()

    def save(self, summary: VideoEvents) -> None:
        self._write_block()

    def _write_block(self) -> None:
        if self._rows:
            with io.FileIO(self.folder / SCORES, "a") as file:
                _append(file, gzip.compress(_as_csv(self._rows), _COMPRESSION, mtime=0))
            self._rows = []


class ResultsWriter(OutputWriter):
    """A row for each action of each person in each frame, for a spreadsheet.

    That takes gigabytes a day, so the file is given up once it is large, unless the job wants it.
    It grows a whole frame at a time, so it is valid after a kill or a full disk.
    """

    def __init__(self, folder: Path, job: VideoJob, resources: ExitStack) -> None:
        super().__init__(folder, job, resources)
        self._file = resources.enter_context(io.FileIO(folder / RESULTS, "w"))
        _append(self._file, _as_csv([(*COLUMNS, TIME)]))

    def add(self, result: FrameResult) -> None:
        if self._file.closed:
            return
        rows = [
            (person.track, person.xyxy, action, score)
            for person in result.persons
            for action, score in person.actions.items()
            if score >= MIN_SCORE
        ]
        if rows:
            track, xyxy, actions, score = zip(*rows, strict=True)
            zeros = np.zeros(len(rows), int)
            frame, time = zeros + result.frame, zeros + result.time
            columns = map(np.array, (zeros, frame, track, xyxy, range(len(rows)), score, time))
            boxes = ActionBoxes((self.job.name,), actions, *columns)
            _append(self._file, _as_csv(result_rows(boxes)))
        if self._file.tell() > _MAX_RESULTS_BYTES and not self.job.keeps_large_csv:
            self._file.close()
            (self.folder / RESULTS).unlink()
            warnings.warn(
                f"{RESULTS} is left out where it would pass {_MAX_RESULTS_BYTES / 1e6:g} MB. "
                f"{SCORES} holds the same numbers, and `--format csv` keeps both.",
                stacklevel=1,
            )


class EventsWriter(OutputWriter):
    """Who did what, and when."""

    def save(self, summary: VideoEvents) -> None:
        write_events(self.folder / EVENTS, summary)


def _as_csv(rows: Iterable[tuple]) -> bytes:
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue().encode()


def _append(file: io.FileIO, content: bytes) -> None:
    """Write all of the content, or none of it."""
    length = file.tell()
    try:
        while content:
            content = content[file.write(content) :]
    except OSError:
        file.truncate(length)
        raise
