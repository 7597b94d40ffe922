"""Read ahead in a thread: without loss from files, and without delay from live sources."""

import threading
from collections import deque
from collections.abc import Iterable
from typing import Generic, TypeVar

Item = TypeVar("Item")


class ReadAhead(Generic[Item]):
    """Takes items in a thread of its own, and holds at most ``depth`` for the consumer.

    The source's error is raised after the items before it. Leaving the ``with`` block waits for
    the item being read, so the source can be closed safely afterwards.

    Attributes:
        dropped: How many items gave way to newer ones.
    """

    def __init__(
        self, items: Iterable[Item], depth: int, *, drop: bool, patience: float = 0.0
    ) -> None:
        """When ``depth`` items are waiting, ``drop`` the oldest, or else wait for room."""
        if depth < 1:
            raise ValueError(f"depth must be at least 1, not {depth}.")
        self.dropped = 0
        self._depth, self._drop = depth, drop
        self._waiting: deque[Item] = deque()
        self._changed = threading.Condition()
        self._ended = False
        self._error: BaseException | None = None
        self._thread = threading.Thread(target=self._fill, args=(items,), daemon=True)
        self._thread.start()

    def __enter__(self) -> "ReadAhead[Item]":
        return self

    def __exit__(self, *_: object) -> None:
        self._end()
        self._thread.join()

    def __iter__(self) -> "ReadAhead[Item]":
        return self

    def __next__(self) -> Item:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._ended)
            if not self._waiting:
                raise self._error or StopIteration
            self._changed.notify_all()
            return self._waiting.popleft()

    def _fill(self, items: Iterable[Item]) -> None:
        try:
            for item in items:
                with self._changed:
                    self._changed.wait_for(self._may_go_on)
                    if self._ended:
                        return
                    if len(self._waiting) == self._depth:
                        self._waiting.popleft()
                        self.dropped += 1
                    self._waiting.append(item)
                    self._changed.notify_all()
        except BaseException as error:
            self._error = error
        finally:
            self._end()

    def _may_go_on(self) -> bool:
        return self._drop or self._ended or len(self._waiting) < self._depth

    def _end(self) -> None:
        with self._changed:
            self._ended = True
            self._changed.notify_all()
