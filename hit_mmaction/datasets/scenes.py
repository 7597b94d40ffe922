"""From a keyframe's labels and entities to the persons and objects that the model sees."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from hit_mmaction.datasets.box_style import BoxFit, fitted
from hit_mmaction.structures.boxes import distinct_boxes, match_boxes, pairwise_iou
from hit_mmaction.structures.entities import FrameEntities
from hit_mmaction.structures.keypoints import NUM_JOINTS
from hit_mmaction.structures.scene import Persons, Scene

BoxSource = Literal["labelled", "detected"]

_MIN_POSE_IOU = 0.3
_BYSTANDER_IOU = 0.3  # A detection below this with every label does nothing.
_ACTOR_IOU = 0.5  # From this on it is the labelled person. In between, it is not trained on.


class FrameTruth(NamedTuple):
    """A labelled frame: ``[N, 4]`` xyxy boxes and ``[N, classes]`` actions, perhaps of nobody."""

    xyxy: np.ndarray
    targets: np.ndarray

    @classmethod
    def from_rows(cls, xyxy: np.ndarray, actions: np.ndarray, num_classes: int) -> "FrameTruth":
        """Merge rows with the same box into one person. Action -1 is none."""
        persons: dict[tuple, int] = {}
        person = [persons.setdefault(tuple(box), len(persons)) for box in xyxy.tolist()]
        targets = np.zeros((len(persons), num_classes + 1), bool)
        targets[person, actions] = True
        return cls(np.array([*persons], np.float32).reshape(-1, 4), targets[:, :-1])


@dataclass(frozen=True, kw_only=True)
class EntityRules:
    """Which of the things that perception found take part.

    Attributes:
        min_person_score: For detected persons.
        max_person_iou: Of two detected persons who overlap by more, only the surer one counts.
        min_object_score: For objects, which must also overlap a person.
        max_objects: The best so many of a keyframe.
        bystanders: Whether detected persons far from every label stand beside the labelled boxes.
            Turn it off where everybody is labelled, as on AVA.
        box_fit: A rule from ``fit_boxes`` for detected persons. With None they stay as they are.
    """

    min_person_score: float = 0.5
    max_person_iou: float = 1.0
    min_object_score: float = 0.25
    max_objects: int = 5
    bystanders: bool = True
    box_fit: BoxFit | None = None

    def in_label_style(self, found: FrameEntities, size: tuple[int, int]) -> FrameEntities:
        """The entities of a frame of this size, with ``box_fit`` applied."""
        if self.box_fit is None:
            return found
        persons = np.column_stack(
            [fitted(found.persons[:, :4], self.box_fit, size), found.persons[:, 4]]
        )
        return replace(
            found, persons=persons, pose_boxes=fitted(found.pose_boxes, self.box_fit, size)
        )

    def scene(
        self,
        video: str,
        *,
        size: tuple[int, int],
        frames: np.ndarray,
        steps: np.ndarray,
        windows: np.ndarray,
        entities: Sequence[FrameEntities],
        num_classes: int,
        truths: Sequence[FrameTruth | None] | None = None,
        source: BoxSource = "detected",
    ) -> Scene:
        """Gather ``K`` keyframes into a scene in the pixels of a source frame of this size.

        ``truths`` is None for each frame that nobody labelled. Which persons a ``"detected"``
        scene holds never depends on it: it only gives them targets.
        """
        persons, objects = [], []
        for keyframe, found in enumerate(entities):
            truth = truths[keyframe] if truths else None
            found = self.in_label_style(found, size)
            persons.append(self._persons(keyframe, found, truth, source, num_classes))
            objects.append(self._objects(found.objects, persons[-1].xyxy))
        object_keyframe = np.repeat(np.arange(len(objects)), [len(boxes) for boxes in objects])
        return Scene(
            video,
            frames,
            steps,
            windows,
            Persons.join(persons),
            np.concatenate(objects),
            object_keyframe,
            size,
        )

    def _persons(
        self,
        keyframe: int,
        found: FrameEntities,
        truth: FrameTruth | None,
        source: BoxSource,
        num_classes: int,
    ) -> Persons:
        index = np.flatnonzero(found.persons[:, 4] >= self.min_person_score)
        if self.max_person_iou < 1:
            sure = found.persons[index]
            index = index[distinct_boxes(sure[:, :4], sure[:, 4], self.max_person_iou)]
        xyxy, score = found.persons[index, :4], found.persons[index, 4]
        targets = np.zeros((len(index), num_classes), bool)
        overlap = np.zeros(len(index))
        if truth is not None and len(truth.xyxy):
            iou = pairwise_iou(xyxy, truth.xyxy)
            overlap = iou.max(1)
            targets = truth.targets[iou.argmax(1)] & (overlap >= _ACTOR_IOU)[:, None]
        trained = ((overlap < _BYSTANDER_IOU) | (overlap >= _ACTOR_IOU)) & (truth is not None)

        if source == "labelled" and truth is not None:
            kept = (overlap < _BYSTANDER_IOU) & self.bystanders
            count = len(truth.xyxy)
            xyxy = np.concatenate([truth.xyxy, xyxy[kept]], dtype=np.float32)
            score = np.concatenate([np.ones(count, np.float32), score[kept]])
            targets = np.concatenate([truth.targets, targets[kept]])
            index = np.concatenate([np.full(count, -1), index[kept]])
            trained = np.ones(len(index), bool)

        keypoints = np.zeros((len(xyxy), NUM_JOINTS, 3), np.float32)
        person, pose = match_boxes(xyxy, found.pose_boxes, _MIN_POSE_IOU)
        keypoints[person] = found.keypoints[pose]
        return Persons(
            keyframe=np.full(len(xyxy), keyframe),
            source_xyxy=xyxy,
            xyxy=xyxy,
            roi=xyxy,
            score=score,
            keypoints=keypoints,
            targets=targets,
            trained=trained,
            reported=(index < 0) | (source == "detected"),
            index=index,
        )

    def _objects(self, objects: np.ndarray, persons: np.ndarray) -> np.ndarray:
        near = (pairwise_iou(objects[:, :4], persons) > 0).any(1)
        objects = objects[near & (objects[:, 4] >= self.min_object_score)]
        # The score is the last column, and so the first key. The box settles ties.
        return objects[np.lexsort(-objects.T)[: self.max_objects], :4]
