"""Perception that does not look again at what a stopped run has looked at."""

from collections.abc import Sequence
from dataclasses import fields

from hit_mmaction.perception.finders import Perception, StoredPerception
from hit_mmaction.runtime.journal import Journal, Log
from hit_mmaction.structures.entities import FrameEntities
from hit_mmaction.video.frames import Frame, Size, memory_period

_FIELDS = [field.name for field in fields(FrameEntities)]


def journalled(perception: Perception, journal: Journal | None) -> Perception:
    """Perception whose answers come from the journal while it has any, and then go into it."""
    if journal is None or isinstance(perception, StoredPerception):
        return perception
    return _ReplayedPerception(perception, journal.log("looks"))


class _ReplayedPerception:
    """The networks see the journal's last seconds again, as each look builds on the one before."""

    def __init__(self, perception: Perception, log: Log) -> None:
        self.every, self.batch_size = perception.every, perception.batch_size
        self.flickers = getattr(perception, "flickers", False)
        self._perception, self._log = perception, log
        self._period, self._last_period = 0, log.last_key[0] if log.last_key else 0

    def find(self, frames: Sequence[Frame], size: Size) -> list[FrameEntities]:
        if isinstance(frames[-1], Frame):  # A turned one has no time, and follows its upright self.
            self._period = memory_period(frames[-1].time)
        keys = [(self._period, frame.index, *size) for frame in frames]
        stored = [FrameEntities(*arrays) for key in keys if (arrays := self._log.replay(key))]
        if len(stored) == len(frames) and self._period < self._last_period:
            return stored
        new = self._perception.find(frames, size)[len(stored) :]
        for key, entities in zip(keys[len(stored) :], new, strict=True):
            self._log.record(key, [getattr(entities, name) for name in _FIELDS])
        return stored + new
