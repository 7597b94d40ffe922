"""Objects and poses for MMAction2's own AVA pipelines."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from mmcv.transforms import BaseTransform
from mmengine.dataset import Compose
from mmengine.registry import TRANSFORMS

from hit_mmaction.datasets.scenes import EntityRules, FrameTruth
from hit_mmaction.errors import InputError
from hit_mmaction.perception.entity_files import EntityFiles
from hit_mmaction.structures.view import View

# MMAction2 moves `keypoint` with each resize, crop and flip, so two points reveal what was done.
# Their fractions keep them off x = 0, which its flip takes for a missing joint.
_PROBE = np.array([[0.37, 0.37], [1000.37, 1000.37]])


@TRANSFORMS.register_module()
class WithEntities(BaseTransform):
    """Run a stock pipeline on a sample of ``AVADataset``, and add the ``scenes`` that HIT needs.

    Args:
        transforms: The whole pipeline, down to its ``PackActionInputs``.
        detections: COCO JSON of objects, and of persons if the data set has no proposals.
        keypoints: COCO JSON of poses. None does without poses and hands.
        entities: Options of ``EntityRules``.
    """

    def __init__(
        self,
        transforms: Sequence[Any],
        detections: str,
        keypoints: str | None,
        entities: Mapping[str, Any] | None = None,
    ) -> None:
        self.prepare, self.pack = Compose(transforms[:-1]), Compose(transforms[-1:])
        self.files, self.detections = EntityFiles(detections, keypoints), detections
        self.rules = EntityRules(**{"bystanders": False, **(entities or {})})

    def transform(self, results: dict) -> dict:
        video, second = results["video_id"], results["timestamp"]
        frame = results["fps"] * (second - results["timestamp_start"])
        size = self.files.size(video)
        if not self.files.covered(video, np.array(frame)):
            raise InputError(
                f"{self.detections} lacks frame {frame} of {video}: run `hit prepare`."
            )
        found = self.files.frame(video, frame)
        to_pixels = np.array(size * 2, np.float32)
        if (proposals := results.get("proposals")) is not None:
            scores = results.get("scores", np.ones(len(proposals)))
            persons = np.column_stack([proposals * to_pixels, scores]).astype(np.float32)
            # For a keyframe with no proposal, AVADataset makes up a box of integers.
            found = found.with_persons(persons[: 0 if proposals.dtype.kind == "i" else None])
        # Column 0 is MMAction2's background class.
        truth = FrameTruth(results["gt_bboxes"] * to_pixels, results["gt_labels"][:, 1:] > 0)

        results = self.prepare({**results, "keypoint": _PROBE[None, None].copy()})
        first, last = results.pop("keypoint")[0, 0]
        scale = (last - first) / (_PROBE[1] - _PROBE[0])
        decoded = np.divide(results["original_shape"][::-1], size)
        view = View(
            tuple(results["img_shape"][::-1]),
            tuple(scale * decoded),
            tuple(first - scale * _PROBE[0]),
        )
        packed = self.pack(results)
        packed["data_samples"].set_metainfo(dict(source_size=size, part_of_video=True))
        packed["data_samples"].scenes = {
            source: self.rules.scene(
                video,
                size=size,
                frames=np.array([second]),
                steps=np.array([second]),
                windows=np.array([[0, 1]], np.float32),
                entities=[found],
                num_classes=truth.targets.shape[1],
                truths=[truth],
                source=source,
            ).seen_through(view)
            for source in ("labelled", "detected")
        }
        return packed
