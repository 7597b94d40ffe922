"""The frames of one backbone pass, described before they are decoded."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hit_mmaction.files import file_stamp
from hit_mmaction.structures.view import View
from hit_mmaction.video.folder import frame_names
from hit_mmaction.video.random_access import read_frames


@dataclass(frozen=True)
class Clip:
    """A recipe for pixels. Features that are already cached never need it carried out.

    Attributes:
        path: A video file or a frame folder.
        frames: ``[T]`` indices from 0.
        source_size: The width and height that the view starts from.
        view: The resize, crop and flip.
    """

    path: Path
    frames: np.ndarray
    source_size: tuple[int, int]
    view: View

    def read(self) -> np.ndarray:
        """``[T, height, width, 3]`` uint8 RGB."""
        scaled = np.rint(np.abs(self.view.scale) * self.source_size).astype(int)
        pixels = read_frames(self.path, self.frames.tolist(), (int(scaled[0]), int(scaled[1])))
        left, top = (-round(offset) for offset in self.view.offset)
        if self.view.is_flipped:
            pixels, left = pixels[:, :, ::-1], left + scaled[0]
        width, height = self.view.size
        return np.ascontiguousarray(pixels[:, top : top + height, left : left + width])

    def identity(self) -> str:
        """Text that differs whenever the pixels could."""
        files = [self.path]
        if self.path.is_dir() and (names := frame_names(self.path)):
            files = [
                self.path / names[at] for at in np.unique(self.frames.clip(max=len(names) - 1))
            ]
        return repr(([*map(file_stamp, files)], self.frames.tolist(), self.source_size, self.view))
