"""Follow each person through a video, whatever they do."""

from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from hit_mmaction.structures.actions import ActionBoxes
from hit_mmaction.structures.boxes import grow_boxes, pairwise_iou
from hit_mmaction.structures.grouping import first_rows, group_ids, group_rows

MAX_GAP = 300  # frames, past which nothing is linked or interpolated however rare keyframes are
_PATIENCE = 15  # frames that a track waits for its person
_PATIENCE_IN_KEYFRAMES = 3
_MARGIN = 0.25  # Boxes are compared grown by this on each side, so that fast ones still overlap.
_MIN_IOU = 0.2
# Variances for each frame, in units of the variance of a detected box's position.
_START_SPEED_VARIANCE = 1.0
_ACCELERATION_VARIANCE = 0.01
_DRIFT_VARIANCE = 0.5

_TRACK = np.dtype(
    [
        ("number", int),
        ("frame", int),  # when last seen, which is when the fields below hold
        ("box", float, 4),
        ("velocity", float, 2),
        ("covariance", float, (2, 2)),  # of position and velocity, alike for x and y
        ("evidence", float),  # the sum of its scores, the older ones fading
    ]
)
_FADING = 0.9


class Tracker:
    """Number the people of one video, frame by frame, with a constant-velocity Kalman filter each.

    Args:
        step: The usual number of frames from one keyframe to the next.
    """

    def __init__(self, step: int = 1) -> None:
        self._patience = min(max(_PATIENCE, _PATIENCE_IN_KEYFRAMES * step), MAX_GAP)
        self._tracks = np.zeros(0, _TRACK)
        self._count = 0

    def update(self, frame: int, boxes: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Give ``[P]`` track numbers to a later frame's ``[P, 4]`` xyxy boxes and their scores."""
        tracks = self._tracks[frame - self._tracks["frame"] <= self._patience]
        elapsed = frame - tracks["frame"]
        expected = tracks["box"] + np.tile(tracks["velocity"], 2) * elapsed[:, None]
        seen, found = _assign(expected, tracks["evidence"] * _FADING**elapsed, boxes, scores)
        tracks[seen] = _correct(tracks[seen], frame, expected[seen], boxes[found], scores[found])

        numbers = np.full(len(boxes), -1)
        numbers[found] = tracks["number"][seen]
        if (unknown := numbers < 0).any():
            new = np.zeros(unknown.sum(), _TRACK)
            numbers[unknown] = new["number"] = self._count + np.arange(len(new))
            new["frame"], new["box"], new["evidence"] = frame, boxes[unknown], scores[unknown]
            new["covariance"] = np.diag([1, _START_SPEED_VARIANCE])
            tracks = np.concatenate([tracks, new])
            self._count += len(new)
        self._tracks = tracks
        return numbers


def link_tracks(detections: ActionBoxes) -> ActionBoxes:
    """The same rows, with a track number for each person, from 0 in each video.

    Rows with the same video, frame and box are one person. Keyframes may be several frames apart.
    """
    person = group_ids(detections.video, detections.frame, *detections.xyxy.T)
    people = detections.take(first_rows(person))
    best_score = np.zeros(len(people))
    np.maximum.at(best_score, person, detections.score.astype(float))
    track = np.zeros(len(people), int)
    for rows in group_rows(people.video):
        rows = rows[np.argsort(people.frame[rows], kind="stable")]
        frames, starts = np.unique(people.frame[rows], return_index=True)
        tracker = Tracker(int(np.median(np.diff(frames))) if len(frames) > 1 else 1)
        for frame, present in zip(frames.tolist(), np.split(rows, starts[1:]), strict=True):
            track[present] = tracker.update(frame, people.xyxy[present], best_score[present])
    return replace(detections, track=track[person])


def _assign(
    expected: np.ndarray, evidence: np.ndarray, boxes: np.ndarray, scores: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Pair tracks with boxes one to one, as indices into each."""
    iou = pairwise_iou(grow_boxes(expected, _MARGIN), grow_boxes(boxes.astype(float), _MARGIN))
    # Where overlap leaves doubt, as with two boxes on one person, strong goes with strong.
    strength = np.outer(evidence, scores).clip(1e-12) ** 0.1
    near = iou >= _MIN_IOU
    seen, found = linear_sum_assignment(near * iou * strength, maximize=True)
    return seen[near[seen, found]], found[near[seen, found]]


def _correct(
    tracks: np.ndarray, frame: int, expected: np.ndarray, boxes: np.ndarray, scores: np.ndarray
) -> np.ndarray:
    """Bring tracks up to a frame in which they were found."""
    elapsed = frame - tracks["frame"]
    time = elapsed[:, None, None].astype(float)
    motion = np.eye(2) + time * [[0, 1], [0, 0]]
    covariance = motion @ tracks["covariance"] @ motion.mT
    covariance += _ACCELERATION_VARIANCE * time ** [[3, 2], [2, 1]] / [[3, 2], [2, 1]]
    covariance[:, 0, 0] += _DRIFT_VARIANCE * elapsed
    gain = covariance[:, 0] / (covariance[:, 0, :1] + 1)  # [tracks, 2]
    error = boxes - expected
    tracks["box"] = expected + gain[:, :1] * error
    tracks["velocity"] += gain[:, 1:] * (error[:, :2] + error[:, 2:]) / 2
    tracks["covariance"] = covariance - gain[:, :, None] * covariance[:, :1]
    tracks["evidence"] = tracks["evidence"] * _FADING**elapsed + scores
    tracks["frame"] = frame
    return tracks
