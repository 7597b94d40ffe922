"""From a person's joints to one vector."""

import torch
from mmengine.registry import MODELS
from torch import Tensor, nn

from hit_mmaction.structures.keypoints import NUM_JOINTS, UPRIGHT

_GAIN = 3  # Brings the differences between poses to about unit size.


@MODELS.register_module()
class PoseEncoder(nn.Module):
    """A small transformer across the joints of each pose.

    Args:
        out_channels: The result's width.
        joint_channels: The width of each joint's token.
        num_layers: Pre-norm blocks.
        num_heads: In each block.
    """

    upright: Tensor

    def __init__(
        self,
        out_channels: int = 1024,
        *,
        joint_channels: int = 32,
        num_layers: int = 4,
        num_heads: int = 8,
    ) -> None:
        super().__init__()
        self.embed = nn.Linear(3, joint_channels)
        self.joint_embedding = nn.Parameter(0.02 * torch.randn(NUM_JOINTS, joint_channels))
        self.blocks = nn.Sequential(
            *(
                nn.TransformerEncoderLayer(
                    joint_channels,
                    num_heads,
                    dim_feedforward=2 * joint_channels,
                    dropout=0.0,
                    activation="gelu",
                    batch_first=True,
                    norm_first=True,
                )
                for _ in range(num_layers)
            )
        )
        upright = torch.tensor([[(x, y, 1.0) for x, y in UPRIGHT]])
        self.register_buffer("upright", upright, persistent=False)
        self.norm = nn.LayerNorm(joint_channels)
        self.project = nn.Linear(NUM_JOINTS * joint_channels, out_channels)

    def forward(self, keypoints: Tensor, boxes: Tensor) -> Tensor:
        """Encode poses, whatever their place and size in the frame.

        Args:
            keypoints: ``[persons, 17, 3]`` COCO joints as x, y (pixels) and score.
                Score 0 hides a joint.
            boxes: ``[persons, 4]`` xyxy, in the same pixels.

        Returns:
            ``[persons, out_channels]``; zeros for a person with no joint.
        """
        centres = (boxes[:, None, :2] + boxes[:, None, 2:]) / 2
        radii = (boxes[:, None, 2:] - boxes[:, None, :2]).amax(-1, keepdim=True).clamp(min=1e-6) / 2
        points, scores = keypoints[..., :2], keypoints[..., 2:]
        found = scores > 0
        joints = torch.cat([(points - centres) / radii, scores.clamp(max=1)], -1)
        joints = torch.cat([self.upright, torch.where(found, joints, 0)])
        codes = self.norm(self.blocks(self.embed(joints) + self.joint_embedding)).flatten(1)
        # All poses have most of their code in common. The bias could learn to cancel that, but
        # taking it off lets training tell poses apart much sooner.
        return self.project(_GAIN * (codes[1:] - codes[:1])) * found.any(1)
