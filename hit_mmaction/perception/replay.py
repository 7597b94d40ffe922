"""Perception that does not look again at what a stopped run has looked at."""

from collections.abc import Sequence
from dataclasses import fields

from hit_mmaction.perception.finders import Perception, StoredPerception
from hit_mmaction.runtime.journal import Journal, Log
from hit_mmaction.structures.entities import FrameEntities
from hit_mmaction.video.frames import Frame, Size

_FIELDS = [field.name for field in fields(FrameEntities)]


def journalled(perception: Perception, journal: Journal | None) -> Perception:
    """Perception whose answers come from the journal while it has any, and then go into it."""
    if journal is None or isinstance(perception, StoredPerception):
        return perception
    return _ReplayedPerception(perception, journal.log("looks"))


class _ReplayedPerception:
    def __init__(self, perception: Perception, log: Log) -> None:
        self.every, self.batch_size = perception.every, perception.batch_size
        self.flickers = getattr(perception, "flickers", False)
        self._perception, self._log = perception, log

    def find(self, frames: Sequence[Frame], size: Size) -> list[FrameEntities]:
        # A record for each frame, since another machine may take batches of another size.
        keys = [(frame.index, *size) for frame in frames]
        stored = (self._log.replay(key) for key in keys)
        found = [FrameEntities(*arrays) for arrays in stored if arrays]
        if rest := frames[len(found) :]:
            new = self._perception.find(rest, size)
            for key, entities in zip(keys[len(found) :], new, strict=True):
                self._log.record(key, [getattr(entities, name) for name in _FIELDS])
            found += new
        return found
