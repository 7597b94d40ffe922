"""A video kept as a folder of numbered images."""

import os
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageOps

from hit_mmaction.errors import InputError
from hit_mmaction.files import FileStamp, file_stamp
from hit_mmaction.video.frames import Converter, check_size

DEFAULT_FPS = 30.0
_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF", "PPM")
# MMAction2 extracts optical flow into the folder of the frames.
_FRAME_NAME = re.compile(r"(?!\.|flow_[xy]_)\D*\d.*\.(jpe?g|png|bmp|webp|tiff?|p[gp]m)", re.I)


def is_frame_name(name: str) -> bool:
    """Whether a file name is that of a numbered image that is not hidden."""
    return _FRAME_NAME.fullmatch(name) is not None


def _numeric_order(name: str) -> list[str | int]:
    parts = re.split(r"(\d+)", name.rpartition(".")[0].lower())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]


def frame_names(folder: Path) -> tuple[str, ...]:
    """The folder's images in order. It is listed again only once it has changed."""
    return _listing(file_stamp(folder))


@lru_cache(256)
def _listing(stamp: FileStamp) -> tuple[str, ...]:
    return tuple(sorted(filter(is_frame_name, os.listdir(stamp[0])), key=_numeric_order))


class FrameFolder:
    """The images of a folder in numeric order, taken to come at ``fps`` frames a second."""

    def __init__(self, path: Path, fps: float = DEFAULT_FPS) -> None:
        if not fps > 0:
            raise InputError(f"{path}: the frame rate must be above 0, not {fps}.")
        self._path, self._fps = path, fps
        self._names = frame_names(path)
        if not self._names:
            raise InputError(f"{path} holds no numbered images, such as 1.png or img_00001.jpg.")
        first, last = self._names[0], self._names[-1]
        if _numeric_order(first)[0] != _numeric_order(last)[0]:
            raise InputError(
                f"{path} holds several series of images, such as {first} and {last}. "
                "Give each its own folder."
            )
        self.converter = Converter(self._load(first))

    def __len__(self) -> int:
        return len(self._names)

    def __iter__(self) -> Iterator[tuple[float, av.VideoFrame]]:
        """Each picture with its time in seconds."""
        return ((index / self._fps, self.picture(index)) for index in range(len(self)))

    def picture(self, index: int) -> av.VideoFrame:
        """Read one image."""
        picture = self._load(self._names[index])
        width, height = self.converter.size
        if (picture.width, picture.height) != (width, height):
            raise InputError(
                f"{self._path / self._names[index]} is {picture.width}x{picture.height}, but the "
                f"first frame is {width}x{height}. Keep only one video's frames in the folder."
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
            raise InputError(f"{file} is not a readable image ({error}). Replace it.") from error
