"""Which labelled frames the actor head learns from."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hit_mmaction.files import digest
from hit_mmaction.perception.actors.head import ActorHead, video_key
from hit_mmaction.perception.looking import is_due
from hit_mmaction.structures.actions import ActionBoxes, Labels
from hit_mmaction.structures.grouping import group_rows
from hit_mmaction.video.frames import Frame

NUM_FOLDS = 4
_SPACING = 6  # Frames that are closer together teach the same.
_GOLDEN = (5**0.5 - 1) / 2

Choice = tuple[str, int]  # a video and a frame


@dataclass(frozen=True)
class Lessons:
    """What to learn from.

    Attributes:
        labels: Only the videos in ``folds`` are looked at.
        folds: The training videos, dealt so that no two folds share footage or a subject.
        start: A head to go on from.
    """

    labels: Labels
    folds: Sequence[Sequence[str]]
    start: ActorHead | None = None

    @cached_property
    def boxes(self) -> dict[str, ActionBoxes]:
        """Each training video's."""
        boxes = self.labels.boxes
        rows = {boxes.video_names[boxes.video[r[0]]]: r for r in group_rows(boxes.video)}
        return {v: boxes.take(rows.get(v, slice(0))) for fold in self.folds for v in fold}

    @property
    def identity(self) -> str:
        """It differs whenever what is learnt could."""
        content = hashlib.sha256()
        for video, boxes in self.boxes.items():
            for values in (self._labelled(video), boxes.frame, boxes.xyxy, boxes.action):
                content.update(np.ascontiguousarray(values).data)
        return digest(content.hexdigest(), self.folds, self.start and self.start.digest)

    def choose(self, with_people: int, without: int) -> tuple[list[Choice], list[Choice]]:
        """Up to so many frames with a box, and so many that are labelled as having none.

        Each action of each video gets an equal share, spread over its length. So it does in the
        first few of either list.
        """
        shown = [
            (video, boxes.frame[rows])
            for video, boxes in self.boxes.items()
            for rows in group_rows(boxes.action)
        ]
        empty = [(v, np.setdiff1d(self._labelled(v), b.frame)) for v, b in self.boxes.items()]
        return _in_turns(shown, with_people), _in_turns(empty, without)

    def at_looks(
        self, video: str, chosen: Iterable[int], frames: Iterable[Frame], every: int | None
    ) -> Iterator[Frame]:
        """The chosen frames, each put off until perception's next look if labels go on so far."""
        waiting, labelled = sorted(chosen, reverse=True), set(self._labelled(video).tolist())
        last = None
        for frame in frames:
            frame = frame.following(last)
            if last is None or frame.after_gap or is_due(frame, last, every):
                last = frame
            is_fit = frame.index in labelled and (last is frame or frame.index + 1 not in labelled)
            if is_fit and waiting[-1] <= frame.index:
                yield frame
                if not (waiting := [index for index in waiting if index > frame.index]):
                    return

    def people(self, video: str, frame: int) -> np.ndarray:
        """``[N, 5]`` each labelled person's box in fractions of the frame, and whether they act."""
        boxes = self.boxes[video].take(self.boxes[video].frame == frame)
        xyxy, person = np.unique(boxes.xyxy, axis=0, return_inverse=True)
        xyxy = (xyxy / np.tile(self.labels.videos[video].size, 2)).clip(0, 1)
        rows = np.column_stack([xyxy, np.isin(np.arange(len(xyxy)), person[boxes.action >= 0])])
        return rows[(xyxy[:, 2:] > xyxy[:, :2]).all(1)].astype(np.float32)

    def people_nearest_to(self, video: str, frame: int) -> np.ndarray:
        """``people`` of the nearest frame that has any."""
        frames = self.boxes[video].frame
        return self.people(video, frames[abs(frames - frame).argmin()] if len(frames) else frame)

    def _labelled(self, video: str) -> np.ndarray:
        about = self.labels.videos[video]
        everything = about.labelled_frames is None
        return np.arange(about.num_frames) if everything else np.asarray(about.labelled_frames)


def folds_as_before(
    folds: Sequence[Sequence[str]], groups: Mapping[str, str], start: ActorHead
) -> list[tuple[str, ...]]:
    """Move each group that an earlier head knows to the fold whose network never saw it."""
    dealt = {video: number for number, fold in enumerate(folds) for video in fold}
    earlier = {video: start.card.folds.get(video_key(video)) for video in dealt}
    kept = {groups[video]: fold for video, fold in earlier.items() if fold is not None}
    dealt = {video: kept.get(groups[video], number) for video, number in dealt.items()}
    count = max(dealt.values(), default=0) + 1
    return [tuple(video for video in dealt if dealt[video] == fold) for fold in range(count)]


def _in_turns(groups: Sequence[tuple[str, np.ndarray]], count: int) -> list[Choice]:
    """One frame of each group, then a second, and so on."""
    random = np.random.default_rng(0)
    turns = []
    for video, frames in groups:
        frames = frames[np.unique(frames // _SPACING, return_index=True)[1]]
        # However few are taken in this order, they are evenly spread.
        offset = random.random()
        order = np.argsort((np.arange(len(frames)) * _GOLDEN + offset) % 1)[:count]
        turns += [(turn + offset, video, int(frames[row])) for turn, row in enumerate(order)]
    return list(dict.fromkeys((video, frame) for _, video, frame in sorted(turns)))[:count]
