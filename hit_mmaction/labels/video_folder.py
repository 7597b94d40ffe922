"""Tell which video a label file means. Tools record a bare name, or a path on another computer."""

import os
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from hit_mmaction.errors import InputError
from hit_mmaction.labels.readers.label_rows import quoted
from hit_mmaction.video.finding import VIDEO_SUFFIXES, list_videos
from hit_mmaction.video.folder import is_frame_name


class VideoFolder:
    """The videos under a folder.

    Attributes:
        paths: By name, which is the path inside the folder with no suffix, unless two videos
            differ only in theirs.
        negatives: The names of those in which none of the actions happens.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        listed = map(Path, list_videos([folder.absolute()]))
        found = {
            path.relative_to(folder.absolute()).as_posix(): path
            for path in listed
            if path != folder.absolute()
        }
        if not found:
            raise InputError(f"There are no videos in {folder}. Give their folder with --videos.")
        uses = Counter(map(_parts, found))
        self.paths: dict[str, Path] = {}
        self.negatives: set[str] = set()
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        for file, path in found.items():
            name = "/".join(_parts(file)) if uses[_parts(file)] == 1 else file
            self.paths[name] = path
            self._by_stem[_parts(file)[-1]].append(name)

    def add_negatives(self, given: Path) -> list[str]:
        """Add a video, or a folder's videos, from anywhere, and give their names."""
        root = Path(os.path.abspath(given))
        found = [path for path in map(Path, list_videos([root])) if path.exists()]
        if not (found := [path for path in found if path.is_file() or _has_frames(path)]):
            raise InputError(f"--negatives {given} is neither a video nor a folder that holds any.")
        known, names = {path.resolve(): name for name, path in self.paths.items()}, []
        for path in found:
            if (name := known.get(path.resolve())) is None:
                # As much of its path as tells it apart, and at least the given folder's name.
                parts = _parts(path.as_posix().lstrip("/"))
                depths = range(len(path.relative_to(root).parts) + 1, len(parts) + 1)
                choices = ("/".join(parts[-depth:]) for depth in depths)
                name = next((each for each in choices if each not in self.paths), str(path))
                self.paths[name] = path
                self._by_stem[parts[-1]].append(name)
            names.append(name)
        self.negatives.update(names)
        return names

    def find(self, names: Sequence[str]) -> str:
        """Our name for the first of ``names`` that is here."""
        for name in names:
            parts = _parts(name)
            # One path must be the end of the other. The longest agreement wins.
            fits = {
                ours: (min(len(parts), len(other)), parts == other, name.endswith(ours))
                for ours in self._by_stem.get(parts[-1], ())
                if (other := _parts(ours))[-len(parts) :] == parts[-len(other) :]
            }
            best = [ours for ours, fit in fits.items() if fit == max(fits.values())]
            if len(best) > 1:
                raise InputError(f"{name!r} could be {quoted(best)}. Give them different names.")
            if best:
                return best[0]
        # A spreadsheet saves 001 as 1.
        for name in filter(str.isdecimal, names):
            padded = [
                s for s in self._by_stem if s.isdecimal() and s.lstrip("0") == name.lstrip("0")
            ]
            if len(padded) == 1 and padded[0] not in names:
                return self.find(padded)
        raise InputError(f"there is no video named {quoted(names)} in {self.folder}.")


def _has_frames(folder: Path) -> bool:
    return folder.is_dir() and any(map(is_frame_name, os.listdir(folder)))


def _parts(name: str) -> tuple[str, ...]:
    """Folders and stem. Either slash divides. Accents, which macOS keeps apart, are composed."""
    path = PurePosixPath(unicodedata.normalize("NFC", name).replace("\\", "/"))
    stem = path.stem if path.suffix.lower() in VIDEO_SUFFIXES else path.name
    return (*path.parts[:-1], stem)
