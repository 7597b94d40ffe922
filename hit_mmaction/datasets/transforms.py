"""Transforms for a ``StretchDataset``. They change the plan, from which pixels are made once."""

from dataclasses import replace

import cv2
import numpy as np
import torch
from mmaction.structures import ActionDataSample
from mmcv.transforms import BaseTransform
from mmengine.registry import TRANSFORMS

from hit_mmaction.structures.scene import TEST_MARGINS
from hit_mmaction.structures.view import View


@TRANSFORMS.register_module()
class RandomView(BaseTransform):
    """Zoom in, crop back to the same size, and flip. Every entity follows.

    Args:
        max_zoom: The largest enlargement; 1 for no crop.
        flip_ratio: The probability of a horizontal flip, for a data set with ``mirror=True``.
    """

    def __init__(self, max_zoom: float = 1.0, flip_ratio: float = 0.5) -> None:
        self.max_zoom, self.flip_ratio = max_zoom, flip_ratio

    def transform(self, results: dict) -> dict:
        clip = results["clip"]
        size = clip.view.size
        zoom = np.random.uniform(1, self.max_zoom)
        width, height = round(size[0] * zoom), round(size[1] * zoom)
        left, top = np.random.randint([width - size[0] + 1, height - size[1] + 1]).tolist()
        view = View.resizing(clip.source_size, (width, height)).cropped(left, top, size)
        if np.random.random() < self.flip_ratio and results["mirror"]:
            view = view.flipped()
        return {**results, "clip": replace(clip, view=view)}


@TRANSFORMS.register_module()
class JitterPersons(BaseTransform):
    """Move each side of each pooled person box outward at random, or inward by half as much.

    Args:
        width: The most, as a fraction of the box's width.
        height: Likewise.
    """

    def __init__(self, width: float = 0.2, height: float = 0.1) -> None:
        self.limits = np.array([width, height] * 2)

    def transform(self, results: dict) -> dict:
        margins = {
            source: np.random.uniform(-self.limits / 2, self.limits, (len(scene.persons), 4))
            for source, scene in results["scenes"].items()
        }
        return {**results, "margins": margins}


@TRANSFORMS.register_module()
class DecodeStretch(BaseTransform):
    """Make ``imgs``, which colour transforms, MMAction2's too, can then change.

    Leave it out for a frozen backbone, which then decodes only what is not in its cache.
    """

    def transform(self, results: dict) -> dict:
        return {**results, "imgs": results["clip"].read()}


@TRANSFORMS.register_module()
class JitterColours(BaseTransform):
    """Change a stretch's brightness, contrast and saturation, in one pass over its bytes.

    Args:
        strength: Each is multiplied by up to so much more or less than 1.
    """

    def __init__(self, strength: float = 0.1) -> None:
        self.strength = strength

    def transform(self, results: dict) -> dict:
        brightness, contrast, saturation = 1 + np.random.uniform(-self.strength, self.strength, 3)
        mix = saturation * np.eye(3) + (1 - saturation) * np.array([0.299, 0.587, 0.114])
        matrix = brightness * np.column_stack([contrast * mix, np.full(3, 128 * (1 - contrast))])
        frames = np.asarray(results["imgs"])
        changed = cv2.transform(frames.reshape(-1, *frames.shape[2:]), matrix)
        return {**results, "imgs": changed.reshape(frames.shape)}


@TRANSFORMS.register_module()
class PackStretch(BaseTransform):
    """Give ``[3, T, H, W]`` bytes, or the undecoded clip, and a sample with its ``scenes``."""

    def transform(self, results: dict) -> dict:
        inputs = clip = results["clip"]
        if "imgs" in results:
            inputs = torch.from_numpy(np.asarray(results["imgs"])).permute(3, 0, 1, 2)
        margins = results.get("margins", {})
        sample = ActionDataSample(
            scenes={
                source: scene.seen_through(clip.view, margins.get(source, TEST_MARGINS))
                for source, scene in results["scenes"].items()
            },
            metainfo=dict(
                video_id=results["video_id"],
                source_size=clip.source_size,
                part_of_video=results["part_of_video"],
            ),
        )
        return dict(inputs=inputs, data_samples=sample)
