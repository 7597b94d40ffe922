"""A tiny X-CLIP with random weights, and clips whose colour is their action."""

import numpy as np
import pytest
import torch
from tokenizers import Tokenizer, models, pre_tokenizers, processors

import hit_mmaction.plugin  # noqa: F401
from hit_mmaction.structures.entities import FrameEntities
from hit_mmaction.video.writer import VideoWriter


@pytest.fixture(scope="session")
def xclip(tmp_path_factory):
    from transformers import XCLIPConfig, XCLIPModel

    folder = tmp_path_factory.mktemp("xclip")
    letters = [*sorted(pre_tokenizers.ByteLevel.alphabet()), "<end>"]
    tokenizer = Tokenizer(models.BPE({letter: n for n, letter in enumerate(letters)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.post_processor = processors.TemplateProcessing("$A <end>", None, [("<end>", 256)])
    tokenizer.save(str(folder / "tokenizer.json"))
    small = dict(hidden_size=16, intermediate_size=16, num_hidden_layers=1, num_attention_heads=2)
    vision = {**small, **{f"mit_{name}": size for name, size in small.items()}}
    torch.manual_seed(0)
    config = XCLIPConfig(
        text_config=dict(small, vocab_size=257, bos_token_id=0, eos_token_id=2),
        vision_config=dict(vision, image_size=32, patch_size=16),
        projection_dim=16,
        prompt_layers=1,
    )
    XCLIPModel(config).save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def write_clip():
    def write(path, colour, seed=0, seconds=1.5):
        path.parent.mkdir(parents=True, exist_ok=True)
        noise = np.random.default_rng(seed).normal(0, 12, (48, 64, 3))
        with VideoWriter(path, (64, 48), 10) as writer:
            for frame in range(round(seconds * 10)):
                writer.write((noise + colour).clip(0, 255).astype(np.uint8), frame / 10)
        return path

    return write


@pytest.fixture
def looks(monkeypatch):
    """Every frame that is not black holds one person. Gives the frames that were looked at."""
    seen = []

    class OnePerson:
        every, batch_size = None, 1

        def __init__(self, *_):
            pass

        def find(self, frames, size):
            seen.extend(frames)
            person = np.float32([[24, 6, 38, 42, 1]])
            return [FrameEntities(person[: int(frame.rgb().mean() > 20)]) for frame in frames]

    for module in ("words.examples", "perception.perceivers"):
        monkeypatch.setattr(f"hit_mmaction.{module}.NetworkPerception", OnePerson)
    return seen
