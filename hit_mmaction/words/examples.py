"""A folder of example clips for each action, and what the model sees in them."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from mmengine.structures import BaseDataElement
from torch import Tensor
from tqdm import tqdm

from hit_mmaction import __version__
from hit_mmaction.datasets.splitting import file_digest
from hit_mmaction.errors import InputError
from hit_mmaction.files import fingerprint
from hit_mmaction.inference.frame_results import clip_and_scene
from hit_mmaction.inference.loading import ActionModel
from hit_mmaction.inference.stretches import StretchCutter
from hit_mmaction.models.detector import HITDetector
from hit_mmaction.models.features.close_ups import by_prominence
from hit_mmaction.perception.finders import Perception
from hit_mmaction.perception.looking import perceive
from hit_mmaction.perception.networks import NetworkPerception
from hit_mmaction.perception.settings import ModelFiles
from hit_mmaction.runtime.cache import CacheEntry, pack_arrays, unpack_arrays
from hit_mmaction.structures.action_names import name_key
from hit_mmaction.structures.scene import Scene
from hit_mmaction.video.clip import Clip
from hit_mmaction.video.finding import list_videos
from hit_mmaction.video.frames import Frame
from hit_mmaction.video.reader import VideoReader
from hit_mmaction.words.action_list import canonical

MAX_SECONDS = 60
MAX_CLIPS = 2000


def list_examples(folder: str | Path) -> dict[str, list[Path]]:
    """The clips in each subfolder, by its name."""
    folder = Path(folder).expanduser()
    layout = f"Give each action a folder of clips, as in {folder / 'waving' / '1.mp4'}."
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Check the path after --examples.")
    clips: dict[str, list[Path]] = {}
    names: dict[str, str] = {}
    for clip in map(Path, list_videos([folder])):
        if clip == folder:
            raise InputError(f"{folder} holds no examples. {layout}")
        name, *inside = clip.relative_to(folder).parts
        if not inside and not clip.is_dir():
            raise InputError(f"{clip} is in no action's folder. {layout}")
        name = canonical(name.strip())
        clips.setdefault(names.setdefault(name_key(name), name), []).append(clip)
    for part in sorted(folder.glob("[!.]*/")):
        if (
            part.is_dir()
            and part.name != "__MACOSX"
            and name_key(canonical(part.name)) not in names
        ):
            raise InputError(f"{part} holds no video. Add a clip of that action, or remove it.")
    if sum(map(len, clips.values())) > MAX_CLIPS:
        raise InputError(f"{folder} holds over {MAX_CLIPS} clips. Give fewer, or train a model.")
    return clips


@torch.no_grad()
def main_person(network: HITDetector, clip: Clip | Tensor, scene: Scene) -> Tensor:
    """``[K, C]`` inputs of the classifier, for a stretch's largest and surest person, if any."""
    scene, _ = scene.keeping(np.isin(scene.persons.track, by_prominence(scene.persons)[:1]))
    pooled = network.pool([clip], [BaseDataElement(scenes={"detected": scene})])[0]["detected"]
    return torch.cat([pooled.rows(pooled.person_rows).cpu(), torch.from_numpy(pooled.movement)], 1)


class ExampleEncoder:
    """Looks at clips as detection does. What it sees is cached, so a rerun loads no detector.

    Args:
        model: Its ``identity`` stands for the backbone.
        files: The user's own configs and weights for its perception.
        device: By default the best there is.
    """

    def __init__(self, model: ActionModel, files: ModelFiles, device: str | None) -> None:
        self._model, self._files, self._device = model, files, device

    def __call__(self, examples: dict[str, list[Path]]) -> dict[str, Tensor]:
        """By action, ``[clips, C]``: the mean over each clip of what ``main_person`` gives."""
        clips = [clip for own in examples.values() for clip in own]
        for clip in clips:  # A bad one should not wait for the others.
            with VideoReader(clip, default_fps=self._model.sampling.fps) as reader:
                _check_length(clip, (reader.num_frames or 0) / reader.fps)
        shown = tqdm(clips, "Examples", unit="clip", disable=None, leave=False)
        vectors = {clip: self._cached(clip) for clip in shown}
        return {
            name: torch.stack([vectors[clip] for clip in own]) for name, own in examples.items()
        }

    def _cached(self, clip: Path) -> Tensor:
        model = self._model
        files = (clip, *vars(self._files).values(), Path(model.perception.detector))
        key = (__version__, model.identity, model.perception, [*map(fingerprint, files)])
        entry = CacheEntry("features", "example", file_digest(clip), *key)
        (vector,) = unpack_arrays(entry.get(lambda: pack_arrays(self._encode(clip).numpy())))
        return torch.tensor(vector)

    def _encode(self, clip: Path) -> Tensor:
        model, network = self._model, self._model.network
        with VideoReader(clip, default_fps=model.sampling.fps) as reader:
            view = model.sampling.view(reader.size, reader.pixel_aspect)
            cutter = StretchCutter(model.sampling, view, network.roi_head.movement_reach)

            def frames() -> Iterator[Frame]:
                for frame in reader:
                    _check_length(clip, frame.time)
                    cutter.keep(frame)
                    yield frame

            stretches = cutter.cut(perceive(frames(), self._perception, reader.size))
            rows = [main_person(network, *clip_and_scene(part, model, view)) for part in stretches]
        if reader.damage:
            raise InputError(f"The example {reader.damage} Replace it, or remove it.")
        if not sum(map(len, rows)):
            raise InputError(f"Nobody was found in the example {clip}. Replace it, or remove it.")
        return torch.cat(rows).mean(0)

    @cached_property
    def _perception(self) -> Perception:
        return NetworkPerception(self._model.perception, self._files, self._device)


def _check_length(clip: Path, seconds: float) -> None:
    if seconds > MAX_SECONDS:
        raise InputError(
            f"The example {clip} is over {MAX_SECONDS} s long. Cut out a few seconds of it."
        )
