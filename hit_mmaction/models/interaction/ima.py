"""Intra-modality aggregation (IMA): learned mixes of what a stream's units give."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn


class ChannelMix(nn.Module):
    """A weighted sum of ``count`` tensors, with a softmax over them for each channel.

    Args:
        count: How many tensors.
        width: Their channels.
        favour_last: Start with nearly all the weight on the last one, rather than equal weights.
    """

    def __init__(self, count: int, width: int, *, favour_last: bool = False) -> None:
        super().__init__()
        logits = torch.zeros(count, width)
        if favour_last:
            logits[:-1] = -5 * math.log(10)
        self.logits = nn.Parameter(logits)

    def forward(self, parts: Sequence[Tensor]) -> Tensor:
        """``count`` times ``[P, width]`` to ``[P, width]``."""
        return (torch.stack(list(parts)) * self.logits.softmax(0)[:, None]).sum(0)
