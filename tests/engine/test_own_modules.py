"""A backbone, a fusion module and a classifier from outside the package, from training on."""

import sys

import numpy as np
import pytest
import torch
from mmengine.registry import MODELS

from hit_mmaction import HITInferencer
from hit_mmaction.cli.main import main
from hit_mmaction.demo.generator import CLASSES
from hit_mmaction.errors import InputError
from hit_mmaction.inference.loading import load_model
from hit_mmaction.upstream.process import import_own_module

SOURCE = """
import torch
from mmengine.registry import MODELS
from torch import nn

@MODELS.register_module()
class Patches(nn.Conv3d):
    def __init__(self, pretrained=None):
        super().__init__(3, 27, (1, 4, 4), (1, 4, 4))

@MODELS.register_module()
class Gate(nn.Module):
    def __init__(self, channels, dropout):
        super().__init__()
        self.gate = nn.Linear(channels, channels)

    def forward(self, rgb, pose, together):
        return rgb * self.gate(pose).sigmoid()

@MODELS.register_module()
class ByLetters(nn.Module):
    class_weights = ()

    def __init__(self, in_channels, num_classes, **others):
        super().__init__()
        self.project = nn.Linear(in_channels, 26)
        self.register_buffer("letters", torch.zeros(num_classes, 26), persistent=False)

    def name_classes(self, names):
        counts = [[name.count(chr(97 + at)) for at in range(26)] for name in names]
        self.letters.copy_(torch.tensor(counts))

    def forward(self, persons):
        return self.project(persons) @ self.letters.T

    def probabilities(self, logits):
        return 1 / (1 + logits**2)

    def loss(self, logits, targets):
        return {"loss": ((self.probabilities(logits) - targets.float()) ** 2).mean()}
"""


def forget():
    sys.modules.pop("my_parts", None)
    for name in ("Patches", "Gate", "ByLetters"):
        MODELS.module_dict.pop(name, None)


@pytest.fixture(autouse=True)
def _own_path(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    yield
    forget()


def test_through_training_detection_and_the_export(runner_for, demo_data, tmp_path, monkeypatch):
    # Both runtimes then use float32.
    monkeypatch.setattr("torch.cpu._is_avx512_bf16_supported", bool)
    (file := tmp_path / "my_parts.py").write_text(SOURCE)
    import_own_module(file)
    head = dict(fusion=dict(type="Gate"), classifier=dict(type="ByLetters"), num_layers=0)
    options = {
        "data_root": str(demo_data),
        "model": dict(backbone=dict(type="Patches", pretrained="a/file.pth"), roi_head=head),
        "train_cfg.max_iters": 1,
        "val_dataloader.dataset.max_videos": 1,
    }
    runner = runner_for("hit_demo.py", options)
    letters = runner.train().roi_head.classifier.letters
    assert letters[:, 0].tolist() == [name.count("a") for name in CLASSES]
    checkpoint, out = f"{runner.work_dir}/model.pth", str(tmp_path / "out")

    forget()
    with pytest.raises(InputError, match=r"'Patches' is not a registered.*--import"):
        load_model(checkpoint)
    assert "my_parts" not in sys.modules
    assert main(["export", checkpoint, out, "--import", str(file)]) == 0
    loaded = load_model(checkpoint, imports=["my_parts"], device="cpu")
    assert torch.equal(loaded.network.roi_head.classifier.letters, letters.cpu())

    def scores(model):
        frames = HITInferencer(model, entities=demo_data)(demo_data / "videos/test_000.mp4")
        return np.array([[*person.actions.values()] for f in frames for person in f.persons])

    ours = scores(checkpoint)
    forget()
    assert np.ptp(ours) > 0.1
    np.testing.assert_allclose(scores(out), ours, atol=1e-3)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("absent.py", "not a file"),
        ("absent", "No module named"),
        ("broken.py", "ZeroDivisionError"),
        ("json.py", "Rename"),
    ],
)
def test_a_module_that_cannot_be_imported_is_explained(tmp_path, monkeypatch, name, message):
    monkeypatch.chdir(tmp_path)
    for file in ("broken.py", "json.py"):
        (tmp_path / file).write_text("1 / 0")
    with pytest.raises(InputError, match=message):
        load_model("model.pth", imports=[name])
