"""``events.jsonl``: every record on disk, and what an earlier run left undone."""

import os
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from hit_mmaction.errors import newer_format
from hit_mmaction.files import atomic_path
from hit_mmaction.watch.backlog import MOST_WAITING, Backlog
from hit_mmaction.watch.disk_space import DiskSpace
from hit_mmaction.watch.notices import Notice
from hit_mmaction.watch.records import VERSION, Record, clock_time, new_id

EVENTS = "events.jsonl"
_DELIVERED = ".delivered"  # holds the last record that the webhook took
_LARGEST_FILE = 16e6  # bytes
_LARGEST_SHARE = 0.05  # of the disk limit


class _Header(msgspec.Struct):
    version: int


def read_records(path: str | Path) -> Iterator[Record]:
    """The records of a stored file. A line that a power cut tore is passed over."""
    with Path(path).open("rb") as lines:
        for line in lines:
            with suppress(msgspec.DecodeError, UnicodeError):
                if (version := msgspec.json.decode(line, type=_Header).version) > VERSION:
                    raise newer_format(path, version, VERSION)
                yield msgspec.json.decode(line, type=Record)


class EventLog:
    """Appends records in a thread of its own. A full file moves to the folder ``events``.

    Attributes:
        unsent: The records of earlier runs that their webhook did not take.
        unended: An end for each event that was going on when an earlier run was killed.
    """

    def __init__(self, space: DiskSpace, *, has_webhook: bool) -> None:
        self._space, self._path = space, space.folder / EVENTS
        self._path.touch()
        files = [*space.files("events")[-1:], self._path]
        recent = deque((record for file in files for record in read_records(file)), MOST_WAITING)
        self.unended, self.unsent = _missing_ends(recent), list[Record]()
        self._mark, self._trouble = space.folder / _DELIVERED, Notice()
        if not has_webhook:
            self._mark.unlink(missing_ok=True)
        elif self._mark.exists():
            self.unsent = _after(next(read_records(self._mark), None), [*recent])
        else:
            self._mark.write_bytes(recent[-1].json() if recent else b"")
        self._backlog = Backlog(str(self._path))
        self._thread = threading.Thread(target=self._store, name="event log", daemon=True)
        self._thread.start()

    def add(self, record: Record) -> None:
        """This never waits."""
        self._backlog.put(record)

    def mark_delivered(self, record: Record) -> None:
        """Keep the next run from sending this record, and those before it, again."""
        with suppress(OSError), atomic_path(self._mark) as partial, partial.open("wb") as file:
            file.write(record.json())
            file.flush()
            os.fsync(file.fileno())

    def close(self) -> None:
        self._backlog.close()
        self._thread.join()

    def _store(self) -> None:
        for record in self._backlog:
            try:
                self._append(record.json())
            except OSError as error:
                self._trouble.tell(f"{self._path} misses records ({error.strerror}). Alerts go on.")

    def _append(self, line: bytes) -> None:
        with self._path.open("ab+", buffering=0) as file:
            if length := file.tell():
                file.seek(-1, os.SEEK_END)
                line = line if file.read() == b"\n" else b"\n" + line
            try:
                while line:
                    line = line[file.write(line) :]
            except OSError:
                file.truncate(length)
                raise
            os.fsync(file.fileno())
        if length > min(_LARGEST_FILE, _LARGEST_SHARE * self._space.limit):
            (full := self._space.new_path("events", clock_time())).parent.mkdir(exist_ok=True)
            self._space.finished(self._path.rename(full))
            self._path.touch()
        self._space.grew(self._path)


def _after(last: Record | None, records: list[Record]) -> list[Record]:
    """A kill can come between posting a record and storing it."""
    if last in records:
        return records[records.index(last) + 1 :]
    return [record for record in records if last is None or record.reported >= last.reported]


def _missing_ends(records: deque[Record]) -> list[Record]:
    ended = {record.event for record in records if record.type == "end"}
    unknown = dict(video_time=None, reason="The run was killed, so the true end is unknown.")
    return [
        msgspec.structs.replace(
            record,
            type="end",
            time=records[-1].reported,
            reported=clock_time(),
            id=new_id(),
            **unknown,
        )
        for record in records
        if record.type == "start" and record.event not in ended
    ]
