"""Frames and charts for a page, each as a ``data:`` address."""

import base64
import io
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib import style
from matplotlib.figure import Figure
from PIL import Image

_RUN_COLORS = ("#2f74d0", "#969ca8")  # as in report.css
_INK = "#7f8590"  # shows on the light page and on the dark one
_CHART_STYLE = {
    **dict.fromkeys(("xtick.color", "ytick.color", "axes.labelcolor", "grid.color"), _INK),
    **{f"axes.spines.{side}": False for side in ("left", "right", "top", "bottom")},
    **{"axes.grid": True, "grid.alpha": 0.3, "xtick.bottom": False, "ytick.left": False},
    **{"font.size": 9, "figure.figsize": (4.6, 2), "figure.constrained_layout.use": True},
    "svg.hashsalt": "hit",  # The same curves give the same file.
}
_MOST_DOTS = 25


class Mark(NamedTuple):
    """A box: its place as CSS, its class, its label, and from 0 to 1 how strongly it is filled."""

    place: str
    role: str
    text: str
    weight: float


class Picture(NamedTuple):
    """A JPEG, and the boxes on it. The page draws those, so that they stay sharp at any size."""

    address: str
    marks: Sequence[Mark]


def picture(rgb: np.ndarray, marks: Sequence[Mark]) -> Picture:
    file = io.BytesIO()
    Image.fromarray(rgb).save(file, "JPEG", quality=82)
    return Picture(_address(file, "jpeg"), marks)


def line_chart(curves: Sequence[Mapping[float, float]]) -> str:
    """An SVG of one or two runs' curves, on axes from 0."""
    with style.context(["default", _CHART_STYLE]):
        axes = (figure := Figure()).subplots()
        for curve, color in reversed([*zip(curves, _RUN_COLORS, strict=False)]):
            x, y = np.reshape(sorted(curve.items()), (-1, 2)).T
            axes.plot(x, y, "o-" if len(x) <= _MOST_DOTS else "-", color=color, markersize=4)
        axes.set(xlim=(0, None), ylim=(0, None))
        figure.savefig(
            file := io.BytesIO(), format="svg", transparent=True, metadata={"Date": None}
        )
    return _address(file, "svg+xml")


def mark(
    xyxy: np.ndarray, size: tuple[int, int], role: str, text: str = "", weight: float = 0.0
) -> Mark:
    """Mark a ``[4]`` box in a frame of that width and height."""
    left, top, right, bottom = (xyxy / np.tile(size, 2)).clip(0, 1)
    place = f"inset: {top:.2%} {1 - right:.2%} {1 - bottom:.2%} {left:.2%}"
    return Mark(place, role, text, round(float(weight), 3))


def _address(file: io.BytesIO, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"
