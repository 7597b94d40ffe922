"""The one interface from frames to entities, and its form for entity files."""

import warnings
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from hit_mmaction.errors import InputError
from hit_mmaction.perception.entity_files import EntityFiles
from hit_mmaction.structures.entities import MAX_PERSONS, FrameEntities
from hit_mmaction.video.frames import Frame, Size


class Perception(Protocol):
    """Whatever finds people, objects and poses.

    A frame must have either no poses or one for each person, in order. If it has a true
    ``flickers``, its boxes are averaged along their tracks.

    Attributes:
        every: Frames from one look to the next, or None to choose by time.
        batch_size: How many frames it likes to be given at once.
    """

    every: int | None
    batch_size: int

    def find(self, frames: Sequence[Frame], size: Size) -> list[FrameEntities]:
        """What is in each of some frames of one video, whose width and height are ``size``."""


class StoredPerception:
    """One video of some entity files, with their tracks and poses as the files give them."""

    every: int | None = 1
    batch_size = 1

    def __init__(self, files: EntityFiles, video: str) -> None:
        self._files, self._video, self._size = files, video, files.size(video)

    def find(self, frames: Sequence[Frame], size: Size) -> list[FrameEntities]:
        if size != self._size:
            raise InputError(
                f"{self._video} is {size[0]}x{size[1]}, but its entity files are for "
                f"{self._size[0]}x{self._size[1]}. Make them again with `hit prepare`."
            )
        if not self._files.covered(self._video, np.array([frame.index for frame in frames])).all():
            message = f"The entity files lack frames of {self._video}, so nobody is found in those."
            warnings.warn(message, stacklevel=1)
        return [self._files.frame(self._video, frame.index) for frame in frames]


def check_crowd(persons: np.ndarray, frame: Frame) -> None:
    """Refuse more people than the later stages are made for."""
    if len(persons) > MAX_PERSONS:
        raise InputError(
            f"Frame {frame.index} has {len(persons)} persons, above the limit of {MAX_PERSONS}. "
            "Keep fewer boxes (--min-box-score), or crop the video."
        )
