"""Normalisation that waits until the backbone needs it."""

from collections.abc import Sequence

import torch
from mmengine.model import BaseDataPreprocessor
from torch import Tensor


class ClipPreprocessor(BaseDataPreprocessor):
    """Leaves a batch as it is: clips differ in length and size, and padding would change results.

    Args:
        mean: For red, green and blue, from 0 to 255.
        std: Likewise.
    """

    def __init__(self, mean: Sequence[float], std: Sequence[float]) -> None:
        super().__init__()
        scale = 1 / torch.tensor(std, dtype=torch.float32).view(3, 1, 1, 1)
        self.register_buffer("scale", scale, persistent=False)
        self.register_buffer(
            "shift", -torch.tensor(mean).view(3, 1, 1, 1) * scale, persistent=False
        )

    def forward(self, data: dict, training: bool = False) -> dict:
        return data

    def normalise(self, clips: Sequence[Tensor]) -> Tensor:
        """``[3, T, H, W]`` clips of bytes to a ``[batch, 3, T, H, W]`` channels-last batch."""
        moved = [clip.to(self.scale.device, non_blocking=True) for clip in clips]
        batch = torch.stack([clip.permute(1, 2, 3, 0) for clip in moved]).float()
        # Rows of whole pixels vectorise, where a last axis of three values does not.
        scale, shift = (
            values.flatten().repeat(batch.shape[3]) for values in (self.scale, self.shift)
        )
        batch.flatten(3).mul_(scale).add_(shift)
        return batch.permute(0, 4, 1, 2, 3)
