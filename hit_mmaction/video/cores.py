"""How many threads decoding and encoding should use."""

import math
import os
from contextlib import suppress
from pathlib import Path

_MAX_THREADS = 16  # as in FFmpeg
# A quota and its period, in version 2 of Linux's control groups and in version 1.
_QUOTA_FILES = (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"])


def usable_cores(control_group: Path = Path("/sys/fs/cgroup")) -> int:
    """The cores that this process may keep busy. FFmpeg's count ignores a container's limit."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    cores = min(cores or 1, _MAX_THREADS)
    for names in _QUOTA_FILES:
        with suppress(OSError, ValueError):  # No limit is written "max".
            words = " ".join((control_group / name).read_text() for name in names).split()
            quota, period = map(int, words)
            if quota > 0:
                cores = min(cores, math.ceil(quota / period))
    return cores
