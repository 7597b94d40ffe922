from dataclasses import replace
from pathlib import Path

import torch
from mmengine.logging import MMLogger

from hit_mmaction.datasets.formats.dataset_file import read_dataset, write_dataset
from hit_mmaction.datasets.stretch_dataset import StretchDataset


def test_a_run_with_no_validation_videos_gets_thresholds_from_folds(
    demo_data, runner_for, tmp_path, monkeypatch
):
    labels, paths = read_dataset(demo_data)
    train = labels.subsets["train"][:30]
    groups = {name: f"subject{number // 10}" for number, name in enumerate(paths)}
    subsets = dict(train=train, test=labels.subsets["test"])
    write_dataset(tmp_path, replace(labels, subsets=subsets, groups=groups), paths)
    for name in ("detections.json.gz", "keypoints.json.gz"):
        (tmp_path / name).symlink_to(demo_data / name)
    sides, load = {}, StretchDataset.load_data_list

    def note(dataset):
        items = load(dataset)
        sides[dataset.fold and dataset.fold[0], dataset.subset] = set(dataset.footage)
        return items

    monkeypatch.setattr(StretchDataset, "load_data_list", note)
    runner = runner_for("hit_demo.py", {"data_root": str(tmp_path), "train_cfg.max_iters": 5})
    runner.train()
    card = torch.load(Path(runner.work_dir, "model.pth"))["meta"]["hit"]
    assert list(card["thresholds"]) == card["classes"] and 0.5 not in card["thresholds"].values()
    assert sorted(name for fold in range(3) for name in sides[fold, "val"]) == sorted(train)
    for fold in range(3):
        assert sides[fold, "train"] == set(train) - sides[fold, "val"]
        assert len({groups[name] for name in sides[fold, "val"]}) == 1
    assert MMLogger.get_current_instance() is runner.logger
