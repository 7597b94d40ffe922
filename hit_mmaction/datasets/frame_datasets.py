"""The data sets whose labels count frames, by the names that configs give them."""

from typing import Any

from mmengine.registry import DATASETS

from hit_mmaction.datasets.formats.dataset_file import FILE_NAME
from hit_mmaction.datasets.stretch_dataset import StretchDataset
from hit_mmaction.errors import InputError
from hit_mmaction.perception.actors.head import video_key


@DATASETS.register_module()
class TubeDataset(StretchDataset):
    """J-HMDB, UCF101-24 or MultiSports: a ``*-GT.pkl`` file, with videos or frame folders."""

    def load_data_list(self) -> list[dict]:
        items = super().load_data_list()
        head = self.actor_head() if self.subset == "test" else None
        if head and any(video_key(video) in head.card.folds for video in self.footage):
            raise InputError(
                f"The actor head of {self.root} was learnt from test videos of split {self.split}. "
                f"Run `hit prepare` with --split {self.split}."
            )
        return items


@DATASETS.register_module()
class ImportedDataset(StretchDataset):
    """What ``hit import`` stored: videos at any rate, labelled on every frame or now and then."""

    def __init__(self, *, ann_file: str = FILE_NAME, **kwargs: Any) -> None:
        super().__init__(ann_file=ann_file, **kwargs)
