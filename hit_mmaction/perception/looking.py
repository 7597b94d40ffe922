"""Which frames of a video the detector looks at."""

from collections.abc import Iterable, Iterator
from functools import cache, partial
from typing import cast

import numpy as np

from hit_mmaction.perception.finders import Perception, StoredPerception, check_crowd
from hit_mmaction.perception.following import Moment, Perceived, follow, person_rows
from hit_mmaction.perception.presence import JOINTS
from hit_mmaction.perception.scenery import Scenery
from hit_mmaction.perception.settings import MAX_EVERY
from hit_mmaction.perception.steadying import steadied
from hit_mmaction.perception.stillness import Stillness
from hit_mmaction.structures.entities import FrameEntities
from hit_mmaction.structures.keypoints import NUM_JOINTS
from hit_mmaction.video.frames import Frame, Size

_PERIOD = 0.19  # seconds; a little under a fifth, so that 30 frames/s always gives every 6th


def perceive(
    frames: Iterable[Frame], perception: Perception, size: Size, *, live: bool = False
) -> Iterator[Perceived]:
    """Give every frame of one video its entities, in order and with flat memory.

    Args:
        frames: Their indices may have gaps.
        perception: It looks at the first frame, at every nth and, unless live, at the last.
            Unless it names an ``every``, a look at a picture that has not changed repeats the last.
        size: The frames' width and height.
        live: Give each frame at once, with the last look's entities. Otherwise a frame waits for
            the next look, or up to a second for someone who was missed, and is interpolated.
    """
    if isinstance(perception, StoredPerception):  # The files come with their tracks.
        return ((Moment.of(frame), perception.find([frame], size)[0]) for frame in frames)

    def looks() -> Iterator[tuple[Moment, FrameEntities | None, dict]]:
        stillness = Stillness(scenery := Scenery(size))
        # A GPU's batch is looked at before anything is known of it.
        may_rest = perception.every is None and (live or perception.batch_size == 1)
        for steps in _batches(frames, perception, live):
            due = [step for step in steps if not isinstance(step, Moment)]
            found = _found(due, perception, size)
            for step in steps:
                if isinstance(step, Moment):
                    yield step, None, {}
                    continue
                scenery.see(step)
                is_still = may_rest and stillness.is_still(step.time)
                # A skipped look in a batch of several would hand its entities to the next.
                if step.after_gap or len(due) > 1 or not is_still:
                    check_crowd((entities := next(found)).persons, step)
                    stillness.looked(step.time, entities)
                    turned = cache(partial(_turned_look, step, perception, size))
                again = partial(map, turned, (1, -1))
                yield Moment.of(step), entities, dict(scenery=scenery, look_again=again)

    followed = follow(looks(), live=live)
    return steadied(followed) if getattr(perception, "flickers", False) and not live else followed


def _found(frames: list[Frame], perception: Perception, size: Size) -> Iterator[FrameEntities]:
    """The detector runs only once the first is asked for."""
    yield from perception.find(frames, size)


def _batches(
    frames: Iterable[Frame], perception: Perception, live: bool
) -> Iterator[list[Frame | Moment]]:
    """Runs of frames to look at and moments not to. Unless live, a run ends with a look."""
    steps: list[Frame | Moment] = []
    last: Frame | None = None
    passed: list[Frame] = []  # the newest frame, if it was not looked at
    looks = 0
    for frame in frames:
        frame = frame.following(last)
        if frame.after_gap and steps and passed:
            steps[-1] = passed[0]
        if last is None or frame.after_gap or is_due(frame, last, perception.every):
            last, passed, looks = frame, [], looks + 1
            steps.append(frame)
        else:
            passed = [frame]
            steps.append(Moment.of(frame))
        if live or looks == perception.batch_size:
            yield steps
            steps, looks = [], 0
    if steps:
        yield [*steps[:-1], *(passed or steps[-1:])]


def is_due(frame: Frame, last: Frame, every: int | None) -> bool:
    """Whether it is time for a look, the one before having been at ``last``."""
    if frame.overtaken:
        return False
    if every is None and frame.time - last.time >= _PERIOD:
        return True
    return frame.index - last.index >= (every or MAX_EVERY)


class _Turned:
    """What perception needs of a ``Frame``, turned a quarter to the left (1) or right (-1)."""

    def __init__(self, frame: Frame, turns: int, size: Size) -> None:
        self._frame, self._turns, self._size = frame, turns, size
        self.index, self.pixel_aspect = frame.index, 1 / frame.pixel_aspect

    def rgb(self, size: Size | None = None) -> np.ndarray:
        upright = self._frame.rgb(size[::-1] if size else self._size)
        return np.ascontiguousarray(np.rot90(upright, self._turns))


def _turned_look(frame: Frame, perception: Perception, size: Size, turns: int) -> np.ndarray:
    """Persons in the frame turned a quarter, where whoever lies down may stand upright."""
    rows = person_rows(perception.find([cast(Frame, _Turned(frame, turns, size))], size[::-1])[0])
    joints = rows[:, JOINTS].reshape(-1, NUM_JOINTS, 3)
    for points in (corners := rows[:, :4].reshape(-1, 2, 2), joints):
        x, y = points[..., 0].copy(), points[..., 1].copy()
        points[..., 0], points[..., 1] = (size[0] - y, x) if turns == 1 else (y, size[1] - x)
    joints *= joints[..., 2:].any(1, keepdims=True)
    rows[:, :4] = np.sort(corners, 1).reshape(-1, 4)
    rows[:, JOINTS] = joints.reshape(len(rows), 3 * NUM_JOINTS)
    return rows
