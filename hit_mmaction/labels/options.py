"""What the user can say where label files leave a doubt."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class ImportOptions:
    """The options of ``hit import``. None and empty mean "infer it".

    Attributes:
        label_map: AVA's names for its label numbers.
        actions_from: The CVAT or VIA attributes that hold actions.
        first_frame: What a CSV, or a VIA image's name, calls a video's first frame.
        labels_fps: The rate of the copy or the stills whose frames the labels count, or "video".
        fps: The rate of frame folders and raw streams.
        merge: Files that label the same persons add to each other.
        start_second: What a CSV calls the time of a video's first frame.
        labelled_frames: Whether the labels cover all frames, or only those with a row or in a span.
        negatives: Videos, or folders of them, in which none of the actions happens.
        test_fraction: The share of the videos to test on.
        test_videos: A file that names the videos to test on, one a line.
        group_by: A column, a pattern for names, "folder", "none" or "auto".
        new_split: Forget the split of an earlier import.
    """

    label_map: Path | None = None
    actions_from: Sequence[str] = ()
    first_frame: int | None = None
    labels_fps: float | Literal["video"] | None = None
    fps: float | None = None
    merge: bool = False
    start_second: float | None = None
    labelled_frames: Literal["all", "listed"] | None = None
    negatives: Sequence[Path] = ()
    test_fraction: float = 0.2
    test_videos: Path | None = None
    group_by: str | None = None
    new_split: bool = False
