"""Train one actor network on features that were computed once."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from hit_mmaction.perception.actors.features import FrameFeatures
from hit_mmaction.perception.actors.network import ActorNetwork, actor_loss

_BATCH = 8
_LEARNING_RATE = 3e-3
_WEIGHT_DECAY = 0.1
_DROPOUT = 0.3
_WITHOUT_HINTS = 0.25  # So that it also finds those whom the detector misses.
_WITHOUT_MOTION = 0.1  # A video's first look has none.
_STRETCH = 0.2  # The log of the most by which a side of the maps grows or shrinks.
_MIRROR = 0.5


class Example(NamedTuple):
    """A labelled frame.

    Attributes:
        features: After the projection.
        labelled: ``[N, 5]`` xyxy in fractions of the frame, and whether that person acts.
        unsure: ``[U, 4]`` boxes in which there may be an actor who is not acting now.
        weight: How often it is drawn, beside the others.
    """

    features: FrameFeatures
    labelled: Tensor
    unsure: Tensor
    weight: float = 1.0


def train_network(
    network: ActorNetwork, examples: Sequence[Example], steps: int, on_step: Callable[[], object]
) -> None:
    """Train in place, on the network's device, with torch's global random numbers."""
    device = network.out.weight.device
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=_WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, _LEARNING_RATE, steps, pct_start=0.1)
    _, shapes = np.unique([e.features.fine.shape for e in examples], axis=0, return_inverse=True)
    weights = torch.tensor([example.weight for example in examples])
    for first in weights.multinomial(steps, replacement=True).tolist():
        alike = weights * torch.from_numpy(shapes == shapes[first])
        batch = [examples[pick] for pick in alike.multinomial(_BATCH, replacement=True).tolist()]
        loss = _varied_loss(network, [_maybe_mirrored(example) for example in batch], device)
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 5.0)
        optimizer.step()
        schedule.step()
        on_step()


def _varied_loss(network: ActorNetwork, batch: Sequence[Example], device: torch.device) -> Tensor:
    features, labelled, unsure, _ = zip(*batch, strict=True)
    fine, coarse, persons, motion = (
        torch.stack(part).to(device) for part in zip(*features, strict=True)
    )
    fine, coarse = (
        F.dropout2d(maps.float().permute(0, 3, 1, 2), _DROPOUT, inplace=True)
        for maps in (fine, coarse)
    )
    persons[torch.rand(len(batch)) < _WITHOUT_HINTS] = 0
    motion[torch.rand(len(batch)) < _WITHOUT_MOTION] = 0
    stretch = torch.empty(2).uniform_(-_STRETCH, _STRETCH).exp()
    height, width = (torch.tensor(fine.shape[2:]) * stretch).round().int().tolist()
    maps = network(fine, coarse, persons, motion.float().permute(0, 3, 1, 2), (height, width))
    return actor_loss(maps, _padded(labelled).to(device), _padded(unsure).to(device))


def _padded(boxes: Sequence[Tensor]) -> Tensor:
    """With at least one row a frame."""
    return F.pad(pad_sequence(list(boxes), batch_first=True), (0, 0, 0, 1))


def _maybe_mirrored(example: Example) -> Example:
    if torch.rand(()) >= _MIRROR:
        return example
    (fine, coarse, persons, motion), labelled, unsure, _ = example
    features = FrameFeatures(fine.flip(1), coarse.flip(1), _mirrored(persons), motion.flip(1))
    return Example(features, _mirrored(labelled), _mirrored(unsure))


def _mirrored(boxes: Tensor) -> Tensor:
    mirrored = boxes.clone()
    mirrored[:, [0, 2]] = 1 - boxes[:, [2, 0]]
    return mirrored
