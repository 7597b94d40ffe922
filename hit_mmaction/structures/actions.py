"""Who does what in which frame: the one table that holds labels and results alike."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from hit_mmaction.structures.gaps import is_gap

NO_TRACK = NO_ACTION = -1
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


def _no_rows() -> np.ndarray:
    return np.zeros(0, np.int64)


@dataclass(frozen=True)
class TimedActions:
    """``N`` spans of frames in which somebody does an action, with no box to say who.

    Two that overlap and have the same action are two persons.

    Attributes:
        video: ``[N]`` indices into the labels' videos.
        action: ``[N]`` indices into their actions.
        first: ``[N]`` frames from 0.
        stop: ``[N]`` one past each span's last frame.
    """

    video: np.ndarray = field(default_factory=_no_rows)
    action: np.ndarray = field(default_factory=_no_rows)
    first: np.ndarray = field(default_factory=_no_rows)
    stop: np.ndarray = field(default_factory=_no_rows)

    def __len__(self) -> int:
        return len(self.video)

    def take(self, rows: np.ndarray | slice) -> "TimedActions":
        """The rows that a mask, indices or a slice choose."""
        return TimedActions(*(column[rows] for column in vars(self).values()))

    def rows(self) -> list[list[int]]:
        """Each span's video, action, first frame and stop."""
        return np.column_stack([*vars(self).values()]).tolist()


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
        only_boxed: The labels speak only of the persons who have a box, as corrections do. Anybody
            else is neither trained on nor scored, also in a labelled frame.
    """

    num_frames: int
    size: tuple[int, int]
    labelled_frames: np.ndarray | None = None
    times: np.ndarray | None = None
    only_boxed: bool = False

    def periods(self) -> np.ndarray:
        """``[num_frames]`` seconds for which each frame lasts, without jumps of the clock."""
        if self.times is None or self.num_frames < 2:
            return np.full(self.num_frames, 1 / ASSUMED_FPS)
        usual = float(np.median(steps := np.diff(self.times)))
        return np.append(np.where(is_gap(steps, usual), usual, steps), usual)


@dataclass(frozen=True)
class Labels:
    """The truth about a set of videos.

    Attributes:
        boxes: Every labelled action. Its ``video_names`` are the keys of ``videos``, in order.
        videos: Each video by name, those without any action too.
        subsets: Video names by subset, such as ``"train"`` and ``"test"``.
        groups: By video name, the subject or footage that it shows, which a split keeps on one
            side. It is empty where the labels do not say.
        timed: Actions that have times and no boxes. In a video that has any, they are all of its
            actions, and a box only says who does one.
    """

    boxes: ActionBoxes
    videos: dict[str, LabelledVideo]
    subsets: dict[str, tuple[str, ...]] = field(default_factory=dict)
    groups: dict[str, str] = field(default_factory=dict)
    timed: TimedActions = field(default_factory=TimedActions)

    @cached_property
    def timed_videos(self) -> dict[str, TimedActions]:
        """The videos that are labelled with times, each with its spans.

        A corrected video is among them even if all its events were rejected, as its boxes are a
        model's own.
        """
        timed = self.timed.take(np.argsort(self.timed.video, kind="stable"))
        videos, starts, counts = np.unique(timed.video, return_index=True, return_counts=True)
        parts = map(timed.take, map(slice, starts, starts + counts))
        corrected = {name: TimedActions() for name, own in self.videos.items() if own.only_boxed}
        names = (self.boxes.video_names[at] for at in videos)
        return corrected | dict(zip(names, parts, strict=True))

    def boxed_videos(self, videos: Iterable[str]) -> list[str]:
        """Those of some videos on which boxes can be learnt and scored.

        That is none of them, unless one has a box with an action.
        """
        videos = list(videos)
        boxed = [name for name in videos if name not in self.timed_videos]
        acted = {
            self.boxes.video_names[at] for at in np.unique(self.boxes.video[self.boxes.action >= 0])
        }
        return boxed if acted.intersection(boxed) else []
