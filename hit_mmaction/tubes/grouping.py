"""Group a table's rows by the values in some of its columns."""

import numpy as np
import pandas as pd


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
