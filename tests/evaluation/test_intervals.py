from dataclasses import replace

import numpy as np
import pytest

from hit_mmaction.evaluation.intervals import resampled_maps
from hit_mmaction.evaluation.scoring import evaluate
from hit_mmaction.structures.actions import ActionBoxes, LabelledVideo, Labels

NAMES = tuple(f"video{number}" for number in range(8))


def rows(videos, random=None):
    """A tube of 12 frames in each of these videos. With ``random``, some are off their place."""
    video = np.repeat(np.arange(len(videos)), 12)
    original = np.repeat(videos, 12)
    xyxy, score = np.tile([0.0, 0, 10, 10], (len(video), 1)), np.ones(len(video))
    if random:
        xyxy += 9 * (original % 3 == 0)[:, None]
        score = np.random.default_rng(0).uniform(0.5, 1, 8)[original]
    names = tuple(f"video{number}" for number in range(len(videos)))
    frame = np.tile(np.arange(12), len(videos))
    return ActionBoxes(names, ("a", "b"), video, frame, 0 * video, xyxy, original % 2, score)


def scored(videos):
    truth = rows(videos)
    labels = Labels(truth, dict.fromkeys(truth.video_names, LabelledVideo(12, (20, 20))))
    found = rows(videos, random=True)
    return labels, replace(found, time=found.frame / 30)


def test_a_resample_scores_as_the_data_set_made_of_its_videos():
    figures = resampled_maps(*scored(np.arange(8)), "yowo", NAMES)
    draws = [np.arange(8), *np.random.default_rng(0).integers(8, size=(500, 8))[:5]]
    for number, draw in enumerate(draws):
        expected = evaluate(*scored(draw), "yowo").metrics
        for name in ("frame_map@0.5", "video_map@0.5"):
            assert figures[name][number] == pytest.approx(expected[name])
    assert np.ptp(figures["frame_map@0.5"]) > 20
