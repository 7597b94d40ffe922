"""From stretches to a result for every frame, keyframe or not."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from hit_mmaction.inference.loading import ActionModel
from hit_mmaction.inference.stretches import Seen, Stretch
from hit_mmaction.models.video_classifier import Scored
from hit_mmaction.structures.keypoints import hand_boxes
from hit_mmaction.structures.results import FrameResult, PersonResult
from hit_mmaction.structures.scene import Scene
from hit_mmaction.structures.view import View

_Actions = dict[int, dict[str, float]]  # by track: each action's score, best first


def frame_results(
    stretches: Iterable[Stretch], model: ActionModel, view: View, *, live: bool = False
) -> Iterator[FrameResult]:
    """Between keyframes, a track has the scores of the nearer one that shows it.

    ``live`` waits for no later keyframe, and uses no later memory.
    """
    last: _Actions = {}
    last_time = 0.0
    between: list[Seen] = []
    for seen, actions in _scored_frames(stretches, model, view, live):
        if actions is not None:
            for held in between:
                is_early = held.time <= (last_time + seen.time) / 2
                yield _result(held, actions | last if is_early else last | actions, model, view)
            last, last_time, between = actions, seen.time, []
        if actions is not None or live:
            yield _result(seen, last, model, view)
        else:
            between.append(seen)
    for held in between:
        yield _result(held, last, model, view)


def _scored_frames(
    stretches: Iterable[Stretch], model: ActionModel, view: View, live: bool
) -> Iterator[tuple[Seen, _Actions | None]]:
    """Each frame in order, with its persons' scores if it is a keyframe."""
    scorer = model.scorer(past_only=live)
    waiting: deque[list[Seen]] = deque()

    def frames_of(ready: list[Scored]) -> Iterator[tuple[Seen, _Actions | None]]:
        for scene, scores in ready:
            persons = scene.persons
            frames = scene.frames[persons.keyframe]
            for seen in waiting.popleft():
                rows = np.flatnonzero(frames == seen.frame)
                tracks = seen.tracks[persons.index[rows]].tolist()
                named = (_by_name(scores[row], model.classes) for row in rows)
                yield seen, dict(zip(tracks, named, strict=True)) if seen.is_keyframe else None

    for frames, images, windows in stretches:
        waiting.append(frames)
        scene = _scene([seen for seen in frames if seen.is_keyframe], windows, model, view)
        yield from frames_of(scorer.add(images, scene.seen_through(view)))
    yield from frames_of(scorer.finish())


def _scene(frames: Sequence[Seen], windows: np.ndarray, model: ActionModel, view: View) -> Scene:
    return model.rules.scene(
        "video",
        size=view.source_size,
        frames=np.array([seen.frame for seen in frames]),
        steps=np.array([seen.tick for seen in frames]) // model.sampling.step,
        windows=windows,
        entities=[seen.entities for seen in frames],
        num_classes=len(model.classes),
    )


def _by_name(scores: np.ndarray, classes: Sequence[str]) -> dict[str, float]:
    order = np.argsort(-scores, kind="stable")
    ranked = zip(order.tolist(), scores[order].tolist(), strict=True)
    return {classes[action]: score for action, score in ranked if classes[action]}


def _result(seen: Seen, actions: _Actions, model: ActionModel, view: View) -> FrameResult:
    # The model's own rules say who counts, and which pose is whose.
    found = _scene([seen], np.array([[0, 1]]), model, view).persons
    hands, has_hands = hand_boxes(found.keypoints, found.xyxy)
    persons = tuple(
        PersonResult(
            track,
            found.xyxy[row],
            float(found.score[row]),
            dict(actions.get(track, {})),
            found.keypoints[row] if found.keypoints[row, :, 2].any() else None,
            hands[row] if has_hands[row] else None,
        )
        for row, track in enumerate(seen.tracks[found.index].tolist())
    )
    return FrameResult(seen.frame, seen.time, persons, seen.entities.objects[:, :4])
