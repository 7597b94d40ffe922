"""The one way from a track's scores to the spans in which each action goes on.

A span is a tube to the metrics, and an event to users once its peak reaches their threshold. No
threshold takes part in the cutting, so the two always have the same ends.
"""

import math
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hit_mmaction.structures.gaps import is_gap

_SMOOTHING = 0.21  # seconds to each side; off the frame times of usual rates
_MOST_LIFT = 2.5  # times a frame's own score, so that averaging does not widen a sharp span
_ROUNDING = 1e-3  # seconds, as results files keep them


@dataclass(frozen=True, kw_only=True)
class CutRules:
    """An action goes on while its score, averaged over 0.4 s, stays near its own peak.

    Attributes:
        level: The fraction of the peak that counts as near. 0 never cuts.
        pause: Seconds for which the score may dip below that.
        min_duration: Seconds below which a span is left out.
    """

    level: float = 0.4
    pause: float = 0.51
    min_duration: float = 0.3


class Span(NamedTuple):
    """A column of the scores, from ``start`` to ``end`` in seconds. Both frames belong to it."""

    action: int
    first_frame: int
    last_frame: int
    start: float
    end: float
    peak: float


class TrackCutter:
    """Cuts one track's scores as they come, in memory that does not grow with its length.

    Args:
        num_actions: ``A``.
        period: The usual seconds from one frame to the next. A far longer step ends every span.
        rules: Where to cut.
    """

    def __init__(self, num_actions: int, period: float, rules: CutRules) -> None:
        self._rows: np.ndarray
        self._num_actions, self._period, self._rules = num_actions, period, rules
        self._start_afresh()

    def add(self, frames: np.ndarray, times: np.ndarray, scores: np.ndarray) -> list[Span]:
        """Take ``[T]`` later frames, their seconds and ``[T, A]`` scores; give what is over."""
        steps = np.diff(times, prepend=self._rows[-1, 1] if len(self._rows) else times[0])
        breaks = np.flatnonzero(is_gap(steps, self._period))
        spans = []
        for number, rows in enumerate(np.split(np.column_stack([frames, times, scores]), breaks)):
            spans += self.finish() if number else []
            self._rows = np.concatenate([self._rows, rows])
            spans += self._judge_before(self._rows[-1, 1] - _SMOOTHING) if len(rows) else []
        return spans

    def finish(self) -> list[Span]:
        """Give the rest, once the track has ended."""
        spans = self._judge_before(math.inf)
        spans += [span for action in self._actions for span in action.close()]
        self._start_afresh()
        return spans

    def _start_afresh(self) -> None:
        self._rows = np.zeros((0, 2 + self._num_actions))  # frame, time and scores
        self._judged = 0
        self._actions = [_Hump(n, self._period, self._rules) for n in range(self._num_actions)]

    def _judge_before(self, time: float) -> list[Span]:
        times, scores = self._rows[:, 1], self._rows[:, 2:]
        ready = self._rows[self._judged : times.searchsorted(time)]
        if not len(ready):
            return []
        start = times.searchsorted(ready[:, 1] - _SMOOTHING)
        stop = times.searchsorted(ready[:, 1] + _SMOOTHING, "right")
        sums = np.concatenate([np.zeros_like(scores[:1]), scores.cumsum(0)])
        # Rounded, or ties with the level would depend on how many frames come at once.
        smooth = (sums[stop] - sums[start]) / (stop - start)[:, None]
        smooth = np.minimum(smooth, _MOST_LIFT * ready[:, 2:]).round(9)
        self._rows, self._judged = self._rows[start[-1] :], self._judged + len(ready) - start[-1]
        moments = ready[:, :2].tolist()
        return [
            span
            for action, column in zip(self._actions, smooth.T.tolist(), strict=True)
            for span in action.follow(moments, column)
        ]


class _Hump:
    """One action's smoothed score. A moment is a frame and its time."""

    def __init__(self, action: int, period: float, rules: CutRules) -> None:
        self._action, self._period, self._rules = action, period, rules
        self._highs: deque[tuple[float, list[float]]] = deque()  # each new best, with its moment
        self._last: list[float] | None = None  # of the open span
        self._bar = self._floor = 0.0  # the latest span's cut, and the lowest score since

    def follow(self, moments: list[list[float]], scores: list[float]) -> list[Span]:
        level, highs, spans = self._rules.level, self._highs, []
        for moment, score in zip(moments, scores, strict=True):
            if self._last is None and score < self._floor:
                highs.clear()
            if not highs or score > highs[-1][0]:
                highs.append((score, moment))
                while highs[0][0] < level * score:
                    highs.popleft()
            # After a span, its fading tail starts no other: the score must rise again.
            if score >= self._bar or (self._last is None and level * score > self._floor):
                self._last, self._floor, self._bar = moment, score, level * highs[-1][0]
                continue
            self._floor = min(self._floor, score)
            if self._last is not None and moment[1] - self._last[1] > self._rules.pause:
                spans += self.close()
        return spans

    def close(self) -> list[Span]:
        if self._last is None:
            return []
        (first_frame, start), (last_frame, last) = self._highs[0][1], self._last
        end, peak = last + self._period, self._highs[-1][0]
        self._highs.clear()
        self._last = None
        if not peak or end - start < self._rules.min_duration - _ROUNDING:
            return []
        return [Span(self._action, int(first_frame), int(last_frame), start, end, peak)]
