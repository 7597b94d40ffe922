"""Cached features are used exactly when computing them again would give the same."""

import numpy as np
import pytest
import torch
from mmaction.structures import ActionDataSample

from hit_mmaction.models import detector, roi_head
from hit_mmaction.structures.view import View
from hit_mmaction.video.clip import Clip

SOURCE = """
import torch
GAIN = 2

def squash(maps):
    return maps.tanh() if maps.shape[2] < 99 else maps

class Own(torch.nn.Conv3d):
    def __init__(self):
        super().__init__(3, 12, (1, 4, 4), (1, 4, 4))
        self.shift = 0.5

    def forward(self, clips):
        "Says what it does."
        return GAIN * squash(super().forward(clips)) + self.shift
"""


@pytest.fixture
def computes(make, demo_data, tmp_path, monkeypatch):
    """Says whether a new detector, with the backbone in some source, had to decode a clip."""
    monkeypatch.setenv("HIT_CACHE", str(tmp_path))
    reads, pixels = [], detector._pixels
    monkeypatch.setattr(detector, "_pixels", lambda clip: reads.append(clip) or pixels(clip))
    clip = Clip(demo_data / "videos/test_000.mp4", np.arange(2), (96, 64), View((96, 64)))
    scene = make.scene([make.entities(np.random.default_rng(0), 2, 1)])

    def run(source=SOURCE):
        exec(compile(source, tmp_path / "own.py", "exec"), module := {"__name__": "own"})
        torch.manual_seed(0)
        model = detector.HITDetector(
            dict(type=module["Own"]),
            dict(type="HITRoIHead", in_channels=12, num_classes=3, featmap_stride=4, streams=()),
            dict(mean=[120] * 3, std=[60] * 3),
            frozen=True,
        ).eval()
        reads.clear()
        for _ in range(2):
            model.pool([clip], [ActionDataSample(scenes={"detected": scene})])
        return len(reads)

    assert run() == 1
    return run


@pytest.mark.parametrize(
    ("old", "new", "changes"),
    [
        ("GAIN = 2", "GAIN = 3", True),
        ("tanh", "relu", True),
        ("else maps", "else -maps", True),  # in a branch that short clips never take
        ("0.5", "0.7", True),
        ("Says what it does.", "Says it better.", False),
        ("GAIN = 2", "# A comment.\ndef unrelated(): pass\nGAIN = 2", False),
    ],
)
def test_edits_to_a_backbone(computes, old, new, changes):
    assert computes(SOURCE.replace(old, new)) == changes
    assert computes() == 0


def test_changes_to_a_library_or_to_cropping_and_pooling(computes, monkeypatch):
    crop, pool, tanh = detector._cropped, roi_head.pool_rois, torch.Tensor.tanh
    for owner, name, value in [
        (torch, "__version__", "9.0"),
        (torch.Tensor, "tanh", lambda maps: tanh(2 * maps)),
        (detector, "_cropped", lambda *arguments: crop(*arguments).roll(3, -2)),
        (roi_head, "pool_rois", lambda *arguments, stride: pool(*arguments, stride=stride, bins=3)),
    ]:
        with monkeypatch.context() as patch:
            patch.setattr(owner, name, value)
            assert [computes(), computes()] == [1, 0], name
    assert computes() == 0


def test_damaged_features_are_computed_again(computes, tmp_path):
    for file in tmp_path.glob("features/*"):
        file.write_bytes(bytes(file.stat().st_size))
    assert [computes(), computes()] == [1, 0]


def test_without_a_folder_a_run_still_computes_features_once(computes, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("HIT_CACHE", str(tmp_path / "file"))
    with pytest.warns(UserWarning, match="HIT_CACHE"):
        assert computes() == 1


def test_a_new_model_leaves_its_frozen_norms_alone(make, demo_data, tmp_path, monkeypatch):
    """The feature hook asks for features before the loop has set the model's mode."""
    monkeypatch.setenv("HIT_CACHE", str(tmp_path))
    model = detector.HITDetector(
        dict(type=torch.nn.BatchNorm3d, num_features=3),
        dict(type="HITRoIHead", in_channels=3, num_classes=3, featmap_stride=1, streams=()),
        dict(mean=[0] * 3, std=[1] * 3),
        frozen=True,
    )
    clip = Clip(demo_data / "videos/test_000.mp4", np.arange(2), (96, 64), View((96, 64)))
    scene = make.scene([make.entities(np.random.default_rng(0), 2, 1)])
    assert model.uncached_passes(clip, ActionDataSample(scenes={"detected": scene})) == 1
    assert not model.backbone.running_mean.any()
