"""Running a convolutional network on only that part of a fixed camera's frame which has changed.

Each layer that looks at its neighbours keeps its whole input. The part's new values are written
into that, so the part sees the true picture around it. All that is left out is the effect of the
change on cells further away than a margin.
"""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor

from hit_mmaction.runtime.int8 import Bytes
from hit_mmaction.video.frames import memory_period

CELL = 32  # pixels; the network's largest stride
_SHRINK = 4  # Averaging so many pixels each way removes a camera's noise.
_CHANGED_LEVEL = 15  # of 255, in any colour
_MARGIN = 1  # cells
_MOST_CHANGED = 0.7  # of the frame. Past this, the whole is as quick.


class ChangedPart:
    """One video's last frame, as a network saw it.

    Attributes:
        place: The rows and columns of cells that are being computed.
    """

    def __init__(self) -> None:
        self.place = slice(0), slice(0)
        self._seen: np.ndarray | None = None
        self._cells, self._period, self._restless = (0, 0), 0, False
        self._kept: dict[object, Tensor] = {}

    def find(self, image: np.ndarray, time: float) -> bool:
        """Take the next RGB frame, whose sides are whole cells.

        Returns:
            False if most of it keeps changing, as when the camera moves, so nothing is kept.
        """
        small = cv2.resize(image, None, None, 1 / _SHRINK, 1 / _SHRINK, cv2.INTER_AREA)
        self._cells = rows, columns = len(image) // CELL, image.shape[1] // CELL
        period, self._period = self._period, memory_period(time)
        seen, self._seen = self._seen, small
        self.place = slice(0, rows), slice(0, columns)
        if seen is None or seen.shape != small.shape or period != self._period:
            self._kept, self._restless = {}, False
            return True
        side = CELL // _SHRINK
        differs = (cv2.absdiff(small, seen) > _CHANGED_LEVEL).reshape(rows, side, columns, -1)
        changed = np.asarray(differs.any((1, 3)))
        place = _span(changed.sum(1)), _span(changed.sum(0))
        is_restless, was_restless = (
            changed[place].size > _MOST_CHANGED * changed.size,
            self._restless,
        )
        self._restless = is_restless
        if is_restless:
            self._kept = {}
            return not was_restless
        if self._kept and changed.any():
            self.place = place
        # Elsewhere the old pixels stay, so that slow changes add up.
        inside = self._at(side)
        seen[inside], self._seen = small[inside], seen
        return True

    def of(self, pixels: Tensor) -> Tensor:
        """The part of ``[1, 3, H, W]``."""
        rows, columns = self._at(CELL)
        return pixels[:, :, rows, columns]

    def whole(self, name: object, part: Tensor) -> Tensor:
        """The map that is kept under this name, with the part's new values."""
        if name not in self._kept:
            self._kept[name] = part.clone()
        rows, columns = self._at(self._kept[name].shape[2] // self._cells[0])
        self._kept[name][:, :, rows, columns] = part
        return self._kept[name]

    def through(self, layer: Callable, maps: Any, *, stride: int, reach: int) -> Any:
        """Run a padded layer on the part's maps, with ``reach`` cells of those around them."""
        whole = self.whole(layer, maps.values if isinstance(maps, Bytes) else maps)
        rows, columns = self._at(whole.shape[2] // self._cells[0])
        top, left = max(rows.start - reach, 0), max(columns.start - reach, 0)
        wider = whole[:, :, top : rows.stop + reach, left : columns.stop + reach]
        outputs = layer(_like(maps, wider))
        down, across = (
            slice((span.start - first) // stride, (span.stop - first) // stride)
            for span, first in ((rows, top), (columns, left))
        )
        values = outputs.values if isinstance(outputs, Bytes) else outputs
        return _like(outputs, values[:, :, down, across])

    def _at(self, side: int) -> tuple[slice, slice]:
        """The part, in a map that has so many values along each cell."""
        rows, columns = (slice(span.start * side, span.stop * side) for span in self.place)
        return rows, columns


def _span(changed: np.ndarray) -> slice:
    if not (cells := np.flatnonzero(changed).tolist()):
        return slice(0, 0)
    return slice(max(cells[0] - _MARGIN, 0), min(cells[-1] + 1 + _MARGIN, len(changed)))


def _like(maps: Tensor | Bytes, values: Tensor) -> Tensor | Bytes:
    values = values.contiguous(memory_format=torch.channels_last)
    return maps._replace(values=values) if isinstance(maps, Bytes) else values
