import numpy as np
import pytest
import torch
from PIL import Image


@pytest.fixture
def make_video():
    """Writes a folder of 64x48 frames of noise."""

    def make(folder, length=7, seed=0):
        folder.mkdir(parents=True, exist_ok=True)
        pixels = np.random.default_rng(seed).integers(0, 256, (length, 48, 64, 3), np.uint8)
        for number, image in enumerate(pixels, 1):
            Image.fromarray(image).save(folder / f"{number:05d}.png")
        return folder

    return make


@pytest.fixture(scope="session")
def tiny_detr(tmp_path_factory):
    """A folder with a small untrained DETR that calls everything a person."""
    from transformers import DetrConfig, DetrForObjectDetection, DetrImageProcessor, ResNetConfig

    torch.manual_seed(0)
    backbone = ResNetConfig(embedding_size=8, hidden_sizes=[8], depths=[1], out_indices=[1])
    sizes = dict(d_model=32, encoder_ffn_dim=32, decoder_ffn_dim=32, num_queries=3)
    layers = dict(encoder_layers=1, decoder_layers=1, init_std=0.1)
    config = DetrConfig(
        backbone_config=backbone, id2label={0: "cup", 1: "person"}, **sizes, **layers
    )
    model = DetrForObjectDetection(config)
    model.class_labels_classifier.bias.data[1] = 8
    folder = tmp_path_factory.mktemp("detr")
    model.save_pretrained(folder)
    DetrImageProcessor().save_pretrained(folder)
    return folder
