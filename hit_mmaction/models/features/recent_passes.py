"""The backbone's maps of a close-up, used again for as long as nothing moves in it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from torch import Tensor

from hit_mmaction.structures.boxes import box_iou
from hit_mmaction.video.frames import memory_period

_SAME_CROP_IOU = 0.8
_SIDE = 56  # pixels, at which crops are compared
_CHANGED_LEVEL = 20  # of 255, in any colour
_MOST_CHANGED = 0.02  # of a crop, in any one frame


class _Pass(NamedTuple):
    crop: np.ndarray
    pixels: np.ndarray
    maps: Sequence[Tensor]


class RecentPasses:
    """The backbone's passes over one video's previous stretch, kept for the next one."""

    def __init__(self) -> None:
        self._before: list[_Pass] = []
        self._now: list[_Pass] = []
        self._period = 0

    def move_on(self, time: float) -> None:
        """Begin the stretch that starts at so many seconds."""
        period, self._period = self._period, memory_period(time)
        self._before, self._now = self._now * (period == self._period), []

    def maps(
        self, clip: Tensor, crop: np.ndarray, compute: Callable[[], Sequence[Tensor]]
    ) -> Sequence[Tensor]:
        """The pathways for a crop of ``[3, T, H, W]`` bytes. Reused ones may be a little offset."""
        # A mirrored crop has its left and right swapped.
        alike = (old for old in self._before if (old.crop[0] > old.crop[2]) == (crop[0] > crop[2]))
        for old in alike:
            is_near = box_iou(_ordered(old.crop), _ordered(crop)) >= _SAME_CROP_IOU
            if is_near and _change(_shrunk(clip, old.crop), old.pixels) <= _MOST_CHANGED:
                self._now.append(old)
                return old.maps
        self._now.append(new := _Pass(crop, _shrunk(clip, crop), compute()))
        return new.maps


def _ordered(crop: np.ndarray) -> np.ndarray:
    return np.sort(crop.reshape(2, 2), axis=0).flatten()


def _shrunk(clip: Tensor, crop: np.ndarray) -> np.ndarray:
    left, top, right, bottom = _ordered(crop)
    frames = clip.movedim(0, 3).cpu().numpy()[:, top:bottom, left:right]
    small = [cv2.resize(frame, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA) for frame in frames]
    return np.array(small, np.int16)


def _change(first: np.ndarray, second: np.ndarray) -> float:
    if first.shape != second.shape:
        return 1.0
    return float((abs(first - second) > _CHANGED_LEVEL).any(3).mean((1, 2)).max())
