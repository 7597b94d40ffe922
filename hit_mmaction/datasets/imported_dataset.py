"""Your own labels, as ``hit import`` stored them."""

from typing import Any

from mmengine.registry import DATASETS

from hit_mmaction.datasets.formats.dataset_file import FILE_NAME, read_dataset
from hit_mmaction.datasets.stretch_dataset import Footage, StretchDataset
from hit_mmaction.structures.actions import Labels


@DATASETS.register_module()
class ImportedDataset(StretchDataset):
    """Videos at any frame rate, labelled on every frame or now and then."""

    def __init__(self, *, ann_file: str = FILE_NAME, **kwargs: Any) -> None:
        super().__init__(ann_file=ann_file, **kwargs)

    def read_labels(self) -> Labels:
        labels, self._paths = read_dataset(self.ann_file)
        return labels

    def read_footage(self, video: str) -> Footage:
        if not (path := self._paths[video]).exists():
            raise self.absent(f"{video} is expected in {path}. Put it back, or import again.")
        return self.dense_footage(video, path)
