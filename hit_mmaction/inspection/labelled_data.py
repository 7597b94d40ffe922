"""Labels with their videos and entity files, opened without stopping at the first fault."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from hit_mmaction.datasets.opening import OpenedLabels
from hit_mmaction.datasets.scenes import EntityRules
from hit_mmaction.errors import InputError
from hit_mmaction.labels.checks import check_labels, check_split
from hit_mmaction.perception.entity_files import FILE_NAMES, EntityFiles
from hit_mmaction.structures.actions import LabelledVideo, Labels
from hit_mmaction.structures.entities import FrameEntities
from hit_mmaction.structures.problems import Place, Problem, Severity
from hit_mmaction.video.folder import DEFAULT_FPS
from hit_mmaction.video.random_access import probe

_REPEATED_SECONDS = 1.0  # Reading repeats the last frame for about this long.


@dataclass
class LabelledData:
    """One label file, and what belongs to it.

    Attributes:
        labels: What it holds.
        paths: The videos that can be read.
        problems: Those of the labels and videos.
        detections: The entity file of persons and objects.
        keypoints: That of poses, if they are used.
        rules: Which entities the model sees.
        fits_boxes: Whether training will bring detected boxes to the labels' style.
    """

    labels: Labels
    paths: dict[str, Path]
    problems: list[Problem]
    detections: Path
    keypoints: Path | None
    rules: EntityRules = field(default_factory=EntityRules)
    fits_boxes: bool = False

    def frames(self, video: str, numbers: np.ndarray) -> np.ndarray:
        """Indices into the video of the frames that the labels call so."""
        return numbers

    def times(self, video: str) -> np.ndarray:
        """Seconds of all the frames that the labels take a video to have."""
        labelled = self.labels.videos[video]
        regular = np.arange(labelled.num_frames) / DEFAULT_FPS
        return regular if labelled.times is None else labelled.times

    def entities(self, files: EntityFiles, video: str, number: int) -> FrameEntities:
        return files.frame(video, number)


def inspect_labels(opened: OpenedLabels) -> LabelledData:
    """An imported data set or a benchmark of tubes, with the faults of its labels and videos."""
    labels, stored = opened.labels, opened.stored
    paths, problems = {}, []
    for name, video in labels.videos.items():
        try:
            path = opened.copies(name)[0]
            problems += _compare(path, video)
            paths[name] = path
        except (InputError, OSError) as error:
            problems.append(Problem(None, str(error), video=name))
    found = check_labels(labels, stored.places if stored else None) + check_split(labels, paths)
    problems += found if stored else placed(found, opened.file)
    entity_files = opened.root / FILE_NAMES["detections"], opened.root / FILE_NAMES["keypoints"]
    return LabelledData(labels, paths, problems, *entity_files, fits_boxes=stored is not None)


def placed(problems: list[Problem], file: str | Path) -> list[Problem]:
    """The problems of a label file whose rows have no lines."""
    return [problem._replace(place=Place(str(file))) for problem in problems]


def _compare(path: Path, labelled: LabelledVideo) -> list[Problem]:
    info = probe(path)
    size, times = info.size, info.times
    lacking = labelled.num_frames - len(times)
    lengths = f"has {len(times)} frames, and its labels {labelled.num_frames}."
    if lacking > _REPEATED_SECONDS * DEFAULT_FPS:
        raise InputError(f"{path} {lengths} Is it cut short, or at another frame rate?")
    messages = [f"it {lengths} Its last frame stands in for the rest."] * (lacking > 0)
    if size != labelled.size:
        messages.append(f"it is {size} pixels, and its labels {labelled.size}. They are scaled.")
    return [Problem(Place(str(path)), message, Severity.WARNING) for message in messages]
