"""The one way to open a data set's labels and to find its videos, whatever kind it is."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from hit_mmaction.datasets.formats.ava import LabelMap, read_ava_labels
from hit_mmaction.datasets.formats.dataset_file import FILE_NAME, StoredDataset, open_dataset
from hit_mmaction.datasets.formats.tube_pickle import read_tube_pickle
from hit_mmaction.errors import InputError
from hit_mmaction.structures.actions import Labels
from hit_mmaction.video.finding import find_video
from hit_mmaction.video.random_access import probe

_VIDEO_FOLDERS = {
    "tubes": ("Frames", "rgb-images", "videos", "trainval"),
    # Not "videos": there MMAction2 keeps the whole films, which begin 900 seconds earlier.
    "ava": ("rawframes", "videos_15min"),
}


@dataclass(frozen=True)
class OpenedLabels:
    """A label file, read. No video has been looked at.

    Attributes:
        kind: An imported data set, a benchmark's pickle of tubes, or AVA's CSV.
        file: The label file.
        root: The folder of the entity files, and of a benchmark's videos.
        labels: What the file holds.
        stored: All that an imported data set's file holds.
    """

    kind: Literal["imported", "tubes", "ava"]
    file: Path
    root: Path
    labels: Labels
    stored: StoredDataset | None = None

    def copies(self, video: str) -> list[Path]:
        """The files and frame folders that hold a video. ``InputError`` says if none does."""
        if self.stored:
            if not (path := self.stored.video_paths[video]).exists():
                raise InputError(f"{video} is expected in {path}. Put it back, or import again.")
            self.stored.require_unchanged(video)
            return [path]
        folders = _VIDEO_FOLDERS[self.kind]
        if found := [*filter(None, (find_video(self.root / name, video) for name in folders))]:
            return found
        raise InputError(
            f"{video} is expected as a video file or a folder of frames under one of "
            f"{', '.join(folders)} in {self.root.absolute()}."
        )

    def video_paths(self) -> tuple[dict[str, Path], list[str]]:
        """The videos that can be used, and what is wrong with each of the others."""
        paths, faults = {}, []
        for video in self.labels.videos:
            try:
                paths[video] = self.copies(video)[0]
            except InputError as error:
                faults.append(str(error))
        return paths, faults

    def rates(self, paths: Mapping[str, Path]) -> dict[str, float]:
        """The rates at which frame folders and raw streams were imported, where not their own."""
        rates = {}
        for video, path in paths.items():
            if (times := self.labels.videos[video].times) is not None and times[-1] > 0:
                rate = round((len(times) - 1) / float(times[-1]), 6)
                with suppress(InputError, OSError):  # Whoever reads the video reports it.
                    if not (info := probe(path)).has_clock and not math.isclose(
                        rate, info.fps, rel_tol=1e-6
                    ):
                        rates[video] = rate
        return rates


def open_labels(
    source: str | Path,
    root: Path | None = None,
    *,
    split: int = 1,
    label_map: LabelMap = None,
    exclude: str | Path | None = None,
) -> OpenedLabels:
    """Open a data set.

    Args:
        source: Its folder, its ``labels.json``, a ``*GT.pkl`` file, or AVA's CSV.
        root: The data set's folder, if ``source`` is a file that is not directly in it.
        split: Which of a pickle's splits, from 1.
        label_map: AVA's names for its labels.
        exclude: AVA's CSV of keyframes to treat as unlabelled.
    """
    file = Path(source)
    root = root or (file if file.is_dir() else file.parent)
    if file.is_dir():
        # MultiSports' download has its pickle among the videos.
        patterns = (FILE_NAME, "[!.]*GT.pkl", "trainval/[!.]*GT.pkl")
        if not (found := [path for pattern in patterns for path in sorted(file.glob(pattern))]):
            raise InputError(
                f"{file} holds neither {FILE_NAME} nor a *GT.pkl file. "
                "Give a folder that `hit import` made, or a benchmark's folder."
            )
        file = found[0]
    if file.suffix.lower() == ".json":
        stored = open_dataset(file)
        return OpenedLabels("imported", file, root, stored.labels, stored)
    if file.suffix.lower() in (".pkl", ".pickle"):
        return OpenedLabels("tubes", file, root, read_tube_pickle(file, split))
    return OpenedLabels("ava", file, root, read_ava_labels(file, label_map, exclude))
