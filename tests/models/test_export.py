import importlib.util
import json
import shutil
import sys

import cv2
import numpy as np
import onnx
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from mmengine.registry import MODELS
from torch import nn

from hit_mmaction.cli.main import main
from hit_mmaction.errors import InputError
from hit_mmaction.export import writing
from hit_mmaction.export.samples import sample_head_inputs
from hit_mmaction.inference.loading import load_model
from hit_mmaction.models.exported import load_exported
from hit_mmaction.structures.model_card import META_KEY, ModelCard

# Importing it, as `importorskip` does, would load its telemetry.
HAS_NNCF = importlib.util.find_spec("nncf") is not None


@MODELS.register_module(force=True)
class TwoPathways(nn.Module):
    def __init__(self):
        super().__init__()
        self.slow = nn.Conv3d(3, 8, (1, 4, 4), (4, 4, 4))
        self.fast = nn.Conv3d(3, 4, (3, 4, 4), (1, 4, 4), (1, 0, 0), bias=False)

    def forward(self, clips):
        return self.slow(clips).relu(), self.fast(clips).relu()


HEAD = dict(
    type="HITRoIHead",
    in_channels=12,
    num_classes=3,
    featmap_stride=4,
    channels=8,
    num_layers=1,
    memory_reach=3,
    movement_reach=4,
    centred=True,
    ima=False,
    trail_reach=4,
    pose_vote=0.5,
    pose_encoder=dict(num_layers=1),
    classifier=dict(hidden_channels=16, softmax_classes=2),
)
CARD = ModelCard(
    model=dict(
        type="HITDetector",
        backbone=dict(type="TwoPathways"),
        roi_head=HEAD,
        data_preprocessor=dict(mean=[120] * 3, std=[60] * 3),
    ),
    classes=["sit", "stand", "wave"],
    sampling=dict(clip_len=8, stretch=8, short_side=32),
    entities={},
    thresholds={"sit": 0.25},
)


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    """A checkpoint, a folder of frames, and their export."""
    work = tmp_path_factory.mktemp("export")
    torch.manual_seed(0)
    state = MODELS.build(CARD.model).state_dict()
    state = {name: 0.3 * torch.randn_like(weights) for name, weights in state.items()}
    torch.save(dict(state_dict=state, meta={META_KEY: CARD.to_dict()}), work / "model.pth")
    (work / "frames").mkdir()
    for index, pixels in enumerate(np.random.default_rng(0).integers(256, size=(20, 32, 48, 3))):
        cv2.imwrite(str(work / "frames" / f"{index + 1:05}.png"), pixels.astype(np.uint8))
    paths = [str(work / name) for name in ("model.pth", "out", "frames")]
    assert main(["export", *paths[:2], "--int8" if HAS_NNCF else "--check", paths[2]]) == 0
    return work


@pytest.fixture(scope="module")
def original(work):
    return load_model(work / "model.pth", device="cpu").network.requires_grad_(False)


@pytest.fixture(scope="module")
def plain(work):
    return load_exported(work / "out", fast=False)[0]


@given(counts=st.tuples(*[st.integers(0, 7)] * 4), past_only=st.booleans())
def test_the_head_matches_torch_for_any_cast(original, plain, counts, past_only):
    inputs = sample_head_inputs(torch.rand(9, 12), counts, original.roi_head)
    # A second video in the batch, whose steps differ from the first's only beyond 32 bits.
    inputs.person_step[1::2] += 1 << 32
    inputs.memory_step[1::2] += 1 << 32
    found, expected = (model.roi_head(inputs, past_only=past_only) for model in (plain, original))
    torch.testing.assert_close(found, expected, atol=1e-3, rtol=1e-3)


@given(shape=st.tuples(st.integers(1, 2), st.sampled_from([8, 24]), *[st.integers(9, 70)] * 2))
def test_the_backbone_matches_torch_for_any_clip(original, plain, shape):
    clips = torch.randn(shape[0], 3, *shape[1:])
    torch.testing.assert_close(plain.backbone(clips), original.backbone(clips), atol=1e-4, rtol=0)


@pytest.mark.skipif(not HAS_NNCF, reason="needs the int8 extra")
def test_detection_loads_the_int8_backbone(work, original):
    model = load_model(work / "out")
    assert (model.classes, model.thresholds) == (tuple(CARD.classes), CARD.thresholds)
    assert model.network.roi_head.remembers
    clips = torch.rand(1, 3, 8, 32, 32) * 4 - 2
    found, expected = (part.backbone(clips)[1].flatten() for part in (model.network, original))
    assert 0.99 < F.cosine_similarity(found, expected, 0) < 1 - 1e-6


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("card.json", dict(export_version=99), "Upgrade"),
        ("card.json", dict(version=99), "Upgrade"),
        ("card.json", dict(model={}), "card.json is damaged"),
        ("card.json", None, "card.json is damaged"),
        ("head.onnx", None, "head.onnx is missing, or no graph"),
    ],
)
def test_a_damaged_or_newer_export_is_refused(work, tmp_path, name, change, message):
    file = shutil.copytree(work / "out", tmp_path / "copy") / name
    if change:
        file.write_text(json.dumps(json.loads(file.read_text()) | change))
    else:
        file.write_bytes(file.read_bytes()[:50])
    with pytest.raises(InputError, match=message):
        load_exported(file.parent)


def test_graphs_that_differ_leave_the_earlier_export(work, tmp_path, monkeypatch):
    out = shutil.copytree(work / "out", tmp_path / "out")
    before = (out / "card.json").read_text()
    other = load_model(work / "model.pth", device="cpu").network
    other.backbone.slow.bias.data += 1
    monkeypatch.setattr(writing, "write_onnx", lambda *a: shutil.copy(out / a[-1].name, a[-1]))
    with pytest.raises(InputError, match="differ from torch"):
        writing.export(other, CARD, out)
    assert list(tmp_path.iterdir()) == [out] and (out / "card.json").read_text() == before


def test_other_files_are_never_replaced(work, original):
    with pytest.raises(InputError, match="other than an export"):
        writing.export(original, CARD, work / "frames")


def test_int8_names_its_extra(work, original, monkeypatch):
    monkeypatch.setitem(sys.modules, "nncf", None)
    with pytest.raises(InputError, match=r"pip install 'hit-mmaction\[int8\]'"):
        writing.export(original, CARD, work / "new", int8=[work / "frames"])


def test_a_head_without_movement_has_no_such_input(tmp_path):
    head = MODELS.build({**HEAD, "movement_reach": 0, "trail_reach": None, "streams": []}).eval()
    writing._write_head(head, tmp_path / "head.onnx")
    names = [value.name for value in onnx.load(tmp_path / "head.onnx").graph.input]
    assert names[-2:] == ["memory_step", "past_only"]
