"""Tracks of a figure 120 pixels tall in a frame of 400x300, against what it is made to do."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hit_mmaction.datasets.scenes import EntityRules
from hit_mmaction.models.posture import CUES, describe_posture
from hit_mmaction.structures.entities import FrameEntities
from hit_mmaction.words.everyday import POSTURES

SIZE, REACH = (400, 300), 40
NAMES = ("standing", "walking", "running", "sitting", "sitting down", "getting up", "falling")
UPRIGHT, SEATED, LYING = (180, 100, 220, 220), (170, 135, 230, 220), (130, 185, 250, 220)


def track(*poses):
    """``[T, 4]`` boxes at 30 frames/s through (seconds, box) pairs, cut to the frame."""
    seconds, boxes = zip(*poses, strict=True)
    times = np.arange(0, seconds[-1], 1 / 30)
    sides = [np.interp(times, seconds, side) for side in np.transpose(boxes)]
    boxes = np.column_stack(sides).clip(0, SIZE * 2)
    return boxes[(boxes[:, 2:] - boxes[:, :2] > 4).all(1)]


def cues_of(boxes, own=slice(None), *, beside=()):
    steps = np.arange(len(boxes))
    found = [np.float32([[*each, 1] for each in (box, *beside)]) for box in boxes]
    scene = EntityRules().scene(
        "v",
        size=SIZE,
        frames=steps,
        steps=steps,
        windows=np.zeros((len(steps[own]), 2)),
        entities=[FrameEntities(rows, tracks=np.arange(len(rows))) for rows in found],
        num_classes=1,
        own=own,
    )
    return describe_posture(scene, REACH)


def postures(cues):
    """Those that lead at some time, where every phrase fits as well as it usually does."""
    usual = np.array([3, 3, 2, 3, 2, 5, 3, 3])
    logits = cues[:, :-1] @ np.array([each.weights for each in POSTURES]).T
    best = (logits + usual + [each.bias for each in POSTURES]).argmax(1)
    return {(*NAMES, "lying")[place] for place in best}


def moved(box, right=0, down=0):
    return tuple(np.add(box, (right, down) * 2))


@pytest.mark.parametrize(
    ("poses", "must", "may"),
    [
        ([(0, UPRIGHT), (2, UPRIGHT)], {"standing"}, set()),
        ([(0, SEATED), (2, SEATED)], {"sitting"}, set()),
        ([(0, LYING), (2, LYING)], {"lying"}, set()),
        ([(0, moved(UPRIGHT, -80)), (2, moved(UPRIGHT, 80))], {"walking"}, set()),
        ([(0, moved(UPRIGHT, -160)), (1.4, moved(UPRIGHT, 160))], {"running"}, set()),
        ([(0, UPRIGHT), (2, (165, 95, 235, 280))], {"walking"}, set()),
        ([(0, UPRIGHT), (1.2, SEATED), (3, SEATED)], {"sitting down", "sitting"}, set()),
        ([(0, SEATED), (1.2, UPRIGHT), (3, UPRIGHT)], {"getting up", "standing"}, {"sitting"}),
        ([(0, UPRIGHT), (0.7, LYING), (3, LYING)], {"falling", "lying"}, {"sitting"}),
        # An arm is stretched out.
        ([(0, UPRIGHT), (1, (180, 100, 228, 220)), (2, UPRIGHT)], {"standing"}, set()),
    ],
)
def test_each_posture_is_told_by_its_track(poses, must, may):
    assert must <= postures(cues_of(track(*poses))) <= must | may


def test_a_fall_at_the_bottom_edge_is_still_one():
    upright, lying = moved(UPRIGHT, 0, 85), moved(LYING, 0, 85)
    assert {"falling", "lying"} <= postures(cues_of(track((0, upright), (0.7, lying), (3, lying))))


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    "poses",
    [
        [(0, UPRIGHT), (3, moved(UPRIGHT, 0, 200))],
        # Through the side, where the last thing in view is a foot.
        [(0, moved(UPRIGHT, 100)), (1.2, moved(UPRIGHT, 180)), (1.8, (392, 195, 440, 220))],
    ],
)
def test_leaving_and_entering_are_only_walking_live_or_not(poses, order):
    boxes = track(*poses)[::order]
    assert postures(cues_of(boxes)) == {"walking"}
    live = [cues_of(boxes[:end], slice(end - 1, end)) for end in range(12, len(boxes) + 1, 3)]
    assert postures(np.concatenate(live)) == {"walking"}


@given(seed=st.integers(0, 99), start=st.integers(0, 90), length=st.integers(1, 40))
def test_only_the_track_within_reach_counts(seed, start, length):
    boxes = UPRIGHT + np.random.default_rng(seed).normal(0, 0.5, (100, 4)).cumsum(0)
    whole, first = cues_of(boxes), max(start - REACH, 0)
    own = slice(start - first, start - first + length)
    part = cues_of(boxes[first : start + length + REACH], own)
    np.testing.assert_allclose(part, whole[start : start + length], atol=1e-6)
    assert ((whole >= 0) & (whole <= 1)).all()


def test_size_is_beside_the_largest_person():
    cues = cues_of(np.array([UPRIGHT]), beside=[(20, 100, 40, 160)])
    assert cues[:, CUES.index("size")].tolist() == [1, 0.5]
