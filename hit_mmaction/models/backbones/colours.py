"""The demo's backbone."""

import torch
import torch.nn.functional as F
from mmengine.registry import MODELS
from torch import Tensor, nn


@MODELS.register_module()
class ColourBackbone(nn.Module):
    """Says which of 27 colours each cell of 4 by 4 pixels holds, and nothing else.

    It needs no download, and as it is blind to shape and context, whatever the demo's model knows
    of those came through HIT's head. Inputs are normalised to run from -1 to 1.
    """

    def __init__(self) -> None:
        super().__init__()
        levels = torch.tensor([-1.0, 0.0, 1.0])
        self.palette = nn.Parameter(torch.cartesian_prod(levels, levels, levels))

    def forward(self, clips: Tensor) -> Tensor:
        """``[batch, 3, T, H, W]`` to ``[batch, 27, T, H / 4, W / 4]``."""
        pixels = F.avg_pool3d(clips.float(), (1, 4, 4)).movedim(1, -1)
        distances = torch.cdist(pixels.flatten(1, -2), self.palette.float())
        closeness = 4 * (1 - 2 * distances).relu()
        return closeness.unflatten(1, pixels.shape[1:-1]).movedim(-1, 1)
