"""What can be computed or downloaded again, kept on disk.

Each entry is one file that ends with a checksum, so a damaged one is as good as absent. No fault
of the folder stops the work: what cannot be kept is made again when it is next needed.
"""

import io
import math
import mmap
import os
import re
import time
import warnings
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
import platformdirs
from filelock import FileLock

from hit_mmaction.errors import InputError
from hit_mmaction.files import atomic_path, digest

_DEFAULT_GB = 20
_LEFT_AFTER_EVICTION = 0.9  # of the limit, so that the folder is rarely scanned
_CHECKSUM_BYTES = 4
_ALIGNMENT = 64
# Nothing else is ever deleted, as HIT_CACHE may name a folder that holds the user's files too.
_KINDS = ("features", "entities", "graphs", "weights")
_OWN_NAME = re.compile(r"[0-9a-f]{24}|[0-9a-f]{12}-|\.partial-")
_STARTED = time.time()


class CacheEntry:
    """Bytes that are named by everything they were made from.

    Args:
        kind: The subfolder: ``"features"``, ``"entities"``, ``"graphs"`` or ``"weights"``.
        key: Plain values.
    """

    def __init__(self, kind: str, *key: object) -> None:
        self._root = Path(
            os.environ.get("HIT_CACHE") or platformdirs.user_cache_dir("hit_mmaction")
        ).expanduser()
        self.path = self._root / kind / digest(*key)

    def read(self) -> memoryview | None:
        """The content, mapped so that processes share one copy; None if absent or damaged."""
        try:
            with self.path.open("rb") as file:
                stored = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        except (OSError, ValueError):  # An empty file cannot be mapped.
            return None
        content = stored[:-_CHECKSUM_BYTES]
        if stored[-_CHECKSUM_BYTES:] != self._checksum(content):
            return None
        with suppress(OSError):
            os.utime(self.path)
        return content

    def write(self, content: bytes) -> bool:
        """Keep the content if that can be done, and say whether it was."""
        size, limit = len(content) + _CHECKSUM_BYTES, _limit()
        if size > limit:
            return False
        try:
            with atomic_path(self.path) as partial, partial.open("wb") as file:
                file.writelines([content, self._checksum(content)])
            _count(self._root, size, limit)
        except OSError as error:
            warnings.warn(
                f"Nothing more can be kept in {self._root} ({os.strerror(error.errno or 0)}), so "
                "later runs will repeat this work. Set HIT_CACHE to a writable folder with room.",
                stacklevel=1,
            )
            return False
        return True

    def get(self, make: Callable[[], bytes]) -> memoryview:
        """The content, which one process makes if need be while the others wait."""
        if (content := self.read()) is not None:
            return content
        with ExitStack() as lock:
            with suppress(OSError):
                lock.enter_context(FileLock(self.path.with_name(f".{self.path.name}.lock")))
            if (content := self.read()) is not None:
                return content
            self.write(made := make())
        return self.read() or memoryview(made)

    def _checksum(self, content: bytes | memoryview) -> bytes:
        start = zlib.crc32(self.path.name.encode())
        return zlib.crc32(content, start).to_bytes(_CHECKSUM_BYTES, "little")


def pack_arrays(*arrays: np.ndarray) -> bytes:
    """Arrays as the content of an entry: one ``.npy`` after another."""
    stream = io.BytesIO()
    for array in arrays:
        np.save(stream, np.asarray(array, order="C"), allow_pickle=False)
        stream.write(bytes(-stream.tell() % _ALIGNMENT))
    return stream.getvalue()


def unpack_arrays(content: memoryview) -> Iterator[np.ndarray]:
    """Read-only views of what ``pack_arrays`` was given."""
    while content:
        header = io.BytesIO(content[:1024])
        np.lib.format.read_magic(header)
        shape, _, dtype = np.lib.format.read_array_header_1_0(header)
        array = np.frombuffer(content, dtype, math.prod(shape), header.tell())
        yield array.reshape(shape)
        content = content[header.tell() + array.nbytes + -array.nbytes % _ALIGNMENT :]


def _limit() -> float:
    text = os.environ.get("HIT_CACHE_GB") or _DEFAULT_GB
    with suppress(ValueError):
        if float(text) >= 0:
            return float(text) * 1e9
    raise InputError(f"HIT_CACHE_GB is {text!r}. Give a number of gigabytes, such as 20 or 0.5.")


def _count(root: Path, added: int, limit: float) -> None:
    """Add to the total that all processes share. Only a scan corrects it for deleted files."""
    tally = root / ".hit-bytes"
    with FileLock(root / ".hit-bytes.lock"):
        try:
            total = int(tally.read_bytes()) + added
        except (FileNotFoundError, ValueError):
            total = None
        if total is None or total > limit:
            total = _evict(root, limit)
        tally.write_text(str(total))


def _evict(root: Path, limit: float) -> int:
    """Delete the least recently used files if need be, and give the bytes that are left."""
    files = []
    for path in (path for kind in _KINDS for path in (root / kind).rglob("*")):
        with suppress(FileNotFoundError):  # Another process has just renamed it.
            if _OWN_NAME.match(path.name) and path.is_file():
                files.append(((status := path.stat()).st_mtime, status.st_size, path))
    total = sum(size for _, size, _ in files)
    wanted = limit * _LEFT_AFTER_EVICTION if total > limit else limit
    for used, size, path in sorted(files)[:-1]:
        if total <= wanted:
            break
        if used > _STARTED:
            warnings.warn(
                f"This run needs more than the cache's {limit / 1e9:g} GB, so some of its work "
                "will be done again. Set HIT_CACHE_GB higher.",
                stacklevel=1,
            )
        path.unlink(missing_ok=True)
        total -= size
    return total
