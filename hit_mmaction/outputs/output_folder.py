"""Which folder a video's outputs go in, and whether they are there already.

Each video's folder has a hidden stamp of two digests: of where the video is, and, once its outputs
are finished, of the video, the model and the options. A folder with another stamp or none is never
written to.
"""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from hit_mmaction.files import atomic_path, exclusive

RESULTS, EVENTS, VIDEO, PAGE = "results.csv", "events.json", "annotated.mp4", "timeline.html"
CVAT, CVAT_LABELS = "cvat.xml", "cvat_labels.json"

_STAMP = ".hit-detect"
_UNSAFE = re.compile(r'[\x00-\x1f\\/:*?"<>|]+')
_MAX_NAME_BYTES = 200


@contextmanager
def locked(out: Path) -> Iterator[None]:
    """Keep other runs out of ``out``. The same thread may nest this."""
    out.mkdir(parents=True, exist_ok=True)
    refusal = f"Another `hit detect` is writing to {out}. Let it finish, or choose another --out."
    with exclusive(out.resolve() / f"{_STAMP}.lock", refusal, nestable=True):
        yield


def is_output(path: Path) -> bool:
    """Whether a video is one that ``hit detect`` drew."""
    return path.name == VIDEO and path.with_name(_STAMP).exists()


class OutputFolder:
    """One video's folder, directly inside a locked ``out``: its name, or that with -2, -3...

    Args:
        out: The run's folder.
        name: The video's name, which may hold any characters.
        source: A word that stands for where the video is.
    """

    def __init__(self, out: Path, name: str, source: str) -> None:
        name = _UNSAFE.sub("_", name).encode()[:_MAX_NAME_BYTES].decode(errors="ignore")
        name = name.strip(". ") or "video"
        paths = (out / (f"{name}-{number}" if number > 1 else name) for number in count(1))
        self._source = source
        self.path = next(path for path in paths if _is_free(path) or _stamp(path)[:1] == [source])

    def holds(self, recipe: str) -> bool:
        """Whether the files are all there, finished, and made by this recipe."""
        stamp = _stamp(self.path)
        is_whole = all((self.path / name).is_file() for name in stamp[2:])
        return is_whole and stamp[:2] == [self._source, recipe]

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """A hidden folder whose files replace the earlier outputs if the block finishes."""
        stage = self.path.with_name(f"{_STAMP}.partial")
        shutil.rmtree(stage, ignore_errors=True)  # what a killed run left
        stage.mkdir()
        try:
            (stage / _STAMP).write_text(self._source)
            yield stage
            self._files = [file.name for file in stage.iterdir()]
            if not self.path.exists():
                stage.rename(self.path)
                return
            # The stamp goes first and old files go before new ones come, so runs never mix.
            (stage / _STAMP).replace(self.path / _STAMP)
            for name in (EVENTS, RESULTS, VIDEO, PAGE, CVAT, CVAT_LABELS):
                (self.path / name).unlink(missing_ok=True)
            for file in list(stage.iterdir()):
                file.replace(self.path / file.name)
        finally:
            shutil.rmtree(stage, ignore_errors=True)

    def mark_finished(self, recipe: str) -> None:
        """Let later runs with this recipe skip the video."""
        with atomic_path(self.path / _STAMP) as partial:
            partial.write_text("\n".join([self._source, recipe, *self._files]))


def _is_free(path: Path) -> bool:
    return not path.exists() and not path.is_symlink()


def _stamp(folder: Path) -> list[str]:
    file = folder / _STAMP
    return file.read_text(errors="replace").split() if file.is_file() else []
