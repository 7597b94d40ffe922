"""The geometry of a line chart, in percent of its plot from the top left."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator

_MAX_POINTS = 400


class Chart(NamedTuple):
    """Each line's points and last value, and each axis's ticks as place and value."""

    lines: list[list[tuple[float, float]]]
    last: list[float | None]
    x_ticks: list[tuple[float, float]]
    y_ticks: list[tuple[float, float]]


def line_chart(curves: Sequence[Mapping[int, float]]) -> Chart | None:
    """Lay out curves on axes from 0, averaging long ones in runs. None if all are empty."""
    series = [
        np.array([pair for pair in sorted(curve.items()) if math.isfinite(pair[1])]).reshape(-1, 2)
        for curve in curves
    ]
    if not len(joined := np.concatenate(series)):
        return None
    x_ticks, y_ticks = (
        np.asarray(MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(0, top or 1))
        for top in joined.max(0)
    )
    scale = 100 / np.array([x_ticks[-1], -y_ticks[-1]])
    lines = []
    for points in series:
        runs = np.array_split(points, min(len(points), _MAX_POINTS)) if len(points) else []
        lines.append([tuple((run.mean(0) * scale + (0, 100)).round(2).tolist()) for run in runs])
    return Chart(
        lines,
        [points[-1, 1] if len(points) else None for points in series],
        list(zip((x_ticks * scale[0]).round(2), x_ticks, strict=True)),
        list(zip((y_ticks * scale[1] + 100).round(2), y_ticks, strict=True)),
    )
