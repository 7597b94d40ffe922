"""The one AP core, for boxes and tubes alike: rank, match, and take the area under the curve."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from hit_mmaction.evaluation.overlaps import Overlaps
from hit_mmaction.evaluation.protocols import Protocol
from hit_mmaction.structures.grouping import first_rows

NO_TRUTH = -1


class Outcome(IntEnum):
    """What became of a detection. Only truths of its own action are considered."""

    IGNORED = 0  # The protocol does not score it.
    CORRECT = 1
    DUPLICATE = 2  # It overlaps a truth enough, but a better detection took that.
    MISPLACED = 3  # It overlaps a truth too little.
    FALSE = 4  # It overlaps no truth.


@dataclass(frozen=True)
class Matches:
    """How ``N`` detections met ``M`` truths.

    Attributes:
        outcome: ``[N]`` values of ``Outcome``.
        truth: ``[N]`` the truth that each correct detection took; ``NO_TRUTH`` for the others.
        missed: ``[M]`` mask of the truths that are scored and that no detection took.
    """

    outcome: np.ndarray
    truth: np.ndarray
    missed: np.ndarray


def ranking(scores: np.ndarray) -> np.ndarray:
    """Indices by falling score. Equal scores keep their order."""
    return np.argsort(-scores, kind="stable")


def match(
    overlaps: Overlaps, count: int, truth_count: int, threshold: float, protocol: Protocol
) -> Matches:
    """Let ``count`` detections, numbered from the best, each take a truth in turn."""
    outcome = np.full(count, Outcome.FALSE, np.int8)
    outcome[overlaps.first] = Outcome.MISPLACED
    pairs = overlaps.take(overlaps.iou >= threshold)
    outcome[pairs.first] = Outcome.DUPLICATE
    pairs = pairs.take(np.lexsort((pairs.second, -pairs.iou, pairs.first)))
    if not protocol.takes_free_truth:
        pairs = pairs.take(first_rows(pairs.first))

    taker: dict[int, int] = {}
    latest = None
    for detection, candidate in zip(pairs.first.tolist(), pairs.second.tolist(), strict=True):
        if detection != latest and candidate not in taker:
            taker[candidate] = latest = detection
    truth, missed = np.full(count, NO_TRUTH), np.ones(truth_count, bool)
    truth[list(taker.values())] = list(taker)
    missed[list(taker)] = False
    outcome[truth != NO_TRUTH] = Outcome.CORRECT
    return Matches(outcome, truth, missed)


def average_precision(correct: np.ndarray, truth_count: int, protocol: Protocol) -> float:
    """AP in percent, from a mask of which of one action's detections are correct, best first."""
    # Recall rises only at correct detections, so the curve is needed only there.
    earlier = np.flatnonzero(correct)
    hits = np.arange(len(earlier))
    precision = (hits + 1) / (earlier + 1)
    if protocol.trapezoids:
        before = np.divide(hits, earlier, out=np.ones(len(hits)), where=earlier > 0)
        heights = (before + precision) / 2
    else:
        heights = np.maximum.accumulate(precision[::-1])
    return 100 * float(heights.sum()) / truth_count
