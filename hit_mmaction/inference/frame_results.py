"""From stretches to a result for every frame, keyframe or not."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import count

import numpy as np
import torch
from mmengine.structures import BaseDataElement

from hit_mmaction.inference.loading import ActionModel
from hit_mmaction.inference.resumed_scoring import ResumedScorer
from hit_mmaction.inference.stretches import Seen, Stretch
from hit_mmaction.models.features.recent_passes import RecentPasses
from hit_mmaction.models.scoring_loop import Scored, Scorer
from hit_mmaction.runtime.journal import Journal
from hit_mmaction.structures.keypoints import hand_boxes
from hit_mmaction.structures.results import FrameResult, PersonResult
from hit_mmaction.structures.scene import Scene
from hit_mmaction.structures.view import View

_VIDEO = "video"
_FORGET_AFTER = 60.0  # seconds; far longer than any track waits

_Actions = dict[int, dict[str, float]]  # by track: each action's score, best first


def frame_results(
    stretches: Iterable[Stretch],
    model: ActionModel,
    view: View,
    *,
    live: bool = False,
    journal: Journal | None = None,
) -> Iterator[FrameResult]:
    """Tracks are numbered from 0 as they come, since those who never count leave gaps."""
    numbers: dict[int, tuple[int, float]] = {}  # with the time when last seen
    unused, size = count(), view.source_size
    scorer = Scorer(model.network, past_only=live)
    if journal:
        scorer = ResumedScorer(model.network, journal, model.sampling)
    for seen, actions in _with_actions(_keyframe_scores(stretches, model, view, scorer), live):
        found, entities = model.rules.persons(seen.entities, size), seen.entities
        for track in found.track.tolist():
            numbers[track] = numbers[track][0] if track in numbers else next(unused), seen.time
        numbers = {key: to for key, to in numbers.items() if seen.time - to[1] < _FORGET_AFTER}
        hands, has_hands = hand_boxes(found.keypoints, found.xyxy)
        persons = tuple(
            PersonResult(
                numbers[track][0],
                found.xyxy[row],
                float(entities.persons[index, 4]),
                dict(actions.get(track, {})),
                found.keypoints[row] if found.keypoints[row, :, 2].any() else None,
                hands[row] if has_hands[row] else None,
                bool(entities.carried[index]),
            )
            for row, (track, index) in enumerate(
                zip(found.track.tolist(), found.index, strict=True)
            )
        )
        objects, others = entities.objects[:, :4], np.delete(entities.persons, found.index, 0)
        yield FrameResult(seen.frame, seen.time, persons, objects, seen.after_gap, others[:, :4])


def clip_and_scene(stretch: Stretch, model: ActionModel, view: View) -> tuple[torch.Tensor, Scene]:
    """A stretch's ``[3, T, H, W]`` RGB bytes, and its detected persons in those pixels."""
    scene = model.rules.scene(
        _VIDEO,
        size=view.source_size,
        frames=np.array([seen.frame for seen in stretch.around]),
        steps=np.array([seen.tick for seen in stretch.around]) // model.sampling.step,
        windows=stretch.windows,
        entities=[seen.entities for seen in stretch.around],
        num_classes=len(model.classes),
        own=stretch.own,
        pass_step=stretch.pass_step,
    )
    return torch.from_numpy(np.stack(stretch.images)).movedim(3, 0), scene.seen_through(view)


def _with_actions(
    frames: Iterable[tuple[Seen, _Actions | None]], live: bool
) -> Iterator[tuple[Seen, _Actions]]:
    """Between keyframes a track has the scores of the nearer that shows it; live, the last."""
    last: _Actions = {}
    last_time = 0.0
    between: list[Seen] = []
    for seen, actions in frames:
        if seen.after_gap:
            yield from ((held, last) for held in between)
            last, between = {}, []
        if actions is not None:
            for held in between:
                is_early = held.time <= (last_time + seen.time) / 2
                yield held, actions | last if is_early else last | actions
            last, last_time, between = actions, seen.time, []
        if actions is not None or live:
            yield seen, last
        else:
            between.append(seen)
    yield from ((held, last) for held in between)


def _keyframe_scores(
    stretches: Iterable[Stretch], model: ActionModel, view: View, scorer: Scorer
) -> Iterator[tuple[Seen, _Actions | None]]:
    """Each frame in order, with its persons' scores if it is a keyframe."""
    waiting: deque[list[Seen]] = deque()

    def frames_of(ready: list[Scored]) -> Iterator[tuple[Seen, _Actions | None]]:
        for _, scene, scores, _ in ready:
            frames = scene.frames[scene.persons.keyframe]
            for seen in waiting.popleft():
                rows = np.flatnonzero(frames == seen.frame)
                tracks = scene.persons.track[rows].tolist()
                named = (_by_name(scores[row], model.classes) for row in rows)
                yield seen, dict(zip(tracks, named, strict=True)) if seen.is_keyframe else None

    recent = RecentPasses()
    for stretch in stretches:
        waiting.append(stretch.frames)
        clip, scene = clip_and_scene(stretch, model, view)
        recent.move_on(stretch.frames[0].time)
        sample = BaseDataElement(scenes={"detected": scene}, recent_passes=recent)
        yield from frames_of(scorer.add([clip], [sample]))
    yield from frames_of(scorer.finish(_VIDEO))


def _by_name(scores: np.ndarray, classes: Sequence[str]) -> dict[str, float]:
    order = np.argsort(-scores, kind="stable")
    ranked = zip(order.tolist(), scores[order].tolist(), strict=True)
    return {classes[action]: score for action, score in ranked if classes[action]}
