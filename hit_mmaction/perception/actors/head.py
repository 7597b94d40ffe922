"""The actor head: all that is learnt from a data set's labels, and its stored form."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from hit_mmaction.errors import InputError, newer_format
from hit_mmaction.files import atomic_path, digest
from hit_mmaction.perception.actors.features import (
    FeatureSource,
    FrameFeatures,
    Projection,
    Scenes,
)
from hit_mmaction.perception.actors.merging import (
    ALIEN,
    Calibration,
    Candidates,
    Merged,
    find_candidates,
    merge,
)
from hit_mmaction.perception.actors.network import ActorMaps, ActorNetwork
from hit_mmaction.runtime.checkpoint_file import read_checkpoint
from hit_mmaction.structures.model_card import ACTORS_KEY

VERSION = 2
FILE_NAME = "actors.safetensors"  # in a data set's folder and in an export
_HEADER = "header"

_Channels = Annotated[int, msgspec.Meta(ge=1, le=8192)]


class _Versioned(msgspec.Struct):
    version: int


class HeadCard(msgspec.Struct, kw_only=True):
    """What an ``ActorHead`` holds besides its weights.

    Attributes:
        version: Of this format, and of the weights' names and meaning.
        source: The DETR whose features it reads.
        channels: Of that DETR's fine and coarse maps.
        num_folds: How many networks there are. Each was trained without one fold of the videos.
        folds: By each training video's ``video_key``, the network that never saw it, if one
            did not.
        calibration: What its scores mean.
        novelty: The distance from the training scenes up to which a scene is familiar. The second
            value is unused, and stays so that stored heads keep their digests.
    """

    version: int = VERSION
    source: FeatureSource
    channels: tuple[_Channels, _Channels]
    num_folds: Annotated[int, msgspec.Meta(ge=1, le=16)]
    folds: dict[str, int | None] = {}
    calibration: Calibration = Calibration((0,) * 6, (0,) * 6, 0.5, 0.0)
    novelty: tuple[float, float] = (1.0, ALIEN)


class ActorHead(nn.Module):
    """Finds actors in DETR's features, and draws their boxes as the labels do. It runs on the CPU.

    Its methods take features after ``projection``. With a ``fold`` only that network speaks,
    and otherwise the mean of all.
    """

    def __init__(self, card: HeadCard) -> None:
        super().__init__()
        self.card = card
        self.projection = Projection(*card.channels)
        self.networks = nn.ModuleList(ActorNetwork(card.version > 1) for _ in range(card.num_folds))
        self.scenes = nn.ModuleList(Scenes() for _ in range(card.num_folds))

    def forward(self, frame: FrameFeatures, persons: np.ndarray, fold: int | None = None) -> Merged:
        """Merge its actors with a detector's ``[P, 5]`` persons, in fractions of the frame."""
        strangeness = self.novelty(frame, fold) / self.card.novelty[0]
        return merge(self.candidates(frame, persons, fold), self.card.calibration, strangeness)

    @torch.no_grad()
    def candidates(self, frame: FrameFeatures, persons: np.ndarray, fold: int | None) -> Candidates:
        """Everybody whom it or the detector sees."""
        fine, coarse, motion = (
            maps[None].float().permute(0, 3, 1, 2) for maps in (*frame[:2], frame.motion)
        )
        networks = _of(self.networks, fold)
        each = [network(fine, coarse, frame.persons[None], motion) for network in networks]
        actor, acting, boxes = (torch.cat(part) for part in zip(*each, strict=True))
        # A network that sees nobody in a cell has no box to offer there.
        boxes = (boxes * actor.softmax(0)[..., None]).sum(0)
        actor, acting = (logits.sigmoid().mean(0).logit() for logits in (actor, acting))
        return find_candidates(ActorMaps(actor, acting, boxes), persons)

    def novelty(self, frame: FrameFeatures, fold: int | None) -> float:
        """How far a frame is from the scenes that it was trained on."""
        return float(np.mean([scenes(frame) for scenes in _of(self.scenes, fold)]))

    @property
    def digest(self) -> str:
        """A name for exactly this head."""
        return hashlib.sha256(safetensors.torch.save(self.to_tensors())).hexdigest()[:24]

    def to_tensors(self) -> dict[str, Tensor]:
        """Its weights, and its card as the bytes of JSON."""
        header = torch.frombuffer(bytearray(msgspec.json.encode(self.card)), dtype=torch.uint8)
        weights = {name: values.contiguous() for name, values in self.state_dict().items()}
        return {_HEADER: header, **weights}

    def save(self, path: Path) -> None:
        with atomic_path(path) as partial:
            partial.write_bytes(safetensors.torch.save(self.to_tensors()))

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Tensor], source: str | Path) -> "ActorHead":
        """Check and read what ``to_tensors`` gave. ``source`` names it in errors."""
        try:
            header = tensors[_HEADER].numpy().tobytes()
            if (version := msgspec.json.decode(header, type=_Versioned).version) <= VERSION:
                with torch.random.fork_rng([]):
                    head = cls(msgspec.json.decode(header, type=HeadCard))
                head.load_state_dict({name: tensors[name] for name in tensors if name != _HEADER})
                return head
        except (KeyError, TypeError, AttributeError, RuntimeError, msgspec.DecodeError) as error:
            raise InputError(
                f"The actor head in {source} is damaged. Use another copy, or make it again."
            ) from error
        raise newer_format(source, version, VERSION)


def stored_head(source: str | Path, checkpoint: Mapping | None = None) -> ActorHead | None:
    """The head of a data set's folder, an export or a checkpoint, or None if that has none.

    Args:
        source: The folder, or the checkpoint's path or URL.
        checkpoint: Its contents, if they have been read already.
    """
    if checkpoint is None and Path(source).is_dir():
        path = Path(source, FILE_NAME)
        return ActorHead.from_tensors(read_checkpoint(path), path) if path.exists() else None
    tensors = (read_checkpoint(source) if checkpoint is None else checkpoint).get(ACTORS_KEY)
    return None if tensors is None else ActorHead.from_tensors(tensors, source)


def required_head(
    wanted: str | None, source: str | Path, remedy: str, checkpoint: Mapping | None = None
) -> ActorHead | None:
    """The ``stored_head`` that perception's settings name by its digest, if they name one."""
    if wanted is None:
        return None
    if (head := stored_head(source, checkpoint)) is None or head.digest != wanted:
        raise InputError(f"The actor head that belongs in {source} is missing or changed. {remedy}")
    return head


def video_key(name: str) -> str:
    """What a head keeps of a training video, in place of its name."""
    return digest(name)[:12]


def _of(modules: nn.ModuleList, fold: int | None) -> list[nn.Module]:
    return list(modules) if fold is None else [modules[fold]]
