"""How far an export's numbers are from torch's."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from hit_mmaction.export.samples import sample_boxes, sample_head_inputs
from hit_mmaction.models.detector import HITDetector
from hit_mmaction.models.features.regions import Pass
from hit_mmaction.models.roi_head import as_pathways

_BOXES = 32
# Persons, objects, hands and memory rows: a crowd, someone alone, and a long memory.
_CASTS = ((25, 9, 14, 60), (1, 0, 0, 0), (2, 1, 1, 305))


class Differences(NamedTuple):
    """The worst over all that was tried.

    Attributes:
        features: The backbone's largest error in a RoI feature, over the largest feature.
        cosine: The least between a box's features from the two backbones.
        head: The head's largest error in a probability, given the same features.
        scores: The same, where each head is given its own backbone's features.
    """

    features: float
    cosine: float
    head: float
    scores: float


@torch.no_grad()
def roi_features(detector: HITDetector, clips: Iterable[Tensor]) -> Tensor:
    """``[N, C]`` for sample boxes in normalised clips, by the detector's backbone as it stands."""
    features = []
    for clip in clips:
        height, width = clip.shape[3:]
        boxes = sample_boxes(_BOXES, width, height).numpy()
        crop, window = np.array([0, 0, width, height]), np.array([[0, 1]], np.float32)
        pathways = [maps[0] for maps in as_pathways(detector.backbone(clip))]
        regions = Pass(crop, (width, height), boxes, np.array([_BOXES]), window)
        features.append(detector.roi_head.extract(pathways, regions))
    return torch.stack(features, 1).flatten(0, 1)


def differences(
    original: HITDetector, expected: Tensor, exported: HITDetector, found: Tensor
) -> Differences:
    """Compare two detectors, each given with its ``roi_features`` for the same clips."""
    scores = _probabilities(original, expected)
    return Differences(
        features=((found - expected).abs().max() / expected.abs().max().clamp(min=1e-12)).item(),
        cosine=F.cosine_similarity(found, expected).where(expected.any(1), 1).min().item(),
        head=(_probabilities(exported, expected) - scores).abs().max().item(),
        scores=(_probabilities(exported, found) - scores).abs().max().item(),
    )


@torch.no_grad()
def _probabilities(detector: HITDetector, features: Tensor) -> Tensor:
    head = detector.roi_head
    parts = [
        head.probabilities(sample_head_inputs(features, cast, head), past_only=past)
        for cast in _CASTS
        for past in (False, True)
    ]
    return torch.cat(parts)
