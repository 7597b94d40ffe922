"""Bring a detector's person boxes to the style of a data set's labels.

People draw boxes looser or tighter than a detector does, most of all around small figures. The
difference is regular enough for a linear rule in the box's log width and height.
"""

from collections.abc import Sequence

import numpy as np

from hit_mmaction.perception.entity_files import EntityFiles
from hit_mmaction.structures.actions import Labels
from hit_mmaction.structures.boxes import match_boxes
from hit_mmaction.structures.grouping import frame_keys, group_rows

# [3][4]: from 1, log width and log height to the centre's shift and the log growth of the sides.
BoxFit = list[list[float]]

_FRAMES = 3000
_SAME_PERSON_IOU = 0.15
_RIDGE = 5.0  # With few examples, boxes stay nearly as they are.


def fit_boxes(
    labels: Labels, videos: Sequence[str], files: EntityFiles, min_score: float
) -> BoxFit:
    """The rule for these videos, from their detections of at least ``min_score``."""
    boxes = labels.boxes
    usable = set(videos) & set(files.videos)
    boxes = boxes.take(np.array([name in usable for name in boxes.video_names], bool)[boxes.video])
    boxes = boxes.take(np.argsort(frame_keys(boxes), kind="stable"))
    frames = group_rows(boxes.video, boxes.frame)
    inputs, changes = [np.zeros((0, 3))], [np.zeros((0, 4))]
    for rows in frames[:: len(frames) // _FRAMES + 1]:
        video = boxes.video_names[boxes.video[rows[0]]]
        size = files.size(video)
        scale = np.tile(np.divide(size, labels.videos[video].size), 2)
        drawn = np.unique(boxes.xyxy[rows], axis=0) * scale
        found = files.frame(video, int(boxes.frame[rows[0]])).persons
        found = found[found[:, 4] >= min_score, :4]
        first, second = match_boxes(found, drawn, _SAME_PERSON_IOU)
        (centre, sides), (goal, goal_sides) = _shape(found[first]), _shape(drawn[second])
        inputs.append(_inputs(sides, size))
        changes.append(np.hstack([(goal - centre) / sides, np.log(goal_sides / sides)]))
    x, y = np.vstack(inputs), np.vstack(changes)
    return np.linalg.solve(x.T @ x + _RIDGE * np.eye(3), x.T @ y).round(3).tolist()


def fitted(boxes: np.ndarray, fit: BoxFit, size: tuple[int, int]) -> np.ndarray:
    """``[N, 4]`` detected boxes as they would have been drawn, within a frame of this size."""
    centre, sides = _shape(boxes)
    shift, growth = np.hsplit(_inputs(sides, size) @ np.array(fit), 2)
    centre, half = centre + shift * sides, sides * np.exp(growth) / 2
    return np.hstack([centre - half, centre + half]).clip(0, size * 2).astype(np.float32)


def _shape(boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return (boxes[:, :2] + boxes[:, 2:]) / 2, np.maximum(boxes[:, 2:] - boxes[:, :2], 1)


def _inputs(sides: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    # Adding 1 makes the logs 0 for a side of about a third of the frame's shorter side.
    return np.column_stack([np.ones(len(sides)), np.log(sides / min(size)) + 1])
