"""Events as users count them: found, missed and false. Only their times are compared."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hit_mmaction.evaluation.matching import NO_TRUTH, Outcome, average_precision, match
from hit_mmaction.evaluation.overlaps import Overlaps
from hit_mmaction.evaluation.protocols import Protocol

_LEAST_INSIDE = 0.1  # of a detected event, within true ones. One that lasts all day finds nothing.
_LEAST_LABELLED = 0.5  # of a detected event, for it to be called false
_ACTIVITYNET = Protocol(takes_free_truth=True)
_FINDS, _REPEATS, _FALSE = range(3)

Periods = Mapping[str, ArrayLike]  # by video: [K, 2] starts and ends in seconds, in order and apart


class ActionSpan(NamedTuple):
    """A true or a detected event, in seconds. Two people who do it at once are two spans."""

    video: str
    action: str
    start: float
    end: float
    score: float = 1.0


@dataclass(frozen=True)
class EventCount:
    """One action at one threshold. What cannot be known is None.

    Attributes:
        threshold: The score from which detected events count.
        labelled: True events.
        found: Those of them that have a detected event of their own.
        false: Detected events that are on no true one, or on one that another covers already.
        repeats: Further pieces of a true event that was found, which are not false.
        false_per_hour: Over the time that was both labelled and looked at.
        start_error: Median seconds between the true start and that of its first piece.
        start_delay: The same with its sign, which is positive if the detection is late.
        f1: In percent, from ``found`` and ``false``.
    """

    threshold: float
    labelled: int
    found: int
    false: int
    repeats: int
    false_per_hour: float | None
    start_error: float | None
    start_delay: float | None
    f1: float | None


class EventMatches:
    """Detected events matched to true ones, best first, so one matching serves every threshold.

    Args:
        truth: The true events.
        found: The detected ones, at any score.
        labelled: The time in which every event is labelled. Other time and other videos are
            passed over.
        unseen: Time that has no results. Its true events are missed, and it adds no hours.

    Attributes:
        actions: Those of the truth, and then the others.
        hours: What false events are counted over.
    """

    def __init__(
        self,
        truth: Iterable[ActionSpan],
        found: Iterable[ActionSpan],
        labelled: Periods,
        unseen: Periods | None = None,
    ) -> None:
        clocks = {video: _Clock(periods) for video, periods in labelled.items()}
        spans: dict[str, tuple[list, list]] = defaultdict(lambda: ([], []))
        for side, given in enumerate((truth, found)):
            for span in given:
                if span.video in clocks:
                    spans[span.action][side].append(span)
        self.actions = list(spans)
        self._matches = defaultdict(
            lambda: _ActionMatches([], [], clocks),
            {action: _ActionMatches(*pair, clocks) for action, pair in spans.items()},
        )
        lost = [
            np.diff(clocks[video].read(periods)).sum()
            for video, periods in (unseen or {}).items()
            if video in clocks
        ]
        self.hours = max(sum(clock.total for clock in clocks.values()) - float(sum(lost)), 0) / 3600

    def count(self, action: str, threshold: float) -> EventCount:
        """What a user sees of an action at this threshold."""
        matches = self._matches[action]
        kept = matches.score >= threshold
        found, repeats, false = np.bincount(matches.kind[kept], minlength=3).tolist()
        hits = kept & (matches.target != NO_TRUTH)
        delays = np.full(matches.num_truths, np.inf)
        np.minimum.at(delays, matches.target[hits], matches.delay[hits])
        delays = delays[np.isfinite(delays)]
        everything = matches.num_truths + found + false
        return EventCount(
            threshold,
            matches.num_truths,
            found,
            false,
            repeats,
            false_per_hour=false / self.hours if self.hours > 1e-9 else None,
            start_error=float(np.median(np.abs(delays))) if found else None,
            start_delay=float(np.median(delays)) if found else None,
            f1=200 * found / everything if everything else None,
        )

    def average_precision(self, action: str, iou: float) -> float | None:
        """AP in percent at a temporal IoU, as ActivityNet has it: each further piece is false."""
        matches = self._matches[action]
        if not matches.num_truths:
            return None
        taken = match(matches.overlaps, len(matches.score), matches.num_truths, iou, _ACTIVITYNET)
        return average_precision(taken.outcome == Outcome.CORRECT, matches.num_truths, _ACTIVITYNET)

    def best_threshold(self, action: str) -> float | None:
        """The middle of the highest range of thresholds with the best F1. None if none is found."""
        matches = self._matches[action]
        counted = matches.kind != _REPEATS
        score, found = matches.score[counted], np.cumsum(matches.kind[counted] == _FINDS)
        if not found.any():
            return None
        f1 = found / (matches.num_truths + np.arange(1, len(found) + 1))
        below = np.append(score[1:], 0)
        best = np.argmax(f1 * (score > below))  # No threshold parts equal scores.
        return float(score[best] + below[best]) / 2


class _Clock:
    """Runs only during some periods, so that lengths and overlaps leave out all other time."""

    def __init__(self, periods: ArrayLike) -> None:
        edges = np.reshape(periods, (-1, 2)) if np.size(periods) else np.zeros((1, 2))
        ends = np.diff(edges)[:, 0].cumsum()
        self._times, self._readings = edges.ravel(), np.append(0, ends).repeat(2)[1:-1]
        self.total = float(ends[-1])

    def read(self, spans: ArrayLike) -> np.ndarray:
        """``[N, 2]`` readings at the starts and ends of some spans."""
        return np.interp(np.reshape(spans, (-1, 2)), self._times, self._readings)


class _ActionMatches:
    """What became of the ``N`` detected events of one action that can be judged, best first.

    Attributes:
        score: ``[N]``.
        kind: ``[N]`` whether each finds a true event, repeats one, or is false.
        target: ``[N]`` that true event, or ``NO_TRUTH``.
        delay: ``[N]`` labelled seconds from its start.
        overlaps: Temporal IoUs of detected and true events.
    """

    def __init__(
        self, truth: list[ActionSpan], found: list[ActionSpan], clocks: Mapping[str, _Clock]
    ) -> None:
        def timed(spans: list[ActionSpan]) -> list[tuple[ActionSpan, np.ndarray]]:
            pairs = ((span, clocks[span.video].read([span.start, span.end])[0]) for span in spans)
            return [(span, times) for span, times in pairs if times[1] > times[0]]

        true = timed(truth)
        self.num_truths = len(true)
        true_times = np.reshape([times for _, times in true], (-1, 2))
        by_video = defaultdict(list)
        for number, (span, _) in enumerate(true):
            by_video[span.video].append(number)

        rows: list[tuple] = []
        pairs: list[tuple] = []
        pieces: dict[int, list[np.ndarray]] = defaultdict(list)
        for span, times in timed(sorted(found, key=lambda span: -span.score)):
            near, length = np.array(by_video[span.video], int), times[1] - times[0]
            shared = _shared(times, true_times[near])
            near, shared = near[shared > 0], shared[shared > 0]
            iou = shared / (length + np.diff(true_times[near])[:, 0] - shared)
            is_on_truth = _covered(times, true_times[near]) >= _LEAST_INSIDE * length
            ranked = near[np.argsort(-iou, kind="stable")].tolist() if is_on_truth else []
            # A piece follows the others. One at the same time says that a second person acts.
            choices = [(_FINDS, at) for at in ranked if not pieces[at]]
            choices += [(_REPEATS, at) for at in ranked if _is_apart(times, pieces[at])]
            kind, target = choices[0] if choices else (_FALSE, NO_TRUTH)
            if choices:
                pieces[target].append(times)
            elif length < _LEAST_LABELLED * (span.end - span.start):
                continue
            pairs += [(len(rows), *pair) for pair in zip(near, iou, strict=True)]
            delay = times[0] - true_times[target, 0] if choices else 0
            rows.append((span.score, kind, target, delay))

        self.score, kinds, targets, self.delay = np.reshape(rows, (-1, 4)).T
        self.kind, self.target = kinds.astype(int), targets.astype(int)
        first, second, iou = np.reshape(pairs, (-1, 3)).T
        # An IoU of just 0.5 must not miss by a rounding error.
        self.overlaps = Overlaps(first.astype(int), second.astype(int), iou.round(9))


def _shared(span: np.ndarray, others: np.ndarray) -> np.ndarray:
    """``[M]`` seconds that a ``[2]`` span shares with each of ``[M, 2]``."""
    return np.diff(others.clip(*span))[:, 0].round(9)


def _covered(span: np.ndarray, others: np.ndarray) -> float:
    """Seconds of a span that lie within any of the others."""
    starts, ends = others[np.argsort(others[:, 0])].clip(*span).T
    reached = np.maximum.accumulate(np.append(span[0], ends))[:-1]
    return float((ends - np.maximum(starts, reached)).clip(0).sum())


def _is_apart(span: np.ndarray, pieces: list[np.ndarray]) -> bool:
    others = np.reshape(pieces, (-1, 2))
    shorter = np.minimum(np.diff(others)[:, 0], span[1] - span[0])
    return bool((_shared(span, others) <= shorter / 2).all())
