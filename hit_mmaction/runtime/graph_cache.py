"""Networks as ONNX files, kept on disk so that each is converted once."""

import hashlib
from contextlib import suppress
from pathlib import Path

import torch
from torch import Tensor, nn

from hit_mmaction import __version__
from hit_mmaction.files import atomic_path, cache_folder
from hit_mmaction.runtime.conversion import write_onnx_apart

INPUT = "pixels"

_MAX_BYTES = 2 << 30  # SlowFast-R50 takes 0.13 GB, DETR 0.17 and X-CLIP 0.5.
_SETTINGS = (bool, int, float, str)


def graph_path(network: nn.Module) -> Path:
    """Where its file is or would be: named by its weights, its settings and the converter."""
    digest = hashlib.sha256(f"{__version__} {torch.__version__} {network}".encode())
    for part in network.modules():
        settings = [item for item in vars(part).items() if isinstance(item[1], _SETTINGS)]
        digest.update(repr(sorted(settings)).encode())
    hash_weights(digest, network)
    return cache_folder("graphs") / f"{digest.hexdigest()[:32]}.onnx"


def hash_weights(digest: "hashlib._Hash", network: nn.Module) -> None:
    """Add the bytes of each parameter and stored buffer to a digest."""
    for weights in network.state_dict().values():
        digest.update(weights.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy().data)


def store_graph(network: nn.Module, example: Tensor, path: Path) -> None:
    """Convert for one item of any size, and drop the least recently used files beyond the limit."""
    free_axes = {axis: f"axis_{axis}" for axis in range(2, example.ndim)}
    with atomic_path(path) as partial:
        write_onnx_apart(network, {INPUT: example}, {INPUT: free_axes}, partial)
    with suppress(FileNotFoundError):  # Another run is tidying too.
        room = _MAX_BYTES
        for file in sorted(path.parent.glob("*.onnx"), key=lambda file: -file.stat().st_mtime):
            room -= file.stat().st_size
            if room < 0 and file != path:
                file.unlink()
