"""What the actor head sees of a frame: DETR's inner maps with fewer channels, and its persons."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from hit_mmaction.perception.actors.network import COARSE_CHANNELS, FINE_CHANNELS, cell_centres

_RIDGE = 0.02  # A variance, where a channel's over all cells is about 1.


class FeatureSource(NamedTuple):
    """A DETR's name or folder, the short side of its frames, and a digest of its weights."""

    name: str
    short_side: int
    weights: str

    def serves(self, wanted: "FeatureSource | None") -> bool:
        """Whether it gives the same features, under whatever name. None wants any."""
        return wanted is None or self[1:] == wanted[1:]


class FrameFeatures(NamedTuple):
    """One frame, as DETR gives it or after a ``Projection``.

    Attributes:
        fine: ``[H, W, C]`` the ResNet's third stage, with a cell for each 16 pixels.
        coarse: ``[H / 2, W / 2, D]`` the encoder's output.
        persons: ``[P, 5]`` the likeliest persons: xyxy in fractions of the frame, and a score.
        motion: ``[H, W, 6]`` the ``motion_map``, which DETR knows nothing of.
    """

    fine: Tensor
    coarse: Tensor
    persons: Tensor
    motion: Tensor = torch.zeros(0)


class Projection(nn.Module):
    """Keeps the principal components of both maps, so that thousands of frames fit in memory.

    Args:
        fine_channels: Of DETR's fine map.
        coarse_channels: Of its coarse one.
    """

    def __init__(self, fine_channels: int, coarse_channels: int) -> None:
        super().__init__()
        self.fine = nn.Linear(fine_channels, FINE_CHANNELS)
        self.coarse = nn.Linear(coarse_channels, COARSE_CHANNELS)
        self.requires_grad_(False)

    def forward(self, frame: FrameFeatures) -> FrameFeatures:
        """The maps come in float16."""
        fine, coarse = self.fine(frame.fine.float()), self.coarse(frame.coarse.float())
        return frame._replace(fine=fine.half(), coarse=coarse.half())

    @classmethod
    def fitted(cls, frames: Sequence[FrameFeatures], boxes: Sequence[Tensor]) -> "Projection":
        """For frames like these, each with the ``[N, 4]`` boxes that are labelled in it."""
        projection = cls(frames[0].fine.shape[-1], frames[0].coarse.shape[-1])
        _fit(projection.fine, [frame.fine for frame in frames], boxes)
        _fit(projection.coarse, [frame.coarse for frame in frames], boxes)
        return projection


class Scenes(nn.Module):
    """A Gaussian model of the frames that a network was trained on, by their mean features."""

    def __init__(self) -> None:
        super().__init__()
        channels = FINE_CHANNELS + COARSE_CHANNELS
        self.whiten = nn.Linear(channels, channels)
        self.requires_grad_(False)

    def forward(self, frame: FrameFeatures) -> float:
        """The Mahalanobis distance of a projected frame."""
        return float(self.whiten(_gist(frame)).norm())

    def fit(self, frames: Sequence[FrameFeatures]) -> None:
        gists = torch.stack([_gist(frame) for frame in frames])
        variances, axes = torch.linalg.eigh(gists.T.cov(correction=0))
        self.whiten.weight.copy_((axes / (variances + _RIDGE).sqrt()).T)
        self.whiten.bias.copy_(-self.whiten.weight @ gists.mean(0))


def _gist(frame: FrameFeatures) -> Tensor:
    return torch.cat([maps.float().mean((0, 1)) for maps in frame[:2]])


def _fit(layer: nn.Linear, maps: Sequence[Tensor], boxes: Sequence[Tensor]) -> None:
    mean, moments = torch.zeros(layer.in_features), torch.zeros(2 * [layer.in_features])
    for values, labelled in zip(maps, boxes, strict=True):
        cells = cell_centres(values.shape[:2], values.device).reshape(-1, 1, 2)
        inside = ((cells > labelled[:, :2]) & (cells < labelled[:, 2:])).all(2).any(1)
        # The people weigh as much as the whole frame, however small they are.
        weights = 1 / len(inside) + inside / inside.sum().clamp(min=1)
        weights, rows = weights / weights.sum() / len(maps), values.flatten(0, 1).float()
        mean += weights @ rows
        moments += (rows.T * weights) @ rows
    variances, axes = torch.linalg.eigh((moments - mean.outer(mean)).double())
    variances, axes = variances[-layer.out_features :], axes[:, -layer.out_features :]
    # Whitening only half way leaves the weak components weak, which guards against their noise.
    spread = variances.clamp(min=1e-6 * float(variances[-1]) + 1e-12).sqrt()
    axes = axes / (spread * spread.mean()).sqrt()
    # After a random rotation no channel is the one that matters, so that any may be dropped out.
    rotation = nn.init.orthogonal_(torch.empty(layer.out_features, axes.shape[1]))
    layer.weight.copy_(rotation @ axes.T.float())
    layer.bias.copy_(-layer.weight @ mean)
