"""Perception to which an actor head adds."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from hit_mmaction.perception.actors.features import FrameFeatures
from hit_mmaction.perception.actors.head import ActorHead
from hit_mmaction.perception.actors.motion import motion_map
from hit_mmaction.perception.finders import Perception, StoredPerception
from hit_mmaction.perception.networks import NetworkPerception
from hit_mmaction.structures.boxes import match_boxes
from hit_mmaction.structures.entities import FrameEntities
from hit_mmaction.structures.keypoints import NUM_JOINTS
from hit_mmaction.video.frames import Frame, Size

if TYPE_CHECKING:
    from hit_mmaction.perception.huggingface_detector import HuggingFaceDetector

_MIN_POSE_IOU = 0.3


class Look(NamedTuple):
    """What plain perception found in a frame, and the frame's features."""

    entities: FrameEntities
    features: FrameFeatures


class ActorPerception:
    """Plain perception's objects and poses, with persons of whom the head has had its say.

    Args:
        plain: Networks, or one video's entity files.
        head: What was learnt.
        detr: Gives the head its features.
        every: Frames from one look to the next, or None to choose by time.
        fold: For a training video, the head's network that never saw it.
        known: By frame, looks that were taken already, with their features projected.
    """

    flickers = True  # So ``perceive`` steadies what it finds.

    def __init__(
        self,
        plain: Perception,
        head: ActorHead,
        detr: "HuggingFaceDetector",
        every: int | None,
        fold: int | None = None,
        known: dict[int, Look] | None = None,
    ) -> None:
        self.every, self.batch_size = every, plain.batch_size
        self._plain, self._head, self._detr = plain, head, detr
        self._fold, self._known = fold, known or {}

    def find(self, frames: Sequence[Frame], size: Size) -> list[FrameEntities]:
        if not isinstance(frames[0], Frame):  # It is turned, which neither labels nor files know.
            if isinstance(self._plain, StoredPerception):
                return [FrameEntities() for _ in frames]
            return self._plain.find(frames, size)
        looks = {f.index: self._known.pop(f.index) for f in frames if f.index in self._known}
        if new := [frame for frame in frames if frame.index not in looks]:
            for frame, look in zip(new, look_at(new, size, self._plain, self._detr), strict=True):
                looks[frame.index] = Look(look.entities, self._head.projection(look.features))
        return [self._merged(frame, looks[frame.index], size) for frame in frames]

    def _merged(self, frame: Frame, look: Look, size: Size) -> FrameEntities:
        found = look.entities
        persons, actorness, rows = self._head(look.features, in_fractions(found, size), self._fold)
        persons, actorness = (persons * (*size, *size, 1)).astype("f4"), actorness.astype("f4")
        boxes, is_new = persons[:, :4].copy(), rows >= len(found.persons)
        merged = FrameEntities(persons, found.objects, actorness=actorness)
        # A pose was estimated in the detector's box, which may be much tighter than the head's.
        posed = boxes.copy()
        posed[~is_new] = found.persons[rows[~is_new], :4]
        keypoints = np.zeros((len(persons), NUM_JOINTS, 3), np.float32)
        person, pose = match_boxes(posed, found.pose_boxes, _MIN_POSE_IOU)
        keypoints[person] = found.keypoints[pose]
        if isinstance(self._plain, NetworkPerception):
            keypoints[is_new] = self._plain.poses(frame, boxes[is_new], size)
        return replace(merged, pose_boxes=boxes, keypoints=keypoints) if keypoints.any() else merged


def look_at(
    frames: Sequence[Frame], size: Size, plain: Perception, detr: "HuggingFaceDetector"
) -> list[Look]:
    """The features are not projected yet."""
    seen = zip(frames, plain.find(frames, size), detr.features(frames, size), strict=True)
    return [
        Look(found, maps._replace(motion=motion_map(frame, maps.fine.shape[:2])))
        for frame, found, maps in seen
    ]


def in_fractions(found: FrameEntities, size: Size) -> np.ndarray:
    """``[P, 5]`` the persons, as the head takes them."""
    return found.persons / (*size, *size, 1)
