"""How a frame is resized, cropped and flipped on its way to the backbone."""

from dataclasses import dataclass

import numpy as np

from hit_mmaction.structures.keypoints import MIRRORED_JOINTS


@dataclass(frozen=True)
class View:
    """A map from the source frame's pixels to the backbone's: ``point * scale + offset``.

    Attributes:
        size: Width and height of what the backbone sees.
        scale: For x and y. A negative x scale is a flip.
        offset: For x and y, in the view's pixels.
    """

    size: tuple[int, int]
    scale: tuple[float, float] = (1.0, 1.0)
    offset: tuple[float, float] = (0.0, 0.0)

    @classmethod
    def resizing(cls, source_size: tuple[int, int], size: tuple[int, int]) -> "View":
        """The whole frame at another width and height."""
        return cls(size, (size[0] / source_size[0], size[1] / source_size[1]))

    @property
    def source_size(self) -> tuple[int, int]:
        """The width and height of the source's part that is in sight."""
        return round(abs(self.size[0] / self.scale[0])), round(self.size[1] / self.scale[1])

    @property
    def is_flipped(self) -> bool:
        return self.scale[0] < 0

    def cropped(self, left: int, top: int, size: tuple[int, int]) -> "View":
        return View(size, self.scale, (self.offset[0] - left, self.offset[1] - top))

    def flipped(self) -> "View":
        (scale_x, scale_y), (offset_x, offset_y) = self.scale, self.offset
        return View(self.size, (-scale_x, scale_y), (self.size[0] - offset_x, offset_y))

    def boxes(self, xyxy: np.ndarray) -> np.ndarray:
        """``[N, 4]`` boxes in the view, cut to its edges. One that is out of sight has no area."""
        corners = np.sort(self._points(xyxy.reshape(-1, 2, 2)), axis=1)
        return corners.clip(0, self.size).reshape(-1, 4).astype(np.float32)

    def keypoints(self, keypoints: np.ndarray) -> np.ndarray:
        """``[N, 17, 3]`` joints in the view. Those out of sight get score 0."""
        points = self._points(keypoints[..., :2])
        in_sight = ((points >= 0) & (points <= self.size)).all(-1, keepdims=True)
        moved = np.concatenate([points, keypoints[..., 2:] * in_sight], -1).astype(np.float32)
        return moved[:, MIRRORED_JOINTS] if self.is_flipped else moved

    def _points(self, points: np.ndarray) -> np.ndarray:
        return points * self.scale + self.offset
