"""The folder that ``hit export`` writes, and a detector that runs it."""

import json
from pathlib import Path
from typing import Any

import msgspec
import torch
from torch import Tensor, nn

from hit_mmaction.errors import InputError, newer_format
from hit_mmaction.files import fingerprint
from hit_mmaction.models.batching import HeadInputs
from hit_mmaction.models.detector import HITDetector
from hit_mmaction.models.roi_head import HITRoIHead
from hit_mmaction.runtime.graph import Graph, join_items
from hit_mmaction.runtime.precision import fast_dtype
from hit_mmaction.structures.model_card import META_KEY, ModelCard

VERSION = 4  # 2 added the head's optional input `movement`, 3 its second output, and 4 `trails`.
CARD, BACKBONE, HEAD = "card.json", "backbone.onnx", "head.onnx"
INT8_BACKBONE, INT8_WEIGHTS = "backbone_int8.xml", "backbone_int8.bin"
CLIPS = "clips"  # the backbone's input

# Those of the head's options that matter outside its graph.
_HEAD_OPTIONS = (
    *("in_channels", "num_classes", "featmap_stride"),
    *("memory_reach", "memory_persons", "movement_reach", "edge_aware", "posture", "trail_reach"),
)


class ExportCard(ModelCard, kw_only=True):
    """A model card, with what the graphs do not say of themselves.

    Attributes:
        export_version: Of the folder's layout, and of the graphs' inputs and outputs.
        remembers: Whether the head uses its memory.
        int8: Whether there is a quantised backbone, which then runs.
    """

    export_version: int
    remembers: bool
    int8: bool


class GraphBackbone(nn.Module):
    """``[batch, 3, T, H, W]`` to the exported backbone's pathways."""

    def __init__(self, path: Path, dtype: torch.dtype) -> None:
        super().__init__()
        self._graph = Graph(path, dtype)

    def forward(self, clips: Tensor) -> tuple[Tensor, ...]:
        return join_items([self._graph({CLIPS: clip}) for clip in clips.split(1)])


class GraphHead(HITRoIHead):
    """Pools, remembers and scores as ``HITRoIHead`` does, around the exported ``forward``."""

    def __init__(self, path: Path, remembers: bool, **options: Any) -> None:
        super().__init__(streams=(), **options)
        self.remembers = remembers
        self._graph = Graph(path)

    def forward(self, inputs: HeadInputs, *, past_only: bool = False) -> Tensor:
        return self._outputs(inputs, past_only)[0]

    def probabilities(self, inputs: HeadInputs, *, past_only: bool = False) -> Tensor:
        logits, *probabilities = self._outputs(inputs, past_only)
        return probabilities[0] if probabilities else self.classifier.probabilities(logits)

    def _outputs(self, inputs: HeadInputs, past_only: bool) -> tuple[Tensor, ...]:
        # Steps must fit in 32 bits. Gaps beyond the memory's reach are all alike, so they shrink.
        given = torch.cat([inputs.person_step, inputs.memory_step])
        distinct, places = given.unique(return_inverse=True)
        steps = distinct.diff(prepend=distinct[:1]).clamp(max=self.memory_reach + 1).cumsum(0)
        person_step, memory_step = steps[places].tensor_split([len(inputs.persons)])
        inputs = inputs._replace(person_step=person_step, memory_step=memory_step)
        return self._graph({**inputs._asdict(), "past_only": torch.tensor(past_only)})


class ExportedDetector(HITDetector):
    """A ``HITDetector`` that can only predict, and only on the CPU."""

    def __init__(self, folder: Path, card: ExportCard, *, fast: bool) -> None:
        model, head = card.model, card.model["roi_head"]
        path = folder / (INT8_BACKBONE if card.int8 and fast else BACKBONE)
        dtype = fast_dtype(torch.device("cpu")) if fast else torch.float32
        # Before version 3 the graph gave only logits, which were always ActionClassifier's.
        classifier = (head.get("classifier") or {}) if card.export_version < 3 else {}
        # Only numbers are taken from the card: it cannot name a class to build.
        super().__init__(
            backbone=dict(type=GraphBackbone, path=path, dtype=dtype),
            roi_head=dict(
                {name: head[name] for name in _HEAD_OPTIONS if name in head},
                type=GraphHead,
                path=folder / HEAD,
                remembers=card.remembers,
                classifier=dict(classifier, type="ActionClassifier", hidden_channels=1),
            ),
            data_preprocessor=model["data_preprocessor"],
            frozen=model.get("frozen", False),
            close_ups=model.get("close_ups"),
            fast=False,  # The graph needs no accelerating.
        )
        self._settings += repr(fingerprint(folder))  # Cached features follow the graphs' weights.


def load_exported(folder: str | Path, *, fast: bool = True) -> tuple[HITDetector, ModelCard]:
    """Load what ``hit export`` wrote, in evaluation mode.

    Args:
        folder: With a card and graphs.
        fast: Run the backbone in int8 if it was exported so, and otherwise in the precision that
            suits the CPU. False gives plain float32.
    """
    folder = Path(folder)
    if not (folder / CARD).is_file():
        raise InputError(f"{folder} has no {CARD}. Give a checkpoint, or what `hit export` wrote.")
    try:
        card = _read_card(folder / CARD)
        detector = ExportedDetector(folder, card, fast=fast)
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, AttributeError, RuntimeError) as error:
        raise InputError(f"{folder / CARD} is damaged. Export the model again.") from error
    detector.eval()
    return detector, card


def _read_card(path: Path) -> ExportCard:
    stored = json.loads(path.read_text("utf-8-sig"))
    if (version := stored["export_version"]) > VERSION:
        raise newer_format(path, version, VERSION)
    ModelCard.of({"meta": {META_KEY: stored}}, str(path))  # It refuses a newer model card.
    return msgspec.convert(stored, ExportCard)
