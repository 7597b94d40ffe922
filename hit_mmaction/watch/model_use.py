"""Get a model ready to serve several cameras."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hit_mmaction.inference.detection import Detection
from hit_mmaction.inference.loading import ActionModel
from hit_mmaction.perception.settings import DEFAULT_DETECTOR, NO_POSE, PerceptionSettings
from hit_mmaction.runtime.cores import usable_cores
from hit_mmaction.runtime.precision import uses_int8
from hit_mmaction.structures.entities import FrameEntities
from hit_mmaction.video.frames import Frame, Size


class _Somebody:
    """Perception that always finds one person."""

    every: int | None = 1
    batch_size = 1

    def find(self, frames: Sequence[Frame], size: Size) -> list[FrameEntities]:
        person = np.array([[0, 0, size[0] / 2, size[1], 1]], np.float32)
        return [FrameEntities(person) for _ in frames]


def warm_up(model: ActionModel) -> None:
    """A backbone's first pass sets it up, which takes seconds that the first alert cannot spare."""
    frames = [np.zeros((96, 128, 3), np.uint8)]
    options: dict = dict(min_duration=0, live=True, fps=model.sampling.fps, pictures=False)
    list(Detection(frames, model, _Somebody(), {}, **options))


def cameras_at_once(model: ActionModel, perception: PerceptionSettings) -> int:
    """How many cameras may compute at the same time.

    The int8 networks do more on a core each than on all cores in turn. Other networks take all
    threads or a GPU for one call, and OpenMMLab's cannot be called from two threads.
    """
    backbone: Any = getattr(model.network, "backbone", None)
    is_usual = (perception.detector, perception.pose) == (DEFAULT_DETECTOR, NO_POSE)
    if not (is_usual and hasattr(backbone, "int8_examples")):
        return 1
    return usable_cores() if uses_int8(next(backbone.parameters()).device) else 1
