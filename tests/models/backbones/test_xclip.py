"""Our X-CLIP against the one in ``transformers``, with the same weights."""

import pytest
import torch
import torch.nn.functional as F

from hit_mmaction.models.backbones.xclip import XCLIPEmbedder

_LAYERS = dict(hidden_size=16, intermediate_size=24, num_hidden_layers=2, num_attention_heads=2)
SIZES = dict(image_size=16, patch_size=8, num_frames=3, **_LAYERS)
SIZES |= {f"mit_{name}": value for name, value in _LAYERS.items()}


@pytest.mark.parametrize("size", [(16, 16), (24, 43)])
@torch.no_grad()
def test_it_gives_the_librarys_tokens_and_vector(size):
    from transformers import XCLIPConfig, XCLIPModel

    torch.manual_seed(0)
    text = dict(_LAYERS, vocab_size=8, bos_token_id=0, eos_token_id=2)
    config = XCLIPConfig(text_config=text, vision_config=SIZES, projection_dim=16, prompt_layers=0)
    theirs, ours = XCLIPModel(config).eval(), XCLIPEmbedder(**SIZES)
    for weights in theirs.parameters():
        weights.normal_(0, 0.5)
    ours.take(theirs.state_dict(), "theirs")

    clips = torch.randn(2, 3, 3, *size)
    patches, summary, _, vector = ours(clips)
    encoder = theirs.vision_model
    outputs = encoder(clips.transpose(1, 2).flatten(0, 1), interpolate_pos_encoding=True)
    tokens = torch.cat([summary.flatten(3), 2 * patches.flatten(3)], 3).movedim(1, 3).flatten(0, 1)
    close = dict(atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(tokens, encoder.post_layernorm(outputs.last_hidden_state), **close)
    frames = theirs.visual_projection(outputs.pooler_output).unflatten(0, (2, 3))
    expected = F.normalize(theirs.mit(frames).pooler_output)
    torch.testing.assert_close(vector.flatten(1), expected, **close)
