"""Read ahead in a thread: without loss from files, and without delay from live sources."""

import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from hit_mmaction.video.frames import Frame

_MOST_WAITING = 1000  # frames of one camera, nearly all of them without their pixels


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
                    self._add(frame)
                    self._changed.notify_all()
        except BaseException as error:
            self._error = error
        finally:
            self._end()

    def _add(self, frame: Frame) -> None:
        if len(self._waiting) == self._depth:
            self._gap_was_dropped |= self._waiting.popleft().after_gap
            self.dropped += 1
        self._waiting.append(frame)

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


class Turns:
    """A semaphore that goes to whoever has waited longest, which Python's own does not promise."""

    def __init__(self, at_once: int = 1) -> None:
        self.at_once = at_once
        self._line: list[object] = []
        self._moved = threading.Condition()

    @contextmanager
    def take(self) -> Iterator[None]:
        """Wait for a turn, and keep it for the block."""
        place = object()
        try:
            with self._moved:
                self._line.append(place)
                self._moved.wait_for(lambda: place in self._line[: self.at_once])
            yield
        finally:
            with self._moved:
                self._line.remove(place)
                self._moved.notify_all()


class ReadInTurns(ReadAhead):
    """Reads one of several live sources whose consumers share models, and so take turns.

    A consumer has the turn whenever it is not waiting for a frame. In one turn it gets all the
    frames that are due, and all but the newest are marked as overtaken. So a turn costs about the
    same however long it was waited for, and a slow machine looks less often at every source alike.
    Only the newest ``depth`` frames wait with their pixels.
    """

    def __init__(self, frames: Iterable[Frame], depth: int, turns: Turns, patience: float) -> None:
        self._turns, self._turn = turns, ExitStack()
        self._taken: deque[Frame] = deque()
        self._is_first = True
        self._bare: deque[Frame] = deque()  # older than those waiting
        super().__init__(frames, depth, drop=True, patience=patience)

    def __exit__(self, *_: object) -> None:
        self._turn.close()
        super().__exit__()

    def __next__(self) -> Frame:
        if not self._taken:
            self._turn.close()
            with self._changed:
                self._consumer_is_idle = not self._waiting
                self._changed.wait_for(lambda: self._waiting or self._ended)
            self._turn.enter_context(self._turns.take())
            self._take_what_is_due()
        frame = self._taken.popleft()
        return replace(frame, overtaken=True) if self._taken else frame

    def _take_what_is_due(self) -> None:
        with self._changed:
            if not self._waiting:
                raise self._error or StopIteration
            self._taken, self._bare = self._bare, self._taken
            self._taken.append(self._waiting.popleft())
            while self._waiting and self._deadline + self._waiting[0].time <= time.monotonic():
                self._taken.append(self._waiting.popleft())
            self._is_first = False
            self._changed.notify_all()

    def _add(self, frame: Frame) -> None:
        if len(self._waiting) == self._depth:
            old = self._waiting.popleft()
            is_needed = old.after_gap or (self._is_first and not self._bare)
            self._bare.append(old if is_needed else replace(old, _picture=None))  # type: ignore[arg-type]
        if len(self._bare) > _MOST_WAITING:
            # The first frame, or else the latest after a gap, must stay.
            if self._bare[1].after_gap:
                self._bare[0] = self._bare[1]
            del self._bare[1]
            self.dropped += 1
        self._waiting.append(frame)
