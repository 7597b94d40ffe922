"""Data sets as the loops need them."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from mmaction.registry import DATASETS
from mmengine.dataset import BaseDataset
from mmengine.dist import get_dist_info
from torch.utils.data import IterableDataset, get_worker_info

from hit_mmaction.datasets.formats.ava import read_ava_labels
from hit_mmaction.datasets.stretch_dataset import StretchDataset
from hit_mmaction.structures.actions import Labels

# MMEngine does not carry a changed variable into the places that used it, so we do.
SHARED_SETTINGS = ("data_root", "split", "holdout", "fold", "mirror", "sampling", "entities")


def with_shared_settings(dataset: Mapping[str, Any], config: Mapping[str, Any]) -> dict:
    """A data set's config. Ours take the ``SHARED_SETTINGS`` that they lack from the top level."""
    kind = DATASETS.get(dataset["type"]) if isinstance(dataset["type"], str) else dataset["type"]
    ours = isinstance(kind, type) and issubclass(kind, StretchDataset)
    shared = {name: config[name] for name in SHARED_SETTINGS if ours and name in config}
    if ours:
        shared["movement_reach"] = (
            config.get("model", {}).get("roi_head", {}).get("movement_reach", 0)
        )
    return {**shared, **dataset}


def labels_of(dataset: BaseDataset) -> Labels:
    """The truth behind one of our data sets, or behind MMAction2's ``AVADataset``."""
    if isinstance(dataset, StretchDataset):
        return dataset.labels
    return read_ava_labels(dataset.ann_file, dataset.label_file, dataset.exclude_file)


def keyframe_times(dataset: BaseDataset) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """For each video of one of our data sets, what labels call its keyframes, and their seconds."""
    footage = dataset.footage if isinstance(dataset, StretchDataset) else {}
    return {name: (video.numbers, video.times[video.keyframes]) for name, video in footage.items()}


class WholeVideos(IterableDataset):
    """A data set's samples in order of time, with each video on one worker of one rank.

    So each video is decoded once, and its memory needs nothing from another process.

    Attributes:
        videos: For each video of all ranks, its samples' indices.
    """

    def __init__(self, dataset: BaseDataset) -> None:
        self.dataset = dataset
        self.videos: dict[str, list[int]] = {}
        # The base class's method gives the stored item, without gathering its entities.
        items = [BaseDataset.get_data_info(dataset, index) for index in range(len(dataset))]
        for item in sorted(items, key=lambda item: item.get("timestamp", item.get("start"))):
            self.videos.setdefault(item["video_id"], []).append(item["sample_idx"])
        rank, world_size = get_dist_info()
        self._own = [self.videos[name] for name in sorted(self.videos)[rank::world_size]]

    @property
    def metainfo(self) -> dict:
        return self.dataset.metainfo

    def __len__(self) -> int:
        return sum(map(len, self._own))

    def __iter__(self) -> Iterator[dict]:
        worker = get_worker_info()
        for indices in self._own[worker.id :: worker.num_workers] if worker else self._own:
            yield from map(self.dataset.__getitem__, indices)
