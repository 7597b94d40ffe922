"""DETR with a ResNet (Carion et al. 2020) for inference.

``transformers`` has the same network. This one starts seconds sooner, has its norms folded so that
it can run in int8, and comes in two halves so that the first can be run on part of a frame.
"""

import math
from collections.abc import Mapping
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hit_mmaction.perception.changed_part import ChangedPart
from hit_mmaction.runtime.attention import Attention
from hit_mmaction.runtime.int8 import Bytes, FusedConv, as_float


class _Bottleneck(nn.Module):
    def __init__(self, channels: int, width: int, stride: int) -> None:
        super().__init__()
        self.stride = stride
        self.conv1 = FusedConv(channels, width, 1)
        self.conv2 = FusedConv(width, width, 3, stride)
        self.conv3 = FusedConv(width, 4 * width, 1)
        self.downsample: nn.Module = nn.Identity()
        if channels != 4 * width:
            self.downsample = nn.Sequential(FusedConv(channels, 4 * width, 1, stride, relu=False))

    def forward(self, maps: Tensor, part: ChangedPart | None) -> Tensor:
        inner = self.conv1(maps)
        if part:
            inner = part.through(self.conv2, inner, stride=self.stride, reach=self.stride)
        else:
            inner = self.conv2(inner)
        return self.conv3(inner, self.downsample(maps))


class ResNet(nn.Module):
    """``[B, 3, H, W]`` normalised frames to the last two stages' maps, of strides 16 and 32."""

    def __init__(self, depths: list[int]) -> None:
        super().__init__()
        self.conv1 = FusedConv(3, 64, 7, 2)
        self.layer1 = _stage(64, 64, 1, depths[0])
        self.layer2 = _stage(256, 128, 2, depths[1])
        self.layer3 = _stage(512, 256, 2, depths[2])
        self.layer4 = _stage(1024, 512, 2, depths[3])

    def forward(self, pixels: Tensor, part: ChangedPart | None = None) -> tuple[Tensor, Tensor]:
        """With a ``part`` of one frame, the maps elsewhere are those of earlier frames."""
        if part:
            maps = part.through(self._stem, part.of(pixels), stride=4, reach=8)
        else:
            maps = self._stem(pixels)
        for block in (*self.layer1, *self.layer2, *self.layer3):
            maps = block(maps, part)
        fine = as_float(maps)
        for block in self.layer4:
            maps = block(maps, part)
        if part:
            return part.whole("fine", fine).clone(), part.whole("coarse", as_float(maps))
        return fine, as_float(maps)

    def _stem(self, pixels: Tensor) -> Any:
        maps = self.conv1(pixels)
        if isinstance(maps, Bytes):
            return maps._replace(values=_max_pooled(maps.values))
        return F.max_pool2d(maps, 3, 2, 1)


def _stage(channels: int, width: int, stride: int, depth: int) -> nn.ModuleList:
    later = (_Bottleneck(4 * width, width, 1) for _ in range(depth - 1))
    return nn.ModuleList([_Bottleneck(channels, width, stride), *later])


def _max_pooled(values: Tensor) -> Tensor:
    """As ``max_pool2d(values, 3, 2, 1)``, which cannot index a large map of bytes."""
    for axis in (2, 3):
        values = values.movedim(axis, 0)
        even, odd = values[::2].clone(), values[1::2]
        torch.maximum(even[: len(odd)], odd, out=even[: len(odd)])
        torch.maximum(even[1:], odd[: len(even) - 1], out=even[1:])
        values = even.movedim(0, axis)
    return values


class _Layer(nn.Module):
    """Of the encoder or, if it ``reads`` the encoder's output, of the decoder."""

    def __init__(self, width: int, heads: int, inner: int, *, reads: bool) -> None:
        super().__init__()
        self.self_attn, self.self_attn_layer_norm = Attention(width, heads), nn.LayerNorm(width)
        if reads:
            self.encoder_attn = Attention(width, heads)
            self.encoder_attn_layer_norm = nn.LayerNorm(width)
        self.fc1, self.fc2 = nn.Linear(width, inner), nn.Linear(inner, width)
        self.final_layer_norm = nn.LayerNorm(width)

    def forward(self, tokens: Tensor, places: Tensor, *keys_and_values: Tensor) -> Tensor:
        placed = tokens + places
        tokens = self.self_attn_layer_norm(tokens + self.self_attn(placed, placed, tokens))
        if keys_and_values:
            read = self.encoder_attn(tokens + places, *keys_and_values)
            tokens = self.encoder_attn_layer_norm(tokens + read)
        return self.final_layer_norm(tokens + self.fc2(self.fc1(tokens).relu_()))


class Transformer(nn.Module):
    """From the ResNet's last map to logits, boxes and the encoder's output.

    They are ``[B, Q, classes + 1]``, ``[B, Q, 4]`` centres and sizes in fractions of the frame, and
    ``[B, H, W, D]``.
    """

    def __init__(self, config: Mapping[str, Any]) -> None:
        super().__init__()
        width = config["d_model"]
        self.input_projection = nn.Linear(2048, width)
        self.encoder, self.decoder = (
            nn.ModuleList(
                _Layer(
                    width,
                    config[f"{part}_attention_heads"],
                    config[f"{part}_ffn_dim"],
                    reads=part == "decoder",
                )
                for _ in range(config[f"{part}_layers"])
            )
            for part in ("encoder", "decoder")
        )
        self.queries = nn.Parameter(torch.empty(config["num_queries"], width))
        self.layernorm = nn.LayerNorm(width)
        self.class_labels_classifier = nn.Linear(width, len(config["id2label"]) + 1)
        self.bbox_predictor = nn.ModuleList(nn.Linear(width, size) for size in (width, width, 4))

    def forward(self, maps: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        cells = self.input_projection(maps.flatten(2).transpose(1, 2))
        places = _sine_places(maps.shape[2], maps.shape[3], cells.shape[2]).to(cells)
        for layer in self.encoder:
            cells = layer(cells, places)
        found, keys = torch.zeros_like(self.queries).expand(len(maps), -1, -1), cells + places
        for layer in self.decoder:
            found = layer(found, self.queries, keys, cells)
        found = self.layernorm(found)
        first, second, last = self.bbox_predictor
        boxes = last(second(first(found).relu()).relu()).sigmoid()
        return self.class_labels_classifier(found), boxes, cells.unflatten(1, maps.shape[2:])


def _sine_places(height: int, width: int, channels: int) -> Tensor:
    """``[height * width, channels]``: half of them tell a cell's row, and half its column."""
    periods = 10000 ** (torch.arange(0, channels // 2, 2) / (channels // 2))
    codes = []
    for length in (height, width):
        angles = torch.arange(1, length + 1)[:, None] / length * 2 * math.pi / periods
        codes.append(torch.stack([angles.sin(), angles.cos()], 2).flatten(1))
    return torch.cat(torch.broadcast_tensors(codes[0][:, None], codes[1]), 2).flatten(0, 1)
