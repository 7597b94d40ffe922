"""Keeping the memory of one pass for the next."""

import ctypes
import platform
from functools import cache

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # from glibc's malloc.h


@cache
def reuse_large_blocks() -> None:
    """Have glibc keep up to 1 GiB of freed memory, for the whole process.

    It otherwise maps each large tensor afresh, and clearing those pages takes a fifth of a
    backbone's time on a CPU.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, 1 << 30)
