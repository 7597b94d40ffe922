"""Who does what in which frame: the one table that holds labels and results alike."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

NO_TRACK = -1
ASSUMED_FPS = 30.0  # for rows that have frames and no times
MIN_SCORE = 0.001  # Results leave out rows below it, which are most of them.


@dataclass(frozen=True)
class ActionBoxes:
    """``N`` rows, each one action of one person in one frame.

    A person who does several things has a row for each, with the same box. In labels and in
    tubes, rows with the same video, track and action are one tube.

    Attributes:
        video_names: What ``video`` indexes.
        action_names: What ``action`` indexes. AVA's label ``n`` has index ``n - 1``.
        video: ``[N]`` integers.
        frame: ``[N]`` integers: frames from 0, or on AVA the keyframe's second.
        track: ``[N]`` integers, or ``NO_TRACK``.
        xyxy: ``[N, 4]`` in pixels, or on AVA in fractions of the frame.
        action: ``[N]`` integers.
        score: ``[N]``; 1 for labels.
        time: ``[N]`` seconds. Results that have them are a model's own, whose tracks are people
            and are yet to be cut into tubes.
    """

    video_names: tuple[str, ...]
    action_names: tuple[str, ...]
    video: np.ndarray
    frame: np.ndarray
    track: np.ndarray
    xyxy: np.ndarray
    action: np.ndarray
    score: np.ndarray
    time: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.frame)

    def take(self, rows: np.ndarray | slice) -> "ActionBoxes":
        """The rows that a mask, indices or a slice choose."""
        return replace(self, **{name: getattr(self, name)[rows] for name in self._columns()})

    def seconds(self) -> np.ndarray:
        """``[N]`` times, which are taken from the frames where there are none."""
        return self.frame / ASSUMED_FPS if self.time is None else self.time

    @staticmethod
    def join(parts: Sequence["ActionBoxes"]) -> "ActionBoxes":
        """The rows of one or more tables that have the same names."""
        columns: dict = {
            name: np.concatenate([getattr(part, name) for part in parts])
            for name in parts[0]._columns()
        }
        return replace(parts[0], **columns)

    def _columns(self) -> tuple[str, ...]:
        timed = () if self.time is None else ("time",)
        return ("video", "frame", "track", "xyxy", "action", "score", *timed)


@dataclass(frozen=True)
class LabelledVideo:
    """What the labels say of a video.

    Attributes:
        num_frames: Its length.
        size: Width and height in pixels, to which its boxes refer.
        labelled_frames: Sorted frames that somebody looked at, with or without an action in them.
            None means all of them. Other frames are neither trained on nor scored.
        times: ``[num_frames]`` seconds from the first frame. None means that the frames come at
            the model's own rate, as a benchmark's do.
    """

    num_frames: int
    size: tuple[int, int]
    labelled_frames: np.ndarray | None = None
    times: np.ndarray | None = None


@dataclass(frozen=True)
class Labels:
    """The truth about a set of videos.

    Attributes:
        boxes: Every labelled action. Its ``video_names`` are the keys of ``videos``, in order.
        videos: Each video by name, those without any action too.
        subsets: Video names by subset, such as ``"train"`` and ``"test"``.
        groups: By video name, the subject or footage that it shows, which a split keeps on one
            side. It is empty where the labels do not say.
    """

    boxes: ActionBoxes
    videos: dict[str, LabelledVideo]
    subsets: dict[str, tuple[str, ...]] = field(default_factory=dict)
    groups: dict[str, str] = field(default_factory=dict)
