"""Writing a detector as ONNX graphs and a card."""

import copy
import json
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from hit_mmaction.errors import InputError
from hit_mmaction.export.differences import Differences, differences, roi_features
from hit_mmaction.export.samples import SampleClips, sample_head_inputs
from hit_mmaction.files import atomic_folder
from hit_mmaction.models import exported
from hit_mmaction.models.batching import HeadInputs
from hit_mmaction.models.detector import HITDetector
from hit_mmaction.models.roi_head import HITRoIHead
from hit_mmaction.perception.actors import head as actor_head
from hit_mmaction.runtime.accelerate import fold_norms
from hit_mmaction.runtime.conversion import write_onnx
from hit_mmaction.runtime.graph import TOLERANCE
from hit_mmaction.runtime.precision import fast_dtype
from hit_mmaction.runtime.quantisation import import_nncf, write_int8
from hit_mmaction.structures.model_card import ModelCard
from hit_mmaction.video.reader import VideoReader
from hit_mmaction.video.sampling import Sampling

_FILES = (
    exported.CARD,
    exported.BACKBONE,
    exported.HEAD,
    exported.INT8_BACKBONE,
    exported.INT8_WEIGHTS,
    actor_head.FILE_NAME,
)
_INT8_CLIPS = 16  # for calibration, from all its videos together
# What the first axis of each of the head's inputs counts.
_ROWS = dict(zip(HeadInputs._fields, "PPPPPOOHHRRPP", strict=True))


class _FlatHead(nn.Module):
    def __init__(self, head: HITRoIHead, names: Sequence[str]) -> None:
        super().__init__()
        self.head, self.names = head, names

    def forward(self, *tensors: Tensor) -> tuple[Tensor, Tensor]:
        columns = dict(zip(self.names, tensors, strict=True))
        past_only = columns.pop("past_only")
        inputs = HeadInputs(**columns)
        # Runtimes get reductions over no rows wrong, so each kind gains a row that nobody sees.
        unseen = -self.head.memory_reach - 1
        padded = {
            name: torch.cat([rows, rows.new_full((1, *rows.shape[1:]), unseen)])
            for name, rows in inputs._asdict().items()
            if _ROWS[name] != "P"
        }
        logits = self.head(inputs._replace(**padded), past_only=past_only.long())
        return logits, self.head.classifier.probabilities(logits)


def export(
    detector: HITDetector,
    card: ModelCard,
    out: Path,
    *,
    actors: actor_head.ActorHead | None = None,
    check: Sequence[Path] = (),
    int8: Sequence[Path] = (),
) -> dict[str, Differences]:
    """Write the folder ``out``, which appears only if its graphs agree with torch.

    Args:
        detector: On the CPU, in evaluation mode.
        card: Its card.
        out: New, empty, or an earlier export.
        actors: The actor head that the card names.
        check: Videos to compare on. With none, noise is used.
        int8: Videos to calibrate a quantised backbone on.

    Returns:
        By number format, the differences from torch's float32. The last is the one that runs.
    """
    names = {path.name for path in out.iterdir()} if out.is_dir() else set()
    if out.is_file() or (names and not {exported.CARD, exported.HEAD} <= names):
        raise InputError(f"{out} holds something other than an export. Choose a new folder.")
    if int8:
        import_nncf()
    for video in (*check, *int8):  # A wrong path should not wait for the conversion.
        VideoReader(video).close()
    sampling = Sampling(**card.sampling)
    own = dict(export_version=exported.VERSION, remembers=detector.roi_head.remembers)
    stored = exported.ExportCard(**card.to_dict(), **own, int8=bool(int8))
    with atomic_folder(out, replaces=_FILES) as folder:
        (folder / exported.CARD).write_text(json.dumps(stored.to_dict(), indent=2), "utf-8")
        if actors:
            actors.save(folder / actor_head.FILE_NAME)
        _write_backbone(detector, sampling, folder / exported.BACKBONE)
        _write_head(detector.roi_head, folder / exported.HEAD)
        if int8:
            clips = SampleClips(detector, sampling, int8, _INT8_CLIPS)
            write_int8(folder / exported.BACKBONE, clips, folder / exported.INT8_BACKBONE)
        # Noise is no test of ranges that were calibrated on video.
        videos = check or int8[:1]
        clips = SampleClips(detector, sampling, videos, 2 * max(len(videos), 1))
        return _check(detector, folder, clips, int8=bool(int8))


def _write_backbone(detector: HITDetector, sampling: Sampling, path: Path) -> None:
    backbone = copy.deepcopy(detector.backbone)
    fold_norms(backbone)
    axes = {} if sampling.pass_len else {2: "T"}
    if not detector.close_ups:
        axes.update({3: "H", 4: "W"})
    (clip,) = SampleClips(detector, sampling, (), 1)
    write_onnx(backbone, {exported.CLIPS: clip}, {exported.CLIPS: axes}, path)


def _write_head(head: HITRoIHead, path: Path) -> None:
    inputs = sample_head_inputs(torch.ones(1, head.in_channels), (5, 6, 7, 9), head)
    examples = {**inputs._asdict(), "past_only": torch.tensor(False)}
    if not head.movement_reach:
        del examples["movement"]
    if head.trail_reach is None:
        del examples["trails"]
    axes = {name: {0: rows} for name, rows in _ROWS.items()}
    write_onnx(_FlatHead(head, [*examples]), examples, axes, path)


def _check(
    detector: HITDetector, folder: Path, clips: SampleClips, *, int8: bool
) -> dict[str, Differences]:
    expected = roi_features(detector, clips)

    def compare(*, fast: bool) -> Differences:
        graphs, _ = exported.load_exported(folder, fast=fast)
        return differences(detector, expected, graphs, roi_features(graphs, clips))

    try:
        plain = compare(fast=False)
    except RuntimeError as error:
        raise InputError("This model's graphs cannot be run. Use its checkpoint.") from error
    if not (plain.features <= TOLERANCE and plain.head <= TOLERANCE):
        raise InputError(
            f"This model's graphs differ from torch, by {plain.features:.1e} in the backbone and "
            f"{plain.head:.1e} in the head, so nothing was written. Use its checkpoint."
        )
    fast = "int8" if int8 else str(fast_dtype(torch.device("cpu"))).removeprefix("torch.")
    return {"float32": plain} | ({} if fast == "float32" else {fast: compare(fast=True)})
