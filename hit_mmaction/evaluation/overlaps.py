"""Which boxes, or which tubes, overlap and by how much."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array

from hit_mmaction.evaluation.protocols import TubeRules
from hit_mmaction.structures.actions import ActionBoxes
from hit_mmaction.structures.boxes import box_iou
from hit_mmaction.structures.grouping import first_rows, group_ids

_PAIRS_AT_ONCE = 2**16


class Overlaps(NamedTuple):
    """``K`` pairs that overlap, as ``[K]`` indices into two collections and ``[K]`` IoUs."""

    first: np.ndarray
    second: np.ndarray
    iou: np.ndarray

    def take(self, pairs: np.ndarray) -> "Overlaps":
        """The pairs that a mask or indices choose."""
        return Overlaps(*(column[pairs] for column in self))


@dataclass(frozen=True)
class Tubes:
    """``N`` rows that make up ``M`` tubes.

    Attributes:
        boxes: The rows.
        tube: ``[N]`` the tube of each row.
        head: ``[M]`` each tube's first row.
        start: ``[M]`` first frames.
        end: ``[M]`` last frames.
        score: ``[M]`` mean scores.
    """

    boxes: ActionBoxes
    tube: np.ndarray
    head: np.ndarray
    start: np.ndarray
    end: np.ndarray
    score: np.ndarray


def gather_tubes(boxes: ActionBoxes, *, split_at_gaps: bool) -> Tubes:
    """Make a tube of the rows with the same video, track and action, or of each unbroken run."""
    tube = group_ids(boxes.video, boxes.track, boxes.action)
    if split_at_gaps:
        order = np.lexsort((boxes.frame, tube))
        starts = np.diff(tube[order], prepend=-1) != 0
        tube[order] = (starts | (np.diff(boxes.frame[order], prepend=0) > 1)).cumsum() - 1
    head = first_rows(tube)
    start, end = boxes.frame[head], boxes.frame[head]
    np.minimum.at(start, tube, boxes.frame)
    np.maximum.at(end, tube, boxes.frame)
    return Tubes(boxes, tube, head, start, end, np.bincount(tube, boxes.score) / np.bincount(tube))


def box_overlaps(first: ActionBoxes, second: ActionBoxes, extra_pixel: int) -> Overlaps:
    """The rows that overlap and have the same video, frame and action."""
    columns = [(boxes.video, boxes.frame, boxes.action) for boxes in (second, first)]
    groups = group_ids(*map(np.concatenate, zip(*columns, strict=True)))
    second_group, first_group = np.split(groups, [len(second)])
    by_group = np.argsort(second_group, kind="stable")
    sizes = np.bincount(second_group, minlength=groups.max(initial=0) + 1)
    rows = np.flatnonzero(sizes[first_group])
    counts, starts = sizes[first_group[rows]], (sizes.cumsum() - sizes)[first_group[rows]]

    found = []
    for part in np.array_split(np.arange(len(rows)), counts.sum() // _PAIRS_AT_ONCE + 1):
        count = counts[part]
        left = np.repeat(rows[part], count)
        right = by_group[
            np.repeat(starts[part] - count.cumsum() + count, count) + np.arange(len(left))
        ]
        iou = box_iou(first.xyxy[left], second.xyxy[right], extra_pixel=extra_pixel)
        found.append(Overlaps(left, right, iou).take(iou > 0))
    return Overlaps(*map(np.concatenate, zip(*found, strict=True)))


def tube_overlaps(first: Tubes, second: Tubes, rules: TubeRules) -> Overlaps:
    """The tubes that overlap: mean box IoU over their shared span, times temporal IoU.

    A frame of that span in which either has no box counts as 0.
    """
    rows = box_overlaps(first.boxes, second.boxes, rules.extra_pixel)
    sums = coo_array(
        (rows.iou.astype(float), (first.tube[rows.first], second.tube[rows.second])),
        shape=(len(first.head) + 1, len(second.head) + 1),
    )
    sums = sums.tocsr().tocoo()  # adds up each pair's frames
    starts = np.stack([first.start[sums.row], second.start[sums.col]])
    ends = np.stack([first.end[sums.row], second.end[sums.col]])
    shared, whole = ends.min(0) - starts.max(0), ends.max(0) - starts.min(0)
    temporal = np.divide(
        shared + rules.extra_frame,
        whole + rules.extra_frame,
        out=np.ones(len(whole)),
        where=whole > 0,
    )
    return Overlaps(sums.row, sums.col, sums.data / (shared + 1) * temporal)
