import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hit_mmaction.perception.following import Moment
from hit_mmaction.perception.steadying import steadied
from hit_mmaction.structures.boxes import box_iou
from hit_mmaction.structures.entities import FrameEntities

UPRIGHT, LYING = np.float32([100, 40, 140, 160]), np.float32([60, 125, 180, 160])


def video(boxes, actorness):
    """From ``[T, P, 4]`` boxes and ``[T, P]`` actorness, at 30 frames a second."""
    for frame, (xyxy, acts) in enumerate(zip(boxes, actorness, strict=True)):
        persons = np.column_stack([xyxy, np.full(len(xyxy), 0.9)]).astype(np.float32)
        found = FrameEntities(persons, tracks=np.arange(len(xyxy)), actorness=np.float32(acts))
        yield Moment(frame, frame / 30), found


def run(boxes, actorness):
    moments, found = zip(*steadied(video(boxes, actorness)), strict=True)
    assert [moment.frame for moment in moments] == list(range(len(boxes)))
    return np.array([e.persons[:, :4] for e in found]), np.array([e.actorness for e in found])


@given(st.integers(0, 2**32), st.floats(0, 3))
@settings(max_examples=8, derandomize=True, deadline=None)
def test_noise_shrinks_and_neighbours_stay_apart(seed, speed):
    random = np.random.default_rng(seed)
    walk = speed * np.arange(90)[:, None, None] * [1, 0, 1, 0]
    true = np.stack([UPRIGHT, UPRIGHT + np.float32([30, 0, 30, 0])]) + walk
    noisy, roles = true + random.normal(0, 4, true.shape), [0.8, 0.2]
    boxes, actorness = run(noisy, roles + random.uniform(-0.2, 0.2, (90, 2)))
    assert abs(boxes - true).mean() < abs(noisy - true).mean() / 2
    assert abs(actorness - roles).max() < 0.1


def test_a_fall_is_not_smeared():
    true = np.repeat([[UPRIGHT], [LYING]], 30, 0)
    boxes, actorness = run(true, np.ones((60, 1)))
    assert box_iou(boxes, true)[np.r_[:24, 36:60]].min() > 0.9
    assert actorness == pytest.approx(1)


def test_a_frame_waits_less_than_a_second():
    taken = []
    frames = video(np.tile(UPRIGHT, (200, 1, 1)), np.ones((200, 1)))
    for moment, _ in steadied(taken.append(1) or frame for frame in frames):
        assert len(taken) - moment.frame < 30
