"""The demo's classes are told apart by their cue's module, and by nothing else."""

import numpy as np
import pytest

from hit_mmaction.datasets.formats.dataset_file import read_dataset
from hit_mmaction.datasets.formats.results_csv import read_results
from hit_mmaction.demo.generator import CUES
from hit_mmaction.evaluation.scoring import FRAME_MAP, frame_map

WITHOUT = {
    "object": dict(units=["person", "hand", "memory"]),
    "hands": dict(units=["person", "object", "memory"]),
    "memory": dict(units=["person", "object", "hand"]),
    "pose": dict(streams=["rgb"]),
    "person": dict(
        units=["object", "hand", "memory"], fusion=dict(type="PlainFusion", mode="concat")
    ),
}


@pytest.fixture(scope="module")
def ap_by_cue(demo_data, runner_for):
    def train_and_test(head):
        options = {"data_root": str(demo_data), "model.roi_head": head, "train_cfg.max_iters": 250}
        runner = runner_for("hit_demo.py", options)
        runner.train()
        runner.test()
        labels, _ = read_dataset(demo_data)
        found = read_results(f"{runner.work_dir}/results_detected.csv.gz")
        ap = frame_map(labels, found, "act", labels.subsets["test"]).per_action[FRAME_MAP]
        return {cue: np.mean([ap[name] for name in pair]) for cue, pair in CUES.items()}

    return train_and_test


def test_the_full_model_tells_every_pair_apart(ap_by_cue):
    assert min(ap_by_cue({}).values()) >= 90


@pytest.mark.parametrize("cue", CUES)
def test_removing_a_module_drops_its_classes_alone(ap_by_cue, cue):
    ap = ap_by_cue(WITHOUT[cue])
    # What a watcher sees is the other person's pose.
    lost = {"pose", "person"} if cue == "pose" else {cue}
    assert max(ap[name] for name in lost) < 80, ap
    assert min(ap[name] for name in CUES if name not in lost) >= 90, ap
