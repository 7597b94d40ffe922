"""From a person's joints and box over time to one vector. This is not in the paper."""

import torch
import torch.nn.functional as F
from mmengine.registry import MODELS
from torch import Tensor, nn

from hit_mmaction.errors import InputError
from hit_mmaction.structures.keypoints import LIMBS, MIRRORED_JOINTS, NUM_JOINTS

# The body's limbs, how the hands lie to the shoulders, the nose and each other, the feet, the head.
_STICKS = (*LIMBS[4:], (5, 9), (6, 10), (0, 9), (0, 10), (9, 10), (15, 16), (0, 5), (0, 6), (3, 4))
_BOX_VALUES = 6  # two corners, and the sides
_INPUTS = 5 * NUM_JOINTS + 2 * len(_STICKS) + 2 * _BOX_VALUES + 2
_USUAL_SIDE = 0.7  # of the box's longer side

# At a jitter of 1. Shifts are standard deviations, in units of the person's size.
_MOST_TURN = 0.2  # radians
_MOST_LOG_STRETCH = 0.2
_JOINT_SHIFT, _POSE_SHIFT = 0.02, 0.05
_HIDDEN_JOINTS = 0.1


@MODELS.register_module()
class TrailEncoder(nn.Module):
    """Convolutions over time on the places, directions and speeds of the joints and the box.

    The result does not depend on where in the frame a person is, or on how large.

    Args:
        out_channels: The result's width.
        channels: The width at each sample of the trail.
        num_layers: Residual convolutions, each over three samples.
        dropout: On the inputs.
        jitter: How much training turns, stretches and shifts trails, and hides joints. 0 is none.
        mirror: Training also mirrors half of the trails. That is wrong where a class has a
            direction, and needless where the data set mirrors whole clips.
    """

    sticks: Tensor
    mirrored: Tensor

    def __init__(
        self,
        out_channels: int = 1024,
        *,
        channels: int = 64,
        num_layers: int = 2,
        dropout: float = 0.1,
        jitter: float = 1.0,
        mirror: bool = False,
    ) -> None:
        super().__init__()
        if not 0 <= jitter <= 5:
            raise InputError(f"The pose encoder's jitter is {jitter}. Give from 0 to 5.")
        self.jitter, self.mirror = jitter, mirror
        self.register_buffer("sticks", torch.tensor(_STICKS).T.contiguous(), persistent=False)
        self.register_buffer("mirrored", torch.tensor(MIRRORED_JOINTS), persistent=False)
        self.steps = nn.Sequential(
            nn.Dropout(dropout), nn.Linear(_INPUTS, channels), nn.LayerNorm(channels), nn.ReLU()
        )
        self.layers = nn.ModuleList(nn.Linear(3 * channels, channels) for _ in range(num_layers))
        self.summary = nn.Sequential(
            nn.Dropout(2 * dropout), nn.Linear(3 * channels, out_channels), nn.ReLU()
        )

    def forward(self, trails: Tensor) -> Tensor:
        """``[P, T, POINTS, 3]`` from ``trails_of`` to ``[P, out_channels]``."""
        middle, seen = trails.shape[1] // 2, trails[:, :, NUM_JOINTS, 2:]  # [P, T, 1]
        low, high = trails[:, :, NUM_JOINTS, :2], trails[:, :, NUM_JOINTS + 1, :2]
        size = _mean((high - low).amax(-1, keepdim=True), seen).clamp(min=1e-3)
        centres, sides = (low + high) / 2, (high - low) / size
        joints = (trails[:, :, :NUM_JOINTS, :2] - centres[:, :, None]) / size[..., None]
        scores = trails[:, :, :NUM_JOINTS, 2:].clamp(0, 1)
        parts = joints, scores, (centres - _mean(centres, seen)) / size, sides
        if self.training:
            # Half precision would round small movements away.
            with torch.autocast(trails.device.type, enabled=False):
                parts = self._augment(*parts)

        x = self.steps(self._describe(*parts, seen)) * seen
        for layer in self.layers:
            x = x + layer(torch.cat([_earlier(x), x, _later(x)], -1)).relu() * seen
        return self.summary(torch.cat([_mean(x, seen)[:, 0], x.amax(1), x[:, middle]], 1))

    def _describe(
        self, joints: Tensor, scores: Tensor, centres: Tensor, sides: Tensor, seen: Tensor
    ) -> Tensor:
        """``[P, T, _INPUTS]``. The gains bring each part to a spread of about 1."""
        found = scores > 0
        joints = torch.where(found, joints, 0)
        starts, ends = self.sticks
        directions = F.normalize(joints[:, :, ends] - joints[:, :, starts], dim=-1, eps=1e-4)
        directions = directions * torch.minimum(scores[:, :, ends], scores[:, :, starts])
        places, sure = joints.flatten(2), torch.cat([scores, scores], -1).flatten(2)
        box = torch.cat([centres - sides / 2, centres + sides / 2, sides], -1)
        parts = [
            3 * places,
            (scores - 0.5 * found).flatten(2),
            directions.flatten(2),
            3 * _root(places - _earlier(places)) * sure * (_earlier(sure) > 0),
            6 * _root(box - _earlier(box)) * _earlier(seen),
            3 * (sides - _USUAL_SIDE),
            3 * _root(box - _mean(box, seen)),
        ]
        return torch.cat(parts, -1)

    def _augment(
        self, joints: Tensor, scores: Tensor, centres: Tensor, sides: Tensor
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Change each trail in one way for all its length, so that no movement is made up."""
        count, device, jitter = len(joints), joints.device, self.jitter
        draws = 2 * torch.rand(count, 4, device=device) - 1
        turn = draws[:, 0] * _MOST_TURN * jitter
        stretch = (draws[:, None, 1:3] * _MOST_LOG_STRETCH * jitter).exp()  # [P, 1, 2]
        sides = sides * stretch
        if self.mirror:
            flipped = (draws[:, 3] < 0)[:, None, None, None]
            stretch[..., :1] *= 1 - 2 * flipped[:, 0].int()
            joints = torch.where(flipped, joints[:, :, self.mirrored], joints)
            scores = torch.where(flipped, scores[:, :, self.mirrored], scores)
        cos, sin = turn.cos(), turn.sin()
        matrix = torch.stack([cos, sin, -sin, cos], 1).unflatten(1, (2, 2)) * stretch
        shifts = _JOINT_SHIFT * torch.randn(count, 1, NUM_JOINTS, 2, device=device)
        shifts += _POSE_SHIFT * torch.randn(count, 1, 1, 2, device=device)
        kept = torch.rand(count, 1, NUM_JOINTS, 1, device=device) >= _HIDDEN_JOINTS * jitter
        return joints @ matrix[:, None] + jitter * shifts, scores * kept, centres @ matrix, sides


def _mean(values: Tensor, seen: Tensor) -> Tensor:
    """``[P, T, D]`` to ``[P, 1, D]``, over the samples that were seen."""
    return (values * seen).sum(1, keepdim=True) / seen.sum(1, keepdim=True).clamp(min=1)


def _earlier(values: Tensor) -> Tensor:
    return F.pad(values, (0, 0, 1, 0))[:, :-1]


def _later(values: Tensor) -> Tensor:
    return F.pad(values, (0, 0, 0, 1))[:, 1:]


def _root(values: Tensor) -> Tensor:
    """Makes small movements differ as much as large ones do."""
    return values / (values.abs() + 0.01).sqrt()
