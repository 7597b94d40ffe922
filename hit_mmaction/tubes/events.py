"""From each frame's results to events, as the frames come."""

from collections.abc import Mapping

import numpy as np

from hit_mmaction.structures.actions import MIN_SCORE
from hit_mmaction.structures.gaps import is_gap
from hit_mmaction.structures.results import Event, FrameResult
from hit_mmaction.tubes.cutting import CutRules, Span, TrackCutter

MIN_DURATION = CutRules.min_duration


class EventFinder:
    """An event is a span of a track whose peak score reaches the action's threshold.

    Args:
        thresholds: By action. Other actions give no events.
        period: The usual seconds from one frame to the next.
        min_duration: Shorter events are left out.
    """

    def __init__(
        self, thresholds: Mapping[str, float], period: float, min_duration: float = MIN_DURATION
    ) -> None:
        self._actions, self._thresholds = list(thresholds), list(thresholds.values())
        self._period, self._rules = period, CutRules(min_duration=min_duration)
        self._cutters: dict[int, TrackCutter] = {}
        self._last_seen: dict[int, float] = {}

    def add(self, result: FrameResult) -> list[Event]:
        """Take the next frame, and give the events that are now known to be over."""
        gone = [
            track
            for track, time in self._last_seen.items()
            if result.after_gap or is_gap(result.time - time, self._period)
        ]
        events = [event for track in gone for event in self._end(track)]
        frame, time = np.array([result.frame]), np.array([result.time])
        for person in result.persons:
            scores = np.array([[person.actions.get(action, 0) for action in self._actions]])
            # What a results file leaves out must not count here, or its tubes would differ.
            if (scores := scores * (scores >= MIN_SCORE)).any():
                if person.track not in self._cutters:
                    self._cutters[person.track] = TrackCutter(
                        len(self._actions), self._period, self._rules
                    )
                self._last_seen[person.track] = result.time
                spans = self._cutters[person.track].add(frame, time, scores)
                events += self._passing(person.track, spans)
        return events

    def finish(self) -> list[Event]:
        """Give the rest, once the video has ended."""
        return [event for track in list(self._cutters) for event in self._end(track)]

    def _end(self, track: int) -> list[Event]:
        del self._last_seen[track]
        return self._passing(track, self._cutters.pop(track).finish())

    def _passing(self, track: int, spans: list[Span]) -> list[Event]:
        return [
            Event(track, self._actions[action], start, end, peak, first_frame, last_frame)
            for action, first_frame, last_frame, start, end, peak in spans
            if peak >= self._thresholds[action]
        ]
