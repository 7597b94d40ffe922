"""Where caches and configs live, and how files are named, written and locked."""

import errno
import hashlib
import io
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import platformdirs
from filelock import FileLock, Timeout

from hit_mmaction.errors import InputError

FileStamp = tuple[str, int, int]


def cache_folder(name: str) -> Path:
    """The folder for one kind of cached data. ``HIT_CACHE`` moves all of them."""
    return Path(os.environ.get("HIT_CACHE") or platformdirs.user_cache_dir("hit_mmaction")) / name


def shipped_configs() -> Path:
    """The folder of configs: inside an installed wheel, or beside the package in a checkout."""
    package = Path(__file__).parent
    installed = package / ".mim" / "configs"
    return installed if installed.is_dir() else package.parent / "configs"


def file_stamp(path: Path) -> FileStamp:
    """Path, size and modification time: whatever rewrites the file changes them."""
    status = path.stat()
    return str(path.resolve()), status.st_size, status.st_mtime_ns


def fingerprint(path: Path | None) -> object:
    """Sizes and times, without the path, so that a data set can be moved."""
    if path is None or not path.exists():
        return None
    if path.is_file():
        return file_stamp(path)[1:]
    entries = sorted(entry for entry in path.glob("[!.]*") if entry.is_file())
    return [(entry.name, (status := entry.stat()).st_size, status.st_mtime_ns) for entry in entries]


def digest(*parts: object) -> str:
    """A short name that stands for some plain values."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:24]


@contextmanager
def atomic_path(path: str | Path) -> Iterator[Path]:
    """Give a hidden path to write to, which becomes ``path`` only if the block finishes.

    It keeps the suffix, for libraries that choose a format by it.
    """
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{uuid.uuid4().hex[:12]}{path.suffix}")
    try:
        yield partial
        partial.replace(path)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        advice = f"{error.strerror} for {path}. Make room, and run the command again."
        raise OSError(error.errno, advice) from error
    finally:
        partial.unlink(missing_ok=True)


def save_array(path: Path, array: Any) -> None:
    """Write a ``.npy`` file atomically."""
    import numpy as np  # `hit --help` should not wait for it.

    # Given a file, NumPy would not say that a write failed because the disk is full.
    np.save(content := io.BytesIO(), array)
    with atomic_path(path) as partial:
        partial.write_bytes(content.getbuffer())


@contextmanager
def exclusive(lock_file: Path, refusal: str, *, nestable: bool = False) -> Iterator[None]:
    """Hold a lock that a kill also frees, or raise ``InputError(refusal)`` if it is taken.

    Only with ``nestable`` may the thread that holds it take it again.
    """
    try:
        lock = FileLock(lock_file, is_singleton=nestable).acquire(blocking=False)
    except Timeout:
        raise InputError(refusal) from None
    with lock:
        yield
