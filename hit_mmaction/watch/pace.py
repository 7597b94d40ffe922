"""When a camera's frames were filmed, and whether the machine keeps up with them."""

import math
import threading
import time
from collections import deque
from datetime import datetime

from hit_mmaction.video.frames import Frame
from hit_mmaction.watch.notices import Notice
from hit_mmaction.watch.records import clock_time

_DRIFT = 0.01  # the most by which a camera's clock is taken to run slow
_MOST_UNTAKEN = 2000  # frames
_WINDOW = 5.0  # seconds over which waits are averaged
_TOO_SLOW, _FAST_ENOUGH = 0.5, 0.25  # seconds that frames wait on average


class Load:
    """How long the frames of all cameras wait for the models. It says when that is too long."""

    def __init__(self) -> None:
        self._lock, self._notice = threading.Lock(), Notice()
        self._since, self._waits, self._count = time.monotonic(), 0.0, 0

    def note(self, wait: float) -> None:
        with self._lock:
            self._waits, self._count = self._waits + wait, self._count + 1
            if (now := time.monotonic()) - self._since < _WINDOW:
                return
            mean = self._waits / self._count
            self._since, self._waits, self._count = now, 0.0, 0
        if mean > _TOO_SLOW:
            self._notice.tell(
                f"This machine is too slow: frames wait {mean:.1f} s for the models. Every camera "
                "is looked at less often, so alerts come later and short events may be missed. "
                "Watch fewer cameras, or use more cores or a GPU."
            )
        elif mean < _FAST_ENOUGH:
            self._notice.withdraw("This machine keeps up again.")


class Arrivals:
    """One connection's frames as they come.

    Args:
        load: Hears how long each frame waited.
        patience: Seconds of waiting that are usual for this source, which comes in bursts.
    """

    def __init__(self, load: Load, patience: float) -> None:
        self._load, self._patience = load, patience
        self._untaken: deque[tuple[int, float]] = deque(maxlen=_MOST_UNTAKEN)
        self._origin, self._latest = math.inf, 0.0

    def came(self, frame: Frame) -> None:
        now = time.monotonic()
        # No frame comes before it is filmed, so the promptest one tells when the video began.
        drifted = self._origin + _DRIFT * (frame.time - self._latest)
        self._origin, self._latest = min(drifted, now - frame.time), frame.time
        self._untaken.append((frame.index, now))

    def taken_up(self, num_frames: int) -> None:
        """The models have reached so many frames."""
        while self._untaken and self._untaken[0][0] < num_frames:
            self._load.note(max(time.monotonic() - self._untaken.popleft()[1] - self._patience, 0))

    def time_of_day(self, seconds: float) -> datetime:
        """When the frame at this second of the video was filmed, but for the network's delay."""
        return clock_time(time.monotonic() - self._origin - seconds)
