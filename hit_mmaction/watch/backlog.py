"""Records that wait for a reader, who can thus never stall a camera."""

import threading
from collections import deque
from collections.abc import Iterator

from hit_mmaction.watch.notices import Notice
from hit_mmaction.watch.records import Record

MOST_WAITING = 10_000


class Backlog:
    """A queue that loses its oldest record rather than make a writer wait."""

    def __init__(self, reader: str) -> None:
        """``reader`` says who takes the records, for the message when some are lost."""
        self._reader, self._overflow = reader, Notice()
        self._records: deque[Record] = deque(maxlen=MOST_WAITING)
        self._changed = threading.Condition()
        self._is_closed = False

    def put(self, record: Record) -> None:
        with self._changed:
            if len(self._records) == self._records.maxlen:
                self._overflow.tell(
                    f"{self._reader} is {MOST_WAITING:,} records behind, and misses the oldest."
                )
            self._records.append(record)
            self._changed.notify()

    def close(self) -> None:
        """End the iteration once the waiting records are taken."""
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()

    def __iter__(self) -> Iterator[Record]:
        while True:
            with self._changed:
                # On Windows, Ctrl-C does not reach a wait that has no timeout.
                while not self._records and not self._is_closed:
                    self._changed.wait(1)
                if not self._records:
                    return
                record = self._records.popleft()
            yield record
