"""Detectors from MMDetection."""

from collections.abc import Sequence

import numpy as np
from mmcv import rescale_size, rgb2bgr

from hit_mmaction.perception.openmmlab import load_network
from hit_mmaction.perception.settings import ModelFiles
from hit_mmaction.video.frames import Frame, Size, display_size


class MMDetDetector:
    """A detector by its published name, or from a config and weights."""

    def __init__(self, name: str, files: ModelFiles, device: str) -> None:
        self._model = load_network(
            "mmdet", name, files.detector_config, files.detector_weights, device
        )
        # Importable only once loading has repaired MMCV.
        from mmdet.evaluation import get_classes

        meta = {key.lower(): value for key, value in self._model.meta.items()}
        meta |= {key.lower(): value for key, value in meta.get("dataset_meta", {}).items()}
        self.class_names = dict(enumerate(meta.get("classes") or get_classes("coco")))
        # Two-stage detectors have no such head, and end in a softmax.
        loss = getattr(getattr(self._model.network, "bbox_head", None), "loss_cls", None)
        self.scores_run_low = bool(getattr(loss, "use_sigmoid", False))

    def __call__(self, frames: Sequence[Frame], size: Size) -> list[np.ndarray]:
        # Frames come at the size that the pipeline would resize them to.
        first = self._model.pipeline.transforms[0]
        scaled = display_size(size, frames[0].pixel_aspect)
        if getattr(first, "keep_ratio", False) and getattr(first, "scale", None):
            scaled = rescale_size(scaled, tuple(first.scale))
        shapes = {"img_shape": scaled[::-1], "ori_shape": scaled[::-1]}
        inputs = [
            {"img": rgb2bgr(frame.rgb(scaled)), "img_id": 0, "img_path": None, **shapes}
            for frame in frames
        ]
        to_frame = np.tile(np.divide(size, scaled), 2)
        return [
            np.column_stack([found.bboxes * to_frame, found.scores, found.labels])
            for found in self._model.predict(inputs)
        ]
