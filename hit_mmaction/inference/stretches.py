"""Cut a stream into the very stretches and passes that a data set makes of a whole video."""

import math
import threading
from bisect import bisect_right
from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from hit_mmaction.perception.following import Perceived
from hit_mmaction.structures.entities import FrameEntities
from hit_mmaction.video.frames import Frame, Size
from hit_mmaction.video.sampling import Sampling

_LIVE_SECONDS = 0.5  # A live stretch is at least a step, and otherwise about this long.
_LIVE_SLACK = 3  # seconds of pixels, beyond a pass's own, that wait for a slow machine


class Seen(NamedTuple):
    """A frame without its pixels: what is in it, and the ``[P]`` tracks of its persons."""

    frame: int
    time: float
    tick: int
    is_keyframe: bool
    entities: FrameEntities
    tracks: np.ndarray


class Stretch(NamedTuple):
    """All frames of a stretch, the ``T`` RGB images of its pass, and its keyframes' windows."""

    frames: list[Seen]
    images: list[np.ndarray]
    windows: np.ndarray


class StretchCutter:
    """Keeps about one pass of one video, at the model's size and at no more than its rate.

    Pixels come in through ``keep`` and entities through ``cut``, perhaps in different threads. So
    passes stay whole even where perception has to drop frames.

    Attributes:
        view: From the video's pixels to the model's.
        delay: The most seconds of video that must follow a frame before its stretch is cut.
    """

    def __init__(self, sampling: Sampling, size: Size, *, live: bool = False) -> None:
        self.view = sampling.view(size)
        self._sampling = sampling
        steps = math.ceil(_LIVE_SECONDS * sampling.fps / sampling.step) if live else math.inf
        self._length = int(min(steps, sampling.stretch)) * sampling.step
        self.delay = (self._length + sampling.margin_ticks[1]) / sampling.fps
        reach = self._length + sum(sampling.margin_ticks) + math.ceil(_LIVE_SLACK * sampling.fps)
        self._most_images = 2 * reach if live else math.inf
        self._times: list[float] = []
        self._images: list[np.ndarray] = []
        self._lock = threading.Lock()

    def keep(self, frame: Frame) -> None:
        """Take the next frame's pixels."""
        image = frame.rgb(self.view.size)
        with self._lock:
            self._times.append(frame.time)
            self._images.append(image)
            if len(self._times) > 2 and not self._serves_a_tick(np.array(self._times[-3:])):
                self._drop(-2)
            if len(self._times) > self._most_images:
                # The oldest belong to a stretch that waits, and the newest to the next one.
                self._drop(len(self._times) // 2)

    def cut(self, frames: Iterable[Perceived]) -> Iterator[Stretch]:
        """Give each stretch as soon as its pass is there. ``keep`` must have had each frame."""
        sampling = self._sampling
        waiting: deque[list[Seen]] = deque()
        tick = -1
        for frame, entities, tracks in frames:
            before, tick = tick, int(sampling.ticks(np.array(frame.time)))
            is_keyframe = bool(sampling.keyframes(np.array([before, tick]))[1])
            if tick // self._length > before // self._length:
                waiting.append([])
            waiting[-1].append(Seen(frame.index, frame.time, tick, is_keyframe, entities, tracks))
            while len(waiting) > 1:
                ticks, windows = self._plan(waiting[0], tick)
                if ticks[-1] / sampling.fps > frame.time:
                    break
                yield Stretch(waiting.popleft(), self._read(ticks), windows)
                start = waiting[0][0].tick // self._length * self._length
                self._forget_before(start - sampling.margin_ticks[0])
        for rest in waiting:
            ticks, windows = self._plan(rest, tick)
            yield Stretch(rest, self._read(ticks), windows)

    def _plan(self, frames: list[Seen], latest_tick: int) -> tuple[np.ndarray, np.ndarray]:
        ticks = np.array([seen.tick for seen in frames if seen.is_keyframe])
        # A live pass of fixed length ends with its short stretch, and reaches back.
        end = (frames[0].tick // self._length + 1) * self._length
        return self._sampling.plan(ticks, min(latest_tick + 1, end))

    def _read(self, ticks: np.ndarray) -> list[np.ndarray]:
        with self._lock:
            places = self._sampling.frames_at(ticks, np.array(self._times))
            return [self._images[place] for place in places]

    def _serves_a_tick(self, times: np.ndarray) -> bool:
        """Whether the middle one of three frames is the nearest to any tick."""
        around = self._sampling.ticks(times[1]) + np.arange(-1, 2)
        return 1 in self._sampling.frames_at(around, times)

    def _forget_before(self, tick: int) -> None:
        with self._lock:
            self._drop(slice(max(bisect_right(self._times, tick / self._sampling.fps) - 1, 0)))

    def _drop(self, place: int | slice) -> None:
        del self._times[place], self._images[place]
