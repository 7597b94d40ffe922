"""Entities and tracks for every frame of a video, from a look at only some of them."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from hit_mmaction.perception.presence import ACTORNESS, JOINTS, SCORE, Follower
from hit_mmaction.structures.boxes import match_boxes
from hit_mmaction.structures.entities import FrameEntities
from hit_mmaction.structures.keypoints import NUM_JOINTS
from hit_mmaction.video.frames import Frame

_LONGEST_FILL = 1.0  # seconds between two sightings that are joined by carried boxes
_LONGEST_STEP = 0.6  # seconds; so a track outlasts three late looks that miss its person
_SAME_OBJECT_IOU = 0.3


class Moment(NamedTuple):
    """A frame without its pixels."""

    frame: int
    time: float
    after_gap: bool = False
    overtaken: bool = False

    @classmethod
    def of(cls, frame: Frame) -> "Moment":
        return cls(frame.index, frame.time, frame.after_gap, frame.overtaken)


Perceived = tuple[Moment, FrameEntities]


@dataclass
class _Slot:
    """A frame that waits for later looks. ``rows`` and ``carried`` are by track."""

    moment: Moment
    objects: np.ndarray | None = None  # None unless it was looked at
    rows: dict[int, np.ndarray] = field(default_factory=dict)
    carried: set[int] = field(default_factory=set)


def follow(
    frames: Iterable[tuple[Moment, FrameEntities | None, dict]], *, live: bool = False
) -> Iterator[Perceived]:
    """Track what was found, and fill in the frames that were not looked at.

    Args:
        frames: Each with what was found in it, if it was looked at, and any further arguments of
            ``Follower.look``. The first is looked at, and so are those beside a gap.
        live: Give each frame at once, with the last look's entities. Overtaken frames wait for
            the newest, which comes with no delay, and are interpolated if that is looked at.
    """
    follower, waiting = Follower(), deque[_Slot]()
    sightings: dict[int, tuple[_Slot, float]] = {}  # each track's last, with the detector's score
    previous: _Slot | None = None
    unwatched = 0.0  # seconds
    for moment, found, senses in frames:
        waiting.append(slot := _Slot(moment))
        is_unlooked = found is None and not moment.overtaken
        if live and previous and (is_unlooked or moment.after_gap):
            while len(waiting) > (found is not None):
                yield waiting.popleft().moment, _entities(previous)
        if found is None:
            continue
        if moment.after_gap:
            follower.forget()
            sightings, previous = {}, None
        if live and previous and waiting[0].moment.overtaken:
            # Nobody counts as missing for the time in which a slow machine did not look.
            unwatched += max(moment.time - previous.moment.time - _LONGEST_STEP, 0)
        tracks = follower.look(moment.time - unwatched, person_rows(found), **senses)
        slot.objects = found.objects
        for track, is_carried in tracks.items():
            seen = follower.present[track]
            slot.rows[track] = row = seen.row.copy()
            row[SCORE] = seen.score
            slot.carried.update([track] * is_carried)
        if not live or len(waiting) > 1:
            _join(waiting, previous, sightings)
        sightings |= {track: (slot, follower.present[track].row[SCORE]) for track in tracks}
        sightings = {
            track: sighting
            for track, sighting in sightings.items()
            if moment.time - sighting[0].moment.time < _LONGEST_FILL
        }
        previous = slot
        needed = min([moment.frame, *(last.moment.frame for last, _ in sightings.values())])
        while waiting and (live or waiting[0].moment.frame < needed):
            yield waiting[0].moment, _entities(waiting.popleft())
    yield from ((slot.moment, _entities(slot)) for slot in waiting)


def _join(
    waiting: deque[_Slot], previous: _Slot | None, sightings: dict[int, tuple[_Slot, float]]
) -> None:
    """Fill the frames before the newest look, which is the last that waits."""
    if previous is None:
        return
    now = waiting[-1]
    for track in now.rows.keys() & sightings.keys():
        then, score = sightings[track]
        if now.moment.time - then.moment.time > _LONGEST_FILL and then is not previous:
            continue
        # A second sighting bears out the first, which could not know of it.
        before, after = then.rows[track], now.rows[track]
        before[SCORE] = max(before[SCORE], min(score, after[SCORE]))
        is_carried = then is not previous or track in then.carried | now.carried
        for slot, share in _between(waiting, then):
            row = before + share * (after - before)
            if before[JOINTS].any() != after[JOINTS].any():
                row[JOINTS] = 0
            slot.rows[track] = row
            slot.carried.update([track] * is_carried)
    for slot, share in _between(waiting, previous):
        near, far = (previous, now) if share <= 0.5 else (now, previous)
        assert near.objects is not None and far.objects is not None
        slot.rows = near.rows | slot.rows
        slot.carried |= near.carried
        slot.objects = objects = near.objects.copy()
        own, other = match_boxes(objects[:, :4], far.objects[:, :4], _SAME_OBJECT_IOU)
        objects[own] += min(share, 1 - share) * (far.objects[other] - objects[own])


def _between(waiting: deque[_Slot], then: _Slot) -> Iterator[tuple[_Slot, float]]:
    """The frames after a look and before the newest, each with its share of the way."""
    first, last = then.moment.frame, waiting[-1].moment.frame
    for slot in reversed(waiting):
        if slot.moment.frame <= first:
            return
        if slot.moment.frame < last:
            yield slot, (slot.moment.frame - first) / (last - first)


def person_rows(found: FrameEntities) -> np.ndarray:
    """The persons, as ``Follower`` takes them. Either none has a pose or each has, in order."""
    rows = np.zeros((len(found.persons), JOINTS.start + 3 * NUM_JOINTS), np.float32)
    rows[:, :ACTORNESS], rows[:, ACTORNESS] = found.persons, found.actorness
    if len(found.keypoints):
        rows[:, JOINTS] = found.keypoints.reshape(len(rows), -1)
    return rows


def _entities(slot: _Slot) -> FrameEntities:
    """Rounded as entity files are, so that ``hit detect`` and ``mim test`` see the same."""
    assert slot.objects is not None
    rows = np.array([*slot.rows.values()], np.float32).reshape(-1, JOINTS.start + 3 * NUM_JOINTS)
    persons, joints = _rounded(rows[:, :ACTORNESS]), rows[:, JOINTS].reshape(-1, NUM_JOINTS, 3)
    posed = joints[..., 2].any(1)
    return FrameEntities(
        persons,
        _rounded(slot.objects),
        persons[posed, :4],
        _rounded(joints[posed]),
        tracks=np.array([*slot.rows], int),
        carried=np.array([track in slot.carried for track in slot.rows], bool),
        actorness=rows[:, ACTORNESS].round(3),
    )


def _rounded(values: np.ndarray) -> np.ndarray:
    return np.concatenate([values[..., :-1].round(1), values[..., -1:].round(3)], -1)
