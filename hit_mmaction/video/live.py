"""Read ahead in a thread: without loss from files, and without delay from live sources."""

import threading
import time
from collections import deque
from collections.abc import Iterable
from dataclasses import replace

from hit_mmaction.video.frames import Frame


class ReadAhead:
    """Takes frames in a thread of its own, and holds at most ``depth`` for the consumer.

    The source's error is raised after the frames before it. Leaving the ``with`` block waits for
    the frame being read, so the source can be closed safely afterwards.

    Attributes:
        dropped: How many frames gave way to newer ones.
    """

    def __init__(
        self, frames: Iterable[Frame], depth: int, *, drop: bool, patience: float = 0.0
    ) -> None:
        """When ``depth`` frames are waiting, ``drop`` the oldest, or else wait for room.

        With ``patience``, nothing is dropped until the consumer has taken so many seconds longer
        over the frames than they last. So a burst costs no frame unless the machine is too slow.
        """
        if depth < 1:
            raise ValueError(f"depth must be at least 1, not {depth}.")
        self.dropped = 0
        self._depth, self._drop, self._patience = depth, drop, patience
        self._waiting: deque[Frame] = deque()
        self._changed = threading.Condition()
        self._ended = self._gap_was_dropped = False
        self._consumer_is_idle = True
        # On the wall clock, the latest moment at which a frame with time 0 could find room.
        self._deadline = 0.0
        self._error: BaseException | None = None
        self._thread = threading.Thread(target=self._fill, args=(frames,), daemon=True)
        self._thread.start()

    def __enter__(self) -> "ReadAhead":
        return self

    def __exit__(self, *_: object) -> None:
        self._end()
        self._thread.join()
        self._waiting.clear()

    def __iter__(self) -> "ReadAhead":
        return self

    def __next__(self) -> Frame:
        with self._changed:
            self._consumer_is_idle = not self._waiting
            self._changed.wait_for(lambda: self._waiting or self._ended)
            if not self._waiting:
                raise self._error or StopIteration
            self._changed.notify_all()
            frame = self._waiting.popleft()
            if self._gap_was_dropped:
                frame, self._gap_was_dropped = replace(frame, after_gap=True), False
            return frame

    def _fill(self, frames: Iterable[Frame]) -> None:
        try:
            for frame in frames:
                with self._changed:
                    self._changed.wait_for(self._has_room, self._longest_wait(frame))
                    if self._ended:
                        return
                    if len(self._waiting) == self._depth:
                        self._gap_was_dropped |= self._waiting.popleft().after_gap
                        self.dropped += 1
                    self._waiting.append(frame)
                    self._changed.notify_all()
        except BaseException as error:
            self._error = error
        finally:
            self._end()

    def _has_room(self) -> bool:
        return self._ended or len(self._waiting) < self._depth

    def _longest_wait(self, frame: Frame) -> float | None:
        if not self._drop:
            return None
        now = time.monotonic()
        # A consumer with nothing to do has caught up, however late the source is.
        fresh = now + self._patience - frame.time
        self._deadline = fresh if self._consumer_is_idle else min(self._deadline, fresh)
        self._consumer_is_idle = False
        return max(self._deadline + frame.time - now, 0)

    def _end(self) -> None:
        with self._changed:
            self._ended = True
            self._changed.notify_all()
