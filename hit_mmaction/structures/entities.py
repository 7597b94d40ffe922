"""What perception finds in one frame."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from hit_mmaction.structures.actions import NO_TRACK
from hit_mmaction.structures.keypoints import NUM_JOINTS

MAX_PERSONS = 200  # in a frame, labelled or detected
_DEFAULTS = dict(tracks=NO_TRACK, carried=False, actorness=np.float32(1))


def _none_of(*shape: int) -> Callable[[], np.ndarray]:
    return lambda: np.zeros((0, *shape), np.float32)


@dataclass(frozen=True)
class FrameEntities:
    """People, objects and poses, in float32 pixels of the frame as it is displayed.

    Poses stand apart from people, each with a box of its own, because they are matched later to
    whichever person boxes are classified: labelled ones or detected ones.

    Attributes:
        persons: ``[P, 5]`` xyxy and score.
        objects: ``[O, 5]`` xyxy and score, of everything that is not a person.
        pose_boxes: ``[Q, 4]`` xyxy of the person that each pose was estimated for.
        keypoints: ``[Q, 17, 3]`` COCO joints as x, y and score.
        tracks: ``[P]`` the same number in every frame that shows a person; by default none.
        carried: ``[P]`` True where the detector missed them, and the box comes from their track.
        actorness: ``[P]`` from 0 to 1: how much they look like those whom the labels show acting.
    """

    persons: np.ndarray = field(default_factory=_none_of(5))
    objects: np.ndarray = field(default_factory=_none_of(5))
    pose_boxes: np.ndarray = field(default_factory=_none_of(4))
    keypoints: np.ndarray = field(default_factory=_none_of(NUM_JOINTS, 3))
    tracks: np.ndarray = field(default_factory=_none_of())
    carried: np.ndarray = field(default_factory=_none_of())
    actorness: np.ndarray = field(default_factory=_none_of())

    def __post_init__(self) -> None:
        for name, default in _DEFAULTS.items():
            if not len(getattr(self, name)):
                object.__setattr__(self, name, np.full(len(self.persons), default))

    def with_persons(self, persons: np.ndarray) -> "FrameEntities":
        """The same objects and poses, with other ``[P, 5]`` persons who have no tracks."""
        return replace(self, persons=persons, **dict.fromkeys(_DEFAULTS, np.zeros(0)))
