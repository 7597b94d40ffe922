"""Tell of each event as soon as it has begun, and again when it is over."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import msgspec

from hit_mmaction.inference.detection import Detection
from hit_mmaction.structures.results import Event, FrameResult, PersonResult
from hit_mmaction.watch.clips import Clip, ClipRecorder
from hit_mmaction.watch.records import Record, clock_time, new_id

_CHECK_EVERY = 0.09  # seconds of video, since a check copies the state of every track
_FORGET_AFTER = 60.0  # seconds; an event is known to be over long before that


@dataclass
class _Told:
    """An event whose start was told, as it was last known."""

    event: Event
    start: Record
    clip: Clip | None


class Alerts:
    """The records of one connection. Its events are those that ``hit detect --live`` finds.

    Args:
        camera: Its name.
        detection: The model's run over it.
        thresholds: By action.
        clock: Gives the time of day for a second of the video.
        recorder: Writes a clip for each event, if there is one.
        first_track: Added to track numbers, so that they differ from earlier connections'.

    Attributes:
        next_track: The next connection's ``first_track``.
    """

    def __init__(
        self,
        camera: str,
        detection: Detection,
        thresholds: Mapping[str, float],
        clock: Callable[[float], datetime],
        recorder: ClipRecorder | None,
        first_track: int,
    ) -> None:
        self._camera, self._detection, self._thresholds = camera, detection, thresholds
        self._clock, self._recorder = clock, recorder
        self._first_track = self.next_track = first_track
        self._told: dict[tuple[int, str], _Told] = {}
        self._persons: dict[int, tuple[float, PersonResult]] = {}  # each track's latest
        self._checked = -_CHECK_EVERY

    def add(self, result: FrameResult) -> Iterator[Record]:
        """Take the next result."""
        for person in result.persons:
            self._persons[person.track] = result.time, person
            self.next_track = max(self.next_track, self._first_track + person.track + 1)
        for event in self._detection.take_events():
            yield from self._over(event)
        high = {
            (person.track, action)
            for person in result.persons
            for action, threshold in self._thresholds.items()
            if person.actions.get(action, 0) >= threshold
        }
        if high != self._told.keys() and result.time - self._checked >= _CHECK_EVERY:
            self._checked = result.time
            yield from self._check(high)
        for track, (time, _) in list(self._persons.items()):
            if result.time - time > _FORGET_AFTER:
                del self._persons[track]

    def finish(self, reason: str | None) -> Iterator[Record]:
        """End every event, since no more results will come."""
        for event in (*self._detection.take_events(), *self._detection.ongoing()):
            yield from self._over(event, reason)
        for told in list(self._told.values()):
            yield from self._over(told.event, reason)

    def _check(self, high: set[tuple[int, str]]) -> Iterator[Record]:
        ongoing = {(event.track, event.action): event for event in self._detection.ongoing()[::-1]}
        for key, event in ongoing.items():
            if key in self._told:
                self._told[key].event = event
            else:
                yield self._start(event)
        # A score that only just reached its threshold may fall short once later frames smooth it.
        for key in sorted(self._told.keys() - ongoing.keys() - high):
            yield from self._over(self._told[key].event)

    def _start(self, event: Event) -> Record:
        clip = self._recorder.event_starts(event.start) if self._recorder else None
        xyxy = self._persons[event.track][1].xyxy
        record = Record(
            type="start",
            camera=self._camera,
            time=self._clock(event.start),
            track=self._first_track + event.track,
            action=event.action,
            score=round(event.score, 4),
            box=self._box(event.track),
            zone=self._detection.zones.zone_of(xyxy) or event.zone,
            event=new_id(),
            clip=clip.name if clip else None,
            video_time=round(event.start, 3),
        )
        self._told[event.track, event.action] = _Told(event, record, clip)
        return record

    def _over(self, event: Event, reason: str | None = None) -> Iterator[Record]:
        if (event.track, event.action) not in self._told:
            yield self._start(event)
        told = self._told.pop((event.track, event.action))
        # A rising score can move an event's start later. Keep the start that was reported.
        event = replace(event, start=told.start.video_time or 0.0)
        if self._recorder and told.clip:
            self._recorder.event_ends(told.clip, event.end)
        duration = round(event.end - event.start, 3)
        yield msgspec.structs.replace(
            told.start,
            type="end",
            time=told.start.time + timedelta(seconds=duration),
            score=round(event.score, 4),
            box=self._box(event.track),
            zone=event.zone,
            duration=duration,
            reason=reason,
            video_time=round(event.end, 3),
            reported=clock_time(),
            id=new_id(),
        )

    def _box(self, track: int) -> tuple[float, ...]:
        return tuple(round(side, 1) for side in self._persons[track][1].xyxy.tolist())
