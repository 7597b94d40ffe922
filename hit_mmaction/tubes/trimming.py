"""Cut people's tracks into action tubes."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from hit_mmaction.structures.actions import ActionBoxes
from hit_mmaction.tubes.timeline import Timeline, moving_mean, timelines
from hit_mmaction.tubes.tracking import MAX_GAP

_ALONG_ROWS = [[0, 0, 0], [1, 1, 1], [0, 0, 0]]


def make_tubes(
    tracked: ActionBoxes, *, level: float = 0.4, min_pause: int = 8, min_length: int = 15
) -> ActionBoxes:
    """Fill each track's gaps, and keep for each action the stretches where it goes on.

    The rule compares a score only with its own peak on that track, so it needs no calibration,
    and a weak action still gives a tube, with a low score. Defaults suit 25 to 30 frames/s.

    Args:
        tracked: Detections whose tracks are people.
        level: An action goes on while its smoothed score is at least this fraction of its peak.
            0 turns trimming off.
        min_pause: A dip below that level is cut out only if it falls short by as much as this
            many frames of score 0 would. It is also the width of the smoothing.
        min_length: Tubes of fewer frames are dropped, unless they span half of the frames from
            their video's first detection to its last.

    Returns:
        A row for every frame of every tube. Each tube has its own track number in its video.
    """
    spans = _detected_spans(tracked)
    tube_counts = np.zeros(len(tracked.video_names), int)
    pieces = []
    for line in timelines(tracked):
        video = tracked.video[line.rows[0]]
        shortest = min(min_length, spans[video] / 2)
        for seen in np.split(
            np.arange(len(line.frames)), np.flatnonzero(np.diff(line.frames) > MAX_GAP) + 1
        ):
            frames = np.arange(line.frames[seen[0]], line.frames[seen[-1]] + 1)
            if len(frames) < shortest:
                continue
            xyxy, scores = _interpolate(line, seen, frames)
            smooth = moving_mean(frames, scores, min_pause).T
            tube = _number_tubes(_is_active(smooth, level, min_pause), shortest)
            column, time = np.nonzero(tube)
            pieces.append(
                dict(
                    video=np.full(len(time), video),
                    frame=frames[time],
                    track=tube[column, time] - 1 + tube_counts[video],
                    xyxy=xyxy[time],
                    action=line.actions[column],
                    score=scores[time, column],
                )
            )
            tube_counts[video] += tube.max()
    if not pieces:
        return tracked.take(slice(0))
    columns: dict = {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}
    return replace(tracked, **columns)


def _detected_spans(boxes: ActionBoxes) -> np.ndarray:
    """For each video, the number of frames from its first row to its last."""
    last = np.zeros(len(boxes.video_names), boxes.frame.dtype)
    np.maximum.at(last, boxes.video, boxes.frame)
    first = last.copy()
    np.minimum.at(first, boxes.video, boxes.frame)
    return last - first + 1


def _interpolate(line: Timeline, seen: np.ndarray, frames: np.ndarray) -> list[np.ndarray]:
    """Boxes and scores at ``frames``, linear between the timeline's entries ``seen``."""
    place = np.interp(frames, line.frames[seen], seen)
    before, after, weight = place.astype(int), np.ceil(place).astype(int), place[:, None] % 1
    return [
        values[before] + weight * (values[after] - values[before])
        for values in (line.xyxy, line.scores)
    ]


def _is_active(scores: np.ndarray, level: float, min_pause: int) -> np.ndarray:
    """``[A, T]`` mask of where each action goes on, from its smoothed scores."""
    threshold = level * scores.max(1, keepdims=True)
    shortfall = 1 - np.divide(scores, threshold, out=np.ones_like(scores), where=threshold > 0)
    dip, _ = ndimage.label(shortfall > 0, _ALONG_ROWS)
    depth = np.bincount(dip.ravel(), shortfall.ravel())
    return (dip == 0) | (depth[dip] < min_pause)


def _number_tubes(active: np.ndarray, shortest: float) -> np.ndarray:
    """Number from 1 the runs of an ``[A, T]`` mask that are long enough; 0 elsewhere."""
    run, _ = ndimage.label(active, _ALONG_ROWS)
    return ndimage.label(active & (np.bincount(run.ravel())[run] >= shortest), _ALONG_ROWS)[0]
