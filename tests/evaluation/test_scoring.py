from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hit_mmaction.errors import InputError
from hit_mmaction.evaluation import overlaps
from hit_mmaction.evaluation.matching import Outcome, average_precision
from hit_mmaction.evaluation.protocols import PROTOCOLS
from hit_mmaction.evaluation.scoring import FRAME_MAP, evaluate, frame_map, video_map
from hit_mmaction.structures.actions import NO_TRACK, ActionBoxes, LabelledVideo, Labels


def boxes(rows, actions=("sit", "run")):
    """Rows of frame, track, left side of a 20-pixel square, action and score, in one video."""
    frame, track, left, action, score = np.array(rows, float).reshape(-1, 5).T
    xyxy = np.stack([left, 0 * left, left + 20, 0 * left + 20], 1)
    frame, track, action = (column.astype(int) for column in (frame, track, action))
    return ActionBoxes(("v",), actions, 0 * frame, frame, track, xyxy, action, score)


def tube(frames, track=0, left=0, action=0, score=1.0):
    return [(frame, track, left, action, score) for frame in frames]


def labelled(rows, frames=None, **names):
    return Labels(boxes(rows, **names), {"v": LabelledVideo(50, (99, 99), frames)})


@given(st.lists(st.booleans()), st.integers(1, 3))
def test_ap_is_the_area_under_the_whole_curve(correct, missed):
    correct = np.array(correct, bool)
    count = correct.sum() + missed
    recall = np.r_[0, correct.cumsum() / count]
    precision = np.r_[1, correct.cumsum() / np.arange(1, len(correct) + 1)]
    envelope = [precision[place:].max() for place in range(1, len(precision))]
    areas = {"act": np.trapezoid(precision, recall), "ava": np.diff(recall) @ envelope}
    for name, area in areas.items():
        assert average_precision(correct, count, PROTOCOLS[name]) == pytest.approx(100 * area)


@given(st.permutations(range(12)), st.sampled_from(list(PROTOCOLS)))
def test_order_of_rows_and_names_does_not_matter(order, protocol):
    labels = labelled(tube(range(4)) + tube(range(4), 1, 6, 1))
    rows = [(n % 4, n // 4, n, n // 8, 1 / (2 + n * 5 % 12)) for n in range(12)]
    shuffled = boxes(rows, ("Run", "sit")).take(np.array(order))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(overlaps, "_PAIRS_AT_ONCE", 2)
        result = evaluate(labels, replace(shuffled, action=1 - shuffled.action), protocol)
    assert result.metrics == pytest.approx(evaluate(labels, boxes(rows), protocol).metrics)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_perfect_and_absent_detections(protocol):
    labels = labelled(tube(range(5)) + tube([9], 1, action=1))
    assert set(evaluate(labels, labels.boxes, protocol).metrics.values()) == {100}
    assert set(evaluate(labels, boxes([]), protocol).metrics.values()) == {0}


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_only_labelled_frames_count(protocol):
    labels = labelled(tube([10, 20]), np.array([0, 10, 20, 30]))
    found = boxes(tube(range(1, 30), score=0.5) + tube(range(31, 40), 1))
    assert set(evaluate(labels, found, protocol).metrics.values()) == {100}


def test_each_rows_outcome():
    labels = labelled(tube([0, 1]), np.arange(3))
    rows = [
        (0, 0, 1, 0, 0.5),
        (0, 1, 0, 0, 0.9),
        (1, 2, 15, 0, 1),
        (2, 3, 0, 0, 1),
        (3, 4, 0, 0, 1),
    ]
    matches = frame_map(labels, boxes(rows), "act").matches[FRAME_MAP]
    names = [Outcome(outcome).name for outcome in matches.outcome]
    assert names == ["DUPLICATE", "CORRECT", "MISPLACED", "FALSE", "IGNORED"]
    assert (matches.truth.tolist(), matches.missed.tolist()) == ([-1, 0, -1, -1, -1], [False, True])


def test_a_tubes_rows_share_its_outcome():
    labels = labelled(tube([0, 1]) + tube([5, 6]))  # One person does it twice.
    found = boxes(tube([5, 6], 0, 1, score=0.2) + tube([5, 6], 1))
    for protocol, loser in (("act", Outcome.IGNORED), ("yowo", Outcome.DUPLICATE)):
        matches = video_map(labels, found, protocol).matches["video_map@0.5"]
        assert matches.outcome.tolist() == [loser] * 2 + [Outcome.CORRECT] * 2
        assert matches.truth.tolist() == [-1, -1, 2, 2]
        assert matches.missed.tolist() == [True, True, False, False]


def test_frames_with_no_action_can_be_left_out():
    labels, found = labelled(tube([0])), boxes(tube([0], score=0.5) + tube([1], 1))
    result = frame_map(labels, found, "yowo")
    assert result.metrics[FRAME_MAP] == 50 and "--only-action-frames" in result.notes[0]
    assert frame_map(labels, found, "yowo", only_action_frames=True).metrics[FRAME_MAP] == 100


def test_multisports_ignores_some_classes():
    labels = labelled(tube([0, 1]) + tube([0, 1], 1, action=1), actions=("sit", "basketball save"))
    assert set(evaluate(labels, boxes(tube([0, 1])), "multisports").metrics.values()) == {100}
    assert set(evaluate(labels, boxes(tube([0, 1])), "yowo").metrics.values()) == {50}


def test_a_tube_gains_nothing_by_skipping_frames():
    result = video_map(labelled(tube(range(8))), boxes(tube([0, 7])), "act")
    assert list(result.metrics.values()) == [100, 0, 0]  # IoU 2/8
    assert "skip frames" in result.notes[0]


def test_detections_without_tracks_are_linked():
    result = evaluate(labelled(tube(range(20))), boxes(tube(range(20), NO_TRACK)), "act")
    assert set(result.metrics.values()) == {100} and "linked" in result.notes[0]


@pytest.mark.parametrize(
    ("found", "message"),
    [
        (replace(boxes(tube([0])), video_names=("v.mp4",)), "No video in the detections"),
        (boxes(tube([0]), ("0", "1")), "No action in the detections"),
        (boxes(tube([0, 0])), "two boxes for sit in frame 0"),
        (boxes(tube([0], score=np.nan)), "NaN"),
    ],
)
def test_unusable_detections(found, message):
    with pytest.raises(InputError, match=message):
        evaluate(labelled(tube([0])), found, "act")
