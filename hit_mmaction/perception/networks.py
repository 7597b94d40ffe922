"""Perception by a detector and a pose model."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
import torch
from mmengine.device import get_device

from hit_mmaction.errors import InputError
from hit_mmaction.perception.finders import check_crowd
from hit_mmaction.perception.presence import whole_persons
from hit_mmaction.perception.settings import (
    NO_POSE,
    ModelFiles,
    PerceptionSettings,
    is_hugging_face,
    on_common_scale,
)
from hit_mmaction.structures.entities import FrameEntities
from hit_mmaction.structures.keypoints import NUM_JOINTS
from hit_mmaction.video.frames import Frame, Size, display_size

_GPU_BATCH = 8


class Detector(Protocol):
    """Finds boxes of named classes.

    Attributes:
        scores_run_low: True unless a softmax with a background class gives its scores.
    """

    class_names: dict[int, str]
    scores_run_low: bool

    def __call__(self, frames: Sequence[Frame], size: Size) -> list[np.ndarray]:
        """For each frame, ``[N, 6]``: xyxy in pixels of ``size``, score and class."""


class NetworkPerception:
    """The models that settings name, loaded on the best device unless one is given."""

    def __init__(
        self,
        settings: PerceptionSettings,
        files: ModelFiles | None = None,
        device: str | None = None,
    ) -> None:
        files, device = files or ModelFiles(), device or get_device()
        self.settings, self.every = settings, settings.every
        # A CPU gains nothing from a batch, which only adds delay.
        self.batch_size = 1 if device == "cpu" else _GPU_BATCH
        self._poses = None
        if settings.pose != NO_POSE:
            from hit_mmaction.perception.mmpose_poses import MMPoseEstimator

            self._poses = MMPoseEstimator(settings.pose, files, device)
        self.detector = _load_detector(settings, files, device)
        names = self.detector.class_names
        self._person_classes = [number for number in names if names[number].lower() == "person"]
        if not self._person_classes:
            raise InputError(f'{settings.detector} has no class "person". Choose another detector.')

    def find(self, frames: Sequence[Frame], size: Size) -> list[FrameEntities]:
        """Persons and objects, best first and inside the frame, and a pose for each person."""
        with torch.no_grad():
            detections = self.detector(frames, size)
            return [self._entities(*both, size) for both in zip(frames, detections, strict=True)]

    def _entities(self, frame: Frame, rows: np.ndarray, size: Size) -> FrameEntities:
        rows = rows[np.argsort(-rows[:, 4], kind="stable")].astype(np.float32)
        rows[:, :4] = rows[:, :4].clip(0, size * 2)
        rows = rows[(rows[:, 4] >= self.settings.min_score) & (rows[:, 2:4] > rows[:, :2]).all(1)]
        is_person = np.isin(rows[:, 5], self._person_classes)
        persons, objects = rows[is_person, :5], rows[~is_person, :5]
        if self.detector.scores_run_low:
            persons[:, 4] = on_common_scale(persons[:, 4])
        persons = persons[whole_persons(persons)]  # Parts of people need no poses.
        check_crowd(persons, frame)
        if self._poses is None or not len(persons):
            return FrameEntities(persons, objects)
        keypoints = self.poses(frame, persons[:, :4], size)
        return FrameEntities(persons, objects, persons[:, :4].copy(), keypoints)

    def poses(self, frame: Frame, boxes: np.ndarray, size: Size) -> np.ndarray:
        """``[P, 17, 3]`` joints in ``[P, 4]`` boxes, or zeros where there is no pose model."""
        if self._poses is None or not len(boxes):
            return np.zeros((len(boxes), NUM_JOINTS, 3), np.float32)
        shown = display_size(size, frame.pixel_aspect)  # Models must see people's true shape.
        scale = np.divide(shown, size, dtype=np.float32)
        with torch.no_grad():
            keypoints = self._poses(frame.rgb(shown), boxes * np.tile(scale, 2))
        keypoints[..., :2] /= scale
        return keypoints


def _load_detector(settings: PerceptionSettings, files: ModelFiles, device: str) -> Detector:
    name = settings.detector
    if is_hugging_face(name):
        from hit_mmaction.perception.huggingface_detector import HuggingFaceDetector

        if files.detector_config or files.detector_weights:
            raise InputError(
                f"{name} is a Hugging Face model, which takes no config or weights file. "
                "Give its folder as --detector."
            )
        return HuggingFaceDetector(settings, device)
    from hit_mmaction.perception.mmdet_detector import MMDetDetector

    return MMDetDetector(name, files, device)
