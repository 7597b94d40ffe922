"""Layers that multiply 8-bit integers with oneDNN's kernels, twice as fast as float32 on AVX2.

Each stands in for a float layer, and is made from its weights and what it saw of some examples.
"""

from functools import reduce
from typing import NamedTuple

import torch
from torch import Tensor, nn

_MIDDLE = 128  # the byte that stands for 0 where values have a sign
_TINY = 1e-12
_HEADROOM = 1.2  # Photographs reach a little further than drawn pictures.
_HADAMARD = reduce(torch.kron, 5 * [torch.tensor([[1, 1], [1, -1]]) / 2**0.5])
_MIXED_CHANNELS = len(_HADAMARD)


class Seen(NamedTuple):
    """A layer's inputs on the examples, for each channel, and the range of its outputs."""

    mean: Tensor
    spread: Tensor
    output_range: Tensor


class Bytes(NamedTuple):
    """A map of ``(values - zero) * scale``, as it passes from one convolution to the next."""

    values: Tensor
    scale: float
    zero: int


def as_float(maps: Tensor | Bytes) -> Tensor:
    return (
        maps if isinstance(maps, Tensor) else maps.values.float().sub_(maps.zero).mul_(maps.scale)
    )


class FusedConv(nn.Conv2d):
    """A square convolution that keeps the size but for its stride, plus a shortcut, and a ReLU."""

    def __init__(
        self, in_channels: int, out_channels: int, size: int, stride: int = 1, *, relu: bool = True
    ) -> None:
        super().__init__(in_channels, out_channels, size, stride, size // 2)
        self.relu = relu

    def forward(self, maps: Tensor, shortcut: Tensor | None = None) -> Tensor:
        maps = super().forward(maps)
        maps = maps if shortcut is None else maps.add_(shortcut)
        return maps.relu_() if self.relu else maps


class Int8Conv(nn.Module):
    """A ``FusedConv`` that gives bytes, in the range seen. It overwrites the shortcut.

    The layer that reads the picture computes in floats, as all the others would magnify its errors.
    """

    def __init__(self, conv: FusedConv, seen: Seen) -> None:
        super().__init__()
        assert conv.bias is not None
        low, high = (_HEADROOM * seen.output_range).tolist()
        low, high = min(low, 0), max(high, _TINY)
        self._scale, self._zero = (high - low) / 255, round(255 * -low / (high - low))
        self._float = conv if conv.in_channels == 3 else None
        steps, self._scales = _rounded(conv.weight)
        error = conv.weight.sum((2, 3)) - steps.sum((2, 3)) * self._scales[:, None]
        self._bias = conv.bias + error @ seen.mean
        self._zeros = torch.zeros(len(steps), dtype=torch.long)
        self._geometry = [*conv.stride], [*conv.padding], [1, 1], 1
        self._steps = steps.to(torch.int8).contiguous()
        self._by_input: dict[object, Tensor] = {}
        self._by_layout: dict[bytes, Tensor] = {}
        self._activation = "relu" if conv.relu else "none"

    def forward(self, maps: Tensor | Bytes, shortcut: Bytes | None = None) -> Bytes:
        if self._float:
            steps = self._float(maps).mul_(1 / self._scale).add_(self._zero + 0.5)
            return Bytes(steps.clamp_(0, 255).byte(), self._scale, self._zero)
        assert isinstance(maps, Bytes)
        weights = self._packed_for(maps), self._scales, self._zeros
        rest = self._bias, *self._geometry, self._scale, self._zero, None
        if shortcut is None:
            values = torch.ops.onednn.qconv_pointwise(
                *maps, *weights, *rest, self._activation, [], ""
            )
        else:
            values = torch.ops.onednn.qconv2d_pointwise.binary(
                *(*maps, *weights, shortcut.values, *rest, shortcut.scale, shortcut.zero),
                *("sum", 1.0, self._activation, [], ""),
            )
        return Bytes(values, self._scale, self._zero)

    def _packed_for(self, maps: Bytes) -> Tensor:
        """The weights in the layout that oneDNN wants for this size of map.

        With AVX-512 there are a few layouts. Given the wrong one, oneDNN rearranges it in every
        call, which takes several times as long as the convolution.
        """
        if (key := (maps.values.shape, torch.get_num_threads())) not in self._by_input:
            packed = torch.ops.onednn.qconv_prepack(
                self._steps, self._scales, maps.scale, maps.zero, *self._geometry, key[0]
            )
            layout = torch.ops.mkldnn._get_mkldnn_serialized_md(packed).numpy().tobytes()
            self._by_input[key] = self._by_layout.setdefault(layout, packed)
        return self._by_input[key]


class FloatLinear(nn.Module):
    """An ``nn.Linear`` that is too small for integers. On AMD's CPUs oneDNN takes half the time."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self._linear = linear

    def forward(self, tokens: Tensor) -> Tensor:
        return _product(tokens, self._linear.weight, self._linear.bias)


class Int8Linear(nn.Module):
    """An ``nn.Linear`` from floats to floats, which scales each token by its own largest value.

    A transformer has a few channels far larger than the rest. So each channel loses its mean, and
    half of its spread moves into the weights, as in SmoothQuant (Xiao et al. 2023). The wide
    layer after an activation has spikes too, which a rotation spreads over their neighbours.
    """

    def __init__(self, linear: nn.Linear, seen: Seen) -> None:
        super().__init__()
        spread = (seen.spread + seen.spread.mean() / 2 + _TINY).sqrt()
        width = linear.in_features
        self._mixes = width > linear.out_features and width % _MIXED_CHANNELS == 0
        steps, self._scales = _rounded(self._mixed(linear.weight * spread))
        self._gain, self._offset = 1 / spread, -seen.mean / spread
        self._bias = linear(seen.mean)
        self._zeros = torch.zeros(len(steps), dtype=torch.long)
        self._weights = torch.ops.onednn.qlinear_prepack(steps.to(torch.int8), None)

    def forward(self, tokens: Tensor) -> Tensor:
        rows = self._mixed(torch.addcmul(self._offset, tokens.flatten(0, -2), self._gain))
        peaks = torch.maximum(rows.amax(1, keepdim=True), -rows.amin(1, keepdim=True))
        scales = peaks.clamp_(min=_TINY).div_(127)
        values = rows.mul_(1 / scales).add_(_MIDDLE + 0.5).byte()
        products = torch.ops.onednn.qlinear_pointwise(
            *(values, 1.0, _MIDDLE, self._weights, self._scales, self._zeros, None),
            *(1.0, 0, torch.float32, "none", [], ""),
        )
        torch.addcmul(self._bias, products, scales, out=products)
        return products.unflatten(0, tokens.shape[:-1])

    def _mixed(self, rows: Tensor) -> Tensor:
        if not self._mixes:
            return rows
        return _product(rows.reshape(-1, _MIXED_CHANNELS), _HADAMARD).view(rows.shape)


def _product(rows: Tensor, weights: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(rows, weights, bias, "none", [], "")


def _rounded(weights: Tensor) -> tuple[Tensor, Tensor]:
    """Whole numbers up to 127 in size, and the scale of each output channel.

    Without VNNI two products are summed in 16 bits, which saturate if all four factors are near
    their peaks. That is rare enough to cost less than the eighth bit gives.
    """
    rows = weights.flatten(1)
    scales = torch.maximum(rows.amax(1), -rows.amin(1)).clamp_(min=_TINY) / 127
    return (rows * (1 / scales[:, None])).round_().view(weights.shape), scales
