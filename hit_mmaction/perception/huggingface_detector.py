"""Object detectors from Hugging Face, such as DETR."""

import threading
from collections.abc import Sequence
from itertools import pairwise
from types import SimpleNamespace
from typing import Any
from weakref import WeakKeyDictionary, ref

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_weights

from hit_mmaction.errors import InputError
from hit_mmaction.files import digest
from hit_mmaction.perception.actors.features import FeatureSource, FrameFeatures
from hit_mmaction.perception.changed_part import ChangedPart
from hit_mmaction.perception.detr_files import DetrFiles, read_config, read_detr
from hit_mmaction.perception.settings import PerceptionSettings, is_hugging_face
from hit_mmaction.runtime.accelerate import accelerate
from hit_mmaction.runtime.calibration import drawn_pictures
from hit_mmaction.runtime.precision import uses_int8
from hit_mmaction.runtime.revisions import pinned_revision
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


class _LibraryModel:
    """Any detector, as ``transformers`` runs it.

    Attributes:
        last_bias: Of the layer that scores classes, if it is named as DETR's is.
        fixed_size: That of its frames, unless it takes any.
    """

    def __init__(self, name: str, device: str) -> None:
        self._device, (self._processor, model) = device, _load(name)
        self.class_names: dict[int, str] = dict(model.config.id2label)
        scoring = getattr(model, "class_labels_classifier", None)
        self.last_bias: list[float] = [*scoring.parameters()][-1].tolist() if scoring else []
        self.is_detr = model.config.model_type == "detr"
        size = self._processor.size
        self.fixed_size = (size["width"], size["height"]) if size.get("height") else None
        if getattr(getattr(model.config, "backbone_config", None), "backbone", "") == "resnet50":
            _fold_frozen_norms(model)
        self._network = accelerate(_Network(model, self.is_detr).to(device))

    def __call__(self, images: list[np.ndarray]) -> tuple[Tensor, ...]:
        pixels = self._processor(
            images=images, do_resize=False, do_pad=False, return_tensors="pt"
        ).pixel_values
        return self._network(pixels.to(self._device))

    def rows(self, logits: Tensor, boxes: Tensor, least: float, size: Size) -> list[np.ndarray]:
        results = self._processor.post_process_object_detection(
            SimpleNamespace(logits=logits, pred_boxes=boxes),
            threshold=least,
            target_sizes=[size[::-1]] * len(boxes),
        )
        return [np.column_stack([r["boxes"], r["scores"], r["labels"]]) for r in results]


class _PlainDetr:
    """DETR as published, on this package's own layers. It stands in for a ``_LibraryModel``."""

    is_detr, fixed_size = True, None

    def __init__(self, files: DetrFiles, device: str) -> None:
        resnet, transformer = files.resnet.to(device), files.transformer.to(device)
        self.class_names = files.class_names
        self.last_bias: list[float] = transformer.class_labels_classifier.bias.tolist()
        self._mean, self._std = files.colours.to(device)

        def pictures() -> Sequence[Tensor]:
            return drawn_pictures(4, 256).split(1)

        self._resnet = accelerate(resnet, examples=pictures)
        self._transformer = accelerate(
            transformer, examples=lambda: [self._resnet(picture)[1] for picture in pictures()]
        )

    def __call__(self, images: list[np.ndarray], *part: ChangedPart) -> tuple[Tensor, ...]:
        """Only in int8 can it be given the part of its one image that has changed."""
        pixels = torch.from_numpy(np.stack(images)).to(self._mean.device).float()
        # Rows of whole pixels vectorise, where a last axis of three values does not.
        mean, std = (values.repeat(pixels.shape[2]) for values in (self._mean, self._std))
        pixels.flatten(2).sub_(mean).div_(std)
        fine, coarse = self._resnet(pixels.permute(0, 3, 1, 2), *part)
        logits, boxes, encoded = self._transformer(coarse)
        return logits, boxes, fine.permute(0, 2, 3, 1), encoded

    def rows(self, logits: Tensor, boxes: Tensor, least: float, size: Size) -> list[np.ndarray]:
        scores, classes = logits.softmax(-1)[..., :-1].max(-1, keepdim=True)
        rows = torch.cat([_corners(boxes) * torch.tensor(size * 2), scores, classes], -1).numpy()
        return [own[own[:, 4] > least] for own in rows]


class _Latest(threading.local):
    """What each thread's last call saw. It keeps no video open."""

    frames: Sequence[ref[Frame]] = ()
    features: Sequence[FrameFeatures] = ()


class HuggingFaceDetector:
    """A detector by its name on the hub, or from a folder. No code is taken from either.

    Attributes:
        source: For a DETR, what its ``features`` come from. Other detectors have None.
    """

    def __init__(self, settings: PerceptionSettings, device: str) -> None:
        self._settings, self.device = settings, device
        self._model = model = _open(settings.detector, device)
        self.class_names = model.class_names
        self.scores_run_low = len(model.last_bias) != len(self.class_names) + 1
        self._persons = [n for n, name in self.class_names.items() if name.lower() == "person"]
        self.source = None
        if model.is_detr and self._persons:
            # Any further training changes the last layer, so that stands for all the weights.
            weights = digest(model.last_bias)
            self.source = FeatureSource(settings.detector, settings.short_side, weights)
        self._in_parts = isinstance(model, _PlainDetr) and uses_int8(torch.device(device))
        self._parts: WeakKeyDictionary[object, ChangedPart] = WeakKeyDictionary()  # by video
        self._latest = _Latest()

    def __call__(self, frames: Sequence[Frame], size: Size) -> list[np.ndarray]:
        images = [
            frame.rgb(self._input_size(display_size(size, frame.pixel_aspect))) for frame in frames
        ]
        logits, boxes, *maps = (values.float().cpu() for values in self._outputs(frames, images))
        if maps:
            scores = logits.softmax(-1)[..., self._persons].sum(-1, keepdim=True)
            persons = torch.cat([_corners(boxes).clamp(0, 1), scores], -1)
            best = scores.argsort(dim=1, descending=True)[:, :_HINTED_PERSONS]
            features = map(FrameFeatures, *maps, persons.take_along_dim(best, 1))
            self._latest.frames, self._latest.features = [*map(ref, frames)], list(features)
        return self._model.rows(logits, boxes, self._settings.min_score, size)

    def features(self, frames: Sequence[Frame], size: Size) -> list[FrameFeatures]:
        """A DETR's view of some frames. It costs nothing if they are those of the last call."""
        if [*map(id, frames)] != [id(known()) for known in self._latest.frames]:
            self(frames, size)
        return list(self._latest.features)

    def _outputs(self, frames: Sequence[Frame], images: list[np.ndarray]) -> tuple[Tensor, ...]:
        if self._in_parts and len(frames) == 1 and isinstance(frame := frames[0], Frame):
            assert isinstance(self._model, _PlainDetr)
            part = self._parts.setdefault(frame.video, ChangedPart())
            if part.find(images[0], frame.time):
                return self._model(images, part)
        return self._run(images)

    def _run(self, images: list[np.ndarray]) -> tuple[Tensor, ...]:
        return self._model(images)

    def _input_size(self, size: Size) -> Size:
        if self._model.fixed_size:
            return self._model.fixed_size
        scale = self._settings.short_side / max(min(size), max(size) / _MAX_ASPECT) / _STRIDE
        width, height = (max(round(side * scale), 1) * _STRIDE for side in size)
        return width, height


def _corners(boxes: Tensor) -> Tensor:
    """Centres and sizes to xyxy."""
    centres, sizes = boxes.split(2, -1)
    return torch.cat([centres - sizes / 2, centres + sizes / 2], -1)


def is_detr(name: str) -> bool:
    """Whether a detector's name or folder is that of a DETR."""
    try:
        return is_hugging_face(name) and read_config(name).get("model_type") == "detr"
    except (OSError, ValueError, AttributeError):
        return False


def _open(name: str, device: str) -> _PlainDetr | _LibraryModel:
    files = read_detr(name)
    return _PlainDetr(files, device) if files else _LibraryModel(name, device)


def _load(name: str) -> tuple[Any, Any]:
    from transformers import AutoImageProcessor, AutoModelForObjectDetection
    from transformers.utils import logging

    source: dict[str, Any] = dict(revision=pinned_revision(name), trust_remote_code=False)
    verbosity = logging.get_verbosity()
    # It would print a table of the batch counts that frozen norms have no use for.
    logging.set_verbosity_error()
    try:
        processor = AutoImageProcessor.from_pretrained(name, **source)
        # A config could otherwise name an attention kernel on the hub, which is code.
        model, report = AutoModelForObjectDetection.from_pretrained(
            name, **source, attn_implementation="eager", output_loading_info=True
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
