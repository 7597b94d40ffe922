"""Frame mAP and video mAP."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from hit_mmaction.errors import InputError
from hit_mmaction.evaluation.matching import (
    NO_TRUTH,
    Matches,
    Outcome,
    average_precision,
    match,
    ranking,
)
from hit_mmaction.evaluation.overlaps import Tubes, box_overlaps, gather_tubes, tube_overlaps
from hit_mmaction.evaluation.protocols import Protocol, TubeRules, get_protocol
from hit_mmaction.evaluation.selection import Selection
from hit_mmaction.structures.actions import NO_TRACK, ActionBoxes, Labels
from hit_mmaction.structures.grouping import first_rows, frame_keys, group_ids, group_rows
from hit_mmaction.tubes.tracking import link_tracks
from hit_mmaction.tubes.trimming import make_tubes

FRAME_MAP = "frame_map@0.5"
_STRICT_THRESHOLDS = [percent / 100 for percent in range(50, 100, 5)]


@dataclass(frozen=True)
class Evaluation:
    """Figures in percent, by names such as ``frame_map@0.5`` and ``video_map@0.5:0.95``.

    Attributes:
        per_action: For each figure, the AP of each action that has truth.
        matches: For each figure at one threshold, what became of each row of the detections and
            of the labels' boxes. A tube's rows share its outcome, and point to its truth's first.
        notes: Sentences for the user on rows that were left out, or look wrong.
    """

    per_action: dict[str, dict[str, float]]
    matches: dict[str, Matches]
    notes: tuple[str, ...]

    @property
    def metrics(self) -> dict[str, float]:
        """Each figure's mean over the actions."""
        return {name: float(np.mean([*ap.values()])) for name, ap in self.per_action.items()}


def evaluate(
    labels: Labels,
    detections: ActionBoxes,
    protocol: str,
    videos: Sequence[str] | None = None,
    *,
    only_action_frames: bool = False,
) -> Evaluation:
    """Frame mAP, and video mAP where the protocol has it and the labels have tracks.

    Detections without tracks are linked into people's tracks. Those, and the tracks of detections
    with times, are cut into tubes for video mAP, which then has no ``matches``.

    Args:
        labels: The truth.
        detections: They meet the labels by the names of videos and actions.
        protocol: A key of ``PROTOCOLS``.
        videos: The videos to score, such as ``labels.subsets["test"]``. None means all.
        only_action_frames: Frame mAP passes over frames with no labelled action, as if the
            detector had not been run on them. Published ``yowo`` figures are made so.
    """
    frames = frame_map(labels, detections, protocol, videos, only_action_frames=only_action_frames)
    if get_protocol(protocol).tubes is None:
        return frames
    if (labels.boxes.track == NO_TRACK).any():
        return replace(frames, notes=(*frames.notes, "No video mAP: some labels have no track."))
    rows = tubes_of(detections)
    tubes = video_map(labels, rows, protocol, videos)
    if rows is not detections:
        untracked = (detections.track == NO_TRACK).sum()
        note = (
            f"{untracked:,} rows have no track, so all rows were linked into tubes for video mAP."
        )
        tubes = replace(tubes, matches={}, notes=(note,) * bool(untracked))
    return Evaluation(
        frames.per_action | tubes.per_action,
        frames.matches | tubes.matches,
        tuple(dict.fromkeys(frames.notes + tubes.notes)),
    )


def tubes_of(detections: ActionBoxes) -> ActionBoxes:
    """Detections as tubes: linked if they lack tracks, and cut if their tracks are people."""
    if (detections.track == NO_TRACK).any():
        return make_tubes(link_tracks(detections))
    return detections if detections.time is None else make_tubes(detections)


def frame_map(
    labels: Labels,
    detections: ActionBoxes,
    protocol: str,
    videos: Sequence[str] | None = None,
    *,
    only_action_frames: bool = False,
) -> Evaluation:
    """Frame mAP at IoU 0.5, with arguments as for ``evaluate``. Tracks play no part."""
    rules = get_protocol(protocol)
    chosen = Selection(labels, detections, rules, videos)
    chosen.rows = chosen.rows[ranking(detections.score[chosen.rows])]
    _narrow_frames(chosen, rules, only_action_frames)
    found, truth = chosen.detections.take(chosen.rows), chosen.truth.take(chosen.truth_rows)
    overlaps = box_overlaps(found, truth, rules.extra_pixel)
    matches = match(overlaps, len(found), len(truth), 0.5, rules)
    return Evaluation(
        {FRAME_MAP: _per_action(matches, found.action, truth, rules)},
        {FRAME_MAP: _by_row(matches, chosen, slice(None), slice(None), chosen.truth_rows)},
        tuple(chosen.notes),
    )


def video_map(
    labels: Labels, detections: ActionBoxes, protocol: str, videos: Sequence[str] | None = None
) -> Evaluation:
    """Video mAP at 0.2, at 0.5 and over 0.5:0.05:0.95, with arguments as for ``evaluate``.

    Rows with the same video, track and action are one tube. Only labelled frames are compared,
    and a labelled tube ends at any of them from which it is absent.
    """
    rules = get_protocol(protocol)
    if rules.tubes is None:
        raise InputError(f"The protocol {protocol} has no video mAP. Choose another, such as act.")
    chosen = Selection(labels, detections, rules, videos)
    truth = _tubes(chosen, chosen.truth.take(chosen.truth_rows), "labels")
    found = _tubes(chosen, chosen.detections.take(chosen.rows), "detections")
    if broken := (found.end - found.start + 1 > np.bincount(found.tube)).sum():
        chosen.notes.append(f"{broken:,} tubes skip frames, in which their overlap counts as 0.")

    order = _suppress(found, ranking(found.score), rules.tubes)
    rank = np.full(len(found.head), -1)
    rank[order] = np.arange(len(order))
    overlaps = tube_overlaps(found, truth, rules.tubes)
    overlaps = overlaps._replace(first=rank[overlaps.first]).take(rank[overlaps.first] >= 0)
    chosen.rows, row_rank = chosen.rows[rank[found.tube] >= 0], rank[found.tube]

    ap, matches = {}, {}
    actions, truth_heads = found.boxes.action[found.head[order]], truth.boxes.take(truth.head)
    for threshold in (0.2, *_STRICT_THRESHOLDS):
        matches[threshold] = match(overlaps, len(order), len(truth.head), threshold, rules)
        ap[threshold] = _per_action(matches[threshold], actions, truth_heads, rules)
    strict = pd.DataFrame([ap[threshold] for threshold in _STRICT_THRESHOLDS]).mean().to_dict()
    named = {f"video_map@{threshold}": threshold for threshold in (0.2, 0.5)}
    layout = (row_rank[row_rank >= 0], truth.tube, chosen.truth_rows[truth.head])
    return Evaluation(
        {name: ap[threshold] for name, threshold in named.items()} | {"video_map@0.5:0.95": strict},
        {name: _by_row(matches[threshold], chosen, *layout) for name, threshold in named.items()},
        tuple(chosen.notes),
    )


def _narrow_frames(chosen: Selection, rules: Protocol, only_action_frames: bool) -> None:
    """Apply frame mAP's own filters to rows that are ranked, in the order that AVA does."""
    keys = frame_keys(chosen.detections)
    if only_action_frames or rules.tests_action_frames:
        with_truth = pd.Series(keys[chosen.rows]).isin(frame_keys(chosen.truth)).to_numpy()
        if only_action_frames:
            chosen.keep(with_truth, "in frames with no action, for frame mAP")
        elif not with_truth.all():
            chosen.notes.append(
                f"{(~with_truth).sum():,} rows in frames with no action count as false. Published "
                "figures leave such frames out; to compare with them, use --only-action-frames."
            )
    if rules.rows_per_frame is not None:
        frame = group_ids(keys)
        crowded = np.flatnonzero((np.bincount(frame) > rules.rows_per_frame)[frame[chosen.rows]])
        place = np.zeros(len(chosen.rows), int)
        place[crowded] = pd.Series(crowded).groupby(frame[chosen.rows[crowded]]).cumcount()
        chosen.keep(place < rules.rows_per_frame, f"after a frame's best {rules.rows_per_frame}")
    if rules.drops_empty_boxes:
        x1, y1, x2, y2 = chosen.detections.xyxy.T
        chosen.keep(((x1 < x2) & (y1 < y2))[chosen.rows], "whose boxes have no area")


def _tubes(chosen: Selection, boxes: ActionBoxes, kind: str) -> Tubes:
    if (boxes.track == NO_TRACK).any():
        raise InputError(f"Video mAP needs tracks, and some {kind} have none. Link them first.")
    tubes = gather_tubes(replace(boxes, frame=chosen.places(boxes)), split_at_gaps=kind == "labels")
    slot = group_ids(tubes.tube, boxes.frame)
    if len(slot) and slot.max() + 1 < len(slot):
        row = first_rows(slot)[np.bincount(slot).argmax()]
        raise InputError(
            f"The {kind} give track {boxes.track[row]} of {boxes.video_names[boxes.video[row]]} "
            f"two boxes for {boxes.action_names[boxes.action[row]]} in frame {boxes.frame[row]}. "
            "Give each tube its own track, or leave the tracks empty."
        )
    return tubes


def _suppress(tubes: Tubes, order: np.ndarray, rules: TubeRules) -> np.ndarray:
    """The tubes of a ranking that survive greedy NMS."""
    if rules.nms_iou is None:
        return order
    pairs = tube_overlaps(tubes, tubes, rules)
    rank = np.argsort(order)
    pairs = pairs.take((pairs.iou > rules.nms_iou) & (rank[pairs.first] < rank[pairs.second]))
    alive = np.ones(len(order), bool)
    for better, worse, _ in zip(*pairs.take(np.argsort(rank[pairs.first])), strict=True):
        alive[worse] &= not alive[better]
    return order[alive[order]]


def _per_action(
    matches: Matches, actions: np.ndarray, truth: ActionBoxes, rules: Protocol
) -> dict[str, float]:
    correct = matches.outcome == Outcome.CORRECT
    by_action = {actions[rows[0]]: correct[rows] for rows in group_rows(actions)}
    return {
        truth.action_names[action]: average_precision(by_action.get(action, correct[:0]), n, rules)
        for action, n in enumerate(np.bincount(truth.action).tolist())
        if n
    }


def _by_row(
    matches: Matches,
    chosen: Selection,
    item: np.ndarray | slice,
    truth_item: np.ndarray | slice,
    truth_row: np.ndarray,
) -> Matches:
    """Spread the matches of ranked items (boxes or tubes) over the caller's rows.

    Args:
        matches: Of the items.
        chosen: The scored rows.
        item: The item of each scored detection row.
        truth_item: The item of each scored truth row.
        truth_row: The row that stands for each truth item.
    """
    outcome = np.full(len(chosen.detections), Outcome.IGNORED, np.int8)
    truth, missed = np.full(len(outcome), NO_TRUTH), np.zeros(len(chosen.truth), bool)
    outcome[chosen.rows] = matches.outcome[item]
    truth[chosen.rows] = np.append(truth_row, NO_TRUTH)[matches.truth[item]]
    missed[chosen.truth_rows] = matches.missed[truth_item]
    return Matches(outcome, truth, missed)
