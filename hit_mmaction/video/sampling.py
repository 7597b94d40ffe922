"""Which frames each backbone pass sees, and which part of it belongs to each keyframe.

Time is counted in ticks: frames at the model's own rate. A video at another rate is sampled by
time, so that motion looks as it did in training.
"""

from dataclasses import dataclass

import numpy as np

from hit_mmaction.errors import InputError
from hit_mmaction.structures.view import View

_PASS_MULTIPLE = 8  # SlowFast's pathways need lengths in a whole ratio, of 4 or 8.


@dataclass(frozen=True, kw_only=True)
class Sampling:
    """How a model looks at video. Training, testing and detection all follow it.

    Attributes:
        fps: Ticks a second.
        clip_len: Frames in a keyframe's clip, which is centred on it.
        frame_interval: Ticks between those frames.
        step: Ticks in one step of memory.
        stretch: Steps whose keyframes share a backbone pass. Stretch ``n`` starts at step
            ``n * stretch``. 1 gives each keyframe a clip of its own, as the paper does.
        pass_len: For a backbone that takes a fixed number of frames: that number. They are
            spread evenly over the stretch.
        short_side: Pixels to which the frame's shorter side is scaled.
        size_multiple: Both sides are rounded to a multiple of this, such as a patch size.
    """

    fps: float = 30.0
    clip_len: int = 32
    frame_interval: int = 1
    step: int = 1
    stretch: int = 64
    pass_len: int | None = None
    short_side: int = 256
    size_multiple: int = 1

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None and not value > 0:
                raise InputError(f"sampling.{name} is {value}. It must be above 0.")

    @property
    def stretch_ticks(self) -> int:
        return self.stretch * self.step

    @property
    def margin_ticks(self) -> tuple[int, int]:
        """The most that a pass can reach before its stretch's start, and past its end."""
        if self.pass_len:
            return self.stretch_ticks, 0
        half = self.clip_len // 2
        return half * self.frame_interval, (half + _PASS_MULTIPLE) * self.frame_interval

    def ticks(self, times: np.ndarray) -> np.ndarray:
        """The nearest tick to each time in seconds."""
        # The nudge settles exact halves, as at 60 frames/s, the same way whatever the rounding.
        return np.floor(np.asarray(times) * self.fps + 0.499).astype(np.int64)

    def keyframes(self, ticks: np.ndarray) -> np.ndarray:
        """A mask of the frames, given their ticks, that are classified even if unlabelled.

        That is every frame where a step is one tick, and otherwise the first of each step.
        """
        return (np.diff(ticks // self.step, prepend=-1) > 0) | (self.step == 1)

    def frames_at(self, ticks: np.ndarray, times: np.ndarray) -> np.ndarray:
        """For each tick, the index of the nearest of these frame times. Edges repeat."""
        return np.searchsorted((times[1:] + times[:-1]) / 2, ticks / self.fps - 1e-6)

    def plan(self, keyframe_ticks: np.ndarray, end_tick: int) -> tuple[np.ndarray, np.ndarray]:
        """Lay out the pass for one stretch.

        Args:
            keyframe_ticks: ``[K]`` rising, and no further apart than a stretch is long.
            end_tick: One past the video's last tick, or any later tick that the pass cannot reach.

        Returns:
            The ``[T]`` ticks to read, which may lie outside the video, and ``[K, 2]`` windows:
            where each keyframe's clip starts and ends, as fractions of the pass.
        """
        clip_ticks = self.clip_len * self.frame_interval
        starts = keyframe_ticks - self.clip_len // 2 * self.frame_interval
        if self.pass_len:
            # A short last stretch reaches back, so that its frames are as far apart as the others'.
            end = min(self.stretch_ticks * (keyframe_ticks[-1] // self.stretch_ticks + 1), end_tick)
            first = max(end - self.stretch_ticks, 0)
            span = end - first
            ticks = first + (2 * np.arange(self.pass_len) + 1) * span // (2 * self.pass_len)
        else:
            first = starts[0]
            extra = -(-(starts[-1] - first) // (self.frame_interval * _PASS_MULTIPLE))
            ticks = first + np.arange(self.clip_len + extra * _PASS_MULTIPLE) * self.frame_interval
            span = len(ticks) * self.frame_interval
        windows = (np.stack([starts, starts + clip_ticks], 1) - first) / span
        return ticks, windows.clip(0, 1).astype(np.float32)

    def view(self, source_size: tuple[int, int], pixel_aspect: float = 1.0) -> View:
        """The whole frame at the model's size, and in its true shape if pixels are not square."""
        shape = source_size[0] * pixel_aspect, source_size[1]
        scale = self.short_side / min(shape) / self.size_multiple
        width, height = (max(round(side * scale), 1) * self.size_multiple for side in shape)
        return View.resizing(source_size, (width, height))
