"""How far a mAP would move with other videos of the same kind."""

from collections.abc import Sequence

import numpy as np

from hit_mmaction.evaluation.matching import Outcome, average_precision, ranking
from hit_mmaction.evaluation.overlaps import gather_tubes
from hit_mmaction.evaluation.protocols import get_protocol
from hit_mmaction.evaluation.scoring import FRAME_MAP, frame_map, tubes_of, video_map
from hit_mmaction.structures.actions import ActionBoxes, Labels
from hit_mmaction.structures.grouping import first_rows, group_ids

RESAMPLES = 500


def resampled_maps(
    labels: Labels, detections: ActionBoxes, protocol: str, videos: Sequence[str]
) -> dict[str, np.ndarray]:
    """Frame mAP and video mAP@0.5 as ``mim test`` gives them, and on each of some resamples.

    The videos are drawn with replacement, the same way in every call, so that two models' figures
    can be subtracted.

    Returns:
        By figure, ``[1 + RESAMPLES]`` percentages. The first is for the videos as they are.
    """
    rules, truth = get_protocol(protocol), labels.boxes
    draws = np.random.default_rng(0).integers(len(videos), size=(RESAMPLES, len(videos)))
    copies = np.zeros((1 + RESAMPLES, len(videos) + 1), int)  # The last is for any other video.
    copies[0, :-1], copies[1:, :-1] = 1, [np.bincount(row, minlength=len(videos)) for row in draws]

    def resample(found: ActionBoxes, correct: np.ndarray, truths: ActionBoxes) -> np.ndarray:
        order = ranking(found.score)
        found, correct = found.take(order), correct[order]
        precisions = []
        for action in np.unique(truths.action):
            name = truths.action_names[action]
            own = np.array([other == name for other in found.action_names])[found.action]
            where = _places(found.take(own), videos)
            counts = copies[:, _places(truths.take(truths.action == action), videos)].sum(1)
            precisions.append(
                [
                    average_precision(correct[own].repeat(row[where]), count, rules)
                    if count
                    else np.nan
                    for row, count in zip(copies, counts, strict=True)
                ]
            )
        return np.nanmean(precisions, 0)

    only = rules.tests_action_frames
    matches = frame_map(labels, detections, protocol, videos, only_action_frames=only).matches[
        FRAME_MAP
    ]
    scored, counted = matches.outcome != Outcome.IGNORED, matches.missed.copy()
    counted[matches.truth[matches.outcome == Outcome.CORRECT]] = True
    correct = matches.outcome == Outcome.CORRECT
    figures = {FRAME_MAP: resample(detections.take(scored), correct[scored], truth.take(counted))}
    if rules.tubes and (truth.track >= 0).all():
        rows, name = tubes_of(detections), "video_map@0.5"
        outcome = video_map(labels, rows, protocol, videos).matches[name].outcome
        rows, outcome = rows.take(outcome != Outcome.IGNORED), outcome[outcome != Outcome.IGNORED]
        tubes, labelled = gather_tubes(rows, split_at_gaps=False), truth.take(counted)
        heads = rows.take(tubes.head)
        heads.score[:] = tubes.score
        labelled = labelled.take(
            first_rows(group_ids(labelled.video, labelled.track, labelled.action))
        )
        figures[name] = resample(heads, outcome[tubes.head] == Outcome.CORRECT, labelled)
    return figures


def with_interval(resampled: np.ndarray) -> str:
    """Such as ``86.8 (83.1 to 90.2)``, for the middle 95% of the resamples."""
    return "{:.1f} ({:.1f} to {:.1f})".format(
        resampled[0], *np.percentile(resampled[1:], [2.5, 97.5])
    )


def _places(rows: ActionBoxes, videos: Sequence[str]) -> np.ndarray:
    place = {name: number for number, name in enumerate(videos)}
    return np.array([place.get(name, -1) for name in rows.video_names])[rows.video]
