"""From each frame's scores to events, as the frames come."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from hit_mmaction.structures.results import Event, FrameResult

MIN_DURATION = 0.3  # seconds
_SMOOTHING = 0.21  # seconds to each side; off the frame times of usual rates
_LONGEST_PAUSE = 0.51  # seconds


@dataclass
class _Moment:
    """A frame, shown from ``time`` to ``end``, and each track's ``[actions]`` scores in it."""

    frame: int
    time: float
    end: float
    scores: dict[int, np.ndarray]


class EventFinder:
    """An event lasts while a person's score, averaged over 0.4 s, reaches the action's threshold.

    It goes on through pauses of half a second, in which the score is low or the person is unseen.

    Args:
        thresholds: By action. Other actions give no events.
        period: Seconds for which the last frame is shown.
        min_duration: Shorter events are left out.
    """

    def __init__(
        self, thresholds: Mapping[str, float], period: float, min_duration: float = MIN_DURATION
    ) -> None:
        self._actions, self._thresholds = list(thresholds), np.array([*thresholds.values()])
        self._period, self._min_duration = period, min_duration
        self._past: deque[_Moment] = deque()
        self._ahead: deque[_Moment] = deque()
        # By track and action: the event so far, and how many frames its score is the mean of.
        self._open: dict[tuple[int, int], tuple[Event, int]] = {}

    def add(self, result: FrameResult) -> list[Event]:
        """Take the next frame, and give the events that are now known to be over."""
        scores = {
            person.track: np.array([person.actions.get(action, 0) for action in self._actions])
            for person in result.persons
            if person.actions
        }
        if self._ahead:
            self._ahead[-1].end = result.time
        self._ahead.append(_Moment(result.frame, result.time, result.time + self._period, scores))
        over = []
        while self._ahead[0].time + _SMOOTHING < result.time:
            over += self._judge_next()
        return over

    def finish(self) -> list[Event]:
        """Give the rest, once the video has ended."""
        over = []
        while self._ahead:
            over += self._judge_next()
        return over + self._close(np.inf)

    def _judge_next(self) -> list[Event]:
        now = self._ahead.popleft()
        self._past.append(now)
        while self._past[0].time < now.time - _SMOOTHING:
            self._past.popleft()
        near = [*self._past, *(then for then in self._ahead if then.time <= now.time + _SMOOTHING)]
        over = self._close(now.time - _LONGEST_PAUSE)
        for track, scores in now.scores.items():
            smooth = np.mean([then.scores[track] for then in near if track in then.scores], 0)
            for action in np.flatnonzero(smooth >= self._thresholds).tolist():
                new = Event(track, self._actions[action], now.time, 0, 0, now.frame, 0)
                event, count = self._open.get((track, action), (new, 0))
                score = event.score + (float(scores[action]) - event.score) / (count + 1)
                event = replace(event, end=now.end, score=score, last_frame=now.frame)
                self._open[track, action] = event, count + 1
        return over

    def _close(self, before: float) -> list[Event]:
        keys = [key for key, (event, _) in self._open.items() if event.end < before]
        events = [self._open.pop(key)[0] for key in keys]
        return [event for event in events if event.end - event.start >= self._min_duration - 1e-6]
