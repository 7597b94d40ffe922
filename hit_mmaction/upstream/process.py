"""Changes to the whole process that are made only for the work that needs them."""

import ctypes
import importlib
import importlib.util
import os
import platform
import signal
import sys
import threading
from contextlib import suppress
from functools import cache
from itertools import pairwise
from pathlib import Path
from types import ModuleType

import psutil

from hit_mmaction.errors import InputError

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8  # from glibc's malloc.h


@cache
def reuse_large_blocks() -> None:
    """Have glibc keep up to 1 GiB of freed memory.

    It otherwise maps each large tensor afresh, and clearing those pages takes a fifth of a
    backbone's time on a CPU. All threads share that memory, or each camera's would keep its own.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_ARENA_MAX, 1)
        mallopt(_M_TRIM_THRESHOLD, 1 << 30)


def import_without_telemetry(name: str) -> ModuleType:
    """``openvino`` or ``nncf``, which report to Google Analytics if they can import its client."""
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    return importlib.import_module(name)


def import_own_module(name: str | Path) -> ModuleType:
    """Run a ``.py`` file, or a module that is installed or in the current folder, once."""
    file = Path(name).expanduser().resolve() if str(name).endswith(".py") else None
    if file and not file.is_file():
        raise InputError(f"{name} is not a file. Give --import a module's name or its .py file.")
    # The module's neighbours must be found too, as must it by the process that converts graphs.
    if (folder := str(file.parent if file else Path.cwd())) not in sys.path:
        sys.path.append(folder)
    importlib.invalidate_caches()
    try:
        module = importlib.import_module(file.stem if file else str(name))
    except Exception as error:  # It is a program, which can fail in any way.
        raise InputError(f"{name} cannot be imported: {type(error).__name__}: {error}") from error
    if file and Path(getattr(module, "__file__", None) or "").resolve() != file:
        raise InputError(f"{name} has the name of another module, {file.stem}. Rename the file.")
    return module


@cache
def stop_with_mim() -> None:
    """Under ``mim``, have SIGTERM act as Ctrl-C, even if it reaches ``mim`` alone.

    That dies without passing the signal on, and would leave its command running unseen.
    """

    def follow(mim: psutil.Process) -> None:
        mim.wait()
        os.kill(os.getpid(), signal.SIGTERM)

    with suppress(psutil.Error):
        for parent in psutil.Process().parents()[:2]:  # A launcher may stand between.
            words = [Path(word).stem for word in parent.cmdline()[:4]]
            if {("mim", "train"), ("mim", "test")} & {*pairwise(words)}:
                signal.signal(signal.SIGTERM, signal.default_int_handler)
                threading.Thread(target=follow, args=[parent], daemon=True).start()
