"""The names of the files that watching stores, and which of them go when the limit is reached."""

import re
import threading
from collections import deque
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Literal

from hit_mmaction.errors import InputError
from hit_mmaction.watch.records import new_id

# In the order in which they are deleted.
Kind = Literal["recordings", "clips", "events"]
_KINDS: tuple[Kind, ...] = ("recordings", "clips", "events")

_OWN_NAME = re.compile(r"\d{8}T\d{6}\.\d{3}Z-[\da-f]{8}\.(mp4|jsonl)")
_MAX_FOLDER_LETTERS = 50  # Each may take four of a name's 255 bytes.
_FILLED = 0.9  # of the limit. The rest is for what is written between two checks.
_MOST_OVERSHOOT = 100e6  # bytes that a killed run may have written past its limit
_EVENTS_SHARE = 0.2  # of the limit, up to which videos go in place of old events


class DiskSpace:
    """Keeps a folder under a limit in bytes. It counts and deletes only files that it named.

    Any thread may call it.
    """

    def __init__(self, folder: Path, limit: float) -> None:
        self.folder, self.limit = folder, limit
        self._lock = threading.Lock()
        self._growing: dict[Path, int] = {}
        self._finished: dict[str, deque[tuple[str, int]]] = {kind: deque() for kind in _KINDS}
        self._bytes: dict[str, int] = dict.fromkeys(_KINDS, 0)
        own = (file for kind in _KINDS for file in (folder / kind).rglob("*"))
        for file in sorted(own, key=lambda file: file.name):
            if _OWN_NAME.fullmatch(file.name):
                self._add(file)
        # An earlier run had a higher limit, which may only have been forgotten.
        if (stored := sum(self._bytes.values())) > limit + _MOST_OVERSHOOT:
            raise InputError(
                f"{folder} holds {stored / 1e9:,.1f} GB of earlier clips and events, which is "
                f"above the limit of {limit / 1e9:g} GB. Raise --disk-limit, choose another --out, "
                "or delete some of them."
            )
        self._make_room()

    def new_path(self, kind: Kind, time: datetime, camera: str | None = None) -> Path:
        """Where to store a camera's video, or else events. Names sort by time."""
        stem = f"{time:%Y%m%dT%H%M%S}.{time.microsecond // 1000:03}Z-{new_id()[:8]}"
        if camera is None:
            return self.folder / kind / f"{stem}.jsonl"
        name = re.sub(r"[^\w-]+", "_", camera)[:_MAX_FOLDER_LETTERS]
        return self.folder / kind / name / f"{stem}.mp4"

    def files(self, kind: Kind) -> list[Path]:
        """The finished ones, oldest first."""
        with self._lock:
            return [Path(name) for name, _ in self._finished[kind]]

    def grew(self, file: Path) -> bool:
        """Count a file that is being written, and say whether there is room for more."""
        with self._lock:
            self._growing[file] = _size(file)
            return self._make_room()

    def finished(self, file: Path) -> None:
        """Let a file be deleted in its turn."""
        with self._lock:
            self._growing.pop(file, None)
            self._add(file)
            self._make_room()

    def _add(self, file: Path) -> None:
        kind, size = file.relative_to(self.folder).parts[0], _size(file)
        self._finished[kind].append((str(file), size))
        self._bytes[kind] += size

    def _make_room(self) -> bool:
        while sum(self._bytes.values()) + sum(self._growing.values()) > _FILLED * self.limit:
            kinds = [kind for kind in _KINDS[:-1] if self._finished[kind]]
            if self._bytes["events"] > _EVENTS_SHARE * self.limit:
                kinds = ["events"]
            if not kinds:
                return False
            name, size = self._finished[kinds[0]].popleft()
            self._bytes[kinds[0]] -= size
            with suppress(OSError):  # The user may have moved it.
                Path(name).unlink()
        return True


def _size(file: Path) -> int:
    try:
        return file.stat().st_size
    except OSError:
        return 0
