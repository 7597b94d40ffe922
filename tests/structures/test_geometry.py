import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision.ops import box_iou, nms

from hit_mmaction.structures.boxes import distinct_boxes, match_boxes, pairwise_iou
from hit_mmaction.structures.keypoints import JOINT_NAMES, hand_boxes
from hit_mmaction.structures.view import View

PERSON = np.array([[0.0, 0, 100, 200]])


def wrists(left, right):
    keypoints = np.zeros((1, 17, 3))
    keypoints[0, JOINT_NAMES.index("left_wrist")] = left
    keypoints[0, JOINT_NAMES.index("right_wrist")] = right
    return keypoints


@given(st.integers(0, 1000))
def test_iou_equals_torchvision_s(seed):
    boxes = np.sort(np.random.default_rng(seed).uniform(0, 50, (9, 2, 2)), 1).reshape(9, 4)
    expected = box_iou(torch.from_numpy(boxes[:4]), torch.from_numpy(boxes[4:]))
    np.testing.assert_allclose(pairwise_iou(boxes[:4], boxes[4:]), expected, atol=1e-12)


def test_matching_is_one_to_one_and_refuses_poor_overlaps():
    persons = np.array([[0, 0, 10, 10], [1, 0, 11, 10], [50, 50, 60, 60.0]])
    poses = np.array([[58, 58, 70, 70], [1, 0, 11, 10.0]])
    assert [part.tolist() for part in match_boxes(persons, poses, 0.3)] == [[1], [1]]


def test_a_hand_box_is_ordered_and_20_percent_wider_and_80_taller():
    boxes, found = hand_boxes(wrists((80, 50, 1), (30, 100, 1)), PERSON)
    np.testing.assert_allclose(boxes, [[25, 30, 85, 120]])
    assert found.all()


def test_one_confident_wrist_gives_a_box_of_the_least_size_and_none_gives_no_box():
    boxes, found = hand_boxes(wrists((80, 50, 0.1), (30, 100, 1)), PERSON)
    np.testing.assert_allclose(boxes, [[15, 85, 45, 115]])
    assert found.all()
    assert not hand_boxes(wrists((80, 50, 0.1), (30, 100, 0.2)), PERSON)[1].any()


def test_a_flip_swaps_left_and_right_and_a_crop_hides_joints():
    keypoints = wrists((80, 50, 0.9), (30, 100, 0.8))
    view = View.resizing((100, 200), (200, 400)).cropped(100, 0, (100, 400)).flipped()
    seen = view.keypoints(keypoints)[0]
    np.testing.assert_allclose(seen[JOINT_NAMES.index("right_wrist")], [40, 100, 0.9])
    assert seen[JOINT_NAMES.index("left_wrist"), 2] == 0


@given(st.integers(0, 12), st.floats(0.1, 0.9), st.integers(0, 99))
def test_distinct_boxes_are_those_of_torchvision_s_nms(count, max_iou, seed):
    random = np.random.default_rng(seed)
    boxes, scores = random.uniform([0, 0, 9, 9], [8, 8, 20, 20], (count, 4)), random.random(count)
    expected = nms(torch.from_numpy(boxes), torch.from_numpy(scores), max_iou)
    assert set(np.flatnonzero(distinct_boxes(boxes, scores, max_iou))) == set(expected.tolist())
