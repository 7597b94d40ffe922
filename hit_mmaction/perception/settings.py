"""Which models find people, objects and poses, and how often they run."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import msgspec

from hit_mmaction.errors import InputError

NO_POSE = "none"
LOCAL_PREFIX = "local:"
MAX_EVERY = 120


@dataclass(frozen=True)
class PerceptionSettings:
    """Plain data that entity files and checkpoints carry. No value of it makes a file run.

    Attributes:
        detector: An MMDetection model's name, ``"paper"``, or a Hugging Face name or folder.
        pose: An MMPose model's name, or ``"none"``.
        every: Frames from one detection to the next. None gives about six a second.
        min_score: Detections below it are left out.
        short_side: Pixels, for those Hugging Face detectors that take frames of any size.
    """

    detector: str = "rtmdet-s"
    pose: str = "rtmpose-s_8xb256-420e_body8-256x192"
    every: int | None = None
    min_score: float = 0.25
    short_side: int = 384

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
