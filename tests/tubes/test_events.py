import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hit_mmaction.structures.results import Event, FrameResult, PersonResult
from hit_mmaction.tubes.events import EventFinder


def find(scores, fps=30, threshold=0.5, **options):
    """Events before and at the end, for one person who is unseen where the score is None."""
    finder, early = EventFinder({"wave": threshold}, 1 / fps, **options), []
    for frame, score in enumerate(scores):
        persons = () if score is None else (PersonResult(7, np.zeros(4), 1, {"wave": score}),)
        early += finder.add(FrameResult(frame, frame / fps, persons))
    return early, finder.finish()


@pytest.mark.parametrize("fps", [1, 10, 25, 60])
def test_an_event_has_its_true_times_and_comes_before_the_video_ends(fps):
    early, late = find([0] * fps + [1] * 2 * fps + [0] * 3 * fps, fps)
    assert (early, late) == ([Event(7, "wave", 1, 3, 1, fps, 3 * fps - 1)], [])


@pytest.mark.parametrize("filler", [0, None])
@pytest.mark.parametrize(("pause", "count"), [(3, 1), (14, 1), (20, 2)])
def test_only_a_long_pause_ends_an_event(filler, pause, count):
    early, late = find([1] * 30 + [filler] * pause + [1] * 30)
    assert len(early + late) == count


def test_blips_and_short_events_are_left_out():
    assert find([0] * 30 + [1] * 3 + [0] * 30, min_duration=0) == ([], [])
    assert find([1] * 30, min_duration=1)[1] and not find([1] * 29, min_duration=1)[1]


@given(st.lists(st.sampled_from([0, 0.25, 1]), min_size=1, max_size=120))
def test_events_cover_the_frames_whose_moving_mean_passes(scores):
    early, late = find(scores, fps=10, threshold=0.43, min_duration=0)
    passing = [at for at in range(len(scores)) if np.mean(scores[max(at - 2, 0) : at + 3]) >= 0.43]
    runs = np.split(passing, np.flatnonzero(np.diff(passing) > 6) + 1) if passing else []
    found = [(event.first_frame, event.last_frame, event.score) for event in early + late]
    assert found == [(run[0], run[-1], pytest.approx(np.take(scores, run).mean())) for run in runs]
