"""Which models find people, objects and poses, and how often they run."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from hit_mmaction.errors import InputError

if TYPE_CHECKING:
    import numpy as np

DEFAULT_DETECTOR = "facebook/detr-resnet-50"
NO_POSE = "none"
LOCAL_PREFIX = "local:"
MAX_EVERY = 120
_USUAL_MODELS = dict(detector="rtmdet-s", pose="rtmpose-s")
# A score of RTMDet's kind, and the score of DETR's kind that is taken to mean as much.
_LOW_SCORES, _COMMON_SCORES = (0, 0.25, 0.3, 0.4, 0.6, 1), (0, 0.45, 0.8, 0.9, 0.97, 1)


def is_hugging_face(name: str) -> bool:
    """Whether a detector's name is one on the hub, or a folder from there."""
    return not name.startswith(LOCAL_PREFIX) and (
        "/" in name or Path(name, "config.json").is_file()
    )


def on_common_scale(scores: "np.ndarray") -> "np.ndarray":
    """Raise the scores of a detector that has a sigmoid for each class, keeping their order.

    MMPose takes RTMDet's persons from 0.3, where AVA's recipes take a softmax detector's from 0.8.
    """
    import numpy as np  # `hit --help` should not wait for it.

    return np.interp(scores, _LOW_SCORES, _COMMON_SCORES)


@dataclass(frozen=True)
class PerceptionSettings:
    """Plain data that entity files and checkpoints carry. No value of it makes a file run.

    Attributes:
        detector: An MMDetection model's name, ``"paper"``, or a Hugging Face name or folder.
        pose: An MMPose model's name, or ``"none"``.
        every: Frames from one detection to the next. None gives about five a second.
        min_score: Detections below it are left out.
        short_side: Pixels, for those Hugging Face detectors that take frames of any size.
        actors: The digest of the actor head that adds to the detector's persons, if one does.
    """

    detector: str = DEFAULT_DETECTOR
    pose: str = NO_POSE
    every: int | None = None
    min_score: float = 0.25
    short_side: int = 384
    actors: str | None = None

    def __post_init__(self) -> None:
        limits = {"every": (1, MAX_EVERY), "min_score": (0.01, 1), "short_side": (64, 2048)}
        for name, (low, high) in limits.items():
            if (value := getattr(self, name)) is not None and not low <= value <= high:
                raise InputError(f"Perception's {name} is {value}. Give {low} to {high}.")

    def to_dict(self) -> dict[str, Any]:
        """The settings as JSON's types."""
        return asdict(self)

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "PerceptionSettings":
        """Check and read what ``to_dict`` gave."""
        try:
            settings = msgspec.convert(stored, cls)
        except msgspec.ValidationError as error:
            raise InputError(f"The stored perception settings are unusable: {error}") from None
        if unknown := sorted(stored.keys() - settings.to_dict().keys()):
            raise InputError(f"Perception has no setting {unknown[0]!r}. Upgrade hit-mmaction.")
        return settings


@dataclass(frozen=True)
class ModelFiles:
    """Files that stand in for those of a named OpenMMLab model.

    A config is a program, so these come only from the user and are never stored.
    """

    detector_config: Path | None = None
    detector_weights: Path | None = None
    pose_config: Path | None = None
    pose_weights: Path | None = None

    def __post_init__(self) -> None:
        for name, path in vars(self).items():
            if path is not None and not Path(path).is_file():
                raise InputError(f"{path} is not a file. Check --{name.replace('_', '-')}.")


def choose_perception(
    defaults: PerceptionSettings,
    *,
    detector: str | None = None,
    pose: str | None = None,
    every: int | None = None,
    min_box_score: float | None = None,
    short_side: int | None = None,
    **model_files: str | Path | None,
) -> tuple[PerceptionSettings, ModelFiles]:
    """What the commands' options choose, with ``defaults`` for those that are None."""
    files = ModelFiles(**{name: Path(file) for name, file in model_files.items() if file})
    given: dict[str, Any] = dict(every=every, min_score=min_box_score, short_side=short_side)
    for role, name in dict(detector=detector, pose=pose).items():
        config = getattr(files, f"{role}_config")
        given[role] = LOCAL_PREFIX + config.name if config else name
        # Neither default takes a file of weights, so one by itself means OpenMMLab's usual model.
        is_default = getattr(defaults, role) == getattr(PerceptionSettings, role)
        if is_default and not given[role] and getattr(files, f"{role}_weights"):
            given[role] = _USUAL_MODELS[role]
    changes = {name: value for name, value in given.items() if value is not None}
    return replace(defaults, **changes), files
