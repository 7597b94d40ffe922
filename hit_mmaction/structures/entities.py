"""What perception finds in one frame."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from hit_mmaction.structures.keypoints import NUM_JOINTS

MAX_PERSONS = 200  # in a frame, labelled or detected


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
    """

    persons: np.ndarray = field(default_factory=_none_of(5))
    objects: np.ndarray = field(default_factory=_none_of(5))
    pose_boxes: np.ndarray = field(default_factory=_none_of(4))
    keypoints: np.ndarray = field(default_factory=_none_of(NUM_JOINTS, 3))
