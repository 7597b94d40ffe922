"""Our DETR against the one in ``transformers``, from the same files."""

import numpy as np
import pytest
import torch
from torch import nn

from hit_mmaction.perception import detr, huggingface_detector
from hit_mmaction.perception.detr_files import read_detr
from hit_mmaction.runtime import accelerate


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    from transformers import DetrConfig, DetrForObjectDetection, DetrImageProcessor

    torch.manual_seed(0)
    sizes = dict(d_model=32, encoder_ffn_dim=48, decoder_ffn_dim=64, num_queries=5)
    layers = dict(encoder_layers=2, decoder_layers=2, init_std=0.2)
    model = DetrForObjectDetection(DetrConfig(id2label={0: "cup", 1: "person"}, **sizes, **layers))
    for part in model.model.backbone.modules():
        if isinstance(part, nn.Conv2d):
            nn.init.kaiming_normal_(part.weight, a=1)
        elif hasattr(part, "running_var"):
            for values, middle in ((part.weight, 1), (part.running_var, 1), (part.running_mean, 0)):
                values.uniform_(middle - 0.1, middle + 0.1)
    model.save_pretrained(folder := tmp_path_factory.mktemp("detr"))
    DetrImageProcessor().save_pretrained(folder)
    return str(folder)


def test_it_gives_the_librarys_maps_and_boxes(folder, monkeypatch):
    monkeypatch.setenv("HIT_INT8", "0")
    monkeypatch.setattr(accelerate, "fast_dtype", lambda device: torch.float32)
    images = [*np.random.default_rng(0).integers(256, size=(2, 64, 96, 3), dtype=np.uint8)]
    ours = huggingface_detector._PlainDetr(read_detr(folder), "cpu")
    theirs = huggingface_detector._LibraryModel(folder, "cpu")
    assert (ours.class_names, ours.last_bias) == (theirs.class_names, theirs.last_bias)
    for found, expected in zip(ours(images), outputs := theirs(images), strict=True):
        torch.testing.assert_close(found, expected, atol=1e-3, rtol=1e-3)
    rows = [np.vstack(model.rows(*outputs[:2], 0.01, (300, 200))) for model in (ours, theirs)]
    assert len(rows[0])
    np.testing.assert_allclose(*rows, atol=1e-3)


@pytest.mark.parametrize("size", [(1, 1), (6, 9), (7, 8)])
def test_bytes_are_pooled_as_floats_are(size):
    values = torch.randint(256, (2, 3, *size), dtype=torch.uint8)
    assert torch.equal(detr._max_pooled(values), nn.MaxPool2d(3, 2, 1)(values.float()).byte())
