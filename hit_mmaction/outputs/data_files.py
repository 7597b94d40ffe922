"""``results.csv`` and ``events.json``: the outputs that programs read."""

from contextlib import ExitStack
from pathlib import Path

import numpy as np

from hit_mmaction.datasets.formats.events_file import VideoEvents, write_events
from hit_mmaction.datasets.formats.results_csv import results_writer
from hit_mmaction.outputs.output_folder import EVENTS, RESULTS
from hit_mmaction.outputs.output_writer import OutputWriter, VideoJob
from hit_mmaction.structures.actions import MIN_SCORE, ActionBoxes
from hit_mmaction.structures.results import FrameResult


class ResultsWriter(OutputWriter):
    """A row for each action of each person in each frame."""

    def __init__(self, folder: Path, job: VideoJob, resources: ExitStack) -> None:
        super().__init__(folder, job, resources)
        self._write = resources.enter_context(results_writer(folder / RESULTS, timed=True))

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
            columns = (zeros, zeros + result.frame, track, xyxy, range(len(rows)), score)
            boxes = ActionBoxes((self.job.name,), actions, *map(np.array, columns))
            self._write(boxes, zeros + result.time)


class EventsWriter(OutputWriter):
    """Who did what, and when."""

    def save(self, summary: VideoEvents) -> None:
        write_events(self.folder / EVENTS, summary)
