"""Inputs on which an export is traced, calibrated and checked."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from hit_mmaction.models.batching import HeadInputs
from hit_mmaction.models.detector import HITDetector
from hit_mmaction.models.roi_head import HITRoIHead
from hit_mmaction.models.trails import trail_offsets
from hit_mmaction.structures.keypoints import NUM_JOINTS
from hit_mmaction.video.random_access import probe, read_frames
from hit_mmaction.video.sampling import Sampling

_NOISE_SIZES = ((4, 3), (9, 16))
_KEYFRAMES = 3


@dataclass(frozen=True)
class SampleClips:
    """``[1, 3, T, H, W]`` normalised clips as the backbone meets them, made as they are needed.

    Attributes:
        detector: It normalises them, and may look at close-ups.
        sampling: The model's.
        videos: The clips are spread evenly over these. With none, they are noise of two sizes.
        count: How many. Every second one is longer, where the model takes any length.
    """

    detector: HITDetector
    sampling: Sampling
    videos: Sequence[Path]
    count: int

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[Tensor]:
        random = np.random.default_rng(0)
        for index in range(self.count):
            keyframes = np.array([0, index % 2])
            ticks, _ = self.sampling.plan(keyframes, self.sampling.stretch_ticks)
            if self.videos:
                video, place = divmod((index + 0.5) / self.count * len(self.videos), 1)
                pixels = self._read(self.videos[int(video)], ticks, place)
            else:
                width, height = self.sampling.view(_NOISE_SIZES[index % 2]).size
                pixels = random.integers(256, size=(len(ticks), height, width, 3), dtype=np.uint8)
            clip = self.detector.data_preprocessor.normalise(
                [torch.from_numpy(pixels).movedim(3, 0)]
            )
            if close_ups := self.detector.close_ups:
                side = round(min(clip.shape[3:]) * random.uniform(close_ups.least_side, 1))
                top, left = ((length - side) // 2 for length in clip.shape[3:])
                crop = clip[0, :, :, top : top + side, left : left + side]
                clip = F.interpolate(crop, close_ups.size, mode="bilinear", antialias=True)[None]
            yield clip

    def _read(self, video: Path, ticks: np.ndarray, place: float) -> np.ndarray:
        info = probe(video, default_fps=self.sampling.fps)
        times, view = info.times, self.sampling.view(info.size, info.pixel_aspect)
        spare = max(self.sampling.ticks(times[-1]) - np.ptp(ticks), 0)
        frames = self.sampling.frames_at(ticks - ticks[0] + round(place * spare), times)
        return read_frames(video, frames.tolist(), view.size)


def sample_boxes(count: int, width: int, height: int) -> Tensor:
    """``[count, 4]`` xyxy boxes of all sizes within a frame, the same each time."""
    corners = torch.rand(count, 2, 2, generator=torch.Generator().manual_seed(0)) / 2
    corners[:, 1] = corners[:, 0] + corners[:, 1].clamp(min=0.1)
    return (corners * torch.tensor([width, height])).flatten(1)


def sample_head_inputs(features: Tensor, counts: Sequence[int], head: HITRoIHead) -> HeadInputs:
    """Deal ``[N, C]`` features out to so many persons, objects, hands and memory rows."""
    random = torch.Generator().manual_seed(0)
    rows, reach = cycle(range(len(features))), head.memory_reach
    persons, objects, hands, memory = (features[[*islice(rows, count)]] for count in counts)
    of_person, of_object, of_hand = (torch.arange(count) % _KEYFRAMES for count in counts[:3])
    keypoints = torch.rand(len(persons), NUM_JOINTS, 3, generator=random)
    keypoints[..., :2] *= 256
    keypoints[1::3] = 0  # Some have no pose.
    boxes = sample_boxes(len(persons), 256, 256)
    corners = F.pad(boxes.unflatten(1, (2, 2)), (0, 1), value=1)
    length = len(trail_offsets(head.trail_reach or 0))
    trails = torch.cat([keypoints, corners], 1)[:, None].repeat(1, length, 1, 1)
    trails[..., :2] += 8 * torch.linspace(-1, 1, length)[:, None, None] * trails[..., :2].sin()
    trails[::2, : length // 2] = 0  # Some have only just come into view.
    return HeadInputs(
        persons=persons,
        person_keyframe=of_person,
        person_step=of_person + reach,
        boxes=boxes,
        keypoints=keypoints,
        objects=objects,
        object_keyframe=of_object,
        hands=hands,
        hand_keyframe=of_hand,
        memory=memory,
        memory_step=torch.randint(3 * reach + 1, (len(memory),), generator=random),
        movement=torch.rand(len(persons), head.movement_channels, generator=random),
        trails=trails,
    )
