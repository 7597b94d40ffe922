"""From labels to an actor head, checked on the training videos that each network did not see."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np
import torch
from tqdm import tqdm

from hit_mmaction.errors import InputError
from hit_mmaction.perception.actors.calibration import HeldOut, calibrate, judge
from hit_mmaction.perception.actors.features import Projection, Scenes
from hit_mmaction.perception.actors.head import ActorHead, HeadCard, video_key
from hit_mmaction.perception.actors.lessons import NUM_FOLDS, Choice, Lessons
from hit_mmaction.perception.actors.merging import ALIEN
from hit_mmaction.perception.actors.network import ActorNetwork
from hit_mmaction.perception.actors.perception import Look, in_fractions, look_at
from hit_mmaction.perception.actors.training import Example, train_network
from hit_mmaction.perception.perceivers import Perceivers
from hit_mmaction.video.frames import Size
from hit_mmaction.video.reader import VideoReader

LEAST_FRAMES = 40
TOO_FEW = f"Actors are not learnt: that takes boxes in {LEAST_FRAMES} distinct training frames."
_UNREAD = "Actors are not learnt, as too few of the training videos could be read."
_MOST_FRAMES, _MOST_EMPTY_FRAMES = 2000, 500  # about 0.4 MB each
_USUAL_SHORT_SIDE = 384
_PROJECTION_FRAMES = 64
_STEPS_A_FRAME, _LEAST_STEPS, _MOST_STEPS = 1.0, 200, 1200
_STRETCHES = 8  # into which the frames are cut where there are fewer videos
_FAMILIAR_SHARE = 0.95
# Bounds on the distance that counts as familiar. Two recordings of one sport are about 12 apart,
# and a living room is a little over 20 from a few sports videos.
_FAMILIAR_LIMITS = (12.0, 20.0)
_EMPTY_WEIGHT = 0.35  # of a video's frames with nobody, beside its frames with boxes


class Learnt(NamedTuple):
    """A head, if it helps; a sentence for the user; and the looks taken, by video and frame."""

    head: ActorHead | None
    summary: str
    looks: dict[str, dict[int, Look]]


class _Seen(NamedTuple):
    video: str
    frame: int
    size: Size
    look: Look


def has_enough(lessons: Lessons) -> bool:
    """Whether there are the boxes to learn from and to check on."""
    return len(lessons.choose(LEAST_FRAMES, 0)[0]) == LEAST_FRAMES


def learn_actors(
    lessons: Lessons,
    paths: Mapping[str, Path],
    perceivers: Perceivers,
    rates: Mapping[str, float | None] | None = None,
) -> Learnt:
    """Train a network for each fold on the other folds, and see what they are worth.

    Args:
        lessons: The labels.
        paths: Each training video's file or frame folder.
        perceivers: The head must do better than their plain perception. It trains on their device.
        rates: Frames a second, by name, of videos that have no clock.
    """
    detr, every = perceivers.detr, perceivers.settings.every
    assert detr.source
    room = min((_USUAL_SHORT_SIDE / detr.source.short_side) ** 2, 1)
    shown, empty = lessons.choose(int(_MOST_FRAMES * room), int(_MOST_EMPTY_FRAMES * room))

    def look(chosen: Sequence[Choice], title: str) -> Iterator[_Seen]:
        by_video = defaultdict(list)
        for video, index in chosen:
            by_video[video].append(index)
        for video, indices in tqdm(by_video.items(), title, unit="video", mininterval=1):
            # Perception will come to a bad video later, and say what is wrong with it.
            rate = (rates or {}).get(video)
            with suppress(InputError, OSError), VideoReader(paths[video], rate) as reader:
                for frame in lessons.at_looks(video, indices, reader, every):
                    (taken,) = look_at([frame], reader.size, perceivers.plain(video), detr)
                    yield _Seen(video, frame.index, reader.size, taken)

    if lessons.start:
        projection = lessons.start.projection
    elif first := list(look(shown[:_PROJECTION_FRAMES], "Actors: a first look")):
        boxes = [torch.from_numpy(lessons.people(at.video, at.frame)[:, :4]) for at in first]
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(0)
            projection = Projection.fitted([at.look.features for at in first], boxes)
        del first
    else:
        return Learnt(None, _UNREAD, {})
    seen = [
        at._replace(look=Look(at.look.entities, projection(at.look.features)))
        for at in look(shown + empty, "Actors: labelled frames")
    ]
    examples = _weighted([_example(lessons, at) for at in seen], [at.video for at in seen])
    if sum(bool(example.labelled[:, 4].any()) for example in examples) < LEAST_FRAMES // 2:
        return Learnt(None, _UNREAD, {})

    folds, parts, video_folds = _deal(lessons, seen)
    channels = (projection.fine.in_features, projection.coarse.in_features)
    card = HeadCard(source=detr.source, channels=channels, num_folds=int(folds.max()) + 1)
    card.folds = video_folds
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        head = ActorHead(card)
        head.projection = projection
        _train(head, examples, folds, lessons.start, detr.device)

    held_out, novelty = [], []
    for at, example, fold, part in zip(seen, examples, folds, parts, strict=True):
        found = head.candidates(example.features, in_fractions(at.look.entities, at.size), fold)
        held_out.append(HeldOut(found, example.labelled.numpy(), part))
        novelty.append(head.novelty(example.features, fold))
    familiar = float(np.clip(np.quantile(novelty, _FAMILIAR_SHARE), *_FAMILIAR_LIMITS))
    card.calibration, card.novelty = calibrate(held_out), (familiar, ALIEN * familiar)
    verdict = judge(held_out, card.calibration)
    figures = (
        f"In held-out training footage it finds {verdict.with_head:.0%} of the actors, "
        f"and the detector alone {verdict.plain:.0%}."
    )
    if not verdict.helps:
        return Learnt(None, f"The actor head is not used, as it is no sure gain. {figures}", {})
    looks = defaultdict[str, dict[int, Look]](dict)
    for at in seen:
        looks[at.video][at.frame] = at.look
    return Learnt(head, f"An actor head was learnt from {len(seen)} frames. {figures}", looks)


def _example(lessons: Lessons, at: _Seen) -> Example:
    """A frame in which nobody is labelled does not deny the actor who is about to begin."""
    features = at.look.features
    labelled = torch.from_numpy(lessons.people(at.video, at.frame))
    if len(labelled):
        return Example(features, labelled, torch.zeros(0, 4))
    nearest = torch.from_numpy(lessons.people_nearest_to(at.video, at.frame))
    unsure = torch.cat([nearest, features.persons[features.persons[:, 4] >= 0.5]])
    return Example(features, labelled, unsure[:, :4])


def _weighted(examples: Sequence[Example], videos: Sequence[str]) -> list[Example]:
    """Each video teaches as much as the next, though a short action has few frames to give."""
    kinds = [(video, len(e.labelled) > 0) for video, e in zip(videos, examples, strict=True)]
    counts = Counter(kinds)
    return [
        example._replace(weight=(1 if kind[1] else _EMPTY_WEIGHT) / counts[kind])
        for example, kind in zip(examples, kinds, strict=True)
    ]


def _deal(
    lessons: Lessons, seen: Sequence[_Seen]
) -> tuple[np.ndarray, np.ndarray, dict[str, int | None]]:
    """Each frame's fold and its ``HeldOut.part``, and ``HeadCard.folds``."""
    videos = {video: number for number, video in enumerate(dict.fromkeys(at.video for at in seen))}
    dealt = [fold for fold in lessons.folds if videos.keys() & set(fold)]
    parts = np.array([videos[at.video] for at in seen])
    stretches = np.arange(len(seen)) * _STRETCHES // len(seen)
    if len(dealt) == 1:  # All footage is one, so stretches of it are held out.
        folds = np.arange(len(seen)) * NUM_FOLDS // len(seen)
        return folds, stretches, dict.fromkeys(map(video_key, videos))
    fold_of = {video: number for number, fold in enumerate(dealt) for video in fold}
    return (
        np.array([fold_of[at.video] for at in seen]),
        parts if len(videos) >= _STRETCHES else stretches,
        {video_key(video): fold for video, fold in fold_of.items()},
    )


def _train(
    head: ActorHead,
    examples: Sequence[Example],
    folds: np.ndarray,
    start: ActorHead | None,
    device: str,
) -> None:
    steps = int(np.clip(_STEPS_A_FRAME * len(examples), _LEAST_STEPS, _MOST_STEPS))
    total = steps * len(head.networks)
    with tqdm(desc="Actors: learning", total=total, unit="step", mininterval=1) as progress:
        for fold, (network, scenes) in enumerate(zip(head.networks, head.scenes, strict=True)):
            if start:
                # A head of version 1 has no motion layer, which then starts at zero.
                zeros = {name: torch.zeros_like(own) for name, own in network.state_dict().items()}
                earlier = start.networks[fold % len(start.networks)].state_dict()
                network.load_state_dict(zeros | earlier)
            others = [examples[row] for row in np.flatnonzero(folds != fold).tolist()]
            train_network(cast(ActorNetwork, network.to(device)), others, steps, progress.update)
            network.cpu()
            cast(Scenes, scenes).fit([example.features for example in others])
