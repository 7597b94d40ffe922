"""RoI features for many keyframes from one backbone pass.

Averaging over time and RoIAlign are both linear, so both are matrix products here. That is several
times faster than the RoIAlign operator on thousands of channels, and needs nothing compiled.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

_KEYFRAMES_AT_ONCE = 16  # Bounds the memory for averaged maps.
_BOXES_AT_ONCE = 64


def window_weights(windows: Tensor, length: int) -> Tensor:
    """``[K, length]`` shares of each time step in ``[K, 2]`` windows, given as fractions."""
    edges = torch.linspace(0, 1, length + 1, device=windows.device)
    overlap = torch.minimum(windows[:, 1:], edges[1:]) - torch.maximum(windows[:, :1], edges[:-1])
    overlap = overlap.clamp(min=0)
    return overlap / overlap.sum(1, keepdim=True)


def align_weights(starts: Tensor, ends: Tensor, length: int, bins: int) -> Tensor:
    """RoIAlign along one axis, with half-cell alignment and adaptive sampling.

    Args:
        starts: ``[N]`` in cells. Beyond the map, its edge repeats.
        ends: ``[N]`` likewise.
        length: Cells in the map.
        bins: Outputs for each box.

    Returns:
        ``[N, bins, length]`` each cell's weight in each bin.
    """
    device = starts.device
    bin_size = ((ends - starts) / bins)[:, None, None]
    sample = torch.arange(math.ceil(length / bins), device=device)
    samples = bin_size.ceil().clamp(1, len(sample))
    places = torch.arange(bins, device=device)[:, None] + (sample + 0.5) / samples
    points = (starts[:, None, None] - 0.5 + places * bin_size).clamp(0, length - 1)
    bilinear = (1 - (points[..., None] - torch.arange(length, device=device)).abs()).clamp(min=0)
    return (bilinear * ((sample < samples) / samples)[..., None]).sum(2)


def pool_rois(
    pathways: Sequence[Tensor],
    windows: Tensor,
    boxes: Tensor,
    counts: Sequence[int],
    *,
    stride: int,
    bins: int = 7,
) -> Tensor:
    """Average over each keyframe's window, RoIAlign, take the maximum, and join the pathways.

    Args:
        pathways: ``[channels, T, H, W]`` maps of one clip. One with ``H = W = 1`` describes the
            whole frame, and every box gets it.
        windows: ``[K, 2]`` fractions of the clip.
        boxes: ``[N, 4]`` xyxy pixels within the frame, sorted by keyframe.
        counts: How many of them each keyframe has.
        stride: Pixels in a cell.
        bins: RoIAlign's output size.

    Returns:
        ``[N, all channels]`` float32.
    """
    cells = boxes / stride
    pooled = []
    for maps in pathways:
        channels, length, height, width = maps.shape
        down = align_weights(cells[:, 1], cells[:, 3], height, bins if height > 1 else 1)
        across = align_weights(cells[:, 0], cells[:, 2], width, bins if width > 1 else 1)
        by_step = maps.permute(1, 2, 3, 0).reshape(length, -1)
        averages = (
            average.view(height * width, channels)
            for shares in window_weights(windows, length).split(_KEYFRAMES_AT_ONCE)
            for average in (shares.to(maps.dtype) @ by_step).unbind()
        )
        parts = [
            _pool_map(average, *weights)
            for average, rows, columns in zip(
                averages, down.split(list(counts)), across.split(list(counts)), strict=True
            )
            for weights in zip(
                rows.split(_BOXES_AT_ONCE), columns.split(_BOXES_AT_ONCE), strict=True
            )
        ]
        pooled.append(torch.cat(parts).float())
    return torch.cat(pooled, 1)


def _pool_map(average: Tensor, down: Tensor, across: Tensor) -> Tensor:
    weights = down[:, :, None, :, None] * across[:, None, :, None, :]  # [N, bins, bins, H, W]
    aligned = weights.flatten(3).flatten(1, 2).to(average.dtype) @ average  # [N, bins^2, channels]
    return aligned.amax(1)
