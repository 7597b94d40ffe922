"""A video whose frames the caller already has."""

from collections.abc import Iterable, Iterator

import av
import numpy as np

from hit_mmaction.errors import InputError
from hit_mmaction.video.clock import Moment
from hit_mmaction.video.frames import Converter, check_size


class ArrayVideo:
    """``[height, width, 3]`` uint8 RGB arrays. It takes the first at once, to learn their shape."""

    def __init__(self, arrays: Iterable[np.ndarray], fps: float) -> None:
        self._arrays, self._fps = iter(arrays), fps
        try:
            self._first = _picture(next(self._arrays), 0)
        except StopIteration:
            raise InputError("There are no frames. An iterator can be read only once.") from None
        self.converter = Converter(self._first)

    def __iter__(self) -> Iterator[Moment]:
        yield Moment(0.0, self._first)
        for index, array in enumerate(self._arrays, 1):
            picture = _picture(array, index)
            if (picture.width, picture.height) != self.converter.size:
                raise InputError(
                    f"Frame {index} is {picture.width}x{picture.height}, but the first is "
                    f"{self._first.width}x{self._first.height}. Scale them to one size."
                )
            yield Moment(index / self._fps, picture)


def _picture(frame: object, index: int) -> av.VideoFrame:
    array = np.asarray(frame)
    if array.dtype != np.uint8 or array.ndim != 3 or array.shape[2] != 3 or not array.size:
        found = f"{array.dtype} of shape {array.shape}" if array.ndim else type(frame).__name__
        raise InputError(
            f"Frame {index} is {found}. Give each frame as uint8 RGB of shape (height, width, 3)."
        )
    check_size((array.shape[1], array.shape[0]), f"Frame {index}")
    # A copy, because the caller may fill the same buffer again.
    return av.VideoFrame.from_ndarray(array.copy(), "rgb24")
