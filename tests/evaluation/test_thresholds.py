from dataclasses import replace

import numpy as np
import pytest

from hit_mmaction.evaluation.thresholds import best_thresholds
from hit_mmaction.structures.actions import ActionBoxes, LabelledVideo, Labels

NAMES = ("sit", "run", "hop")


def rows(*tubes):
    """Each tube is a video, an action and a score, and lasts 20 frames."""
    video, action, score = np.repeat(tubes, 20, 0).T
    video, frame = video.astype(int), np.tile(np.arange(20), len(tubes))
    xyxy = np.tile([0.0, 0, 9, 9], (len(frame), 1))
    return ActionBoxes(
        tuple("abcd"), NAMES, video, frame, 0 * video, xyxy, action.astype(int), score
    )


@pytest.mark.parametrize("timed", [False, True])
def test_each_threshold_parts_the_true_from_the_false(timed):
    truth = rows((0, 0, 1), (1, 0, 1), (2, 1, 1), (3, 2, 1))
    labels = Labels(truth, dict.fromkeys("abcd", LabelledVideo(20, (9, 9))))
    found = rows((0, 0, 0.9), (1, 0, 0.4), (2, 0, 0.2), (2, 1, 0.8), (3, 1, 0.7))
    found = replace(found, time=found.frame / 30) if timed else found
    best = best_thresholds(labels, found, list("abcd"))
    assert 0.2 < best["sit"] <= 0.4 and 0.7 < best["run"] <= 0.8
    assert best["hop"] == pytest.approx((best["sit"] + best["run"]) / 2)


@pytest.mark.parametrize(
    ("true", "false", "expected"),
    [
        ([0.15] * 3, [0.09], 0.12),
        ([0.15] * 2, [0.09], 0.2),
        ([0.04] * 4, [], 0.2),
        ([0.96], [0.9] * 3, 0.93),
        ([0.96, 0.96], [0.9] * 2, 0.8),
    ],
)
def test_a_threshold_is_extreme_only_if_that_mends_several_mistakes(true, false, expected):
    truth = rows(*((video, 0, 1) for video in range(len(true))))
    labels = Labels(truth, dict.fromkeys("abcd", LabelledVideo(20, (9, 9))))
    found = rows(*((video, 0, score) for video, score in enumerate(true + false)))
    best = best_thresholds(labels, replace(found, time=found.frame / 30), list("abcd"))
    assert best["sit"] == pytest.approx(expected)
