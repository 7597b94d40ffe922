"""One person's boxes and scores over time, and their smoothing."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hit_mmaction.structures.actions import NO_TRACK, ActionBoxes
from hit_mmaction.structures.grouping import group_rows


@dataclass(frozen=True)
class Timeline:
    """A track's ``R`` rows, as a table of ``T`` frames by ``A`` actions.

    Attributes:
        rows: ``[R]`` indices into the detections.
        frames: ``[T]`` rising frames in which the person was seen.
        actions: ``[A]`` actions that have a row.
        xyxy: ``[T, 4]``.
        scores: ``[T, A]``; 0 where there is no row, since rows with tiny scores are left out.
    """

    rows: np.ndarray
    frames: np.ndarray
    actions: np.ndarray
    xyxy: np.ndarray
    scores: np.ndarray


def timelines(tracked: ActionBoxes) -> Iterator[Timeline]:
    """The timeline of each track of each video."""
    if (tracked.track == NO_TRACK).any():
        raise ValueError("Some rows have no track. Call link_tracks first.")
    for rows in group_rows(tracked.video, tracked.track):
        frames, first, time = np.unique(tracked.frame[rows], return_index=True, return_inverse=True)
        actions, column = np.unique(tracked.action[rows], return_inverse=True)
        scores = np.zeros((len(frames), len(actions)))
        scores[time, column] = tracked.score[rows]
        yield Timeline(rows, frames, actions, tracked.xyxy[rows[first]], scores)


def moving_mean(frames: np.ndarray, scores: np.ndarray, window: int) -> np.ndarray:
    """Average ``[T, A]`` scores over those of ``[T]`` rising frames within ``window // 2``."""
    start = np.searchsorted(frames, frames - window // 2)
    stop = np.searchsorted(frames, frames + window // 2, side="right")
    sums = np.concatenate([np.zeros_like(scores[:1]), scores.cumsum(0)])
    return (sums[stop] - sums[start]) / (stop - start)[:, None]
