"""What detection tells of a video. Boxes and joints are in pixels of the frame as displayed."""

from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True)
class PersonResult:
    """One person in one frame.

    Attributes:
        track: The same number in every frame that shows this person.
        xyxy: ``[4]`` box.
        score: How sure the detector is that this is a person.
        actions: The score of each action, best first.
        keypoints: ``[17, 3]`` COCO joints as x, y and score, where a pose was found.
        hand_xyxy: ``[4]`` box around the hands, where a wrist was found.
        carried: Whether the detector missed them here, and the box is kept from their track.
    """

    track: int
    xyxy: np.ndarray
    score: float
    actions: dict[str, float]
    keypoints: np.ndarray | None = None
    hand_xyxy: np.ndarray | None = None
    carried: bool = False


@dataclass(frozen=True)
class FrameResult:
    """Everyone in one frame.

    Attributes:
        frame: Counted from 0.
        time: Seconds from the first frame.
        persons: Who is there.
        objects: ``[O, 4]`` xyxy of everything that is not a person.
        after_gap: Whether time that was not recorded comes just before it.
        bystanders: ``[B, 4]`` xyxy of the detected persons who get no result, because the detector
            is unsure of them or they are in a zone to ignore.
    """

    frame: int
    time: float
    persons: tuple[PersonResult, ...] = ()
    objects: np.ndarray = field(default_factory=lambda: np.zeros((0, 4), np.float32))
    after_gap: bool = False
    bystanders: np.ndarray = field(default_factory=lambda: np.zeros((0, 4), np.float32))


@dataclass(frozen=True)
class Event:
    """One person doing one thing from ``start`` to ``end``, in seconds from the first frame.

    ``first_frame`` and ``last_frame`` count from 0, and both belong to the event. ``score`` is
    the highest that the action's score, averaged over 0.4 s, gets in it. ``zone`` is the zone in
    which the person spent most of it, if they were in any.
    """

    track: int
    action: str
    start: float
    end: float
    score: float
    first_frame: int
    last_frame: int
    zone: str | None = None
