"""Turn a recording's timestamps into times that can be trusted."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import av
import numpy as np

from hit_mmaction.structures.gaps import is_gap

_LONGEST_WILD_RUN = 8  # frames
_LONGEST_LONE_STEP = 60.0  # seconds from the first frame to the second, or to the last


class Stamped(NamedTuple):
    """A frame as it is stored.

    Attributes:
        stamp: Its timestamp in ticks, if it has one.
        picture: None if it was lost.
        room: The longest step to it, in seconds, that damage nearby can explain.
    """

    stamp: int | None
    picture: av.VideoFrame | None = None
    room: float = 0.0


class Moment(NamedTuple):
    """One frame number: its seconds from the first, and its picture unless that was lost."""

    time: float
    picture: av.VideoFrame | None
    stepped_back: bool = False


class Clock:
    """Gives frames rising times, and fills in the frames that damage took.

    A jump forward is kept, since that time did pass. After a step back, time runs on. Timestamps
    that stray and come back are ignored.
    """

    def __init__(
        self, frames: Iterable[Stamped], tick: float, fps: float, wrap: int | None = None
    ) -> None:
        """Timestamps count ``tick`` seconds each, and start again from 0 at ``wrap``."""
        self._frames, self._tick, self._period, self._wrap = iter(frames), tick, 1 / fps, wrap
        self._ahead: deque[Stamped] = deque()
        self._last = -self._period
        # The last trusted stamp lies so many ticks after the origin, which is in seconds.
        self._stamp: int | None = None
        self._ticks, self._origin = 0, 0.0

    def __iter__(self) -> Iterator[Moment]:
        while self._peek(0):
            frame, before = self._ahead.popleft(), self._last
            self._last, stepped_back = self._place(frame)
            step = self._last - before
            # Film on a DVD shows every other frame for one and a half periods.
            if 1.6 * self._period < step <= frame.room:
                times = np.linspace(before, self._last, round(step / self._period) + 1)
                yield from (Moment(time, None) for time in times[1:-1].tolist())
            yield Moment(self._last, frame.picture, stepped_back)

    def _place(self, frame: Stamped) -> tuple[float, bool]:
        """A frame's time, and whether the clock stepped back before it."""
        stamp, expected = frame.stamp, self._last + self._period
        if stamp is None:
            return expected, False
        if self._stamp is None:
            return self._restart(stamp, expected), False
        time = self._seconds(stamp)
        step = time - self._last
        if not 1e-6 < step <= 1.5 * self._period:
            is_far = bool(is_gap(abs(step), self._period))
            reach = _LONGEST_WILD_RUN if is_far or step <= 1e-6 else 1
            if (between := self._before_return(time, reach)) is not None:
                return between, False
            if stamp == self._stamp:  # Some recorders stamp only whole seconds.
                return expected, False
            if step <= 1e-6:
                return self._restart(stamp, expected), is_far
            is_lone = is_far and (self._last == 0 or not self._peek(0))
            if is_lone and step > max(_LONGEST_LONE_STEP, frame.room):
                return self._restart(stamp, expected), False
        self._stamp, self._ticks = stamp, self._ticks_to(stamp)
        return time, False

    def _before_return(self, stray: float, reach: int) -> float | None:
        """The time between its neighbours, if the next frames go on as if this one were not."""
        for place in range(reach):
            if not (later := self._peek(place)) or later.stamp is None:
                return None
            time = self._seconds(later.stamp)
            step = time - self._last
            follows = step > 1e-6 and not is_gap(step - (place + 1) * self._period, self._period)
            if follows and not self._last + 1e-6 < stray <= time:
                return self._last + step / (place + 2)
        return None

    def _peek(self, place: int) -> Stamped | None:
        if place == len(self._ahead) and (frame := next(self._frames, None)):
            self._ahead.append(frame)
        return self._ahead[place] if place < len(self._ahead) else None

    def _restart(self, stamp: int, time: float) -> float:
        self._stamp, self._ticks, self._origin = stamp, 0, time
        return time

    def _ticks_to(self, stamp: int) -> int:
        step = stamp - (self._stamp or 0)
        if self._wrap:
            step = (step + self._wrap // 2) % self._wrap - self._wrap // 2
        return self._ticks + step

    def _seconds(self, stamp: int) -> float:
        return self._origin + self._ticks_to(stamp) * self._tick
