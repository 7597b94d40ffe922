"""What an output format is given, and what it must do."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from hit_mmaction.datasets.formats.events_file import VideoEvents
from hit_mmaction.inference.detection import Detection
from hit_mmaction.runtime.journal import Journal
from hit_mmaction.structures.results import FrameResult


@dataclass(frozen=True)
class VideoJob:
    """One video, and what is wanted of it.

    Attributes:
        name: What the outputs call it.
        file_name: Its file's name, with the suffix.
        detection: The model's run over it.
        thresholds: The score from which each action counts.
        min_duration: Seconds below which an event is left out.
        formats: The keys of all writers at work.
        details: Whether to draw skeletons, hands and objects.
        is_unrepeatable: Whether it cannot be read again, as a camera cannot.
        keeps_large_csv: Whether ``results.csv`` is wanted at any size.
        journal: Where finished work outlasts a stop, unless the video cannot be taken up again.
    """

    name: str
    file_name: str
    detection: Detection
    thresholds: Mapping[str, float]
    min_duration: float
    formats: tuple[str, ...]
    details: bool
    is_unrepeatable: bool
    keeps_large_csv: bool = False
    journal: Journal | None = None


class OutputWriter:
    """Writes one format for one video. Override the methods that the format needs.

    Args:
        folder: Where its files go.
        job: The video.
        resources: Takes what it opens, and closes that after the last frame or an error.
    """

    def __init__(self, folder: Path, job: VideoJob, resources: ExitStack) -> None:
        self.folder, self.job = folder, job

    def add(self, result: FrameResult) -> None:
        """Take the next frame's result."""

    def save(self, summary: VideoEvents) -> None:
        """Write what needs the events, once the video has ended.

        For an unrepeatable video it is also called every few seconds, with the events so far.
        """
