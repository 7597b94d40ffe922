"""Group a table's rows by the values in some of its columns."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hit_mmaction.structures.actions import ActionBoxes

_FRAME_BITS = 32


def group_ids(*columns: np.ndarray) -> np.ndarray:
    """Number the distinct rows of some ``[N]`` columns from 0, in order of appearance."""
    ids, _ = pd.factorize(columns[0])
    for column in columns[1:]:
        codes, values = pd.factorize(column)
        ids, _ = pd.factorize(ids * len(values) + codes)
    return ids


def first_rows(ids: np.ndarray) -> np.ndarray:
    """Where each distinct value of ``[N]`` ids first appears, by rising value."""
    return np.unique(ids, return_index=True)[1]


def group_rows(*columns: np.ndarray) -> list[np.ndarray]:
    """The row indices of each group, with both groups and rows in order of appearance."""
    ids = group_ids(*columns)
    return np.split(np.argsort(ids, kind="stable"), np.bincount(ids).cumsum())[:-1]


def keys_of(video: ArrayLike, frame: np.ndarray) -> np.ndarray:
    """One integer for each pair of a video's index and a frame, which sorts as the pairs do."""
    return (np.asarray(video, np.int64) << _FRAME_BITS) + np.asarray(frame, np.int64)


def frame_keys(boxes: ActionBoxes) -> np.ndarray:
    """``[N]`` integers that are equal for rows with the same video and frame."""
    return keys_of(boxes.video, boxes.frame)
