"""The data sets whose labels count frames, by the names that configs give them."""

from typing import Any

from mmengine.registry import DATASETS

from hit_mmaction.datasets.formats.dataset_file import FILE_NAME
from hit_mmaction.datasets.stretch_dataset import StretchDataset


@DATASETS.register_module()
class TubeDataset(StretchDataset):
    """J-HMDB, UCF101-24 or MultiSports: a ``*-GT.pkl`` file, with videos or frame folders."""


@DATASETS.register_module()
class ImportedDataset(StretchDataset):
    """What ``hit import`` stored: videos at any rate, labelled on every frame or now and then."""

    def __init__(self, *, ann_file: str = FILE_NAME, **kwargs: Any) -> None:
        super().__init__(ann_file=ann_file, **kwargs)
