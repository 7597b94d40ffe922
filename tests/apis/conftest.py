from dataclasses import asdict

import numpy as np
import pytest
import torch
from mmengine import Config

import hit_mmaction.plugin  # noqa: F401
from hit_mmaction.datasets.scenes import EntityRules
from hit_mmaction.demo import generator
from hit_mmaction.files import shipped_configs
from hit_mmaction.inference.stored_config import build_model
from hit_mmaction.structures.model_card import META_KEY, ModelCard


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """The demo's data: ten videos of 32 frames, with labels and entity files."""
    folder = tmp_path_factory.mktemp("data")
    generator.generate(folder, {"test": 1})
    return folder


@pytest.fixture(scope="session")
def make_checkpoint(tmp_path_factory):
    """Save the demo's network with random weights, and with changes to its sampling."""
    config = Config.fromfile(shipped_configs() / "hit_demo.py").to_dict()
    config["model"]["roi_head"].update(memory_reach=6, channels=32)
    network = build_model(config["model"], "test")
    random = np.random.default_rng(0)
    # Weights this large make every score depend on every input.
    for weights in network.roi_head.parameters():
        noise = random.normal(size=weights.shape) / np.sqrt(weights.shape[-1])
        weights.data += torch.from_numpy(noise).float()

    def make(**sampling):
        card = ModelCard(
            model=config["model"],
            classes=list(generator.CLASSES),
            sampling={**config["sampling"], "short_side": 64, **sampling},
            entities=asdict(EntityRules()),
            thresholds={generator.CLASSES[0]: 0.25},
        )
        path = tmp_path_factory.mktemp("model") / "model.pth"
        torch.save(dict(meta={META_KEY: card.to_dict()}, state_dict=network.state_dict()), path)
        return path

    return make


@pytest.fixture(scope="session")
def checkpoint(make_checkpoint):
    return make_checkpoint()
