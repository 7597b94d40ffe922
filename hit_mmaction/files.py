"""Where configs live, and how files are named, written and locked."""

import errno
import hashlib
import shutil
import uuid
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from hit_mmaction.errors import InputError

FileStamp = tuple[str, int, int]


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


@contextmanager
def atomic_folder(path: Path, *, replaces: Sequence[str] = ()) -> Iterator[Path]:
    """Give a hidden folder to write to, whose files reach ``path`` only if the block finishes.

    One that a killed run left for the same path is deleted.

    Args:
        path: A folder, which may exist.
        replaces: Its files that go before any new one comes; its others stay. The first of these
            goes first and comes last, so it is there only beside a whole set.
    """
    path = path.resolve()
    prefix = f".partial-{digest(path.name)[:12]}-"
    for killed in path.parent.glob(f"{prefix}*"):
        shutil.rmtree(killed, ignore_errors=True)
    stage = path.with_name(prefix + uuid.uuid4().hex[:12])
    stage.mkdir(parents=True)
    try:
        yield stage
        if not path.exists():
            stage.rename(path)
            return
        for name in replaces:
            (path / name).unlink(missing_ok=True)
        for file in sorted(stage.iterdir(), key=lambda file: file.name in replaces[:1]):
            shutil.move(file, path / file.name)  # The folder may be a mounted volume.
    finally:
        shutil.rmtree(stage, ignore_errors=True)


def is_whole_archive(path: Path) -> bool:
    """Whether a zip file, such as an ``.npz`` or a checkpoint, is there and fits its checksums."""
    try:
        with zipfile.ZipFile(path) as archive:
            return bool(archive.namelist()) and archive.testzip() is None
    except Exception:  # Damaged bytes raise almost anything in a decompressor.
        return False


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
