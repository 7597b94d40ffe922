"""Choose the labels and detections that count, and say what is left out."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from hit_mmaction.errors import InputError
from hit_mmaction.evaluation.protocols import Protocol
from hit_mmaction.structures.actions import ActionBoxes, Labels
from hit_mmaction.structures.grouping import frame_keys, keys_of


class Selection:
    """Detections in the labels' numbering of videos and actions, and the rows to be scored.

    Attributes:
        truth: All of the labels' rows.
        detections: All of the detections' rows; a name that the labels lack becomes -1.
        truth_rows: Indices of the scored rows of ``truth``.
        rows: Indices of the scored rows of ``detections``.
        notes: Sentences for the user on what is left out, or looks wrong.
    """

    def __init__(
        self,
        labels: Labels,
        detections: ActionBoxes,
        protocol: Protocol,
        videos: Sequence[str] | None,
    ) -> None:
        self.truth = truth = labels.boxes
        chosen = set(labels.videos if videos is None else videos)
        if unknown := chosen - set(labels.videos):
            raise InputError(f"The labels have no video {min(unknown)!r}, so it cannot be scored.")
        if labels.timed_videos and not (chosen := set(labels.boxed_videos(chosen))):
            raise InputError(
                "The chosen videos have times and no boxes, so only events can be scored."
            )
        if not (np.isfinite(detections.score).all() and np.isfinite(detections.xyxy).all()):
            raise InputError("Some detections hold NaN or infinity. Check that training converged.")
        video = _renumber("video", detections.video_names, truth.video_names, detections.video)
        action = _renumber("action", detections.action_names, truth.action_names, detections.action)
        self.detections = replace(
            detections,
            video_names=truth.video_names,
            action_names=truth.action_names,
            video=video,
            action=action,
        )
        # The last entry of each mask is for the index -1.
        is_chosen = np.array([*(name in chosen for name in truth.video_names), False])
        unscored = ("", *protocol.ignored_actions)
        is_scored = np.array([*(name not in unscored for name in truth.action_names), False])
        sparse = [video.labelled_frames for video in labels.videos.values()]
        self._is_sparse = np.array([*(frames is not None for frames in sparse), False])
        keys = [keys_of(i, frames) for i, frames in enumerate(sparse) if frames is not None]
        self._labelled = pd.Index(np.unique(np.concatenate([np.zeros(0, int), *keys])))

        self.truth_rows = np.flatnonzero(
            is_chosen[truth.video] & is_scored[truth.action] & (self.places(truth) >= 0)
        )
        if not len(self.truth_rows):
            raise InputError("The chosen videos have no labelled action to score against.")
        self.rows = np.arange(len(detections))
        self.notes: list[str] = []
        others = (
            "other videos, or in those with only times" if labels.timed_videos else "other videos"
        )
        for kept, reason, names, index in (
            (is_chosen[video], f"in {others}", detections.video_names, detections.video),
            (is_scored[action], "of other actions", detections.action_names, detections.action),
        ):
            if len(left_out := self.rows[~kept[self.rows]]):
                example = names[index[left_out[0]]]
                self.keep(kept[self.rows], f"{reason}, such as {example!r}" if example else reason)
        self.keep(self.places(self.detections)[self.rows] >= 0, "in frames that nobody labelled")
        self._note_oddities(labels, is_chosen[:-1])

    def keep(self, kept: np.ndarray, reason: str) -> None:
        """Narrow ``rows`` by a mask over them."""
        if not kept.all():
            self.notes.append(f"Not scored: {(~kept).sum():,} rows {reason}.")
            self.rows = self.rows[kept]

    def places(self, boxes: ActionBoxes) -> np.ndarray:
        """``[N]`` frames, counted so that labelled ones follow each other; -1 for other frames."""
        places = self._labelled.get_indexer(frame_keys(boxes))
        return np.where(self._is_sparse[boxes.video], places, boxes.frame)

    def _note_oddities(self, labels: Labels, is_chosen: np.ndarray) -> None:
        video, frame = self.detections.video[self.rows], self.detections.frame[self.rows]
        if silent := (is_chosen & (np.bincount(video, minlength=len(is_chosen)) == 0)).sum():
            self.notes.append(f"{silent:,} of {is_chosen.sum():,} videos have no detections.")
        lengths = np.array([video.num_frames for video in labels.videos.values()])
        if late := (frame >= lengths[video]).sum():
            self.notes.append(f"{late:,} rows are past their video's end. Frames count from 0.")
        xyxy = self.detections.xyxy
        if inverted := ((xyxy[:, 2] < xyxy[:, 0]) | (xyxy[:, 3] < xyxy[:, 1]))[self.rows].sum():
            self.notes.append(f"{inverted:,} rows have x2 < x1 or y2 < y1. Boxes are two corners.")


def _renumber(
    kind: str, names: Sequence[str], known: Sequence[str], index: np.ndarray
) -> np.ndarray:
    """Turn indices into ``names`` into indices into ``known``, or -1."""
    exact = {name: place for place, name in enumerate(known)}
    loose = {name.strip().casefold(): place for name, place in exact.items()}
    places = [exact.get(name, loose.get(name.strip().casefold(), -1)) for name in names]
    renumbered = np.array(places, int)[index]
    if len(index) and known and renumbered.max() < 0:
        raise InputError(
            f"No {kind} in the detections is in the labels. They have names such as "
            f"{names[index[0]]!r} and {max(known)!r}; name them alike."
        )
    return renumbered
