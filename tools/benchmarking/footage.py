"""The same video and boxes, laid out for each side."""

import pickle
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np
from mmengine.dataset import pseudo_collate
from torch.utils.data import DataLoader, Dataset

from hit_mmaction.datasets.formats.dataset_file import write_dataset
from hit_mmaction.perception.preparation import write_entities
from hit_mmaction.structures.actions import ActionBoxes, LabelledVideo, Labels
from hit_mmaction.structures.entities import FrameEntities
from hit_mmaction.video.reader import VideoReader
from hit_mmaction.video.writer import VideoWriter

NAME, FPS, SIZE, NUM_CLASSES = "video", 30, (340, 256), 80
_LOOP = 150  # frames


@dataclass(frozen=True)
class Work:
    """``keyframes`` that are ``step`` frames apart, each with so many ``persons`` and 5 objects.

    Attributes:
        copies: How many times each side does its share. A GPU needs many to be kept busy.
        workers: Processes that load data. With 0, batches also hold only one sample.
    """

    folder: Path
    step: int
    persons: int
    keyframes: int
    copies: int
    workers: int

    def loader(
        self, dataset: Dataset, batch_size: int, indices: Sequence[int] | None = None
    ) -> DataLoader:
        return DataLoader(
            dataset,
            batch_size if self.workers else 1,
            sampler=indices,
            num_workers=self.workers,
            collate_fn=pseudo_collate,
        )


def looped(source: Path, size: tuple[int, int], count: int) -> Iterator[np.ndarray]:
    """So many RGB frames: the source's first ones at another size, over and over."""
    with VideoReader(source) as reader:
        frames = [frame.rgb(size) for frame in islice(reader, min(count, _LOOP))]
    return islice(cycle(frames), count)


def write_video(path: Path, source: Path, size: tuple[int, int], count: int) -> Path:
    with VideoWriter(path, size, FPS) as writer:
        for frame in looped(source, size, count):
            writer.write(frame)
    return path


def write_frames(folder: Path, video: Path) -> None:
    """The JPEG files that the stock config reads. Making them is not counted against it."""
    (folder / NAME).mkdir(parents=True)
    with VideoReader(video) as reader:
        for frame in reader:
            cv2.imwrite(
                str(folder / NAME / f"img_{frame.index + 1:05d}.jpg"), frame.rgb()[..., ::-1]
            )


def lay_out(work: Work, video: Path, num_frames: int) -> None:
    """Write our labels and entity files, and AVA's CSV and proposals."""
    random = np.random.default_rng(0)
    corners = random.uniform(0, (240, 80), (work.persons, 2))
    boxes = np.hstack([corners, corners + np.array([90, 170])])
    near = corners[random.integers(work.persons, size=5)] + random.uniform(0, 50, (5, 2))
    joints = corners[:, None] + random.uniform(0, (90, 170), (work.persons, 17, 2))
    found = FrameEntities(
        _sure(boxes), _sure(np.hstack([near, near + 40])), boxes.astype(np.float32), _sure(joints)
    )
    # With tracks, the boxes are used exactly as they are.
    found = replace(found, tracks=np.arange(work.persons))
    entities = [FrameEntities() if frame % work.step else found for frame in range(num_frames)]
    work.folder.mkdir()
    names = tuple(f"{NAME}{copy}" for copy in range(work.copies))
    write_entities(work.folder, dict.fromkeys(names, entities), SIZE)

    frames = np.arange(work.keyframes) * work.step
    copy, keyframe, person = np.indices((work.copies, work.keyframes, work.persons)).reshape(3, -1)
    truth = ActionBoxes(
        video_names=names,
        action_names=tuple(map(str, range(NUM_CLASSES))),
        video=copy,
        frame=frames[keyframe],
        track=person,
        xyxy=boxes[person],
        action=np.zeros_like(person),
        score=np.ones_like(person),
    )
    videos = dict.fromkeys(names, LabelledVideo(num_frames, SIZE, frames))
    write_dataset(work.folder, Labels(truth, videos), dict.fromkeys(names, video))

    fractions = boxes / (SIZE * 2)
    rows = [
        f"{NAME},{number},{','.join(map(str, box))},1,{person}\n"
        for number in range(work.keyframes)
        for person, box in enumerate(fractions)
    ]
    (work.folder / "ava.csv").write_text("".join(rows))
    proposals = {f"{NAME},{number:04d}": _sure(fractions) for number in range(work.keyframes)}
    (work.folder / "proposals.pkl").write_bytes(pickle.dumps(proposals))


def _sure(values: np.ndarray) -> np.ndarray:
    """With a score of 1 after the last axis."""
    return np.concatenate([values, np.ones((*values.shape[:-1], 1))], -1, dtype=np.float32)
