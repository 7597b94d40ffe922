"""How many threads to use, in a container or beside other work."""

import math
import os
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

_MAX_CODEC_THREADS = 16  # as in FFmpeg
# A quota and its period, in version 2 of Linux's control groups and in version 1.
_QUOTA_FILES = (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"])
_CONTROL_GROUP = Path("/sys/fs/cgroup")
_WATCH_FOR = 1.0  # seconds over which other work is measured


def usable_cores(control_group: Path = _CONTROL_GROUP, most: int = _MAX_CODEC_THREADS) -> int:
    """The cores that this process may keep busy. FFmpeg and torch ignore a container's limit."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    cores = min(cores or 1, most)
    for names in _QUOTA_FILES:
        with suppress(OSError, ValueError):  # No limit is written "max".
            words = " ".join((control_group / name).read_text() for name in names).split()
            quota, period = map(int, words)
            if quota > 0:
                cores = min(cores, math.ceil(quota / period))
    return cores


class FreeCores:
    """Tells how many of the machine's cores other processes have lately left free, at least one."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._free = os.cpu_count() or 1
        self._since, self._unclaimed = time.monotonic(), _unclaimed_seconds()

    def __call__(self) -> int:
        with self._lock:
            if (passed := time.monotonic() - self._since) >= _WATCH_FOR:
                before, self._unclaimed = self._unclaimed, _unclaimed_seconds()
                self._free = max(round((self._unclaimed - before) / passed), 1)
                self._since += passed
            return self._free


def _unclaimed_seconds() -> float:
    """The CPU time so far that went to this process or to nobody."""
    times = psutil.cpu_times()
    return times.idle + getattr(times, "iowait", 0) + time.process_time()
