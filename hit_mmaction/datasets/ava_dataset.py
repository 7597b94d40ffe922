"""AVA, from the very files that MMAction2's ``AVADataset`` reads."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.registry import DATASETS

from hit_mmaction.datasets.entity_mismatch import entity_mismatch
from hit_mmaction.datasets.opening import open_labels
from hit_mmaction.datasets.stretch_dataset import Footage, StretchDataset
from hit_mmaction.errors import InputError
from hit_mmaction.perception.entity_files import EntityFiles
from hit_mmaction.safe_pickle import load_pickle
from hit_mmaction.structures.actions import Labels
from hit_mmaction.structures.entities import FrameEntities
from hit_mmaction.video.folder import frame_names
from hit_mmaction.video.random_access import probe

_CUT_SECONDS = 901  # as MMAction2's script cuts each film
_FILM_RATES = (30, 30 / 1.001, 25, 24, 24 / 1.001, 50, 60, 60 / 1.001)
_END_SLACK = 5  # frames


@DATASETS.register_module()
class AVAStretchDataset(StretchDataset):
    """``AVADataset`` with a backbone pass for several seconds at once.

    Persons come from AVA's proposals, and objects and poses from the entity files. Unlike its
    parent, it keeps keyframes with nobody in them, and a second with no proposal has no person.

    Args:
        label_file: The label map. Classes outside it are trained but not scored.
        exclude_file: Keyframes to treat as unlabelled.
        proposal_file: A pickle from ``"video,0902"`` to ``[N, 4]`` or ``[N, 5]`` fractions. With
            None, persons too come from the entity files.
        timestamp_start: The second at which each video begins.
        kwargs: For ``StretchDataset``.
    """

    def __init__(
        self,
        *,
        label_file: str,
        exclude_file: str | None = None,
        proposal_file: str | None = None,
        timestamp_start: int = 900,
        **kwargs: Any,
    ) -> None:
        self._files = (label_file, exclude_file, proposal_file)
        self._first_second = timestamp_start
        super().__init__(**kwargs)

    def read_labels(self) -> Labels:
        label_map, excluded, proposals = paths = [
            self.root / name if name else None for name in self._files
        ]
        for path in paths:
            if path and not path.is_file():
                raise self.absent(f"{path.absolute()} is expected, and is not there.")
        self._opened = open_labels(self.ann_file, self.root, label_map=label_map, exclude=excluded)
        labels = self._opened.labels
        self._proposals = None
        if proposals:
            self._proposals = _index_proposals(load_pickle(proposals))
            if self._proposals.keys().isdisjoint(labels.videos):
                raise InputError(f"{proposals} has none of the videos of {self.ann_file}.")
        return labels

    def read_footage(self, video: str) -> Footage:
        """The copy of a video that its entity files were made from.

        MMAction2's scripts can leave a cut video at its own rate, and its frames at that or at 30
        a second, so the two need not have the same frames.
        """
        try:
            paths = self._opened.copies(video)
        except InputError as error:
            raise self.absent(str(error)) from None
        folder = next((path for path in paths if path.is_dir()), None)
        file = next((path for path in paths if not path.is_dir()), None)
        if folder is None:
            return self._footage(video, paths[0], probe(paths[0]).times)
        count = len(frame_names(folder))
        # A whole cut tells its own rate, which spares reading the video's index.
        rates = [rate for rate in _FILM_RATES if abs(count - rate * _CUT_SECONDS) <= _END_SLACK]
        if rates:
            frames = self._footage(video, folder, np.arange(count) / rates[0])
            if file is None or self._has_entities(video, frames):
                return frames
        if file is None:
            rate = (
                count / _CUT_SECONDS if self._is_labelled_to_the_end(video) else self.sampling.fps
            )
            return self._footage(video, folder, np.arange(count) / rate)
        info = probe(file)
        times = info.times
        if abs(count - len(times)) > _END_SLACK:
            times = np.arange(count) * (times[-1] + 1 / info.fps) / count
        elif count != len(times):
            times = np.arange(count) / info.fps
        copies = [self._footage(video, folder, times), self._footage(video, file, info.times)]
        # Entities for each frame of the longer copy also cover the numbers of the shorter one's,
        # but are then told by those that it lacks.
        copies.sort(key=lambda copy: len(copy.times))
        return next((copy for copy in copies if self._has_entities(video, copy)), copies[-1])

    def _is_labelled_to_the_end(self, video: str) -> bool:
        last = self.labels.videos[video].num_frames - self._first_second
        return _CUT_SECONDS - 10 <= last <= _CUT_SECONDS

    def _has_entities(self, video: str, footage: Footage) -> bool:
        if (files := self._detections) is None or video not in files.videos:
            return True
        frames = footage.keyframes[self._is_labelled(video, footage.numbers)]
        return entity_mismatch(files, video, (1, 1), frames, footage.times) is None

    @cached_property
    def _detections(self) -> EntityFiles | None:
        path = self.root / self.entity_names[0]
        return EntityFiles(path) if path.is_file() else None

    def _footage(self, video: str, path: Path, times: np.ndarray) -> Footage:
        labelled = self.labels.videos[video].labelled_frames
        assert labelled is not None
        if labelled[0] < self._first_second or labelled[-1] > self._first_second + times[-1] + 0.5:
            raise InputError(
                f"{self.ann_file} labels seconds {labelled[0]} to {labelled[-1]} of {video}, but "
                f"{path} is {times[-1]:.0f} s long and taken to begin at second "
                f"{self._first_second}. If it is cut short, cut it again. If it begins elsewhere, "
                f"set the data set's timestamp_start."
            )
        seconds = np.arange(labelled[0], labelled[-1] + 1)
        ticks = self.sampling.ticks(seconds - self._first_second)
        frames = self.sampling.ticks(times).searchsorted(ticks).clip(max=len(times) - 1)
        return Footage(path, times, frames, seconds)

    def read_entities(self, video: str, frame: int, number: int) -> FrameEntities:
        found = super().read_entities(video, frame, number)
        if self._proposals is None:
            return found
        rows = self._proposals.get(video, np.zeros((0, 6), np.float32))
        rows = rows[slice(*rows[:, 0].searchsorted([number, number + 1])), 1:]
        scale = np.array([*self.entity_files.size(video) * 2, 1], np.float32)
        return found.with_persons(rows * scale)


def _index_proposals(proposals: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """For each video, sorted rows of second, xyxy and score: few objects for workers to copy."""
    blocks: dict[str, list[np.ndarray]] = {}
    for key, boxes in proposals.items():
        video, _, second = key.rpartition(",")
        block = np.ones((len(boxes), 6), np.float32)
        block[:, 0] = float(second)
        if len(boxes):
            block[:, 1 : 1 + boxes.shape[1]] = boxes
        blocks.setdefault(video, []).append(block)
    joined = {video: np.concatenate(parts) for video, parts in blocks.items()}
    return {video: rows[rows[:, 0].argsort(kind="stable")] for video, rows in joined.items()}
