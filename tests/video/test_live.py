import itertools
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hit_mmaction.video.live import ReadAhead


@given(st.lists(st.none() | st.integers()), st.integers(1, 4))
def test_reading_ahead_changes_nothing(items, depth):
    with ReadAhead(items, depth, drop=False) as ahead:
        assert list(ahead) == items


def test_an_error_comes_after_the_items_before_it():
    ahead = ReadAhead((1 / number for number in (1, 2, 0)), 5, drop=False)
    assert [next(ahead), next(ahead)] == [1, 0.5]
    with pytest.raises(ZeroDivisionError):
        next(ahead)


def test_reading_ahead_is_bounded_and_stops_its_thread():
    before, source = set(threading.enumerate()), itertools.count()
    with ReadAhead(source, 3, drop=False) as ahead:
        next(ahead)
    assert next(source) <= 5 and set(threading.enumerate()) <= before


@pytest.mark.parametrize("depth", [1, 3])
def test_a_slow_consumer_gets_the_newest_frames(depth):
    filmed = threading.Event()

    def camera():
        yield from range(100)
        filmed.set()

    with ReadAhead(camera(), depth, drop=True) as frames:
        assert filmed.wait(60)
        assert list(frames) == list(range(100 - depth, 100))
    assert frames.dropped == 100 - depth
