import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hit_mmaction.video.sampling import Sampling


@given(st.integers(0, 500), st.sampled_from([1, 2]))
def test_one_keyframe_gets_the_paper_s_clip(keyframe, interval):
    ticks, windows = Sampling(stretch=1, frame_interval=interval).plan(np.array([keyframe]), 999)
    assert ticks.tolist() == [keyframe + interval * offset for offset in range(-16, 16)]
    assert windows.tolist() == [[0, 1]]


@given(st.integers(1, 64), st.sampled_from([(1, 1), (30, 2)]))
def test_each_window_covers_the_frames_of_its_own_clip(count, rates):
    step, interval = rates
    keyframes = (64 + np.arange(count)) * step
    ticks, windows = Sampling(step=step, frame_interval=interval).plan(keyframes, 10**6)
    assert len(ticks) % 8 == 0
    for keyframe, (start, end) in zip(keyframes, np.rint(windows * len(ticks)), strict=True):
        assert ticks[int(start) : int(end)].tolist() == [
            keyframe + interval * n for n in range(-16, 16)
        ]


def test_edges_repeat_and_other_rates_are_sampled_by_time():
    sampling, ticks = Sampling(fps=30), np.array([-2, 0, 3, 6, 7, 99])
    assert sampling.frames_at(ticks, np.arange(10) / 30).tolist() == [0, 0, 3, 6, 7, 9]
    assert sampling.frames_at(ticks, np.arange(20) / 60).tolist() == [0, 0, 6, 12, 14, 19]
    assert sampling.frames_at(ticks, np.arange(4) / 10).tolist() == [0, 0, 1, 2, 2, 3]
    assert sampling.frames_at(ticks, np.zeros(1)).tolist() == [0] * 6


@pytest.mark.parametrize(
    ("keyframes", "end", "expected"),
    [
        (range(16), 16, range(1, 16, 2)),
        (range(40, 80), 99, range(42, 80, 5)),
        ([80, 81], 82, range(44, 82, 5)),
    ],
)
def test_a_fixed_number_of_frames_is_spread_over_the_stretch(keyframes, end, expected):
    ticks, _ = Sampling(stretch=40, pass_len=8).plan(np.array(keyframes), end)
    assert ticks.tolist() == list(expected)
