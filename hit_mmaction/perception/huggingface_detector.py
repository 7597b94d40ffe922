"""Object detectors from Hugging Face's ``transformers``, such as DETR."""

from collections.abc import Sequence
from itertools import pairwise
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_weights
from torchvision.ops import box_convert
from transformers import AutoImageProcessor, AutoModelForObjectDetection, PreTrainedConfig
from transformers.utils import logging

from hit_mmaction.errors import InputError
from hit_mmaction.files import digest
from hit_mmaction.perception.actors.features import FeatureSource, FrameFeatures
from hit_mmaction.perception.settings import PerceptionSettings, is_hugging_face
from hit_mmaction.runtime.accelerate import accelerate
from hit_mmaction.video.frames import Frame, Size, display_size

_STRIDE = 32
_MAX_ASPECT = 2.5
_FROZEN_NORM_EPSILON = 1e-5
_HINTED_PERSONS = 16


class _Network(nn.Module):
    """``[B, 3, H, W]`` normalised frames to ``[B, Q, classes]`` logits and ``[B, Q, 4]`` boxes.

    With ``with_maps``, DETR's two inner maps follow, as ``FrameFeatures`` has them.
    """

    def __init__(self, model: Any, with_maps: bool) -> None:
        super().__init__()
        self.model, self.with_maps = model, with_maps

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        if not self.with_maps:
            outputs = self.model(pixel_values=pixels)
            return outputs.logits, outputs.pred_boxes
        stages: list[Tensor] = []
        # DETR returns nothing of its backbone, which gives a map and a mask for each stage.
        with self.model.model.backbone.register_forward_hook(
            lambda _, __, pairs: stages.extend(maps for maps, _ in pairs[-2:])
        ):
            outputs = self.model(pixel_values=pixels)
        encoded = outputs.encoder_last_hidden_state.unflatten(1, stages[-1].shape[2:])
        return outputs.logits, outputs.pred_boxes, stages[0].permute(0, 2, 3, 1), encoded


class HuggingFaceDetector:
    """A detector by its name on the hub, or from a folder. No code is taken from either.

    Attributes:
        source: For a DETR, what its ``features`` come from. Other detectors have None.
    """

    def __init__(self, settings: PerceptionSettings, device: str) -> None:
        self._settings, self.device = settings, device
        self._processor, model = _load(settings.detector)
        self.class_names = dict(model.config.id2label)
        scoring = getattr(model, "class_labels_classifier", None)
        last = [*scoring.parameters()][-1] if scoring else ()
        self.scores_run_low = len(last) != len(self.class_names) + 1
        self._persons = [n for n, name in self.class_names.items() if name.lower() == "person"]
        self.source = None
        if model.config.model_type == "detr" and self._persons:
            # Any further training changes the last layer, so that stands for all the weights.
            weights = digest(model.class_labels_classifier.bias.tolist())
            self.source = FeatureSource(settings.detector, settings.short_side, weights)
        if getattr(getattr(model.config, "backbone_config", None), "backbone", "") == "resnet50":
            _fold_frozen_norms(model)
        self._network = accelerate(_Network(model, self.source is not None).to(device))
        self._latest: tuple[list[Frame], list[FrameFeatures]] = [], []

    def __call__(self, frames: Sequence[Frame], size: Size) -> list[np.ndarray]:
        images = [
            frame.rgb(self._input_size(display_size(size, frame.pixel_aspect))) for frame in frames
        ]
        logits, boxes, *maps = (part.float().cpu() for part in self._run(images))
        results = self._processor.post_process_object_detection(
            SimpleNamespace(logits=logits, pred_boxes=boxes),
            threshold=self._settings.min_score,
            target_sizes=[size[::-1]] * len(frames),
        )
        if maps:
            scores = logits.softmax(-1)[..., self._persons].sum(-1, keepdim=True)
            persons = torch.cat([box_convert(boxes, "cxcywh", "xyxy").clamp(0, 1), scores], -1)
            best = scores.argsort(dim=1, descending=True)[:, :_HINTED_PERSONS]
            features = map(FrameFeatures, *maps, persons.take_along_dim(best, 1))
            self._latest = list(frames), list(features)
        return [np.column_stack([r["boxes"], r["scores"], r["labels"]]) for r in results]

    def features(self, frames: Sequence[Frame], size: Size) -> list[FrameFeatures]:
        """A DETR's view of some frames. It costs nothing if they are those of the last call."""
        if [*map(id, frames)] != [*map(id, self._latest[0])]:
            self(frames, size)
        return self._latest[1]

    def _run(self, images: list[np.ndarray]) -> tuple[Tensor, ...]:
        pixels = self._processor(
            images=images, do_resize=False, do_pad=False, return_tensors="pt"
        ).pixel_values
        return self._network(pixels.to(self.device))

    def _input_size(self, size: Size) -> Size:
        trained = self._processor.size
        if trained.get("height"):
            return trained["width"], trained["height"]
        scale = self._settings.short_side / max(min(size), max(size) / _MAX_ASPECT) / _STRIDE
        width, height = (max(round(side * scale), 1) * _STRIDE for side in size)
        return width, height


def is_detr(name: str) -> bool:
    """Whether a detector's name or folder is that of a DETR."""
    try:
        return (
            is_hugging_face(name)
            and PreTrainedConfig.get_config_dict(name)[0].get("model_type") == "detr"
        )
    except (OSError, ValueError):
        return False


def _load(name: str) -> tuple[Any, Any]:
    verbosity = logging.get_verbosity()
    # It would print a table of the batch counts that frozen norms have no use for.
    logging.set_verbosity_error()
    try:
        processor = AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
        # A config could otherwise name an attention kernel on the hub, which is code.
        model, report = AutoModelForObjectDetection.from_pretrained(
            name, trust_remote_code=False, attn_implementation="eager", output_loading_info=True
        )
    except Exception as error:  # Network, file, format and version errors share no base class.
        raise InputError(
            f"The detector {name} cannot be loaded ({str(error).strip().partition(chr(10))[0]}).\n"
            "On a machine that is online, run `hf download NAME --local-dir FOLDER`. "
            "Then copy the folder here and give it as --detector."
        ) from error
    finally:
        logging.set_verbosity(verbosity)
    if missing := sorted(report["missing_keys"]):
        raise InputError(f"{name} lacks weights such as {missing[0]}. Give a trained detector.")
    return processor, model


def _fold_frozen_norms(model: Any) -> None:
    """In timm's ResNet, every norm is declared right after the convolution that feeds it."""
    for block in list(model.modules()):
        for (_, conv), (name, norm) in pairwise(list(block.named_children())):
            if isinstance(conv, nn.Conv2d) and "FrozenBatchNorm" in type(norm).__name__:
                statistics = (norm.running_mean, norm.running_var, _FROZEN_NORM_EPSILON)
                conv.weight, conv.bias = fuse_conv_bn_weights(
                    conv.weight, conv.bias, *statistics, norm.weight, norm.bias
                )
                setattr(block, name, nn.Identity())
