"""The data behind a config. Unlike a folder's, opening it needs the whole stack."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.registry import DATASETS

import hit_mmaction.plugin  # noqa: F401
from hit_mmaction.datasets.ava_dataset import AVAStretchDataset
from hit_mmaction.datasets.opening import open_labels
from hit_mmaction.datasets.stretch_dataset import Footage, StretchDataset
from hit_mmaction.datasets.transforms import PackStretch
from hit_mmaction.engine.data import with_shared_settings
from hit_mmaction.errors import InputError
from hit_mmaction.inference.config_reading import run_config
from hit_mmaction.inspection.labelled_data import (
    LabelledData,
    inspect_labels,
    placed,
)
from hit_mmaction.labels.checks import check_classes, check_labels, check_sides
from hit_mmaction.labels.readers.label_rows import quoted
from hit_mmaction.perception.entity_files import EntityFiles
from hit_mmaction.structures.entities import FrameEntities
from hit_mmaction.structures.problems import Problem


@dataclass(kw_only=True)
class _AVAData(LabelledData):
    """Labels that count seconds, with persons from the proposals."""

    dataset: AVAStretchDataset
    footage: dict[str, Footage] = field(default_factory=dict)

    def frames(self, video: str, numbers: np.ndarray) -> np.ndarray:
        footage = self.footage[video]
        return footage.keyframes[footage.numbers.searchsorted(numbers)]

    def times(self, video: str) -> np.ndarray:
        return self.footage[video].times

    def entities(self, files: EntityFiles, video: str, number: int) -> FrameEntities:
        self.dataset.entity_files = files
        return self.dataset.read_entities(video, int(self.frames(video, np.array(number))), number)


def build_dataset(config: Mapping[str, Any], loader: str, source: Path, **options: Any) -> Any:
    """One of our data sets, whose samples hold undecoded clips. The config may be mere data."""
    settings = (config.get(loader) or {}).get("dataset", {})
    kind = DATASETS.module_dict.get(settings.get("type"))
    if not (kind and issubclass(kind, StretchDataset)):
        raise InputError(
            f"{source}: the data set of {loader} is {settings.get('type')}. This command knows "
            "ImportedDataset, TubeDataset and AVAStretchDataset."
        )
    settings = with_shared_settings(settings, config)
    del settings["type"]
    try:
        return kind(**{**settings, "pipeline": [PackStretch()], **options})
    except TypeError as error:
        raise InputError(f"{source}: the settings of {loader} do not fit ({error}).") from error


def open_config(path: Path) -> tuple[list[LabelledData], list[Problem]]:
    """Each label file that a config uses, and the problems of the config itself."""
    config = run_config(path)
    loaders = [name for name in ("train_dataloader", "test_dataloader") if config.get(name)]
    opened: dict[str, LabelledData] = {}
    problems = []
    for loader in loaders or ["train_dataloader"]:
        dataset = build_dataset(config, loader, path, lazy_init=True)
        if not Path(dataset.ann_file).is_file():
            message = f"The labels are expected in {Path(dataset.ann_file).absolute()}."
            problems.append(Problem(None, str(dataset.absent(message))))
        elif dataset.ann_file not in opened:
            opened[dataset.ann_file] = data = _open(dataset)
            if loader == "train_dataloader":
                problems += placed(_check_head(config, data.labels.boxes.action_names), path)
    parts = list(opened.values())
    if len(parts) > 1:
        subsets = {key: names for data in parts for key, names in data.labels.subsets.items()}
        problems += check_sides(subsets, parts[0].paths | parts[1].paths)
    return parts, problems


def _open(dataset: StretchDataset) -> LabelledData:
    file, root = Path(dataset.ann_file), dataset.root
    detections, keypoints = dataset.entity_names
    own: dict[str, Any] = dict(
        detections=root / detections,
        keypoints=root / keypoints if keypoints else None,
        rules=dataset.rules,
        fits_boxes=dataset.fits_boxes,
    )
    if not isinstance(dataset, AVAStretchDataset):
        opened = open_labels(file, root, split=getattr(dataset, "split", 1))
        return replace(inspect_labels(opened), **own)

    labels = dataset.read_labels()
    dataset.labels = labels = replace(labels, subsets={dataset.subset: tuple(labels.videos)})
    problems = placed(check_labels(labels) + check_classes(labels), file)
    data = _AVAData(labels, {}, problems, **own, dataset=dataset)
    for video in labels.videos:
        try:
            data.footage[video] = dataset.read_footage(video)
            data.paths[video] = data.footage[video].path
        except (InputError, OSError) as error:
            problems.append(Problem(None, str(error), video=video))
    return data


def _check_head(config: Mapping[str, Any], names: tuple[str, ...]) -> list[Problem]:
    if tuple(config.get("classes", names)) != names:
        return [
            Problem(None, f"its classes are not the labels': {quoted(names, 100)}. Copy these.")
        ]
    count = config.get("model", {}).get("roi_head", {}).get("num_classes", len(names))
    message = f"model.roi_head.num_classes is {count}, and the labels have {len(names)} classes."
    return [Problem(None, message)] * (count != len(names))
