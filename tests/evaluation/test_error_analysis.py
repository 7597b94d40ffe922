import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hit_mmaction.evaluation.error_analysis import ErrorAnalysis, Kind
from hit_mmaction.evaluation.protocols import get_protocol
from hit_mmaction.evaluation.scoring import FRAME_MAP, frame_map
from hit_mmaction.evaluation.selection import Selection
from hit_mmaction.structures.actions import ActionBoxes, LabelledVideo, Labels


def table(rows):
    """Rows of frame, left edge, action and score. Boxes are 100 pixels square."""
    frame, left, action, score = np.array(rows, float).reshape(-1, 4).T
    xyxy = np.outer(left, [1, 0, 1, 0]) + np.array([0, 0, 100, 100])
    zeros = np.zeros(len(frame), int)
    columns = (zeros, frame.astype(int), zeros, xyxy, action.astype(int), score)
    return ActionBoxes(("yard",), ("sit", "wave", "run"), *columns)


def analyse(truth, found, protocol="multisports"):
    labels = Labels(table([(*row, 1) for row in truth]), {"yard": LabelledVideo(9, (999, 999))})
    result, rules = frame_map(labels, table(found), protocol), get_protocol(protocol)
    chosen = Selection(labels, table(found), rules, None)
    return ErrorAnalysis(chosen, result.matches[FRAME_MAP], rules), result.metrics[FRAME_MAP]


@pytest.mark.parametrize(
    ("found", "kind", "cost"),
    [
        ([(1, 60, 0, 0.9)], Kind.POOR_BOX, 75),
        ([(1, 0, 1, 0.9)], Kind.WRONG_CLASS, 50),
        ([(1, 0, 0, 0.8), (5, 0, 0, 0.9)], Kind.WRONG_TIME, 100 / 3),
        ([(1, 0, 0, 0.8), (1, 500, 0, 0.9)], Kind.FALSE_ALARM, 100 / 3),
        ([], Kind.MISSED_PERSON, 50),
    ],
)
def test_one_mistake_is_charged_to_its_kind_alone(found, kind, cost):
    errors, _ = analyse([(0, 0, 0), (1, 0, 0)], [(0, 0, 0, 0.5), *found])
    assert errors.costs() == pytest.approx({**dict.fromkeys(Kind, 0), kind: cost})
    assert [len(errors.worst(each, 0)) for each in Kind] == [each is kind for each in Kind]


ROW = (st.integers(0, 2), st.sampled_from([0, 20, 60, 300]), st.integers(0, 2))


@given(
    st.lists(st.tuples(*ROW), min_size=1, unique=True),
    st.lists(st.tuples(*ROW, st.sampled_from([0.2, 0.5, 0.7, 0.9]))),
    st.sampled_from(["act", "yowo", "ava"]),
)
def test_fixes_lead_from_the_score_to_100(truth, found, protocol):
    errors, score = analyse(truth, found, protocol)
    assert errors.ap_after_fixing().mean() == pytest.approx(score)
    assert errors.ap_after_fixing(*Kind).mean() == pytest.approx(100)
    assert errors.confusion().sum() == len(truth)
    for action, costs in errors.costs_by_action().items():
        assert all(len(errors.worst(kind, action)) for kind in Kind if costs[kind] > 1e-6)


def test_each_class_is_charged_with_its_own_mistakes():
    truth = [(0, 0, 0), (1, 0, 0), (2, 0, 1)]
    errors, _ = analyse(truth, [(0, 0, 0, 0.9), (2, 0, 1, 0.5), (2, 500, 1, 0.8)])
    none = dict.fromkeys(Kind, 0)
    costs = errors.costs_by_action()
    assert costs[0] == pytest.approx({**none, Kind.MISSED_PERSON: 50})
    assert costs[1] == pytest.approx({**none, Kind.FALSE_ALARM: 50})


def test_a_persons_other_action_is_no_confusion():
    truth = [(0, 0, 0), (0, 0, 1), (1, 0, 2), (2, 0, 2)]
    found = [(0, 0, 0, 0.9), (0, 0, 1, 0.8), (0, 0, 2, 0.1), (1, 0, 0, 0.7), (1, 0, 2, 0.2)]
    assert analyse(truth, found)[0].confusion().tolist() == [
        [1, 0, 0, 0],
        [0, 1, 0, 0],
        [1, 0, 0, 1],
    ]
