"""Why frame mAP is lost: the kinds of mistake, what each costs, and which classes are confused."""

from dataclasses import replace
from enum import IntEnum
from functools import cached_property

import numpy as np
import pandas as pd

from hit_mmaction.evaluation.matching import NO_TRUTH, Matches, Outcome, average_precision, ranking
from hit_mmaction.evaluation.overlaps import box_overlaps
from hit_mmaction.evaluation.protocols import Protocol
from hit_mmaction.evaluation.selection import Selection
from hit_mmaction.structures.actions import ActionBoxes
from hit_mmaction.structures.grouping import first_rows, frame_keys, group_rows

_SAME_IOU, _NEAR_IOU = 0.5, 0.1


class Kind(IntEnum):
    """A false detection is of the first of these that fits it."""

    POOR_BOX = 0  # It is near a truth of its class: too far from it, or a second box on it.
    WRONG_CLASS = 1  # It is on a person who does something else.
    WRONG_TIME = 2  # Its class is in the video, but not in this frame.
    FALSE_ALARM = 3  # Any other.
    MISSED_PERSON = 4  # Not a detection: a truth that nothing took or was meant for.


_NO_MISTAKE = -1


class ErrorAnalysis:
    """Sorts the mistakes behind one frame mAP, as TIDE (Bolya et al. 2020) does for objects.

    Args:
        chosen: The labels and detections that were scored.
        matches: What frame mAP made of them.
        protocol: Its rules.

    Attributes:
        found: The ``N`` scored detections, best first.
        truth: The ``M`` scored truths.
        kind: ``[N]`` values of ``Kind``, or -1 for a correct detection.
        target: ``[N]`` the truth that each took, or would with its box or class put right.
        taker: ``[M]`` the detection that took each truth, or ``N``.
        missed: ``[M]`` mask of the truths that are ``MISSED_PERSON``.
    """

    def __init__(self, chosen: Selection, matches: Matches, protocol: Protocol) -> None:
        rows = np.flatnonzero(matches.outcome != Outcome.IGNORED)
        rows = rows[ranking(chosen.detections.score[rows])]
        self.found = found = chosen.detections.take(rows)
        self.truth = truth = chosen.truth.take(chosen.truth_rows)
        self._protocol = protocol
        self._correct = matches.outcome[rows] == Outcome.CORRECT
        self.target = np.full(len(found), NO_TRUTH)
        self.target[self._correct] = chosen.truth_rows.searchsorted(
            matches.truth[rows[self._correct]]
        )
        self.taker = np.full(len(truth), len(found))
        self.taker[self.target[self._correct]] = np.flatnonzero(self._correct)

        pairs = box_overlaps(_classless(found), _classless(truth), protocol.extra_pixel)
        self._on_person = pairs.take(pairs.iou >= _SAME_IOU)
        alike = found.action[pairs.first] == truth.action[pairs.second]
        self.kind = np.where(self._is_mistimed(), Kind.WRONG_TIME, Kind.FALSE_ALARM)
        for kind, fits in (
            (Kind.WRONG_CLASS, ~alike & (pairs.iou >= _SAME_IOU)),
            (Kind.POOR_BOX, alike & (pairs.iou >= _NEAR_IOU)),
        ):
            near = pairs.take(fits & ~self._correct[pairs.first])
            # Of a person's several actions, the one that was found worst is meant.
            near = near.take(np.lexsort((-self.taker[near.second], -near.iou)))
            near = near.take(first_rows(near.first))
            self.kind[near.first], self.target[near.first] = kind, near.second
        self.kind[self._correct] = _NO_MISTAKE
        self.missed = ~np.isin(np.arange(len(truth)), self.target)

    def ap_after_fixing(self, *kinds: Kind) -> np.ndarray:
        """The AP in percent of each labelled class, by rising index, without these mistakes.

        False detections go, except that the best of those meant for a truth becomes its correct
        one, if it outranks that. Missed persons leave the truth.
        """
        fixed = np.isin(self.kind, kinds)
        claims = np.flatnonzero((fixed | self._correct) & (self.target != NO_TRUTH))
        claims = claims[first_rows(self.target[claims])]
        correct, action = np.zeros(len(fixed), bool), self.found.action.copy()
        correct[claims], action[claims] = True, self.truth.action[self.target[claims]]
        kept = correct | ~(fixed | self._correct)
        correct, action = correct[kept], action[kept]
        by_action = {action[rows[0]]: correct[rows] for rows in group_rows(action)}
        counts = np.bincount(self.truth.action, ~(self.missed & (Kind.MISSED_PERSON in kinds)))
        precisions = [
            average_precision(by_action.get(n, correct[:0]), int(counts[n]), self._protocol)
            if counts[n]
            else 100.0
            for n in np.unique(self.truth.action)
        ]
        return np.array(precisions)

    @cached_property
    def _gains(self) -> dict[Kind, np.ndarray]:
        now = self.ap_after_fixing()
        return {kind: self.ap_after_fixing(kind) - now for kind in Kind}

    def costs(self) -> dict[Kind, float]:
        """The points of mAP that fixing each kind alone would regain."""
        return {kind: max(float(gains.mean()), 0.0) for kind, gains in self._gains.items()}

    def costs_by_action(self) -> dict[int, dict[Kind, float]]:
        """Likewise the points of each labelled class's AP."""
        return {
            action: {kind: max(float(gains[place]), 0.0) for kind, gains in self._gains.items()}
            for place, action in enumerate(np.unique(self.truth.action).tolist())
        }

    @cached_property
    def best_on_truth(self) -> np.ndarray:
        """``[M]`` the best-scored detection on each truth's box, or ``N``.

        A person's other true actions are passed over.
        """
        pairs = self._on_person
        pairs = pairs.take(~self._correct[pairs.first] | (self.target[pairs.first] == pairs.second))
        best = np.full(len(self.truth), len(self.found))
        np.minimum.at(best, pairs.second, pairs.first)
        return best

    def said_of_truth(self) -> np.ndarray:
        """``[M]`` the class of each of those, or the number of classes where there is none."""
        return np.append(self.found.action, len(self.truth.action_names))[self.best_on_truth]

    def confusion(self) -> np.ndarray:
        """``[classes, classes + 1]`` truths by their class and by what was said of them."""
        count = len(self.truth.action_names)
        matrix = np.zeros((count, count + 1), int)
        np.add.at(matrix, (self.truth.action, self.said_of_truth()), 1)
        return matrix

    def worst(self, kind: Kind, action: int) -> np.ndarray:
        """Each video's worst mistake of a kind that harms a class, worst first.

        These are the best-scored rows of ``found`` that say the class, or that say another of a
        truth of the class and outrank its correct one. Missed persons are rows of ``truth``, from
        the videos with most of them.
        """
        if kind is Kind.MISSED_PERSON:
            rows = np.flatnonzero(self.missed & (self.truth.action == action))
            groups = sorted(group_rows(self.truth.video[rows]), key=len, reverse=True)
            return rows[[group[len(group) // 2] for group in groups]]
        rows = np.flatnonzero(self.kind == kind)
        target = self.target[rows]
        robs = (target != NO_TRUTH) & (self.truth.action[target] == action)
        rows = rows[(self.found.action[rows] == action) | (robs & (rows < self.taker[target]))]
        return np.sort(rows[first_rows(self.found.video[rows])])

    def _is_mistimed(self) -> np.ndarray:
        found, truth = self.found, self.truth

        def has_class(found_keys: np.ndarray, truth_keys: np.ndarray) -> np.ndarray:
            shown = pd.MultiIndex.from_arrays([truth_keys, truth.action]).unique()
            return shown.get_indexer(pd.MultiIndex.from_arrays([found_keys, found.action])) >= 0

        in_frame = has_class(frame_keys(found), frame_keys(truth))
        return has_class(found.video, truth.video) & ~in_frame


def _classless(boxes: ActionBoxes) -> ActionBoxes:
    return replace(boxes, action=np.zeros_like(boxes.action))
