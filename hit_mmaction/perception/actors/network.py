"""A small dense network on a frozen detector's features, and its loss.

Boxes here are xyxy in fractions of the frame. ``H`` and ``W`` count cells of the fine map.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hit_mmaction.perception.actors.motion import CHANNELS as MOTION_CHANNELS

FINE_CHANNELS, COARSE_CHANNELS = 192, 96
_WIDTH = 64
_HINT_CHANNELS = 8
_PRIOR_LOGIT = -4.0
_SPREAD = 0.15  # A centre's standard deviation, as a share of the box's side.
_LEAST_SPREAD = 0.5  # cells
_BOX_LOSS_WEIGHT = 2.0


class ActorMaps(NamedTuple):
    """What each cell says.

    Attributes:
        actor: ``[B, H, W]`` logits that it is the centre of somebody whom labellers would box.
        acting: ``[B, H, W]`` logits that this person is also doing an action right now.
        boxes: ``[B, H, W, 4]`` that person's box.
    """

    actor: Tensor
    acting: Tensor
    boxes: Tensor


def _block(dilation: int = 1) -> nn.Module:
    conv = nn.Conv2d(_WIDTH, _WIDTH, 3, padding=dilation, dilation=dilation, bias=False)
    return nn.Sequential(conv, nn.GroupNorm(8, _WIDTH), nn.ReLU(inplace=True))


class ActorNetwork(nn.Module):
    """Context is gathered on the coarse grid, where it costs a quarter as much.

    Args:
        sees_motion: False for the networks of a head of version 1.
    """

    def __init__(self, sees_motion: bool = True) -> None:
        super().__init__()
        self.motion = nn.Conv2d(MOTION_CHANNELS, _WIDTH, 3, padding=1) if sees_motion else None
        self.fine = nn.Conv2d(FINE_CHANNELS, _WIDTH, 1)
        self.coarse = nn.Conv2d(COARSE_CHANNELS, _WIDTH, 1)
        self.hints = nn.Conv2d(_HINT_CHANNELS, _WIDTH, 1)
        self.context = nn.ModuleList(_block(dilation) for dilation in (1, 2, 3))
        self.detail = nn.ModuleList(_block() for _ in range(2))
        self.out = nn.Conv2d(_WIDTH, 6, 1)
        nn.init.normal_(self.out.weight, std=0.01)
        self.out.bias = nn.Parameter(torch.tensor([_PRIOR_LOGIT] * 2 + [1.0, 1.5] * 2))

    def forward(
        self,
        fine: Tensor,
        coarse: Tensor,
        persons: Tensor,
        motion: Tensor,
        grid: tuple[int, int] | None = None,
    ) -> ActorMaps:
        """Find the actors in a batch of frames.

        Args:
            fine: ``[B, FINE_CHANNELS, H, W]`` features.
            coarse: ``[B, COARSE_CHANNELS, H / 2, W / 2]`` features.
            persons: ``[B, P, 5]`` the frozen detector's boxes and scores. Padding scores 0.
            motion: ``[B, MOTION_CHANNELS, H, W]`` what moved since the look before.
            grid: Another ``H`` and ``W`` to stretch the features to, which varies the training.
        """
        height, width = grid = grid or (fine.shape[2], fine.shape[3])
        cells = cell_centres(grid, fine.device)
        detail = self.fine(fine) + (self.motion(motion) if self.motion else 0)
        detail = F.relu(_resized(detail, grid) + self.hints(_hints(persons, cells)))
        context = F.max_pool2d(detail, 2, ceil_mode=True)
        context = context + _resized(self.coarse(coarse), context.shape[2:])
        for block in self.context:
            context = context + block(context)
        detail = detail + _resized(context, grid)
        for block in self.detail:
            detail = detail + block(detail)
        out = self.out(detail).permute(0, 2, 3, 1)
        # Half a cell is taken off, so that a tiny box may lie beside its cell's centre.
        reach = (out[..., 2:].clamp(max=6).exp() - 0.5) / out.new_tensor([width, height] * 2)
        boxes = torch.cat([cells - reach[..., :2], cells + reach[..., 2:]], -1)
        return ActorMaps(out[..., 0], out[..., 1], boxes)


def actor_loss(maps: ActorMaps, labelled: Tensor, unsure: Tensor) -> Tensor:
    """Quality focal loss on a Gaussian around each centre, and GIoU loss on the boxes there.

    Args:
        maps: The network's output.
        labelled: ``[B, N, 5]`` boxes, then 1 for one who acts and 0 for one who does not.
        unsure: ``[B, U, 4]`` boxes in which there may be an actor who is not acting now.
            Both are padded with boxes of no area.
    """
    cells = cell_centres(maps.actor.shape[1:], labelled.device)
    nearness = _nearness(labelled[..., :4], cells)
    nearness = nearness / nearness.amax((2, 3), keepdim=True).clamp(min=1e-6)
    actor, owner = nearness.max(1)
    acting = (nearness * labelled[..., 4, None, None]).amax(1)
    known = ~_inside(unsure, cells).any(1)
    centres = (_focal(maps.actor, actor) * known).sum() + _focal(maps.acting, acting).sum()

    # Each person counts the same, however many cells they cover.
    shares = nearness / nearness.sum((2, 3), keepdim=True).clamp(min=1e-6)
    frame, row, column = near = (actor > 0.05).nonzero(as_tuple=True)
    from torchvision.ops import generalized_box_iou_loss  # It takes two seconds to import.

    errors = generalized_box_iou_loss(maps.boxes[near], labelled[frame, owner[near], :4])
    boxes = (errors * shares[frame, owner[near], row, column]).sum()
    return (centres / 4 + _BOX_LOSS_WEIGHT * boxes) / len(labelled)


def cell_centres(grid: tuple[int, ...], device: torch.device) -> Tensor:
    """``[H, W, 2]`` x and y."""
    ys, xs = ((torch.arange(count, device=device) + 0.5) / count for count in grid)
    return torch.stack(torch.meshgrid(xs, ys, indexing="xy"), -1)


def _resized(maps: Tensor, grid: tuple[int, ...]) -> Tensor:
    return maps if maps.shape[2:] == grid else F.interpolate(maps, grid, mode="bilinear")


def _focal(logits: Tensor, targets: Tensor) -> Tensor:
    entropy = F.binary_cross_entropy_with_logits(logits, targets, reduction="none")
    return entropy * (logits.sigmoid() - targets) ** 2


def _nearness(boxes: Tensor, cells: Tensor) -> Tensor:
    """``[B, N, H, W]`` a Gaussian around each of ``[B, N, 4]`` boxes' centres; 0 for padding."""
    centres, sides = (boxes[..., :2] + boxes[..., 2:]) / 2, boxes[..., 2:] - boxes[..., :2]
    across, down = (
        (places - centres[..., axis, None])
        / (_SPREAD * sides[..., axis, None]).clamp(min=_LEAST_SPREAD / len(places))
        for axis, places in enumerate((cells[0, :, 0], cells[:, 0, 1]))
    )
    # The limit keeps far cells from denormal numbers, on which a CPU is very slow.
    across, down = (torch.exp(-(steps**2).clamp(max=40) / 2) for steps in (across, down))
    return (down * (sides > 0).all(-1, keepdim=True))[..., None] * across[..., None, :]


def _inside(boxes: Tensor, cells: Tensor) -> Tensor:
    """``[B, N, H, W]`` whether each cell's centre is in each of ``[B, N, 4]`` boxes."""
    across, down = (
        (places > boxes[..., axis, None]) & (places < boxes[..., axis + 2, None])
        for axis, places in enumerate((cells[0, :, 0], cells[:, 0, 1]))
    )
    return down[..., None] & across[..., None, :]


def _hints(persons: Tensor, cells: Tensor) -> Tensor:
    """``[B, _HINT_CHANNELS, H, W]`` where each cell is, and what the detector found there."""
    boxes, scores = persons[..., :4], persons[..., 4, None, None]
    centre, nearest = (_nearness(boxes, cells) * scores).max(1)
    covered = (_inside(boxes, cells) * scores).amax(1)
    box = boxes[torch.arange(len(boxes), device=boxes.device)[:, None, None], nearest]
    reach = torch.cat([cells - box[..., :2], box[..., 2:] - cells], -1)
    reach = (reach * reach.new_tensor([cells.shape[1], cells.shape[0]] * 2)).clamp(min=0)
    off_centre = (2 * cells - 1).abs().expand(len(boxes), -1, -1, -1)
    found = torch.stack([centre, covered], -1)
    sides = (reach + 0.5).log() * centre[..., None].sqrt()
    return torch.cat([2 * found, sides, off_centre], -1).permute(0, 3, 1, 2)
