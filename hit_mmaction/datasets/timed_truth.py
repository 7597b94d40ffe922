"""What a video's times say of one keyframe, and how much of them passes with nobody in view."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from hit_mmaction.datasets.scenes import EntityRules, FrameTruth
from hit_mmaction.perception.entity_files import EntityFiles
from hit_mmaction.structures.actions import NO_TRACK, ActionBoxes, Labels
from hit_mmaction.structures.boxes import match_boxes

_SAME_PERSON_IOU = 0.3


class TimedTruth:
    """The truth about a video that is labelled with times.

    A box inside a span says who does it: the tracked person under that box, for as long as their
    track goes on. Otherwise it is only known that somebody does.

    Args:
        labels: They have this video among their ``timed_videos``.
        video: Its name.
        boxes: Its own rows of the labels' boxes.
        files: Its entities.
        rules: Which of them count.
    """

    def __init__(
        self, labels: Labels, video: str, boxes: ActionBoxes, files: EntityFiles, rules: EntityRules
    ) -> None:
        self._spans, self._boxes = labels.timed_videos[video], boxes
        self._video, self._files, self._rules = video, files, rules
        self._scale = np.tile(np.divide(files.size(video), labels.videos[video].size), 2)

    def at(self, frame: int) -> FrameTruth:
        spans = self._spans.take((self._spans.first <= frame) & (frame < self._spans.stop))
        somebody = np.bincount(spans.action, minlength=len(self._boxes.action_names))
        if not len(self._boxes) or not len(spans):
            return FrameTruth(
                np.zeros((0, 4), np.float32), np.zeros((0, len(somebody)), bool), somebody
            )
        xyxy, tracks = self._persons(frame)
        targets = np.zeros((len(tracks), len(somebody)), bool)
        for _, action, first, stop in spans.rows():
            targets[:, action] |= np.isin(tracks, self._pointed_at(action, first, stop, frame))
        known = targets.any(1)
        return FrameTruth(xyxy[known], targets[known], (somebody - targets.sum(0)).clip(0))

    def _pointed_at(self, action: int, first: int, stop: int, frame: int) -> np.ndarray:
        """The tracks under those of a span's boxes that are nearest in time to a frame."""
        boxes = self._boxes
        boxes = boxes.take((boxes.action == action) & (boxes.frame >= first) & (boxes.frame < stop))
        if not len(boxes):
            return np.zeros(0, int)
        nearest = int(boxes.frame[abs(boxes.frame - frame).argmin()])
        xyxy, tracks = self._persons(nearest)
        drawn = boxes.xyxy[boxes.frame == nearest] * self._scale
        tracks = tracks[match_boxes(xyxy, drawn, _SAME_PERSON_IOU)[0]]
        return tracks[tracks != NO_TRACK]

    def _persons(self, frame: int) -> tuple[np.ndarray, np.ndarray]:
        found = self._files.frame(self._video, frame)
        persons = self._rules.persons(found, self._files.size(self._video))
        return persons.xyxy, persons.track


class LabelledTime(NamedTuple):
    """An action's labelled seconds, those with nobody found, and the video with most of these."""

    seconds: float
    nobody: float
    worst_video: str


def time_with_nobody(
    labels: Labels, videos: Iterable[str], files: EntityFiles, rules: EntityRules
) -> dict[str, LabelledTime]:
    """For each action with times in these videos. No model can learn or find it in that time."""
    by_action: dict[int, list[tuple[float, float, str]]] = {}
    for video in filter(labels.timed_videos.__contains__, videos):
        periods = labels.videos[video].periods()
        going_on = np.zeros((len(labels.boxes.action_names), len(periods)), bool)
        for _, action, first, stop in labels.timed_videos[video].rows():
            going_on[action, first:stop] = True
        empty = np.zeros(len(periods), bool)
        for frame in np.flatnonzero(going_on.any(0)).tolist():
            scores = files.frame(video, frame).persons[:, 4]
            empty[frame] = not (scores >= rules.min_person_score).any()
        for action in np.flatnonzero(going_on.any(1)).tolist():
            seconds = periods[going_on[action]].sum(), periods[going_on[action] & empty].sum()
            by_action.setdefault(action, []).append((*seconds, video))
    return {
        labels.boxes.action_names[action]: LabelledTime(
            float(sum(row[0] for row in rows)),
            float(sum(row[1] for row in rows)),
            max(rows, key=lambda row: row[1])[2],
        )
        for action, rows in sorted(by_action.items())
    }
