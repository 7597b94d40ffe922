"""Time for which a video has no pictures, or no results."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

_LONGEST_STEP = 0.5  # seconds
_LONGEST_STEP_IN_PERIODS = 2.5  # for cameras that take only a few frames a second


@dataclass(frozen=True)
class Gap:
    """What is missing from ``start`` to ``end``, in seconds from the first frame.

    Attributes:
        cause: The recording's clock jumps, its frames cannot be decoded, or they were dropped to
            keep up with a live source.
        first_frame: The first missing frame, or for a jump the frame after it.
        num_frames: How many frame numbers have no picture; 0 for a jump.
    """

    cause: Literal["clock", "damage", "dropped"]
    start: float
    end: float
    first_frame: int
    num_frames: int


def is_gap(step: ArrayLike, period: float) -> np.ndarray:
    """Whether so many seconds between two frames leave time unrecorded, at this usual period."""
    return np.asarray(step) > max(_LONGEST_STEP, _LONGEST_STEP_IN_PERIODS * period)
