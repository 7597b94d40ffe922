"""The score from which each action counts as happening."""

from collections.abc import Sequence

import numpy as np

from hit_mmaction.evaluation.event_counts import EventMatches
from hit_mmaction.evaluation.event_spans import spans_of
from hit_mmaction.evaluation.matching import Outcome, ranking
from hit_mmaction.evaluation.scoring import FRAME_MAP, frame_map
from hit_mmaction.structures.actions import NO_TRACK, ActionBoxes, Labels

# A few held-out videos can put the best F1 anywhere, also where new footage gives only noise.
_RANGE = (0.2, 0.8)
# So a threshold leaves that range only to avoid several held-out mistakes.
_WIDE_RANGE, _LEAST_MENDED = (0.1, 0.95), 3


def best_thresholds(labels: Labels, found: ActionBoxes, videos: Sequence[str]) -> dict[str, float]:
    """For each action, the threshold with the best F1 on some held-out videos.

    That is over events where the detections have tracks and times, and otherwise, as on AVA, over
    keyframes. An action that was never found there gets the median of the others.
    """
    if found.time is None or NO_TRACK in found.track:
        best = _over_keyframes(labels, found, videos)
    else:
        spans = spans_of(labels, found, videos)
        best = _over_events(EventMatches(spans.truth, spans.found, spans.labelled))
    if not best:
        return {}
    usual, names = np.median([*best.values()]), filter(None, labels.boxes.action_names)
    return {name: float(best.get(name, np.clip(usual, *_RANGE))) for name in names}


def _over_events(matches: EventMatches) -> dict[str, float]:
    thresholds = {}
    for action in matches.actions:
        if (best := matches.best_threshold(action)) is not None:
            near, far = (matches.count(action, np.clip(best, *r)) for r in (_RANGE, _WIDE_RANGE))
            mended = far.found - near.found + near.false - far.false
            thresholds[action] = (far if mended >= _LEAST_MENDED else near).threshold
    return thresholds


def _over_keyframes(labels: Labels, found: ActionBoxes, videos: Sequence[str]) -> dict[str, float]:
    """Each lies halfway between the last score that is kept and the first that is not."""
    matches = frame_map(labels, found, "ava", videos).matches[FRAME_MAP]
    thresholds = {}
    for action, name in enumerate(found.action_names):
        rows = np.flatnonzero((found.action == action) & (matches.outcome != Outcome.IGNORED))
        rows = rows[ranking(found.score[rows])]
        correct = np.cumsum(matches.outcome[rows] == Outcome.CORRECT)
        if correct.any():
            truths = correct[-1] + (matches.missed & (labels.boxes.action == action)).sum()
            best = np.argmax(correct / (truths + np.arange(1, len(rows) + 1)))
            thresholds[name] = np.append(found.score[rows], 0)[best : best + 2].mean().clip(*_RANGE)
    return thresholds
