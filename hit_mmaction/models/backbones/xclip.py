"""X-CLIP's video encoder (Ni et al. 2022), which is quick enough for a CPU."""

from collections.abc import Iterator
from typing import Any

import msgspec
import torch
import torch.nn.functional as F
from mmengine.registry import MODELS
from torch import Tensor, nn

from hit_mmaction.errors import InputError
from hit_mmaction.models.backbones.state import backbone_state, fill
from hit_mmaction.models.backbones.xclip_layers import FrameEncoder, FrameIntegration, XCLIPSizes
from hit_mmaction.runtime.calibration import drawn_pictures
from hit_mmaction.runtime.checkpoint_file import read_checkpoint


@MODELS.register_module()
class XCLIP(nn.Module):
    """Gives three pathways of 768 channels: patches, each frame's class token, and its trend.

    The class token holds most of what the network knows, and its trend tells an action from its
    reverse, such as sitting down from standing up.

    Args:
        pretrained: A Hugging Face name, or a file of weights. Only training reads it.
        options: Those of ``XCLIPSizes``.
    """

    def __init__(self, pretrained: str | None = None, **options: Any) -> None:
        super().__init__()
        self.pretrained, self.sizes = pretrained, msgspec.convert(options, XCLIPSizes)
        self.encoder = FrameEncoder(self.sizes)

    def init_weights(self) -> None:
        if self.pretrained:
            remedy = "Use `--cfg-options model.backbone.pretrained=FILE`."
            self.take(backbone_state(read_checkpoint(self.pretrained, remedy)), self.pretrained)

    def take(self, state: dict[str, Tensor], source: str) -> None:
        """Fill it from the weights of a whole ``XCLIPModel``."""
        fill_part(self.encoder, state, "vision_model.", source)

    def int8_examples(self) -> Iterator[Tensor]:
        """One clip of unrelated pictures, by which ``accelerate`` calibrates int8."""
        yield drawn_pictures(self.sizes.num_frames, self.sizes.image_size).transpose(0, 1)[None]

    def forward(self, clips: Tensor) -> tuple[Tensor, ...]:
        """Encode ``[batch, 3, T, H, W]`` clips.

        Returns:
            Maps of ``[T, H / 32, W / 32]``, ``[T, 1, 1]`` and ``[1, 1, 1]`` cells.
        """
        batch, _, length, height, _ = clips.shape
        if length != self.sizes.num_frames:
            raise InputError(
                f"X-CLIP takes {self.sizes.num_frames} frames. Set sampling.pass_len to that."
            )
        tokens = self.encoder(clips.transpose(1, 2).flatten(0, 1))
        tokens = tokens.unflatten(0, (batch, length)).movedim(-1, 1)
        patches = tokens[..., 1:].unflatten(-1, (height // self.sizes.patch_size, -1))
        summary = tokens[..., :1, None]
        slope = torch.linspace(-0.5, 0.5, length, device=clips.device).to(summary.dtype)
        trend = (summary * slope.view(-1, 1, 1)).sum(2, keepdim=True)
        # At these scales the class token has the most spread, as it generalises best.
        return patches / 2, summary, trend


@MODELS.register_module()
class XCLIPEmbedder(XCLIP):
    """Adds a fourth pathway of one cell: the clip as a unit vector, which texts are compared with.

    Args:
        pretrained: As for ``XCLIP``.
        options: Likewise. ``mit_hidden_size`` is the vector's length.
    """

    def __init__(self, pretrained: str | None = None, **options: Any) -> None:
        super().__init__(pretrained, **options)
        self.projection = nn.Linear(self.sizes.hidden_size, self.sizes.mit_hidden_size, bias=False)
        self.integration = FrameIntegration(self.sizes)

    def take(self, state: dict[str, Tensor], source: str) -> None:
        super().take(state, source)
        fill_part(self.projection, state, "visual_projection.", source)
        fill_part(self.integration, state, "mit.", source)

    def forward(self, clips: Tensor) -> tuple[Tensor, ...]:
        patches, summary, trend = super().forward(clips)
        return patches, summary, trend, self.embed(summary)

    def embed(self, summary: Tensor) -> Tensor:
        """Class tokens ``[batch, C, T, 1, 1]`` to unit vectors ``[batch, E, 1, 1, 1]``."""
        frames = self.projection(summary.flatten(2).transpose(1, 2))
        return F.normalize(self.integration(frames))[..., None, None, None]


def fill_part(network: nn.Module, state: dict[str, Tensor], prefix: str, source: str) -> None:
    """Load those of an ``XCLIPModel``'s weights whose names start with ``prefix``."""
    part = {
        name.removeprefix(prefix): weights
        for name, weights in state.items()
        if name.startswith(prefix) and not name.endswith("position_ids")
    }
    fill(network, part, source)
