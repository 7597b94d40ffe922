import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hit_mmaction.evaluation.event_counts import ActionSpan, EventMatches

HOUR = {"yard": [(0, 3600)]}


def falls(*spans):
    return [ActionSpan("yard", "fall", *span) for span in spans]


def count(truth, found, labelled=HOUR, unseen=None):
    return EventMatches(falls(*truth), falls(*found), labelled, unseen).count("fall", 0.5)


@pytest.mark.parametrize(
    ("truth", "found", "expected"),
    [
        pytest.param([(10, 12)], [(11, 13), (50, 52)], (1, 1, 0), id="one found, one false"),
        pytest.param([(10, 12)], [(12, 14)], (0, 1, 0), id="only touching"),
        pytest.param([(10, 12)], [(10, 12, 0.4)], (0, 0, 0), id="below the threshold"),
        pytest.param([(10, 20)], [(10, 14), (15, 20)], (1, 0, 1), id="split in two"),
        pytest.param([(10, 12)] * 2, [(10, 12)] * 2, (2, 0, 0), id="two people at once"),
        pytest.param([(10, 12)] * 2, [(10, 12)], (1, 0, 0), id="one of two people"),
        pytest.param([(10, 12)], [(10, 12)] * 2, (1, 1, 0), id="a bystander too"),
        pytest.param([(10, 12), (13, 15)], [(10, 15)], (1, 0, 0), id="two merged"),
        pytest.param([(10, 12)], [(0, 3600)], (0, 1, 0), id="always on"),
        pytest.param([(10, 600)], [(300, 301)], (1, 0, 0), id="a glimpse"),
        pytest.param([], [(1, 2)], (0, 1, 0), id="nothing happens"),
        pytest.param([(1, 2)], [], (0, 0, 0), id="no results"),
    ],
)
def test_found_false_and_repeats(truth, found, expected):
    counted = count(truth, found)
    assert (counted.found, counted.false, counted.repeats) == expected
    assert counted.labelled == len(truth) and counted.false_per_hour == counted.false


def test_the_start_is_that_of_the_first_piece():
    truth = [(10, 20), (30, 40), (50, 60)]
    counted = count(truth, [(15, 20, 0.9), (11, 14, 0.6), (10, 11, 0.1), (27, 40), (48, 60)])
    assert (counted.start_error, counted.start_delay) == (2, -2)  # of 1, -3 and -2


def test_only_labelled_time_counts_and_only_seen_time_adds_hours():
    labelled, unseen = {"yard": [(0, 900), (1800, 3600)]}, {"yard": [(1000, 2700)]}
    found = [(100, 101), (1000, 1010), (899, 950), (800, 1700)]
    counted = count([(800, 900), (2000, 2010)], found, labelled, unseen)
    assert (counted.labelled, counted.found, counted.false) == (2, 1, 1)
    assert counted.false_per_hour == pytest.approx(2)  # in 900 + 900 seconds
    assert count([(1, 2)], [(5, 6)], {"hall": [(0, 9)]}).f1 is None


def test_average_precision_by_hand():
    # IoUs of 1, 0, 0.4 and 0.5.
    found = falls((0, 10, 0.9), (90, 95, 0.8), (20, 24, 0.7), (40.1, 45.1, 0.6))
    matches = EventMatches(falls((0, 10), (20, 30), (40, 50), (60, 70)), found, HOUR)
    assert matches.average_precision("fall", 0.3) == pytest.approx(100 * (1 + 3 / 4 + 3 / 4) / 4)
    assert matches.average_precision("fall", 0.5) == pytest.approx(100 * (1 + 2 / 4) / 4)
    assert matches.average_precision("wave", 0.5) is None


def test_the_best_threshold_by_hand():
    found = falls((0, 2, 0.3), (5, 6, 0.25), (10, 12, 0.2), (15, 16, 0.1), (20, 21, 0.1))
    waves = [ActionSpan("yard", "wave", 0, 1)]
    matches = EventMatches(falls((0, 2), (10, 12)) + waves, found, HOUR)
    assert matches.actions == ["fall", "wave"]
    assert matches.best_threshold("fall") == pytest.approx(0.15)
    assert matches.best_threshold("wave") is None


SPANS = st.lists(st.tuples(st.integers(0, 30), st.integers(1, 9), st.integers(1, 9)), max_size=7)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(SPANS, SPANS)
def test_one_matching_serves_every_threshold(truth, found):
    truth, found = (falls(*((a, a + n, s / 10) for a, n, s in side)) for side in (truth, found))
    matches = EventMatches(truth, found, HOUR)
    counts = [matches.count("fall", threshold) for threshold in np.arange(0.05, 1, 0.1)]
    for counted in counts:
        kept = [span for span in found if span.score >= counted.threshold]
        assert EventMatches(truth, kept, HOUR).count("fall", counted.threshold) == counted
        assert counted.found + counted.false + counted.repeats == len(kept)
    if (best := matches.best_threshold("fall")) is not None:
        assert matches.count("fall", best).f1 == max(counted.f1 for counted in counts)
    if truth:
        perfect = EventMatches(truth, truth, HOUR)
        assert perfect.count("fall", 0).f1 == perfect.average_precision("fall", 0.5) == 100
