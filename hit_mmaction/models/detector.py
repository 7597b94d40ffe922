"""MMAction2's spatio-temporal detector, on the fast path."""

import json
import threading
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from functools import cache, partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from mmengine.config import ConfigDict
from mmengine.model import BaseModel
from mmengine.registry import MODELS
from mmengine.structures import BaseDataElement
from torch import Tensor

from hit_mmaction.models.features.close_ups import CloseUps
from hit_mmaction.models.features.feature_cache import FeatureCache, Shape
from hit_mmaction.models.features.recent_passes import RecentPasses
from hit_mmaction.models.features.regions import Pass, Regions
from hit_mmaction.models.preprocessor import ClipPreprocessor
from hit_mmaction.models.roi_head import PooledClip, as_pathways, scenes_of
from hit_mmaction.runtime.accelerate import Network, accelerate, channels_last
from hit_mmaction.runtime.calibration import Examples
from hit_mmaction.runtime.precision import fast_dtype, uses_int8
from hit_mmaction.structures.scene import Scene
from hit_mmaction.video.clip import Clip

_SETTING_UP = threading.Lock()  # Cameras share a model, and each copy of a backbone is large.


@MODELS.register_module()
class HITDetector(BaseModel):
    """As ``FastRCNN``, for clips of any length and size, each of which serves many keyframes.

    It does not extend that class, as importing MMDetection takes longer than a short video does.

    Args:
        backbone: Its config.
        roi_head: A config of ``HITRoIHead``.
        data_preprocessor: Its ``mean`` and ``std`` are used.
        frozen: Train only the head. The RoI features of clips that come undecoded are then cached.
        close_ups: Options of ``CloseUps``, to run the backbone on a crop around each person.
        fast: Run the backbone with folded norms, and in the layout and precision that suit the
            hardware. False gives plain float32.
        init_cfg: ``dict(type="Pretrained", checkpoint=...)`` must fill the whole backbone.
        train_cfg: Unused.
        test_cfg: Unused.
    """

    def __init__(
        self,
        backbone: Mapping[str, Any],
        roi_head: Mapping[str, Any],
        data_preprocessor: Mapping[str, Any],
        *,
        frozen: bool = False,
        close_ups: Mapping[str, Any] | None = None,
        fast: bool = True,
        init_cfg: Mapping[str, Any] | None = None,
        train_cfg: object = None,
        test_cfg: object = None,
    ) -> None:
        colours = {name: data_preprocessor[name] for name in ("mean", "std")}
        super().__init__(data_preprocessor=ClipPreprocessor(**colours))
        self.backbone = MODELS.build(ConfigDict(backbone))
        self.roi_head = MODELS.build(ConfigDict(roi_head))
        self.frozen, self.fast = frozen, fast
        self.close_ups = None if close_ups is None else CloseUps(**close_ups)
        self._pretrained = init_cfg["checkpoint"] if init_cfg else None
        # Where the weights came from does not matter to the cache, which hashes the weights.
        network = {name: value for name, value in backbone.items() if name != "pretrained"}
        settings = (network, colours, self.roi_head.featmap_stride)
        self._settings = json.dumps(settings, sort_keys=True, default=repr)
        self._weights_seen: object = None
        self._accelerated: Network | None = None
        self._cache: FeatureCache | None = None
        if frozen:
            # Features may be asked for before `train` is ever called, and norms must not learn.
            self.backbone.requires_grad_(False).train(False)
            self.roi_head.memory_fades = False
        elif fast:
            from mmcv.cnn import ConvModule

            for weights in self.backbone.parameters():
                weights.data = channels_last(weights.data)
            for block in self.backbone.modules():
                if isinstance(block, ConvModule) and block.with_norm:
                    block.turn_on_efficient_conv_bn_eval()

    def init_weights(self) -> None:
        """Fill the backbone. The head's parts set their own weights when they are built."""
        if self._pretrained:
            from hit_mmaction.models.backbones.weights import load_backbone  # It needs MMAction2.

            load_backbone(self.backbone, self._pretrained)
        elif hasattr(self.backbone, "init_weights"):
            self.backbone.init_weights()

    def train(self, mode: bool = True) -> "HITDetector":
        super().train(mode)
        if self.frozen:
            self.backbone.train(False)
        return self

    def forward(
        self, inputs: Any, data_samples: Sequence[BaseDataElement], mode: str = "predict"
    ) -> Any:
        return dict(loss=self.loss, predict=self.predict)[mode](inputs, data_samples)

    def loss(
        self, inputs: Sequence[Clip | Tensor], data_samples: Sequence[BaseDataElement]
    ) -> dict:
        return self.roi_head.pooled_loss(self.pool(inputs, data_samples))

    def predict(
        self, inputs: Sequence[Clip | Tensor], data_samples: Sequence[BaseDataElement]
    ) -> Sequence[BaseDataElement]:
        results = self.roi_head.pooled_predict(self.pool(inputs, data_samples), data_samples)
        for sample, result in zip(data_samples, results, strict=True):
            sample.pred_instances = result
        return data_samples

    def pool(
        self, inputs: Sequence[Clip | Tensor], data_samples: Sequence[BaseDataElement]
    ) -> list[PooledClip]:
        """Run the backbone once on each clip, and pool all its scenes' boxes.

        Args:
            inputs: ``[3, T, H, W]`` RGB bytes, or clips that are yet to be decoded.
            data_samples: Each with ``scenes`` in the pixels of its clip. With close-ups, one that
                also has its video's ``recent_passes`` may be pooled from those.
        """
        regions = [self._regions(scenes_of(sample)) for sample in data_samples]
        if self._learning:
            self._weights_seen = None  # A fused optimiser changes weights without a trace.
        else:
            self._notice_new_weights()
        device = self.data_preprocessor.scale.device
        features: dict[int, Tensor] = {}
        pending = {}
        for index, (clip, boxes) in enumerate(zip(inputs, regions, strict=True)):
            if not self._learning and not len(boxes):
                features[index] = torch.zeros(0, self.roi_head.in_channels, device=device)
            elif self.frozen and isinstance(clip, Clip):
                # Runs with and without --amp share the cache.
                with torch.autocast(device.type, enabled=False):
                    features[index] = self._cached(clip, boxes).to(device, non_blocking=True)
            elif self._reuses_passes and (recent := data_samples[index].get("recent_passes")):
                features[index] = self._reusing(_pixels(clip), boxes, recent)
            else:
                pending[index] = (clip, boxes)
        features.update(zip(pending, self._features(list(pending.values())), strict=True))
        if self.frozen:  # Fresh features are rounded as cached ones are.
            features = {index: rows.half() for index, rows in features.items()}
        return [self.roi_head.attach(boxes, features[index]) for index, boxes in enumerate(regions)]

    def uncached_passes(self, clip: Clip, sample: BaseDataElement) -> int:
        """How many times ``pool`` would run a frozen backbone for this clip."""
        if not len(regions := self._regions(scenes_of(sample))):
            return 0
        self._notice_new_weights()
        has, source = self._cache_for(clip, regions).has, clip.identity().encode()
        return sum(not has(source + part.identity()) for part in regions.passes())

    def _regions(self, scenes: Mapping[str, Scene]) -> Regions:
        if self.training and self.close_ups:
            scenes = {name: self.close_ups.for_training(scene) for name, scene in scenes.items()}
        return Regions(scenes, self.close_ups)

    @property
    def _learning(self) -> bool:
        return self.training and not self.frozen

    @property
    def _reuses_passes(self) -> bool:
        """A GPU gains more from running a stretch's close-ups in one batch."""
        on_cpu = self.data_preprocessor.scale.device.type == "cpu"
        return bool(self.close_ups) and on_cpu and not self.training

    @property
    def _int8_examples(self) -> Examples | None:
        return getattr(self.backbone, "int8_examples", None)

    def _features(self, clips: Sequence[tuple[Clip | Tensor, Regions]]) -> list[Tensor]:
        """Each clip's ``[N, C]`` features. Passes of the same shape share a batch."""
        # On a CPU a batch is no faster, and its rounding would depend on the batch.
        batched = self._learning or self.data_preprocessor.scale.device.type != "cpu"
        batches: dict[object, list[tuple[int, int, Tensor, Pass]]] = {}
        for index, (clip, regions) in enumerate(clips):
            pixels = _pixels(clip)
            for number, part in enumerate(regions.passes()):
                seen = _cropped(pixels, part)
                key = seen.shape if batched else (index, number)
                batches.setdefault(key, []).append((index, number, seen, part))
        parts: list[dict[int, Tensor]] = [{} for _ in clips]
        for batch in batches.values():
            outputs = self._run_backbone([seen for _, _, seen, _ in batch])
            for (index, number, _, part), *pathways in zip(batch, *outputs, strict=True):
                parts[index][number] = self.roi_head.extract(pathways, part)
        return [torch.cat([done[number] for number in sorted(done)]) for done in parts]

    def _reusing(self, pixels: Tensor, regions: Regions, recent: RecentPasses) -> Tensor:
        features = []
        for part in regions.passes():
            pathways = recent.maps(pixels, part.crop, partial(self._pathways, pixels, part))
            features.append(self.roi_head.extract(pathways, part))
        return torch.cat(features)

    def _pathways(self, pixels: Tensor, part: Pass) -> list[Tensor]:
        return [maps[0] for maps in self._run_backbone([_cropped(pixels, part)])]

    def _run_backbone(self, clips: Sequence[Tensor]) -> tuple[Tensor, ...]:
        batch = self.data_preprocessor.normalise(clips)
        if not self.fast:
            outputs = self.backbone(batch.contiguous())
        elif self._learning:
            dtype = fast_dtype(batch.device, training=True)
            half = dtype != torch.float32
            with torch.autocast(batch.device.type, dtype) if half else nullcontext():
                outputs = self.backbone(batch)
        else:
            with torch.autocast(batch.device.type, enabled=False):
                with _SETTING_UP:
                    self._accelerated = run = self._accelerated or accelerate(
                        self.backbone, batch.device, self._int8_examples
                    )
                outputs = run(batch)
        return as_pathways(outputs)

    def _cache_for(self, clip: Clip, regions: Regions) -> FeatureCache:
        if self._cache is None:
            device = self.data_preprocessor.scale.device
            precision = "int8" if self._int8_examples and uses_int8(device) else fast_dtype(device)
            settings = f"{self._settings} {precision if self.fast else None}"
            shape = (len(clip.frames), *map(int, next(regions.passes()).size))
            self._cache = FeatureCache(self.backbone, settings, self._probe, shape)
        return self._cache

    def _cached(self, clip: Clip, regions: Regions) -> Tensor:
        source, pixels = clip.identity().encode(), cache(lambda: _pixels(clip))

        def compute(part: Pass) -> Tensor:
            return self.roi_head.extract(self._pathways(pixels(), part), part)

        get = self._cache_for(clip, regions).get
        return torch.cat(
            [get(source + part.identity(), partial(compute, part)) for part in regions.passes()]
        )

    @torch.no_grad()
    def _probe(self, shape: Shape) -> Tensor:
        """Float32 features of a made-up clip that is cropped, scaled, mirrored and pooled."""
        length, width, height = shape
        noise = np.random.default_rng(0).integers(256, size=(3, length, 24, 32), dtype=np.uint8)
        boxes = np.array([[0, 0, 1, 1], [0.1, 0.3, 0.45, 0.9], [0.7, 0.1, 0.8, 0.2]], np.float32)
        boxes *= (width, height) * 2
        windows = np.array([[0, 1], [0.3, 0.6]], np.float32)
        part = Pass(np.array([29, 1, 2, 22]), (width, height), boxes, np.array([1, 2]), windows)
        batch = self.data_preprocessor.normalise([_cropped(torch.from_numpy(noise), part)])
        outputs = as_pathways(self.backbone(batch.contiguous()))
        return self.roi_head.extract([maps[0] for maps in outputs], part)

    def _notice_new_weights(self) -> None:
        """Drop what was derived from the backbone if it has since been trained, loaded or moved."""
        tensors = (
            tensor
            for module in self.backbone.modules()
            for tensor in (*module._parameters.values(), *module._buffers.values())
            if tensor is not None
        )
        seen = [(tensor.data_ptr(), tensor._version) for tensor in tensors]
        if seen != self._weights_seen:
            self._weights_seen, self._accelerated, self._cache = seen, None, None


def _pixels(clip: Clip | Tensor) -> Tensor:
    return torch.from_numpy(clip.read()).movedim(3, 0) if isinstance(clip, Clip) else clip


def _cropped(clip: Tensor, part: Pass) -> Tensor:
    left, top, right, bottom = part.crop.tolist()
    if left > right:
        return _cropped(clip, part._replace(crop=part.crop[[2, 1, 0, 3]])).flip(-1)
    clip = clip[..., top:bottom, left:right]
    if (right - left, bottom - top) == part.size:
        return clip
    # Only the CPU resizes bytes, and in this layout it has a fast path.
    frames = clip.cpu().transpose(0, 1).contiguous(memory_format=torch.channels_last)
    return F.interpolate(frames, part.size[::-1], mode="bilinear", antialias=True).transpose(0, 1)
