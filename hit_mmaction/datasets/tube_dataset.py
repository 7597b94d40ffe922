"""J-HMDB, UCF101-24 and MultiSports."""

from typing import Any

from mmengine.registry import DATASETS

from hit_mmaction.datasets.benchmark_folder import VIDEO_FOLDERS, benchmark_video
from hit_mmaction.datasets.formats.tube_pickle import read_tube_pickle
from hit_mmaction.datasets.stretch_dataset import Footage, StretchDataset
from hit_mmaction.structures.actions import Labels


@DATASETS.register_module()
class TubeDataset(StretchDataset):
    """A benchmark with a ``*-GT.pkl`` file, read from videos or frame folders as they are.

    Args:
        split: Which of the file's splits, from 1.
        kwargs: For ``StretchDataset``.
    """

    def __init__(self, *, split: int = 1, **kwargs: Any) -> None:
        self.split = split
        super().__init__(**kwargs)

    def read_labels(self) -> Labels:
        return read_tube_pickle(self.ann_file, self.split)

    def read_footage(self, video: str) -> Footage:
        if (path := benchmark_video(self.root, video)).exists():
            return self.dense_footage(video, path)
        raise self.absent(
            f"{video} is expected as a video file or a folder of frames under one of "
            f"{', '.join(VIDEO_FOLDERS)} in {self.root.absolute()}."
        )
