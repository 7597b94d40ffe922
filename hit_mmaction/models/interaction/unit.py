"""The interaction unit: one head of cross-attention, with a shortcut."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn


@dataclass(frozen=True)
class Keys:
    """What persons attend to.

    Attributes:
        rows: ``[R, width]`` features.
        mask: ``[P, R]`` True where a person may see a row.
        positions: For memory, ``[P, R]`` each row's step as a person sees it, from 0 to ``2S``.
        embed: A map to width ``D`` that the rows have yet to go through.
    """

    rows: Tensor
    mask: Tensor
    positions: Tensor | None = None
    embed: nn.Linear | None = None


def small_linear(
    in_width: int, out_width: int, *, bias: bool = True, zero: bool = False
) -> nn.Linear:
    """A linear map with a zero bias, and weights from N(0, 0.01) unless they too are ``zero``.

    Below the paper's width of 1024 they grow, to keep its gain: a narrow head would otherwise
    start with next to nothing of the pose stream in its output.
    """
    layer = nn.Linear(in_width, out_width, bias=bias)
    nn.init.normal_(layer.weight, std=0 if zero else 0.01 * max(1024 / in_width, 1) ** 0.5)
    if bias:
        nn.init.zeros_(layer.bias)
    return layer


def masked_softmax(logits: Tensor, mask: Tensor) -> Tensor:
    """Softmax over the last axis where ``mask`` holds. A row with nothing to see is all zeros."""
    return logits.masked_fill(~mask, torch.finfo(logits.dtype).min).softmax(-1) * mask


class InteractionUnit(nn.Module):
    """``shortcut(x) + dropout(out(relu(layer_norm(attention(x, keys)))))``.

    The maps on the keys are linear, so they are applied on the query's side: the cost of a key is
    then a dot product, not a projection.

    Args:
        width: ``D``.
        out_width: The output's width.
        dropout: Its probability.
        num_positions: For a memory unit, ``2S + 1``.
    """

    def __init__(self, width: int, out_width: int, *, dropout: float, num_positions: int = 0):
        super().__init__()
        self.query = small_linear(width, width)
        # A bias here would add the same to each of a query's logits, and change nothing.
        self.key = small_linear(width, width, bias=False)
        self.value = small_linear(width, width)
        self.out = small_linear(width, out_width, zero=True)
        self.shortcut = nn.Identity() if out_width == width else small_linear(width, out_width)
        self.dropout = nn.Dropout(dropout)
        self.attention = nn.Identity()  # A place for hooks to read the [P, R] weights.
        if num_positions:
            self.key_position = nn.Parameter(torch.zeros(num_positions, width))
            self.value_position = nn.Parameter(torch.zeros(num_positions, width))

    def forward(self, x: Tensor, keys: Keys) -> Tensor:
        """``[P, D]`` to ``[P, out_width]``. A person with no key gets the shortcut alone."""
        query = self.query(x) * x.shape[-1] ** -0.5
        probe = query @ self.key.weight
        if keys.embed is not None:
            probe = probe @ keys.embed.weight
        logits = probe @ keys.rows.T  # [P, R]
        if keys.positions is not None:
            logits = logits + (query @ self.key_position.T).gather(1, keys.positions)
        weights = self.attention(masked_softmax(logits, keys.mask))

        # The weights sum to 1, so the biases of `embed` and `value` pass through the average.
        average = weights @ keys.rows
        attended = self.value(average if keys.embed is None else keys.embed(average))
        if keys.positions is not None:
            by_position = weights.new_zeros(x.shape[0], self.value_position.shape[0])
            by_position = by_position.scatter_add(1, keys.positions, weights)  # [P, 2S + 1]
            attended = attended + by_position @ self.value_position

        update = self.out(F.layer_norm(attended, attended.shape[-1:]).relu())
        return self.shortcut(x) + self.dropout(update) * keys.mask.any(1, keepdim=True)
