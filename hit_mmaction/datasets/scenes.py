"""From a keyframe's labels and entities to the persons and objects that the model sees."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from hit_mmaction.datasets.box_style import BoxFit, fitted
from hit_mmaction.structures.actions import ASSUMED_FPS, NO_TRACK
from hit_mmaction.structures.boxes import distinct_boxes, match_boxes, pairwise_iou
from hit_mmaction.structures.entities import FrameEntities
from hit_mmaction.structures.keypoints import NUM_JOINTS
from hit_mmaction.structures.scene import MOVEMENT_LAG, Persons, Scene, Surroundings
from hit_mmaction.tubes.tracking import number_persons
from hit_mmaction.video.sampling import Sampling

BoxSource = Literal["labelled", "detected"]

_MIN_POSE_IOU = 0.3
_BYSTANDER_IOU = 0.3  # A detection below this with every label does nothing.
_LEAST_LEADING = 0.1  # A frame's best actorness counts as at least this, which limits the boost.
_ACTOR_IOU = 0.5  # From this on it is the labelled person. In between, it is not trained on.


class FrameTruth(NamedTuple):
    """A labelled frame: ``[N, 4]`` xyxy boxes and ``[N, classes]`` actions, perhaps of nobody.

    Where the labels are times, ``somebody`` is ``[classes]``: how many others do each action.
    With ``only_boxed``, nothing is known of a person who is not in one of the boxes.
    """

    xyxy: np.ndarray
    targets: np.ndarray
    somebody: np.ndarray | None = None
    only_boxed: bool = False

    @classmethod
    def from_rows(cls, xyxy: np.ndarray, actions: np.ndarray, num_classes: int) -> "FrameTruth":
        """Merge rows with the same box into one person. Action -1 is none."""
        persons: dict[tuple, int] = {}
        person = [persons.setdefault(tuple(box), len(persons)) for box in xyxy.tolist()]
        targets = np.zeros((len(persons), num_classes + 1), bool)
        targets[person, actions] = True
        return cls(np.array([*persons], np.float32).reshape(-1, 4), targets[:, :-1])


def steps_around(
    own_ticks: np.ndarray, pass_ticks: np.ndarray, sampling: Sampling, reach: int
) -> tuple[int, int, int]:
    """What a stretch's scene needs, given its keyframes' and its pass's ticks.

    Returns:
        The step to which its pass reaches back, the first step of its surroundings, and one past
        their last, for movement within ``reach`` steps.
    """
    first, last = (own_ticks[[0, -1]] // sampling.step).tolist()
    pass_step = int(pass_ticks[0]) // sampling.step if sampling.pass_len else first
    before = reach and reach + MOVEMENT_LAG
    return pass_step, min(pass_step, first - before), last + reach + 1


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
        own: slice = slice(None),
        pass_step: int | None = None,
    ) -> Scene:
        """Gather keyframes into a scene in the pixels of a source frame of this size.

        ``truths`` is None for each frame that nobody labelled. Which persons a ``"detected"``
        scene holds never depends on it: it only gives them targets.

        The scene's keyframes are those that ``own`` picks, and ``windows`` is for them alone. The
        others are its surroundings. Its pass reaches back to the step ``pass_step``.
        """
        first, stop, _ = own.indices(len(entities))
        parts, objects = [], []
        for keyframe, found in enumerate(entities):
            truth = truths[keyframe] if truths else None
            found = self.in_label_style(found, size)
            parts.append(self._persons(keyframe, found, truth, source, num_classes))
            if first <= keyframe < stop:
                objects.append(self._objects(found.objects, parts[-1].xyxy))
        everyone = Persons.join(parts)
        if (everyone.track == NO_TRACK).any():  # Labelled boxes and AVA's proposals have none.
            boxes = np.column_stack([everyone.xyxy, everyone.score])
            everyone = replace(
                everyone, track=number_persons(everyone.keyframe / ASSUMED_FPS, boxes)
            )
        persons = everyone.take((everyone.keyframe >= first) & (everyone.keyframe < stop))
        in_pass = np.arange(len(steps)) < stop
        in_pass[:first] = pass_step is not None and steps[:first] >= pass_step
        said = [truth.somebody if truth else None for truth in (truths or ())[own]]
        somebody = None
        if any(counts is not None for counts in said):
            nobody = np.zeros(num_classes, int)
            somebody = np.stack([nobody if counts is None else counts for counts in said])
        return Scene(
            video,
            frames[own],
            steps[own],
            windows,
            replace(persons, keyframe=persons.keyframe - first),
            np.concatenate(objects),
            np.repeat(np.arange(len(objects)), [len(boxes) for boxes in objects]),
            size,
            Surroundings(steps, everyone, first, in_pass),
            somebody,
        )

    def persons(self, found: FrameEntities, size: tuple[int, int]) -> Persons:
        """Who counts in one frame of this size, each with their pose."""
        return self._persons(0, self.in_label_style(found, size), None, "detected", 0)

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
        score = score * _among_rivals(found.actorness[index])
        targets = np.zeros((len(index), num_classes), bool)
        overlap = np.zeros(len(index))
        if truth is not None and len(truth.xyxy):
            iou = pairwise_iou(xyxy, truth.xyxy)
            overlap = iou.max(1)
            targets = truth.targets[iou.argmax(1)] & (overlap >= _ACTOR_IOU)[:, None]
        knows_others = truth is not None and not truth.only_boxed
        trained = (overlap >= _ACTOR_IOU) | ((overlap < _BYSTANDER_IOU) & knows_others)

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
            track=np.append(found.tracks, NO_TRACK)[index],
            index=index,
        )

    def _objects(self, objects: np.ndarray, persons: np.ndarray) -> np.ndarray:
        near = (pairwise_iou(objects[:, :4], persons) > 0).any(1)
        objects = objects[near & (objects[:, 4] >= self.min_object_score)]
        # The score is the last column, and so the first key. The box settles ties.
        return objects[np.lexsort(-objects.T)[: self.max_objects], :4]


def _among_rivals(actorness: np.ndarray) -> np.ndarray:
    """Raise a frame's ``[P]`` actorness where even the best is low.

    In a crowd the head shares its belief among several people. None of them could then reach a
    threshold, and whether anybody acts is for the classifier to say.
    """
    return actorness / actorness.max(initial=_LEAST_LEADING) ** 0.5
