"""RoI features of a frozen backbone, kept on disk."""

import os
from collections.abc import Callable
from functools import cache
from itertools import count

import numpy as np
import torch
from torch import Tensor, nn

from hit_mmaction.files import digest
from hit_mmaction.runtime.cache import CacheEntry, pack_arrays, unpack_arrays
from hit_mmaction.runtime.network_digest import instructions, network_digest
from hit_mmaction.video.clip import Clip

Shape = tuple[int, ...]  # of a pass: its frames, width and height

_TOLERANCE = 1e-3  # of the largest feature, which is about what storing them in float16 costs
_MAX_UNSTORED_BYTES = 1 << 30


class FeatureCache:
    """Features under a name for everything that they were computed from.

    Code is judged by what it does, too. Each run computes the features of one made-up clip, and
    shares entries only with the runs that got the same.

    Args:
        network: The backbone.
        settings: Text for whatever else the features depend on.
        probe: Gives the float32 features of a made-up clip of a shape.
        shape: One that the backbone takes.
    """

    def __init__(
        self, network: nn.Module, settings: str, probe: Callable[[Shape], Tensor], shape: Shape
    ) -> None:
        key = digest(network_digest(network), settings, *instructions(Clip.read.__code__))
        probed = cache(lambda shape: probe(shape).cpu().numpy())
        for variant in count():
            entry = CacheEntry("features", key, variant)
            stored = entry.get(lambda: pack_arrays(np.array(shape), probed(shape)))
            its_shape, expected = unpack_arrays(stored)
            if _agree(probed(tuple(its_shape.tolist())), expected):
                break
        self._key = digest(key, bytes(stored))
        # What a read-only or full folder did not take, as training needs it many times.
        self._unstored: dict[str, Tensor] = {}
        self._room = _MAX_UNSTORED_BYTES

    def has(self, inputs: bytes) -> bool:
        """Whether ``get`` is likely to find these features. Their content is not checked."""
        path = CacheEntry("features", self._key, inputs).path
        return path.name in self._unstored or os.path.exists(path)

    def get(self, inputs: bytes, compute: Callable[[], Tensor]) -> Tensor:
        """The ``[N, C]`` float16 features for these inputs, on the CPU; computed the first time."""
        entry = CacheEntry("features", self._key, inputs)
        if entry.path.name in self._unstored:
            return self._unstored[entry.path.name]
        if content := entry.read():
            return torch.tensor(next(unpack_arrays(content)))
        features = compute().to("cpu", torch.float16)
        if not entry.write(pack_arrays(features.numpy())) and features.nbytes <= self._room:
            self._unstored[entry.path.name] = features
            self._room -= features.nbytes
        return features


def _agree(found: np.ndarray, expected: np.ndarray) -> bool:
    largest = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    return found.shape == expected.shape and np.allclose(
        found, expected, rtol=0, atol=_TOLERANCE * largest, equal_nan=True
    )
