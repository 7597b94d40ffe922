"""The persons and objects of the keyframes that share one backbone pass.

Shape letters: ``K`` keyframes, ``P`` persons and ``O`` objects in all of them together.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hit_mmaction.structures.boxes import grow_boxes
from hit_mmaction.structures.view import View

# Left, top, right and bottom, as fractions of the box: 10% wider and 5% taller.
TEST_MARGINS = (0.05, 0.025, 0.05, 0.025)
MOVEMENT_LAG = 3  # steps over which speed is taken, so that a detector's jitter counts for little


@dataclass(frozen=True)
class Persons:
    """One row for each person in each keyframe.

    Attributes:
        keyframe: ``[P]`` indices into the scene's keyframes.
        source_xyxy: ``[P, 4]`` boxes as they were given, and as they are reported.
        xyxy: ``[P, 4]`` the same in the view's pixels.
        roi: ``[P, 4]`` the slightly different boxes that are pooled, in the view's pixels.
        score: ``[P]`` the detector's confidence times actorness; 1 for a labelled box.
        keypoints: ``[P, 17, 3]`` in the view's pixels; all scores are 0 where there is no pose.
        targets: ``[P, classes]`` True for each action done. A bystander has none.
        trained: ``[P]`` True where the targets are known.
        reported: ``[P]`` False for those who are only there as context.
        track: ``[P]`` equal for the same person, in this scene and its surroundings.
        index: ``[P]`` each one's row in the frame's detections, or -1 for a labelled box.
    """

    keyframe: np.ndarray
    source_xyxy: np.ndarray
    xyxy: np.ndarray
    roi: np.ndarray
    score: np.ndarray
    keypoints: np.ndarray
    targets: np.ndarray
    trained: np.ndarray
    reported: np.ndarray
    track: np.ndarray
    index: np.ndarray

    def __len__(self) -> int:
        return len(self.keyframe)

    def take(self, rows: np.ndarray) -> "Persons":
        return Persons(*(getattr(self, column.name)[rows] for column in fields(self)))

    def best_of_keyframes(self, keys: Sequence[np.ndarray], count: int) -> np.ndarray:
        """Rows of the ``count`` persons in each keyframe who sort first by these ``[P]`` keys."""
        order = np.lexsort((*reversed(keys), self.keyframe))
        keyframe = self.keyframe[order]
        return order[np.arange(len(order)) - np.searchsorted(keyframe, keyframe) < count]

    def seen_through(self, view: View, margins: ArrayLike = TEST_MARGINS) -> "Persons":
        """As ``Scene.seen_through``."""
        moved = replace(
            self,
            xyxy=view.boxes(self.xyxy),
            roi=view.boxes(grow_boxes(self.xyxy, margins)),
            keypoints=view.keypoints(self.keypoints),
        )
        return moved.take(_has_area(moved.xyxy))

    @staticmethod
    def join(parts: Sequence["Persons"]) -> "Persons":
        names = [column.name for column in fields(Persons)]
        return Persons(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))


class Surroundings(NamedTuple):
    """A scene's keyframes, with ``K'`` in all, and those near them in other stretches.

    Attributes:
        steps: ``[K']`` rising memory steps.
        persons: Of them all.
        first: Where the scene's own begin.
        in_pass: ``[K']`` True for the scene's own, and for others that its pass reaches back to.
    """

    steps: np.ndarray
    persons: Persons
    first: int
    in_pass: np.ndarray


@dataclass(frozen=True)
class Scene:
    """Everything that the head needs about a stretch of video, apart from its pixels.

    Attributes:
        video: Its name, which keeps its memory apart from other videos'.
        frames: ``[K]`` rising numbers under which the keyframes are reported.
        steps: ``[K]`` their memory steps.
        windows: ``[K, 2]`` where each one's clip starts and ends, as fractions of the pass.
        persons: Sorted by keyframe.
        objects: ``[O, 4]`` xyxy in the view's pixels.
        object_keyframe: ``[O]`` indices into the keyframes.
        size: The width and height of the view, or of the source until it is seen through one.
        around: What movement and close-ups follow each track through.
        somebody: ``[K, classes]`` how many more persons than ``targets`` names do each action.
            Labels with only times give it, and leave it to training to tell who.
    """

    video: str
    frames: np.ndarray
    steps: np.ndarray
    windows: np.ndarray
    persons: Persons
    objects: np.ndarray
    object_keyframe: np.ndarray
    size: tuple[int, int]
    around: Surroundings
    somebody: np.ndarray | None = None

    def seen_through(self, view: View, margins: ArrayLike = TEST_MARGINS) -> "Scene":
        """Move a scene from source pixels into a view, and drop whatever is out of sight.

        Args:
            view: The resize, crop and flip.
            margins: ``[4]`` or ``[P, 4]``, by which the pooled boxes exceed the persons' own.
        """
        objects = view.boxes(self.objects)
        in_sight = _has_area(objects)
        return replace(
            self,
            persons=self.persons.seen_through(view, margins),
            around=self.around._replace(persons=self.around.persons.seen_through(view)),
            objects=objects[in_sight],
            object_keyframe=self.object_keyframe[in_sight],
            size=view.size,
        )

    def keeping(self, persons: np.ndarray) -> tuple["Scene", np.ndarray]:
        """Only these persons, by mask or index, and a mask of the objects of their keyframes."""
        kept = self.persons.take(persons)
        objects = np.isin(self.object_keyframe, kept.keyframe)
        rest = dict(objects=self.objects[objects], object_keyframe=self.object_keyframe[objects])
        return replace(self, persons=kept, **rest), objects  # type: ignore[arg-type]


def _has_area(boxes: np.ndarray) -> np.ndarray:
    return np.all(boxes[:, 2:] > boxes[:, :2], axis=1)
