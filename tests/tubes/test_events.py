import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hit_mmaction.structures.actions import ActionBoxes
from hit_mmaction.structures.results import Event, FrameResult, PersonResult
from hit_mmaction.tubes.events import EventFinder
from hit_mmaction.tubes.trimming import make_tubes


def find(scores, fps=30, threshold=0.5, gap_at=None, **options):
    """Events before and at the end, for one person who is unseen where the score is None."""
    finder, early = EventFinder({"wave": threshold}, 1 / fps, **options), []
    for frame, score in enumerate(scores):
        persons = () if score is None else (PersonResult(7, np.zeros(4), 1, {"wave": score}),)
        early += finder.add(FrameResult(frame, frame / fps, persons, after_gap=frame == gap_at))
    return early, finder.finish()


def events_of(*arguments, **options):
    early, late = find(*arguments, **options)
    return early + late


@pytest.mark.parametrize("fps", [1, 10, 25, 60])
def test_an_event_has_its_true_times_and_comes_before_the_video_ends(fps):
    early, late = find([0] * fps + [1] * 2 * fps + [0] * 3 * fps, fps)
    assert (early, late) == ([Event(7, "wave", 1, pytest.approx(3), 1, fps, 3 * fps - 1)], [])


@pytest.mark.parametrize("filler", [0, None])
@pytest.mark.parametrize(("pause", "count"), [(3, 1), (14, 1), (20, 2)])
def test_only_a_long_pause_ends_an_event(filler, pause, count):
    early, late = find([1] * 30 + [filler] * pause + [1] * 30)
    assert len(early + late) == count


def test_blips_and_short_events_are_left_out():
    assert find([0.01] * 30 + [1] * 3 + [0.01] * 30, min_duration=0) == ([], [])
    assert find([1] * 30, min_duration=1)[1] and not find([1] * 29, min_duration=1)[1]


def test_no_event_goes_on_across_a_gap():
    early, late = find([1] * 60, gap_at=30)
    assert [(event.first_frame, event.last_frame) for event in early + late] == [(0, 29), (30, 59)]


def test_a_fading_tail_is_no_second_event_and_a_second_rise_is():
    assert len(events_of([1] * 30 + [0.3] * 90, threshold=0.2)) == 1
    assert len(events_of([1] * 30 + [0.25] * 60 + [0.6] * 30)) == 2


# Runs of one score. None is a person who is unseen.
RUNS = st.lists(st.tuples(st.sampled_from([None, 0, 0.1, 0.3, 0.6, 1]), st.integers(1, 12)))
SCORES = RUNS.map(lambda runs: [1] * 30 + [score for score, count in runs for _ in range(count)])


@given(SCORES)
def test_each_frame_whose_moving_mean_passes_a_half_is_in_one_event(scores):
    scores = [score or 0.01 for score in scores]
    events = events_of(scores, fps=10, threshold=0, min_duration=0)
    means = np.array([np.mean(scores[max(at - 2, 0) : at + 3]) for at in range(len(scores))])
    means = np.minimum(means, 2.5 * np.array(scores))
    covered = np.zeros(len(scores), int)
    for event in events:
        own = means[event.first_frame : event.last_frame + 1]
        covered[event.first_frame : event.last_frame + 1] += 1
        assert (
            event.score == pytest.approx(own.max()) and min(own[[0, -1]]) > 0.4 * own.max() - 1e-6
        )
    assert covered.max() == 1 and covered[means > 0.5].all()


@given(SCORES, st.sampled_from([0, 0.5]))
def test_events_are_the_tubes_that_reach_the_threshold(scores, threshold):
    frame = np.flatnonzero([bool(score) for score in scores])
    zeros, score = 0 * frame, np.array([scores[at] for at in frame], float)
    boxes = np.zeros((len(frame), 4))
    rows = ActionBoxes(("v",), ("wave",), zeros, frame, zeros, boxes, zeros, score, frame / 10)
    tubes = make_tubes(rows)
    ends = [tuple(tubes.frame[tubes.track == track][[0, -1]]) for track in np.unique(tubes.track)]
    every = events_of(scores, fps=10, threshold=0)
    assert [(event.first_frame, event.last_frame) for event in every] == ends
    passing = [event for event in every if event.score >= threshold]
    assert events_of(scores, fps=10, threshold=threshold) == passing
