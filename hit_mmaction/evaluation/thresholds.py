"""The score from which each action counts as happening."""

import numpy as np

from hit_mmaction.evaluation.matching import Outcome, ranking
from hit_mmaction.evaluation.scoring import FRAME_MAP, Evaluation
from hit_mmaction.structures.actions import ActionBoxes, Labels

# A few validation videos can put the best F1 anywhere, also where new footage gives only noise.
_RANGE = (0.2, 0.8)


def best_thresholds(
    labels: Labels, detections: ActionBoxes, result: Evaluation
) -> dict[str, float]:
    """For each action that was found at all, the threshold with the best F1 over frames.

    It lies halfway between the last score that is kept and the first that is not.
    """
    matches = result.matches[FRAME_MAP]
    thresholds = {}
    for action, name in enumerate(detections.action_names):
        rows = np.flatnonzero((detections.action == action) & (matches.outcome != Outcome.IGNORED))
        rows = rows[ranking(detections.score[rows])]
        correct = np.cumsum(matches.outcome[rows] == Outcome.CORRECT)
        if not correct.any():
            continue
        truths = correct[-1] + (matches.missed & (labels.boxes.action == action)).sum()
        best = np.argmax(correct / (truths + np.arange(1, len(rows) + 1)))
        scores = np.append(detections.score[rows], 0)
        thresholds[name] = float(np.clip(scores[best : best + 2].mean(), *_RANGE))
    return thresholds
