"""``results.csv`` and ``events.json``: the outputs that programs read."""

import csv
import io
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from hit_mmaction.datasets.formats.events_file import VideoEvents, write_events
from hit_mmaction.datasets.formats.results_csv import COLUMNS, TIME, result_rows
from hit_mmaction.outputs.output_folder import EVENTS, RESULTS
from hit_mmaction.outputs.output_writer import OutputWriter, VideoJob
from hit_mmaction.structures.actions import MIN_SCORE, ActionBoxes
from hit_mmaction.structures.results import FrameResult


class ResultsWriter(OutputWriter):
    """A row for each action of each person in each frame.

    The file grows a whole frame at a time, so it is valid after a kill or a full disk.
    """

    def __init__(self, folder: Path, job: VideoJob, resources: ExitStack) -> None:
        super().__init__(folder, job, resources)
        self._file = resources.enter_context(io.FileIO(folder / RESULTS, "w"))
        self._append([(*COLUMNS, TIME)])

    def add(self, result: FrameResult) -> None:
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
            self._append(result_rows(ActionBoxes((self.job.name,), actions, *columns)))

    def _append(self, rows: Iterable[tuple]) -> None:
        csv.writer(text := io.StringIO()).writerows(rows)
        rest, length = text.getvalue().encode(), self._file.tell()
        try:
            while rest:
                rest = rest[self._file.write(rest) :]
        except OSError:
            self._file.truncate(length)
            raise


class EventsWriter(OutputWriter):
    """Who did what, and when."""

    def save(self, summary: VideoEvents) -> None:
        write_events(self.folder / EVENTS, summary)
