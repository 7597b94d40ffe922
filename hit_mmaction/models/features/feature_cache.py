"""RoI features of a frozen backbone, kept on disk."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from hit_mmaction.files import save_array
from hit_mmaction.runtime.graph_cache import hash_weights

_VERSION = 1  # Raise it when decoding or pooling changes what the same inputs give.


class FeatureCache:
    """Files named by a hash of everything that their features were computed from.

    Another video file, box, weight or setting gives another name, so none can be stale.

    Args:
        folder: Where they are kept. It is safe to delete, and to share between runs.
        network: Its weights go into each name.
        settings: Text for whatever else the features depend on.
    """

    def __init__(self, folder: Path, network: nn.Module, settings: str) -> None:
        digest = hashlib.sha256(f"{_VERSION} {settings}".encode())
        hash_weights(digest, network)
        self._folder = folder / digest.hexdigest()[:24]

    def get(self, inputs: bytes, compute: Callable[[], Tensor]) -> Tensor:
        """The ``[N, C]`` float16 features for these inputs, on the CPU; computed the first time."""
        path = self._folder / f"{hashlib.sha256(inputs).hexdigest()[:32]}.npy"
        # A file that a power cut left short is as good as absent.
        with suppress(FileNotFoundError, ValueError, EOFError):
            return torch.from_numpy(np.load(path))
        features = compute().to("cpu", torch.float16)
        save_array(path, features.numpy())
        return features
