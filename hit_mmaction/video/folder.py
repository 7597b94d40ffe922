"""A video kept as a folder of numbered images."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import chain, pairwise
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageOps

from hit_mmaction.errors import InputError
from hit_mmaction.files import FileStamp, file_stamp
from hit_mmaction.video.clock import Moment
from hit_mmaction.video.frames import Converter, check_size

DEFAULT_FPS = 30.0
_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF", "PPM")
# MMAction2 extracts optical flow into the folder of the frames.
_FRAME_NAME = re.compile(r"(?!\.|flow_[xy]_)\D*\d.*\.(jpe?g|png|bmp|webp|tiff?|p[gp]m)", re.I)
_REGULAR_SHARE = 0.6  # of the steps between numbers. With fewer alike, they count no frames.
_MAX_MISSING = 100  # for each image


class _Unusable(InputError):
    """An image cannot serve as a frame."""


def is_frame_name(name: str) -> bool:
    """Whether a file name is that of a numbered image that is not hidden."""
    return _FRAME_NAME.fullmatch(name) is not None


def _numeric_order(name: str) -> list[str | int]:
    parts = re.split(r"(\d+)", name.rpartition(".")[0].lower())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]


def frame_names(folder: Path) -> tuple[str, ...]:
    """Each frame's image. Where one is missing, the name before it is repeated.

    The folder is listed again only once it has changed.
    """
    return _listing(file_stamp(folder))


@lru_cache(256)
def _listing(stamp: FileStamp) -> tuple[str, ...]:
    names = sorted(filter(is_frame_name, os.listdir(stamp[0])), key=_numeric_order)
    lengths = _frames_to_next(names)
    return tuple(name for name, length in zip(names, lengths, strict=True) for _ in range(length))


def _frames_to_next(names: list[str]) -> list[int]:
    """For each image, 1 and the number that are missing after it, going by the usual stride."""
    whole, parts = [1] * len(names), [_numeric_order(name) for name in names]
    if len(set(map(len, parts))) != 1:
        return whole
    varying = [column for column in zip(*parts, strict=True) if len(set(column)) > 1]
    if len(varying) != 1 or isinstance(varying[0][0], str):
        return whole
    numbers = [int(number) for number in varying[0]]
    steps = [after - before for before, after in pairwise(numbers)]
    stride, count = Counter(steps).most_common(1)[0]
    if count < _REGULAR_SHARE * len(steps) or 0 in steps or any(step % stride for step in steps):
        return whole
    # Times of day, such as 120059 and 120100, leave nothing out.
    is_time = all(number % 100 < 60 for number in numbers) and any(
        (after - before) % 100 == stride + 40 and after % 100 < stride
        for before, after in pairwise(numbers)
    )
    if is_time or sum(steps) > _MAX_MISSING * stride * len(names):
        return whole
    return [step // stride for step in steps] + [1]


class FrameFolder:
    """The images of a folder in numeric order, taken to come at ``fps`` frames a second.

    Attributes:
        first_fault: None, or a sentence on the first image that iterating had to leave out.
    """

    def __init__(self, path: Path, fps: float = DEFAULT_FPS) -> None:
        self._path, self._fps = path, fps
        self._names = frame_names(path)
        self.first_fault: str | None = None
        if not self._names:
            raise InputError(f"{path} holds no numbered images, such as 1.png or img_00001.jpg.")
        first, last = self._names[0], self._names[-1]
        if _numeric_order(first)[0] != _numeric_order(last)[0]:
            raise InputError(
                f"{path} holds several series of images, such as {first} and {last}. "
                "Give each its own folder."
            )
        self.converter = Converter(self._first_readable())

    def __len__(self) -> int:
        return len(self._names)

    def __iter__(self) -> Iterator[Moment]:
        for index in range(len(self)):
            try:
                picture = self._picture(index)
            except _Unusable as error:
                picture, self.first_fault = None, self.first_fault or str(error)
            yield Moment(index / self._fps, picture)

    def nearest_picture(self, index: int) -> av.VideoFrame:
        """One frame's image or, if that is lost, the last before it or else the first after."""
        for other in chain(range(index, -1, -1), range(index + 1, len(self))):
            with suppress(_Unusable):
                return self._picture(other)
        raise InputError(f"{self._path} changed while it was being read. Run it again.")

    def _first_readable(self) -> av.VideoFrame:
        for name in dict.fromkeys(self._names[:-1]):
            with suppress(_Unusable):
                return self._load(name)
        return self._load(self._names[-1])

    def _picture(self, index: int) -> av.VideoFrame:
        name = self._names[index]
        if index and name == self._names[index - 1]:
            raise _Unusable(f"The image after {name} is missing.")
        picture = self._load(name)
        width, height = self.converter.size
        if (picture.width, picture.height) != (width, height):
            raise _Unusable(
                f"{self._path / name} is {picture.width}x{picture.height}, but the first frame is "
                f"{width}x{height}. Keep only one video's frames in the folder."
            )
        return picture

    def _load(self, name: str) -> av.VideoFrame:
        file = self._path / name
        try:
            with Image.open(file, formats=_FORMATS) as image:
                check_size(image.size, file)
                ImageOps.exif_transpose(image, in_place=True)
                if image.mode.startswith("I"):  # Pillow would clip 16-bit grey to 255.
                    return av.VideoFrame.from_ndarray(np.asarray(image, np.uint16), "gray16le")
                return av.VideoFrame.from_ndarray(np.asarray(image.convert("RGB")), "rgb24")
        except (OSError, SyntaxError, Image.DecompressionBombError) as error:
            raise _Unusable(f"{file} is not a readable image ({error}). Replace it.") from error
