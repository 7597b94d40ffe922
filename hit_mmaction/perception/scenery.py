"""What a fixed camera's picture says of a place where the detector sees nobody."""

from typing import NamedTuple

import cv2
import numpy as np

from hit_mmaction.structures.boxes import grow_boxes
from hit_mmaction.video.frames import Frame, Size

_HEIGHT = 120  # pixels
_EDGE = 3  # pixels
_CHANGED_GREY = 20  # of 255
_MOST_CHANGED, _LEAST_ALIKE = 0.15, 0.8  # for a patch that is still as it was
_MOST_CHANGED_IF_FIXED = 0.3  # of the picture away from people, from one look to the next
_LEAST_KNOWN = 0.25  # of a box, for its background to count


class Patch(NamedTuple):
    """A part of the picture, and its grey pixels at one time."""

    place: tuple[slice, slice]
    pixels: np.ndarray


class Scenery:
    """One video's latest look in small grey pixels, and what is behind the people in it.

    Attributes:
        grey: Those pixels.
        is_fixed: Whether camera and light stayed as they were since the look before.
    """

    def __init__(self, size: Size) -> None:
        self._small = max(round(size[0] * _HEIGHT / size[1]), 1), _HEIGHT
        self._scale = np.tile(np.divide(self._small, size), 2)
        self.grey = self._background = np.zeros(self._small[::-1], np.uint8)
        self._known = self._free = np.zeros(self.grey.shape, bool)
        self.is_fixed = False

    def see(self, frame: Frame) -> None:
        """Take the next look."""
        grey = cv2.cvtColor(frame.rgb(self._small), cv2.COLOR_RGB2GRAY)
        changed = _differs(grey, self.grey)[self._free]
        is_alike = changed.sum() <= _MOST_CHANGED_IF_FIXED * len(changed)
        self.is_fixed = bool(is_alike and not frame.after_gap)
        if len(changed):  # A camera's exposure shifts what is hidden behind people too.
            shift = (grey.astype(int) - self._background)[self._free].mean()
            self._background = np.rint(self._background + shift).clip(0, 255).astype(np.uint8)
        self.grey, self._known = grey, self._known & self.is_fixed

    def learn(self, people: np.ndarray) -> None:
        """Take for background all of this look that is away from ``[P, 4]`` xyxy boxes."""
        self._free = np.ones_like(self._known)
        for box in grow_boxes(people, 0.1):
            self._free[self.place(box)] = False
        self._background = np.where(self._free, self.grey, self._background)
        self._known = self._known | self._free

    def patch(self, box: np.ndarray) -> Patch:
        return Patch(place := self.place(box), self.grey[place].copy())

    def change(self, patch: Patch) -> float:
        """The share of a patch's pixels that are different now."""
        return float(_differs(self.grey[patch.place], patch.pixels).mean())

    def still_shows(self, patch: Patch) -> bool:
        if self.change(patch) > _MOST_CHANGED or patch.pixels.std() < 1:
            return False
        # Someone of the background's shade changes few pixels by leaving, but changes the pattern.
        alike = cv2.matchTemplate(self.grey[patch.place], patch.pixels, cv2.TM_CCOEFF_NORMED)
        return bool(alike[0, 0] >= _LEAST_ALIKE)

    def foreground(self, box: np.ndarray) -> float:
        """The share of a box that differs from what was there before; 0 if that is unknown."""
        known = self._known[place := self.place(box)]
        if known.mean() < _LEAST_KNOWN:
            return 0.0
        return float(_differs(self.grey[place], self._background[place])[known].mean())

    def at_edges(self, box: np.ndarray) -> np.ndarray:
        """Whether a box reaches the picture's left or right edge, and its top or bottom one."""
        corners = box * self._scale
        return (corners[:2] <= _EDGE) | (corners[2:] >= np.subtract(self._small, _EDGE))

    def extent(self, box: np.ndarray) -> float:
        """A box's longer side over the picture's height."""
        corners = box * self._scale
        return float((corners[2:] - corners[:2]).max() / _HEIGHT)

    def place(self, box: np.ndarray) -> tuple[slice, slice]:
        """The rows and columns of ``grey`` that a box covers: at least one pixel."""
        corners = np.rint(box * self._scale).astype(int).reshape(2, 2)
        low = corners[0].clip(0, np.subtract(self._small, 1))
        (left, top), (right, bottom) = low, np.maximum(corners[1], low + 1)
        return slice(top, bottom), slice(left, right)


def _differs(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return cv2.absdiff(first, second) > _CHANGED_GREY
