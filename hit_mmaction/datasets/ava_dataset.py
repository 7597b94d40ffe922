"""AVA, from the very files that MMAction2's ``AVADataset`` reads."""

from typing import Any

import numpy as np
from mmengine.registry import DATASETS

from hit_mmaction.datasets.opening import open_labels
from hit_mmaction.datasets.stretch_dataset import Footage, StretchDataset
from hit_mmaction.errors import InputError
from hit_mmaction.safe_pickle import load_pickle
from hit_mmaction.structures.actions import Labels
from hit_mmaction.structures.entities import FrameEntities
from hit_mmaction.video.random_access import probe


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
        try:
            path = self._opened.copies(video)[0]
        except InputError as error:
            raise self.absent(str(error)) from None
        times = probe(path, self.sampling.fps).times
        labelled = self.labels.videos[video].labelled_frames
        assert labelled is not None
        if labelled[0] < self._first_second or labelled[-1] > self._first_second + times[-1] + 0.5:
            raise InputError(
                f"{self.ann_file} labels seconds {labelled[0]} to {labelled[-1]} of {video}, but "
                f"{path} is {times[-1]:.0f} s long and taken to begin at second "
                f"{self._first_second}. Set the data set's timestamp_start."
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
