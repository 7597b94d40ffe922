"""Top-down pose models from MMPose."""

import numpy as np
import torch
from mmcv import rgb2bgr

from hit_mmaction.errors import InputError
from hit_mmaction.perception.openmmlab import load_network
from hit_mmaction.perception.settings import ModelFiles
from hit_mmaction.structures.keypoints import NUM_JOINTS
from hit_mmaction.upstream.mmpose import make_mmpose_importable

_BATCH = 32


class MMPoseEstimator:
    """A pose model by its published name, or from a config and weights."""

    def __init__(self, name: str, files: ModelFiles, device: str) -> None:
        make_mmpose_importable()
        self._model = load_network("mmpose", name, files.pose_config, files.pose_weights, device)
        network = self._model.network
        # A second pass over the mirror image would double the time.
        network.test_cfg = {**network.test_cfg, "flip_test": False}
        trial = np.zeros((8, 8, 3), np.uint8), np.array([[0, 0, 8, 8]], np.float32)
        is_top_down = type(network).__name__ == "TopdownPoseEstimator"
        if not is_top_down or self._estimate(*trial).shape[1] != NUM_JOINTS:
            raise InputError(f"{name} is not a top-down model of COCO's 17 joints. Choose another.")

    def __call__(self, rgb: np.ndarray, boxes: np.ndarray) -> np.ndarray:
        """``[P, 17, 3]`` joints for ``[P, 4]`` xyxy boxes, of which there is at least one."""
        image = rgb2bgr(rgb)
        starts = range(0, len(boxes), _BATCH)
        return np.concatenate([self._estimate(image, boxes[at : at + _BATCH]) for at in starts])

    @torch.no_grad()
    def _estimate(self, image: np.ndarray, boxes: np.ndarray) -> np.ndarray:
        common = {"img": image, "bbox_score": np.ones(1, np.float32)}
        poses = self._model.predict([{**common, "bbox": box[None]} for box in boxes])
        joints = [np.dstack([pose.keypoints, pose.keypoint_scores.clip(0, 1)]) for pose in poses]
        return np.concatenate(joints, dtype=np.float32)
