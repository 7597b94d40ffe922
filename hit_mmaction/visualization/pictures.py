"""Frames for a page. The page draws the boxes, so that they stay sharp at any size."""

import base64
import io
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image


class Mark(NamedTuple):
    """A box: its place as CSS, its class, its label, and from 0 to 1 how strongly it is filled."""

    place: str
    role: str
    text: str
    weight: float


class Picture(NamedTuple):
    """A JPEG as a ``data:`` address, and the boxes on it."""

    address: str
    marks: Sequence[Mark]


def picture(rgb: np.ndarray, marks: Sequence[Mark]) -> Picture:
    file = io.BytesIO()
    Image.fromarray(rgb).save(file, "JPEG", quality=82)
    return Picture(f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}", marks)


def mark(
    xyxy: np.ndarray, size: tuple[int, int], role: str, text: str = "", weight: float = 0.0
) -> Mark:
    """Mark a ``[4]`` box in a frame of that width and height."""
    left, top, right, bottom = (xyxy / np.tile(size, 2)).clip(0, 1)
    place = f"inset: {top:.2%} {1 - right:.2%} {1 - bottom:.2%} {left:.2%}"
    return Mark(place, role, text, round(float(weight), 3))
