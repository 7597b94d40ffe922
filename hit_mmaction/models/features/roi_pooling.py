"""RoI features for many keyframes from one backbone pass.

Averaging over time and RoIAlign are both linear, so both are matrix products here. That is several
times faster than the RoIAlign operator on thousands of channels, and needs nothing compiled.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

# A CPU is quickest on what fits its cache, and a GPU on few, large products.
_BOXES_AT_ONCE = dict(cpu=32, other=1024)
_KEYFRAMES_AT_ONCE = 64  # Bounds the memory for averaged maps.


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
    device, cells = boxes.device, boxes / stride
    at_once = _BOXES_AT_ONCE.get(device.type, _BOXES_AT_ONCE["other"])
    table, keyframes, places = (
        torch.from_numpy(array).to(device, non_blocking=True) for array in _lay_out(counts, at_once)
    )
    lines = min(at_once // table.shape[1], _KEYFRAMES_AT_ONCE)
    pooled = []
    for maps in pathways:
        channels, length, height, width = maps.shape
        down = align_weights(cells[:, 1], cells[:, 3], height, bins if height > 1 else 1)
        across = align_weights(cells[:, 0], cells[:, 2], width, bins if width > 1 else 1)
        by_step = maps.permute(1, 2, 3, 0).reshape(length, -1)
        shares = window_weights(windows, length)[keyframes].to(maps.dtype)
        averages = (
            average
            for block in shares.split(_KEYFRAMES_AT_ONCE // lines * lines)
            for average in (block @ by_step).unflatten(1, (-1, channels)).split(lines)
        )
        parts = map(_pool_maps, averages, down[table].split(lines), across[table].split(lines))
        pooled.append(torch.cat([*parts]).index_select(0, places).float())
    return torch.cat(pooled, 1)


def _lay_out(counts: Sequence[int], longest: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Put the boxes in a padded table, each of whose ``L`` lines holds only one keyframe's.

    Returns:
        ``[L, B]`` indices of boxes, ``[L]`` keyframes, and each box's place in the flat table.
    """
    keyframe = np.repeat(np.arange(len(counts)), counts)
    boxes = np.arange(len(keyframe))
    column = (boxes - keyframe.searchsorted(keyframe)) % longest
    line = np.cumsum(column == 0) - 1
    table = np.zeros((line.max(initial=-1) + 1, column.max(initial=0) + 1), np.int64)
    table[line, column] = boxes
    return table, keyframe[column == 0], line * table.shape[1] + column


def _pool_maps(averages: Tensor, down: Tensor, across: Tensor) -> Tensor:
    """``[L, H W, channels]`` maps and ``[L, B, bins, H or W]`` weights to ``[L B, channels]``."""
    weights = down[..., None, :, None] * across[..., None, :, None, :]  # [L, B, bins, bins, H, W]
    aligned = weights.flatten(4).flatten(1, 3).to(averages.dtype) @ averages
    return aligned.unflatten(1, (down.shape[1], -1)).amax(2).flatten(0, 1)
