"""What the model attends to when it classifies one person."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from hit_mmaction.datasets.stretch_dataset import StretchDataset
from hit_mmaction.errors import InputError
from hit_mmaction.models.interaction.unit import InteractionUnit
from hit_mmaction.models.scoring_loop import Scorer
from hit_mmaction.structures.keypoints import hand_boxes
from hit_mmaction.structures.scene import Scene


@dataclass(frozen=True)
class FrameAttention:
    """The attention of each of a frame's ``P`` persons, averaged over layers.

    Attributes:
        scene: The frame alone, in the model's pixels.
        scores: ``[P, classes]``.
        boxes: ``[R, 4]`` xyxy of each kind of entity: "person", "object" and "hand".
        weights: ``[P, R]`` for each kind that the model attends to. For "memory", ``R`` steps.
        moments: ``[R]`` the frame that each of those steps holds, as an index into the video.
    """

    scene: Scene
    scores: np.ndarray
    boxes: dict[str, np.ndarray]
    weights: dict[str, np.ndarray]
    moments: np.ndarray


@torch.no_grad()
def attend(model: Any, dataset: StretchDataset, video: str, number: int) -> FrameAttention:
    """Classify the frame that labels call ``number`` as testing does, and record the attention."""
    footage, head, sampling = dataset.footage[video], model.roi_head, dataset.sampling
    if number not in footage.numbers:
        raise InputError(
            f"The model does not classify frame {number} of {video}. "
            f"Choose one from {footage.numbers[0]} to {footage.numbers[-1]}."
        )
    keyframe = footage.numbers.searchsorted(number)
    steps = sampling.ticks(footage.times[footage.keyframes]) // sampling.step
    in_reach = abs(steps - steps[keyframe]) <= head.memory_reach * head.remembers
    scorer = Scorer(model, only=lambda scene: scene.frames[scene.persons.keyframe] == number)
    ready = []
    with _recording(head) as seen:
        for index, item in enumerate(dataset.data_list):
            if item["video_id"] == video and in_reach[item["start"] : item["stop"]].any():
                sample = dataset[index]
                scenes = sample["data_samples"].scenes
                source = "detected" if "detected" in scenes else "labelled"
                sample["data_samples"].scenes = {source: scenes[source]}
                ready += scorer.add([sample["inputs"]], [sample["data_samples"]])
        ready += scorer.finish(video)
    own = next(part for part in ready if number in part.scene.frames)
    if not len(persons := own.scene.persons):
        raise InputError(f"Nobody was detected in frame {number} of {video}. Choose another.")

    remembered, rows = seen.pop("steps")[0].cpu().unique(return_inverse=True)
    weights = {kind: torch.stack(calls).mean(0).cpu().numpy() for kind, calls in seen.items()}
    if "memory" in weights:
        weights["memory"] = weights["memory"] @ np.eye(len(remembered))[rows.numpy()]
    hands, has_hands = hand_boxes(persons.keypoints, persons.xyxy)
    boxes = dict(person=persons.xyxy, object=own.scene.objects, hand=hands[has_hands])
    moments = footage.keyframes[steps.searchsorted(remembered.numpy())]
    return FrameAttention(own.scene, own.scores, boxes, weights, moments)


@contextmanager
def _recording(head: Any) -> Iterator[dict[str, list[torch.Tensor]]]:
    """Each unit's attention by its kind, and under "steps" the step of each row of the memory."""
    seen = defaultdict(list)
    streams = head.interaction.streams.values() if head.interaction else ()
    with ExitStack() as hooks:
        hooks.enter_context(
            head.register_forward_pre_hook(
                lambda _, given: seen["steps"].append(given[0].memory_step)
            )
        )
        for place, stream in enumerate(streams):
            for name, unit in stream.named_modules():
                kind = name.rpartition(".")[2]
                # Apart from memory, a second stream's keys are the first one's outputs.
                if isinstance(unit, InteractionUnit) and (place == 0 or kind == "memory"):
                    hooks.enter_context(
                        unit.attention.register_forward_hook(
                            lambda _, __, weights, kind=kind: seen[kind].append(weights)
                        )
                    )
        yield seen
