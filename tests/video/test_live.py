import itertools
import threading
import time
from contextlib import nullcontext
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hit_mmaction.video import live
from hit_mmaction.video.frames import Frame
from hit_mmaction.video.live import ReadAhead, ReadInTurns, Turns


def frame(index, after_gap=False):
    return Frame(index, index / 25, "pixels", None, after_gap)


@given(st.lists(st.integers(0, 99).map(frame)), st.integers(1, 4))
def test_reading_ahead_changes_nothing(frames, depth):
    with ReadAhead(frames, depth, drop=False) as ahead:
        assert list(ahead) == frames


def test_an_error_comes_after_the_frames_before_it():
    ahead = ReadAhead((frame(2 // number) for number in (1, 2, 0)), 5, drop=False)
    assert [next(ahead).index, next(ahead).index] == [2, 1]
    with pytest.raises(ZeroDivisionError):
        next(ahead)


def test_reading_ahead_is_bounded_and_stops_its_thread():
    before, source = set(threading.enumerate()), map(frame, itertools.count())
    with ReadAhead(source, 3, drop=False) as ahead:
        next(ahead)
    assert next(source).index <= 5 and set(threading.enumerate()) <= before


@pytest.mark.parametrize("patience", [0, 0.01])
@pytest.mark.parametrize("depth", [1, 3])
def test_a_slow_consumer_gets_the_newest_frames_and_hears_of_gaps(depth, patience):
    filmed = threading.Event()

    def camera():
        yield from (frame(index, after_gap=index == 40) for index in range(100))
        filmed.set()

    with ReadAhead(camera(), depth, drop=True, patience=patience) as frames:
        assert filmed.wait(60)
        assert list(frames) == [frame(n, n == 100 - depth) for n in range(100 - depth, 100)]
    assert frames.dropped == 100 - depth


@pytest.mark.parametrize(("seconds_a_frame", "keeps_up"), [(0.035, True), (0.8, False)])
def test_a_burst_costs_frames_only_if_the_machine_is_too_slow(
    monkeypatch, seconds_a_frame, keeps_up
):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(live, "time", SimpleNamespace(monotonic=lambda: clock.now))
    with ReadAhead(map(frame, range(500)), 4, drop=True, patience=10) as frames:
        for _ in frames:
            clock.now += seconds_a_frame
            time.sleep(0 if keeps_up else 0.002)
    assert (frames.dropped == 0) == keeps_up


@pytest.mark.parametrize("at_once", [1, 2])
def test_turns_go_in_the_order_of_asking(at_once):
    turns, order, threads = Turns(at_once), [], []

    def work(number):
        with turns.take():
            order.append(number)

    with turns.take() if at_once > 1 else nullcontext():
        with turns.take():
            for number in range(6):
                threads.append(threading.Thread(target=work, args=[number]))
                threads[-1].start()
                while len(turns._line) <= at_once + number:
                    time.sleep(0.001)
            assert not order
        for thread in threads:
            thread.join()
    assert order == [*range(6)]


@pytest.mark.parametrize("count", [100, 1500])
def test_frames_that_wait_for_a_turn_lose_only_their_pixels(count):
    filmed = threading.Event()

    def camera():
        yield from (frame(index, after_gap=index == 40) for index in range(count))
        filmed.set()

    with ReadInTurns(camera(), 3, Turns(), patience=0) as ahead:
        assert filmed.wait(60)
        frames = list(ahead)
    assert len(frames) + ahead.dropped == count and bool(ahead.dropped) == (count > 1003)
    assert [each.index for each in frames if not each.overtaken] == [count - 1]
    needed = [40] if ahead.dropped else [0, 40]
    assert frames[0].index == needed[0] and frames[-1].index == count - 1
    assert [each.index for each in frames if each._picture] == [*needed, *range(count - 3, count)]
