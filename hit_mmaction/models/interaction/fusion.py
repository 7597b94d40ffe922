"""Necks that fuse the RGB stream with the pose stream."""

import torch
from mmengine.registry import MODELS
from torch import Tensor, nn

from hit_mmaction.errors import InputError
from hit_mmaction.models.interaction.ima import ChannelMix
from hit_mmaction.models.interaction.unit import masked_softmax, small_linear


@MODELS.register_module()
class AFM(nn.Module):
    """The attentive fusion module: self-attention across a keyframe's persons, on both streams.

    Args:
        channels: ``D``, the width of each stream and of the result.
        dropout: On the attended branch.
    """

    def __init__(self, channels: int, *, dropout: float = 0.2) -> None:
        super().__init__()
        joint = 2 * channels
        self.query = small_linear(joint, joint, bias=False)
        self.key = small_linear(joint, joint, bias=False)
        self.value = small_linear(joint, joint, bias=False)
        self.norm = nn.LayerNorm(joint)
        self.out = small_linear(joint, joint, bias=False, zero=True)
        self.dropout = nn.Dropout(dropout)
        self.project = nn.Linear(joint, channels, bias=False)

    def forward(self, rgb: Tensor, pose: Tensor, together: Tensor | None = None) -> Tensor:
        """Fuse two ``[P, D]`` streams into one.

        ``together`` is ``[P, P]``, True for persons of the same keyframe; by default all are.
        """
        x = torch.cat([rgb, pose], -1)
        logits = self.query(x) @ self.key(x).T * x.shape[-1] ** -0.5  # [P, P]
        weights = logits.softmax(-1) if together is None else masked_softmax(logits, together)
        update = self.out(self.norm(weights @ self.value(x)).relu())
        return self.project(x + self.dropout(update))


@MODELS.register_module()
class PlainFusion(nn.Module):
    """The paper's baselines for AFM, in which each person is fused alone.

    Args:
        channels: ``D``.
        mode: ``"sum"``, ``"average"``, ``"weighted_sum"`` (learned, for each channel) or
            ``"concat"`` (followed by a linear map).
        dropout: Unused. Every fusion neck is given it.
    """

    def __init__(self, channels: int, *, mode: str, dropout: float = 0.0) -> None:
        super().__init__()
        self.mode = mode
        if mode == "concat":
            self.project = nn.Linear(2 * channels, channels)
        elif mode == "weighted_sum":
            self.mix = ChannelMix(2, channels)
        elif mode not in ("sum", "average"):
            raise InputError(f"Fusion mode {mode!r} is not sum, average, weighted_sum or concat.")

    def forward(self, rgb: Tensor, pose: Tensor, together: Tensor | None = None) -> Tensor:
        """Fuse two ``[P, D]`` streams into one."""
        if self.mode == "concat":
            return self.project(torch.cat([rgb, pose], -1))
        if self.mode == "weighted_sum":
            return self.mix([rgb, pose])
        return rgb + pose if self.mode == "sum" else (rgb + pose) / 2
