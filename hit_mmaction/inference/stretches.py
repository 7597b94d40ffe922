"""Cut a stream into the very stretches and passes that a data set makes of a whole video."""

import math
import threading
from bisect import bisect_right
from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from hit_mmaction.datasets.scenes import steps_around
from hit_mmaction.perception.following import Perceived
from hit_mmaction.structures.entities import FrameEntities
from hit_mmaction.structures.view import View
from hit_mmaction.video.frames import Frame
from hit_mmaction.video.sampling import Sampling

_LIVE_SECONDS = 0.5  # A live stretch is at least a step, and otherwise about this long.
_LIVE_SLACK = 3  # seconds of pixels, beyond a pass's own, that wait for a slow machine


class Seen(NamedTuple):
    """A frame without its pixels, and what is in it."""

    frame: int
    time: float
    after_gap: bool
    tick: int
    is_keyframe: bool
    entities: FrameEntities


class Stretch(NamedTuple):
    """What one pass of the backbone serves.

    Attributes:
        frames: All of its frames.
        images: The ``T`` RGB images of its pass.
        windows: Its keyframes'.
        around: Those keyframes, at ``own``, amid the others that their scene needs.
        pass_step: The step to which the pass reaches back.
    """

    frames: list[Seen]
    images: list[np.ndarray]
    windows: np.ndarray
    around: list[Seen]
    own: slice
    pass_step: int


class StretchCutter:
    """Keeps about one pass of one video, at the model's size and at no more than its rate.

    Pixels come in through ``keep`` and entities through ``cut``, perhaps in different threads. So
    passes stay whole even where perception has to drop frames.

    Attributes:
        delay: The most seconds of video that must follow a frame before its stretch is cut.
    """

    def __init__(
        self, sampling: Sampling, view: View, reach: int = 0, *, live: bool = False
    ) -> None:
        """``reach`` is the steps to each side that movement needs. Live, none is waited for."""
        self._sampling, self._view, self._reach, self._live = sampling, view, reach, live
        steps = math.ceil(_LIVE_SECONDS * sampling.fps / sampling.step) if live else math.inf
        self._length = int(min(steps, sampling.stretch)) * sampling.step
        self.delay = (self._length + sampling.margin_ticks[1]) / sampling.fps
        ticks = self._length + sum(sampling.margin_ticks) + math.ceil(_LIVE_SLACK * sampling.fps)
        self._most_images = 2 * ticks if live else math.inf
        self._times: list[float] = []
        self._images: list[np.ndarray] = []
        self._lock = threading.Lock()

    def keep(self, frame: Frame) -> None:
        """Take the next frame's pixels."""
        image = frame.rgb(self._view.size)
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
        keyframes: deque[Seen] = deque()
        late: list[Seen] = []
        tick, is_behind = -1, False
        for moment, entities in frames:
            before, tick = tick, int(sampling.ticks(np.array(moment.time)))
            is_keyframe = bool(sampling.keyframes(np.array([before, tick]))[1])
            if tick // self._length > before // self._length:
                waiting.append([])
            waiting[-1].append(seen := Seen(*moment[:3], tick, is_keyframe, entities))
            keyframes.extend([seen] * is_keyframe)
            is_behind |= moment.overtaken
            if moment.overtaken:
                continue
            # Of several stretches that are whole at once, only the last gets a pass.
            while is_behind and len(waiting) > 2 and self._next(waiting[1], keyframes, seen):
                late += [held._replace(is_keyframe=False) for held in waiting.popleft()]
            is_behind = False
            while len(waiting) > 1 and (stretch := self._next(waiting[0], keyframes, seen)):
                yield stretch._replace(frames=late + stretch.frames)
                late = []
                waiting.popleft()
                start = waiting[0][0].tick // self._length * self._length
                self._forget_before(start - sampling.margin_ticks[0])
                # The furthest back that any later stretch can need.
                earliest = np.array([start]), np.array([start - sampling.stretch_ticks])
                while (
                    keyframes[0].tick // sampling.step
                    < steps_around(*earliest, sampling, self._reach)[1]
                ):
                    keyframes.popleft()
        yield from filter(None, (self._next(rest, keyframes, seen, ended=True) for rest in waiting))

    def _next(
        self, frames: list[Seen], keyframes: Iterable[Seen], latest: Seen, *, ended: bool = False
    ) -> Stretch | None:
        """The stretch of these frames, unless it needs some that are yet to come."""
        sampling = self._sampling
        own = np.array([seen.tick for seen in frames if seen.is_keyframe])
        # A live pass of fixed length ends with its short stretch, and reaches back.
        end = (frames[0].tick // self._length + 1) * self._length
        ticks, windows = sampling.plan(own, min(latest.tick + 1, end))
        pass_step, first, stop = steps_around(own, ticks, sampling, self._reach)
        stop = own[-1] // sampling.step + 1 if self._live else stop
        if not ended and (
            ticks[-1] / sampling.fps > latest.time or latest.tick // sampling.step < stop
        ):
            return None
        around = [seen for seen in keyframes if first <= seen.tick // sampling.step < stop]
        start = sum(seen.frame < frames[0].frame for seen in around)
        return Stretch(
            frames, self._read(ticks), windows, around, slice(start, start + len(own)), pass_step
        )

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
