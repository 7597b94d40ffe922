"""The demo's data set: five pairs of classes, and one cue that tells each pair apart.

The shirt's colour gives away the pair. Within it, the person's own box holds the same colours.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from hit_mmaction.datasets.formats.dataset_file import write_dataset
from hit_mmaction.demo import figures
from hit_mmaction.perception.preparation import write_entities
from hit_mmaction.structures.actions import ActionBoxes, LabelledVideo, Labels
from hit_mmaction.structures.entities import FrameEntities
from hit_mmaction.video.writer import VideoWriter

CUES = {
    "object": ("flies a red balloon", "flies a blue balloon"),
    "hands": ("holds the yellow ball", "holds the purple ball"),
    "pose": ("kicks left", "kicks right"),
    "person": ("watches a left kick", "watches a right kick"),
    "memory": ("was green", "was pink"),
}
CLASSES = tuple(name for pair in CUES.values() for name in pair)
SIZE, FPS, NUM_FRAMES = (288, 160), 15, 32

_SHIRTS = dict(
    zip(
        CUES, [(255, 128, 0), (0, 128, 128), (0, 128, 255), (128, 128, 0), (128, 0, 0)], strict=True
    )
)
_GREY = (128, 128, 128)
_BALLOONS = ((255, 0, 0), (0, 0, 255))
_BALLS = ((255, 255, 0), (128, 0, 128))
_HEADS = ((0, 255, 0), (255, 128, 255))
_COLOURED_FRAMES = 5  # A head has its colour only in these first frames,
_FIRST_LABELLED = 10  # and no labelled frame's clip reaches back to them.


def draw_video(
    action: int, random: np.random.Generator
) -> Iterator[tuple[np.ndarray, FrameEntities]]:
    """Each frame's RGB pixels and entities. The actor is the first person."""
    cue, variant = list(CUES)[action // 2], action % 2
    side = random.choice([-1, 1])
    starts = SIZE[0] / 2 + np.outer([side, -side], [68, 0]) + random.uniform(-6, 6, (2, 2))
    starts[:, 1] += 108 - SIZE[0] / 2
    speeds, phases = random.uniform(-0.4, 0.4, (2, 1)) * [1, 0], random.uniform(0, 7, 2)
    # Balls at fixed places would fall alike into RoIAlign's bins, whose values would then tell.
    shifts = random.uniform(-8, 8, (3, 2))
    has_partner = cue == "person" or random.random() < 0.5
    kicks = [0, 0]
    if cue in ("pose", "person"):
        kicks[cue == "person"] = 2 * variant - 1

    for frame in range(NUM_FRAMES):
        image = np.full((*SIZE[::-1], 3), 245, np.uint8)
        poses = [
            figures.pose(
                starts[who] + speeds[who] * frame,
                phases[who] + 0.5 * frame,
                kicks[who],
                shifts[who],
            )
            for who in range(1 + has_partner)
        ]
        actor, objects = poses[0], np.zeros((0, 4))
        for joints, shirt in zip(poses, (_SHIRTS[cue], _GREY), strict=False):
            figures.draw_figure(image, joints, shirt)
        if cue == "object":
            balloon = actor[0] + (-side * 52, -34 + 3 * np.sin(0.3 * frame))
            figures.draw_line(image, actor[9], balloon, 1)
            figures.draw_disc(image, balloon, 11, _BALLOONS[variant])
            objects = figures.box_around(np.stack([balloon, actor[0]]), 12)[None]
        elif cue == "hands":
            places = actor[9:11].mean(0), actor[13:17].mean(0) + shifts[2]
            for centre, colour in zip(places, (variant, 1 - variant), strict=True):
                # The rim keeps a ball's colour from blending with whatever is behind it.
                figures.draw_disc(image, centre, 11, figures.INK)
                figures.draw_disc(image, centre, 7, _BALLS[colour])
        elif cue == "memory" and frame < _COLOURED_FRAMES:
            figures.draw_disc(image, actor[0], 9, _HEADS[variant])
        boxes = np.stack([figures.box_around(joints, 8) for joints in poses])
        columns = (_scored(boxes), _scored(objects), boxes, [*map(figures.with_scores, poses)])
        yield image, FrameEntities(*(np.asarray(column, np.float32) for column in columns))


def generate(folder: Path, videos_per_class: dict[str, int], seed: int = 0) -> None:
    """Write videos, labels and entity files, with so many videos of each class in each subset."""
    subsets: dict[str, tuple[str, ...]] = {}
    entities: dict[str, list[FrameEntities]] = {}
    paths, actions = {}, []
    for subset, count in videos_per_class.items():
        subsets[subset] = tuple(f"{subset}_{index:03d}" for index in range(count * len(CLASSES)))
        for index, name in enumerate(subsets[subset]):
            actions.append(index % len(CLASSES))
            paths[name], entities[name] = folder / "videos" / f"{name}.mp4", []
            # Both classes of a pair get the same places and phases, so that only the cue differs.
            random = np.random.default_rng([seed, (len(actions) - 1) // 2])
            with VideoWriter(paths[name], SIZE, FPS) as writer:
                for image, found in draw_video(actions[-1], random):
                    writer.write(image)
                    entities[name].append(found)

    frames = np.arange(_FIRST_LABELLED, NUM_FRAMES)
    video = np.arange(len(paths)).repeat(len(frames))
    boxes = ActionBoxes(
        video_names=tuple(paths),
        action_names=CLASSES,
        video=video,
        frame=np.tile(frames, len(paths)),
        track=np.zeros_like(video),
        xyxy=np.array([entities[name][frame].persons[0, :4] for name in paths for frame in frames]),
        action=np.array(actions)[video],
        score=np.ones(len(video)),
    )
    labelled = LabelledVideo(NUM_FRAMES, SIZE, frames, np.arange(NUM_FRAMES) / FPS)
    write_entities(folder, entities, SIZE)
    write_dataset(folder, Labels(boxes, dict.fromkeys(paths, labelled), subsets), paths)


def _scored(boxes: np.ndarray) -> np.ndarray:
    return np.column_stack([boxes, np.ones(len(boxes))])
