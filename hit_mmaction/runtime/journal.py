"""What has been computed of a video so far, so that a run that was stopped can carry on.

The next run reads the video from its start again, but takes each network's answers from here for as
long as there are any. So whatever follows people over time gets back the very state that it had.
"""

import shutil
import struct
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

import msgspec
import numpy as np

_VERSION = 1
_HEADER = struct.Struct("<II")  # a record's length and checksum


class _Record(msgspec.Struct, array_like=True):
    key: list[int]
    arrays: list[tuple[str, list[int], bytes]]  # each one's type, shape and content


class Journal:
    """One video's work in progress, which only one process may use at a time.

    Attributes:
        folder: Where it is kept. Other files of finished work may go there too.
        is_frozen: Whether nothing more is to be kept.
    """

    def __init__(self, folder: Path, resources: ExitStack) -> None:
        self.folder, self.is_frozen, self._resources = folder, False, resources

    def freeze(self) -> None:
        """Call this before cutting the video short, which changes the results near its new end."""
        self.is_frozen = True

    def log(self, name: str) -> "Log":
        """The answers of one network."""
        return Log(self._resources.enter_context((self.folder / name).open("a+b")), self)


@contextmanager
def open_journal(place: Path, recipe: str) -> Iterator[Journal]:
    """The journal in a folder. Those that were kept there for other recipes are deleted."""
    folder = place / f"{recipe}-{_VERSION}"
    folder.mkdir(parents=True, exist_ok=True)
    for other in {*filter(Path.is_dir, place.iterdir())} - {folder}:
        shutil.rmtree(other)
    with ExitStack() as resources:
        yield Journal(folder, resources)


class Log:
    """Arrays in the order in which they were computed, each set with a key that says what for.

    A record that a kill cut off or the disk damaged is dropped, with all those after it.

    Attributes:
        last_key: That of the last record of earlier runs, or None.
    """

    def __init__(self, file: BinaryIO, journal: Journal) -> None:
        self._file, self._journal = file, journal
        self.last_key: list[int] | None = None
        end = file.seek(0)
        while record := self._read():
            self.last_key, end = record.key, file.tell()
        file.truncate(end)
        file.seek(0)
        self._is_replaying = True

    def replay(self, key: Sequence[int]) -> list[np.ndarray] | None:
        """The next record's arrays, if it has this key. After the first None there are no more."""
        if not self._is_replaying:
            return None
        start = self._file.tell()
        if (record := self._read()) and record.key == list(key):
            arrays = record.arrays
            return [np.frombuffer(data, kind).reshape(shape).copy() for kind, shape, data in arrays]
        self._is_replaying = False
        if not self._journal.is_frozen:
            self._file.truncate(start)
        return None

    def record(self, key: Sequence[int], arrays: Sequence[np.ndarray]) -> None:
        """Add what was computed when ``replay`` gave None."""
        if not self._journal.is_frozen:
            parts = [(array.dtype.str, list(array.shape), array.tobytes()) for array in arrays]
            content = msgspec.msgpack.encode(_Record(list(key), parts))
            self._file.write(_HEADER.pack(len(content), zlib.crc32(content)) + content)
            self._file.flush()

    def _read(self) -> _Record | None:
        if len(header := self._file.read(_HEADER.size)) < _HEADER.size:
            return None
        length, checksum = _HEADER.unpack(header)
        if not length or zlib.crc32(content := self._file.read(length)) != checksum:
            return None
        return msgspec.msgpack.decode(content, type=_Record)
