"""Which folder a video's outputs go in, whether they are there already, and what may be replaced.

Each video's folder has a hidden stamp, which says where the video is and what was written for it.
A folder with another stamp or none is never written to. A file is deleted only if the stamp has
its checksum, so nothing that the user edited or added is lost.
"""

import hashlib
import os
import re
import shutil
import uuid
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, count
from pathlib import Path

import msgspec
from filelock import FileLock

from hit_mmaction.errors import InputError, newer_format
from hit_mmaction.files import atomic_folder, exclusive
from hit_mmaction.runtime.journal import Journal, open_journal
from hit_mmaction.video.finding import list_videos, name_inside

RESULTS, EVENTS, VIDEO = "results.csv", "events.json", "annotated.mp4"
SCORES = "scores.csv.gz"

_STAMP = ".hit-detect"
_PROGRESS = ".progress-"
_STAMP_VERSION = 2
_FILES_OF_VERSION_1 = (RESULTS, EVENTS, VIDEO, "timeline.html", "cvat.xml", "cvat_labels.json")
_UNSAFE = re.compile(r'[\x00-\x1f\\/:*?"<>|]+')
_MAX_NAME_BYTES = 200


class _Written(msgspec.Struct):
    name: str  # not the usual one, if a file of the user's has that
    checksum: str


class _Stamp(msgspec.Struct):
    source: str
    recipe: str | None = None  # of the video, the model and the options; None if unfinished
    files: dict[str, _Written] = {}  # by their usual names
    version: int = _STAMP_VERSION


@contextmanager
def locked(out: Path) -> Iterator[None]:
    """Keep other runs out of ``out``. The same thread may nest this."""
    out.mkdir(parents=True, exist_ok=True)
    refusal = f"Another `hit detect` is writing to {out}. Let it finish, or choose another --out."
    with exclusive(out.resolve() / f"{_STAMP}.lock", refusal, nestable=True):
        _tidy(out)
        yield


def named_videos(given: Sequence[str]) -> dict[str | Path, str | None]:
    """Each video once. One found in a folder is named as labels name it: by its path there."""
    videos: dict[str, tuple[str | Path, str | None]] = {}
    for source in given:
        for video in list_videos([source]):
            if isinstance(video, str):
                videos.setdefault(video, (video, None))
            elif video == Path(source):
                videos.setdefault(os.path.realpath(video), (video, None))
            elif not _is_output(video):
                # Two links to one file are two videos, as they are to labels.
                place = str(video.parent.resolve() / video.name)
                videos.setdefault(place, (video, name_inside(source, video)))
    if not videos:
        raise InputError(
            f"{given[0]} holds only videos that `hit detect` drew. Give the originals."
        )
    return dict(videos.values())


def latest_file(folder: Path, name: str) -> Path:
    """The file that the latest run wrote for a usual name, such as ``RESULTS``."""
    written = _read_stamp(folder).files.get(name)
    return folder / Path(written.name if written else name).name


def results_file(folder: Path) -> Path:
    """What ``read_results`` should read for a video. Only short results have a ``RESULTS``."""
    stamp = _read_stamp(folder)
    # One that the stamp does not list is left from an earlier run, or is the user's own.
    is_current = RESULTS in stamp.files or not stamp.files
    is_there = is_current and latest_file(folder, RESULTS).is_file()
    return latest_file(folder, RESULTS if is_there else SCORES)


class OutputFolder:
    """One video's folder, directly inside a locked ``out``: its name, or that with -2, -3...

    Args:
        out: The run's folder.
        name: The video's name, which may hold any characters.
        source: A word that stands for where the video is. None, for one that cannot be read
            again, gives a new folder that no later run touches.
        taken: The names, in lower case, that this run has given to other videos. It gets this one.
    """

    def __init__(
        self, out: Path, name: str, source: str | None, taken: set[str] | None = None
    ) -> None:
        taken = set() if taken is None else taken
        name = _UNSAFE.sub("_", name).encode()[:_MAX_NAME_BYTES].decode(errors="ignore")
        self._source = source or uuid.uuid4().hex
        self._recipe: str | None = None
        paths = numbered(out, name.strip(". ") or "video")
        self.path = next(
            path
            for path in paths
            if (_is_free(path) and path.name.casefold() not in taken)
            or _read_stamp(path).source == self._source
        )
        taken.add(self.path.name.casefold())  # Many disks do not tell cases apart.

    def holds(self, recipe: str) -> bool:
        """Whether the files are all there, finished, and made by this recipe."""
        stamp = _read_stamp(self.path)
        is_whole = all(latest_file(self.path, name).is_file() for name in stamp.files)
        return is_whole and stamp.recipe == recipe

    @contextmanager
    def resuming(self, recipe: str) -> Iterator[Journal]:
        """The journal of a video that can be read again, which is kept until the video is finished.

        A worker that was given up for dead may still be at this video. Then this waits for it.
        """
        place = self.path.with_name(f"{_PROGRESS}{self._source}")
        place.mkdir(exist_ok=True)
        try:
            with FileLock(place / "lock"), open_journal(place, recipe) as journal:
                yield journal
        finally:
            if self.holds(recipe) or not any(file.stat().st_size for file in place.glob("*/*")):
                shutil.rmtree(place, ignore_errors=True)

    @contextmanager
    def growing(self) -> Iterator[Path]:
        """The new folder itself, whose files stay whatever happens once they hold a result."""
        self.path.mkdir()
        try:
            _write_stamp(self.path, _Stamp(self._source))
            yield self.path
        except BaseException:
            if not (self.path / EVENTS).exists():
                shutil.rmtree(self.path)
            raise

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """A hidden folder whose files replace the earlier outputs if the block finishes."""
        with atomic_folder(self.path, replaces=[_STAMP]) as stage:
            _write_stamp(stage, _Stamp(self._source))
            yield stage
            new = {file: _checksum(file) for file in sorted(stage.glob("[!.]*"))}
            self._clear()
            files = {file.name: _Written(self._place(file), new[file]) for file in new}
            _write_stamp(stage, _Stamp(self._source, self._recipe, files))

    def mark_finished(self, recipe: str) -> None:
        """While staging: let later runs with this recipe skip the video."""
        self._recipe = recipe

    def _clear(self) -> None:
        """Take away those of the earlier outputs that the user has not edited."""
        stamp = _read_stamp(self.path)
        for name, written in stamp.files.items():
            file = latest_file(self.path, name)
            if file.is_file() and _checksum(file) == written.checksum:
                file.unlink()
        if stamp.version == 1:
            # It has no checksums, and copying a folder changes times. So nothing is deleted: what
            # is newer than a finished stamp stays, as edited, and the rest is put aside.
            finished = (self.path / _STAMP).stat().st_mtime if stamp.recipe else float("inf")
            aside = next(filter(_is_free, numbered(self.path, "earlier")))
            for file in (self.path / name for name in _FILES_OF_VERSION_1):
                if file.is_file() and file.stat().st_mtime <= finished:
                    aside.mkdir(exist_ok=True)
                    file.rename(aside / file.name)
            if aside.exists():
                _warn(f"What an older release wrote for this video is now in {aside}.")

    def _place(self, file: Path) -> str:
        """Give a staged file a name that none of the user's has."""
        usual = self.path / file.name
        others = numbered(self.path, f"{file.stem}.new", file.suffix)
        if (path := next(filter(_is_free, chain([usual], others)))) != usual:
            _warn(f"{usual} was edited, so it is kept. The new one is {path.name}.")
        return file.rename(file.with_name(path.name)).name


def _is_output(video: Path) -> bool:
    is_named_so = video.name.startswith(VIDEO.removesuffix("mp4"))
    return is_named_so and any((up / _STAMP).exists() for up in video.absolute().parents[:2])


def _tidy(out: Path) -> None:
    """Deal with the hidden folders that killed runs left."""
    for stamp in list(out.glob(f".partial-*/{_STAMP}")):
        shutil.rmtree(stamp.parent)  # of a file, which can be read again
    # Version 1 staged live sources too, and gave them a UUID where others had a shorter digest.
    if len(_read_stamp(stage := out / f"{_STAMP}.partial").source) == len(uuid.uuid4().hex):
        for name in (RESULTS, VIDEO):
            for file in stage.glob(f".partial-*{Path(name).suffix}"):
                file.rename(stage / name)
        kept = stage.rename(next(filter(_is_free, numbered(out, "unfinished"))))
        _warn(f"What a killed run left of a camera or a stream is now in {kept}.")
    shutil.rmtree(stage, ignore_errors=True)


def numbered(folder: Path, stem: str, suffix: str = "") -> Iterable[Path]:
    """``stem``, ``stem-2``, ``stem-3`` and so on."""
    return (folder / f"{stem}{f'-{number}' * (number > 1)}{suffix}" for number in count(1))


def _is_free(path: Path) -> bool:
    return not path.exists() and not path.is_symlink()


def _checksum(file: Path) -> str:
    checksum = hashlib.sha256()
    with file.open("rb") as content:
        while block := content.read(2**20):
            checksum.update(block)
    return checksum.hexdigest()


def _read_stamp(folder: Path) -> _Stamp:
    """A missing or damaged stamp has a source that no video has."""
    file = folder / _STAMP
    content = file.read_bytes() if file.is_file() else b""
    try:
        stamp = msgspec.json.decode(content, type=_Stamp)
    except (msgspec.DecodeError, UnicodeError):
        source, recipe, *_ = [*content.decode(errors="replace").split(), "", ""]
        return _Stamp(source, recipe or None, version=1 if source else _STAMP_VERSION)
    if stamp.version > _STAMP_VERSION:
        raise newer_format(file, stamp.version, _STAMP_VERSION)
    return stamp


def _write_stamp(folder: Path, stamp: _Stamp) -> None:
    (folder / _STAMP).write_bytes(msgspec.json.encode(stamp))


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=2)
