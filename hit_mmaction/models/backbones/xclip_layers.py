"""X-CLIP's video transformer, with the names and results of the one in ``transformers``.

That library takes longer to import than a short video takes to classify.
"""

import msgspec
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hit_mmaction.runtime.attention import Attention

_QUICK_GELU = 1.702  # x * sigmoid(1.702 * x)


class XCLIPSizes(msgspec.Struct, frozen=True):
    """Those of xclip-base-patch32, as ``XCLIPVisionConfig`` names them."""

    hidden_size: int = 768
    intermediate_size: int = 3072
    num_hidden_layers: int = 12
    num_attention_heads: int = 12
    mit_hidden_size: int = 512
    mit_intermediate_size: int = 2048
    mit_num_hidden_layers: int = 1
    mit_num_attention_heads: int = 8
    image_size: int = 224
    patch_size: int = 32
    num_frames: int = 8


class _Layer(nn.Module):
    """With ``frames``, each frame's tokens also read a message that the frames agree on."""

    def __init__(self, width: int, inner: int, heads: int, frames: int | None = None) -> None:
        super().__init__()
        self.frames = frames
        self.self_attn, self.layer_norm1 = Attention(width, heads), nn.LayerNorm(width)
        self.mlp = nn.ModuleDict(dict(fc1=nn.Linear(width, inner), fc2=nn.Linear(inner, width)))
        self.layer_norm2 = nn.LayerNorm(width)
        if frames:
            self.message_fc, self.message_ln = nn.Linear(width, width), nn.LayerNorm(width)
            self.message_attn = Attention(width, heads)

    def forward(self, tokens: Tensor) -> Tensor:
        queries = context = self.layer_norm1(tokens)
        if self.frames:
            message = self.message_fc(tokens[:, 0]).unflatten(0, (-1, self.frames))
            message = message + self.message_attn(*3 * [self.message_ln(message)])
            context = torch.cat([queries, self.layer_norm1(message.flatten(0, 1)[:, None])], 1)
        tokens = tokens + self.self_attn(queries, context, context)
        hidden = self.mlp["fc1"](self.layer_norm2(tokens))
        hidden = F.silu(hidden.mul_(_QUICK_GELU), inplace=True).mul_(1 / _QUICK_GELU)
        return tokens + self.mlp["fc2"](hidden)


def _layers(count: int, *sizes: int) -> nn.ModuleDict:
    return nn.ModuleDict(dict(layers=nn.Sequential(*(_Layer(*sizes) for _ in range(count)))))


class _Embeddings(nn.Module):
    def __init__(self, sizes: XCLIPSizes) -> None:
        super().__init__()
        width, patch = sizes.hidden_size, sizes.patch_size
        self.side = sizes.image_size // patch
        self.class_embedding = nn.Parameter(torch.randn(width))
        self.patch_embedding = nn.Conv2d(3, width, patch, patch, bias=False)
        self.position_embedding = nn.Embedding(self.side**2 + 1, width)

    def forward(self, frames: Tensor) -> Tensor:
        kernel, places = self.patch_embedding.weight, self.position_embedding.weight
        side = kernel.shape[-1]
        # One matrix product takes a third of the convolution's time on a CPU.
        frames = frames[..., : frames.shape[2] // side * side, : frames.shape[3] // side * side]
        tiles = frames.unflatten(3, (-1, side)).unflatten(2, (-1, side)).permute(0, 2, 4, 1, 3, 5)
        patches = F.linear(tiles.flatten(3), kernel.flatten(1)).movedim(3, 1)
        grid = places[1:].T.unflatten(1, (self.side, self.side))[None]
        if grid.shape[2:] != patches.shape[2:]:
            grid = F.interpolate(grid, patches.shape[2:], mode="bicubic")
        first = (self.class_embedding + places[0]).expand(len(frames), 1, -1)
        return torch.cat([first, (patches + grid).flatten(2).transpose(1, 2)], 1)


class FrameEncoder(nn.Module):
    """``[batch * T, 3, H, W]`` to ``[batch * T, 1 + patches, C]``, the class token first."""

    def __init__(self, sizes: XCLIPSizes) -> None:
        super().__init__()
        self.embeddings = _Embeddings(sizes)
        self.pre_layernorm = nn.LayerNorm(sizes.hidden_size)
        self.encoder = _layers(
            sizes.num_hidden_layers,
            *(sizes.hidden_size, sizes.intermediate_size, sizes.num_attention_heads),
            sizes.num_frames,
        )
        self.post_layernorm = nn.LayerNorm(sizes.hidden_size)

    def forward(self, frames: Tensor) -> Tensor:
        tokens = self.pre_layernorm(self.embeddings(frames))
        return self.post_layernorm(self.encoder["layers"](tokens))


class FrameIntegration(nn.Module):
    """``[batch, T, E]`` vectors of frames to one ``[batch, E]`` for each clip."""

    def __init__(self, sizes: XCLIPSizes) -> None:
        super().__init__()
        width = sizes.mit_hidden_size
        self.position_embedding = nn.Parameter(torch.zeros(1, sizes.num_frames, width))
        self.encoder = _layers(
            sizes.mit_num_hidden_layers,
            *(width, sizes.mit_intermediate_size, sizes.mit_num_attention_heads),
        )

    def forward(self, frames: Tensor) -> Tensor:
        return (frames + self.encoder["layers"](frames + self.position_embedding)).mean(1)
