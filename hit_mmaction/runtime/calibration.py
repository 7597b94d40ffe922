"""A network's int8 twin, calibrated on pictures that are drawn here and so are the same for all."""

import copy
from collections.abc import Callable, Iterable
from contextlib import ExitStack

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from hit_mmaction import __version__
from hit_mmaction.runtime.cache import CacheEntry, pack_arrays, unpack_arrays
from hit_mmaction.runtime.int8 import FloatLinear, FusedConv, Int8Conv, Int8Linear, Seen

Examples = Callable[[], Iterable[Tensor]]

_LEAST_WEIGHTS = 1 << 18  # A smaller linear layer gains less than the rounding takes.
_SAMPLED_WEIGHTS = 1024  # of each tensor, by which a calibration is found again
_SHAPES = 600


def drawn_pictures(count: int, side: int) -> Tensor:
    """``[count, 3, side, side]`` normalised pictures of overlapping shapes of all sizes.

    Such "dead leaves" have the edges and contrasts of photographs (Lee et al. 2001).
    """
    random = np.random.default_rng(0)
    pictures = np.full((count, side, side, 3), 128, np.uint8)
    for picture in pictures:
        radii = side * random.uniform(0.02, 0.05) / np.sqrt(random.uniform(0.005, 1, _SHAPES))
        for radius in radii:
            colour = random.uniform(0, 255) + random.normal(0, 25, 3)
            axes = radius * random.uniform(0.05, 1.5, 2)
            shape = (
                (*random.uniform(0, side, 2),),
                (*axes,),
                random.choice([0, random.uniform(0, 180)]),
            )
            cv2.ellipse(picture, shape, colour.clip(0, 255).tolist(), -1, cv2.LINE_AA)
        cv2.GaussianBlur(picture, (0, 0), random.uniform(0.3, 1.5), picture)
    return (torch.from_numpy(pictures).permute(0, 3, 1, 2) - 115.0) / 57.5


@torch.no_grad()
def in_int8(network: nn.Module, examples: Examples) -> nn.Module:
    """A copy in which each ``FusedConv`` and each large ``nn.Linear`` works on integers.

    Args:
        network: In float32 on the CPU, with no norm that keeps statistics and no dropout.
        examples: Gives batches for it. What they show is cached, so it is seldom called.
    """
    layers = [
        layer
        for layer in network.modules()
        if isinstance(layer, FusedConv)
        or (type(layer) is nn.Linear and layer.weight.numel() >= _LEAST_WEIGHTS)
    ]
    twins: dict[int, nn.Module] = {
        id(layer): FloatLinear(layer) for layer in network.modules() if type(layer) is nn.Linear
    }
    if layers:
        samples = [
            weights.flatten()[:: max(weights.numel() // _SAMPLED_WEIGHTS, 1)]
            for weights in network.parameters()
        ]
        key = __version__, len(layers), torch.cat(samples).numpy().tobytes()
        stored = CacheEntry("graphs", "int8", *key).get(lambda: _watch(network, layers, examples))
        arrays = map(torch.tensor, unpack_arrays(stored))
        for layer in layers:
            seen = Seen(*(next(arrays) for _ in Seen._fields))
            twins[id(layer)] = (
                Int8Conv(layer, seen) if isinstance(layer, FusedConv) else Int8Linear(layer, seen)
            )
    return copy.deepcopy(network, twins)  # What the memo holds takes the place of a copy.


def _watch(network: nn.Module, layers: list, examples: Examples) -> bytes:
    """Each layer's ``Seen``, packed."""
    calls: dict[nn.Module, list[Seen]] = {layer: [] for layer in layers}

    def note(layer: nn.Module, inputs: tuple[Tensor, ...], outputs: Tensor) -> None:
        rows = inputs[0].movedim(1 if isinstance(layer, FusedConv) else -1, -1).flatten(0, -2)
        reach = torch.stack(outputs.aminmax())
        calls[layer].append(Seen(rows.mean(0), rows.std(0, correction=0), reach))

    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.register_forward_hook(note))
        for batch in examples():
            network(batch)
    means = (
        torch.stack(part).mean(0) for seen in calls.values() for part in zip(*seen, strict=True)
    )
    return pack_arrays(*(values.numpy() for values in means))
