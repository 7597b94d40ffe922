"""Each video's perception: networks or entity files, with or without an actor head."""

from functools import cached_property
from typing import TYPE_CHECKING

from mmengine.device import get_device

from hit_mmaction.errors import InputError
from hit_mmaction.perception.actors.features import FeatureSource
from hit_mmaction.perception.actors.head import ActorHead
from hit_mmaction.perception.actors.perception import ActorPerception, Look
from hit_mmaction.perception.entity_files import EntityFiles
from hit_mmaction.perception.finders import Perception, StoredPerception
from hit_mmaction.perception.networks import NetworkPerception
from hit_mmaction.perception.settings import DEFAULT_DETECTOR, ModelFiles, PerceptionSettings

if TYPE_CHECKING:
    from hit_mmaction.perception.huggingface_detector import HuggingFaceDetector


class Perceivers:
    """Loads the models that the settings name, unless entity files are ``given`` in their place.

    Args:
        settings: Which models, and how often they look.
        files: The user's own configs and weights for them.
        device: By default the best there is.
        given: Entity files.
        features: What an existing actor head was learnt on. A new one takes any DETR.
    """

    def __init__(
        self,
        settings: PerceptionSettings,
        files: ModelFiles,
        device: str | None = None,
        given: EntityFiles | None = None,
        features: FeatureSource | None = None,
    ) -> None:
        self.settings, self._device, self._features = settings, device, features
        self._source = given or NetworkPerception(settings, files, device)
        if features:
            _ = self.detr  # A failure to load it should not be blamed on the first video.

    def plain(self, video: str) -> Perception:
        """Without a head. Only entity files need the video's name."""
        source = self._source
        return StoredPerception(source, video) if isinstance(source, EntityFiles) else source

    def of(
        self,
        video: str,
        head: ActorHead | None,
        fold: int | None = None,
        known: dict[int, Look] | None = None,
    ) -> Perception:
        """With the head if there is one. See ``ActorPerception`` for the other arguments."""
        if head is None:
            return self.plain(video)
        return ActorPerception(self.plain(video), head, self.detr, self.settings.every, fold, known)

    @cached_property
    def detr(self) -> "HuggingFaceDetector":
        """What gives a head its features. Where the detector can be it, they share one pass."""
        from hit_mmaction.perception.huggingface_detector import HuggingFaceDetector, is_detr

        own, wanted = getattr(self._source, "detector", None), self._features
        if isinstance(own, HuggingFaceDetector) and own.source and own.source.serves(wanted):
            return own
        names = [self.settings.detector] * is_detr(self.settings.detector)
        short_side = (wanted or self.settings).short_side
        for name in dict.fromkeys([*names, wanted.name if wanted else DEFAULT_DETECTOR]):
            try:
                settings = PerceptionSettings(name, short_side=short_side)
                detr = HuggingFaceDetector(settings, self._device or get_device())
            except InputError as error:
                needs = "The actor head needs DETR, and --no-actors does without both."
                raise InputError(f"{needs} {error}") from error
            if detr.source and detr.source.serves(wanted):
                return detr
        raise InputError(
            f"{name} does not have the weights that the actor head was learnt on. "
            "Give the folder of that DETR as --detector, or add --no-actors."
        )
