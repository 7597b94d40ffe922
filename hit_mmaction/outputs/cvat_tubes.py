"""``cvat.xml`` and ``cvat_labels.json``: people and their events, to correct in CVAT."""

from array import array
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from hit_mmaction.datasets.formats.cvat_export import (
    DETECTION_TOLERANCE,
    cvat_label_spec,
    write_cvat,
)
from hit_mmaction.datasets.formats.events_file import VideoEvents
from hit_mmaction.files import atomic_path
from hit_mmaction.outputs.output_writer import OutputWriter, VideoJob
from hit_mmaction.structures.actions import ActionBoxes
from hit_mmaction.structures.results import Event, FrameResult


class CvatWriter(OutputWriter):
    """Keeps each person's box in each frame, in 48 bytes, until the events are known."""

    def __init__(self, folder: Path, job: VideoJob, resources: ExitStack) -> None:
        super().__init__(folder, job, resources)
        self._values = array("d")
        self._last_frame = -1

    def add(self, result: FrameResult) -> None:
        self._last_frame = result.frame
        for person in result.persons:
            self._values.extend([person.track, result.frame, *person.xyxy])

    def save(self, summary: VideoEvents) -> None:
        actions = list(summary.thresholds)
        # Lost and dropped frames have their numbers too.
        ends = (gap.first_frame + gap.num_frames for gap in summary.gaps)
        num_frames = max([self._last_frame + 1, *ends])
        if self.job.detection.stopped:
            num_frames = max(num_frames, self.job.detection.reader.num_frames or 0)
        write_cvat(
            self.folder / "cvat.xml",
            self._tubes(summary.video, actions, summary.events),
            source=self.job.file_name,
            num_frames=num_frames,
            size=summary.size,
            tolerance=DETECTION_TOLERANCE,
        )
        with atomic_path(self.folder / "cvat_labels.json") as partial:
            partial.write_text(cvat_label_spec(actions), encoding="utf-8")

    def _tubes(self, video: str, actions: Sequence[str], events: Iterable[Event]) -> ActionBoxes:
        """A row for each frame of each event, and one of action -1 where a person has none."""
        table = np.array(self._values).reshape(-1, 6)
        table = table[np.argsort(table[:, 0], kind="stable")]
        track, frame = table[:, :2].astype(np.int64).T
        rows, numbers = [], []
        idle = np.ones(len(table), bool)
        for event in events:
            first, end = track.searchsorted([event.track, event.track + 1])
            span = frame[first:end].searchsorted([event.first_frame, event.last_frame + 1])
            rows.append(first + np.arange(*span))
            numbers.append(actions.index(event.action))
            idle[rows[-1]] = False
        rows.append(np.flatnonzero(idle))
        row = np.concatenate(rows)
        return ActionBoxes(
            (video,),
            tuple(actions),
            video=np.zeros_like(row),
            frame=frame[row],
            track=track[row],
            xyxy=table[row, 2:],
            action=np.repeat([*numbers, -1], [len(part) for part in rows]),
            score=np.ones(len(row)),
        )
