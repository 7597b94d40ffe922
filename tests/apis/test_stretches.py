from types import SimpleNamespace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from hit_mmaction.datasets.scenes import steps_around
from hit_mmaction.inference.stretches import StretchCutter
from hit_mmaction.perception.following import Moment
from hit_mmaction.structures.view import View
from hit_mmaction.video.sampling import Sampling

SAMPLINGS = st.builds(
    Sampling,
    fps=st.sampled_from([10, 25, 30]),
    clip_len=st.sampled_from([4, 7, 32]),
    frame_interval=st.integers(1, 2),
    step=st.sampled_from([1, 5]),
    stretch=st.sampled_from([1, 3, 20]),
    pass_len=st.sampled_from([None, 8]),
)


def kept_frames(cutter, times):
    """Frames whose picture is their own number."""
    for index, time in enumerate(times):
        frame = SimpleNamespace(index=index, time=time, rgb=lambda _, index=index: index)
        cutter.keep(frame)
        yield Moment(index, time), None


@settings(max_examples=150)
@given(SAMPLINGS, st.lists(st.sampled_from([1 / 240, 1 / 60, 1 / 30, 1 / 25, 0.3]), max_size=150))
def test_a_stream_gets_the_passes_of_the_whole_video(sampling, gaps):
    times = np.cumsum([0, *gaps])
    ticks = sampling.ticks(times)
    keyframes = np.flatnonzero(sampling.keyframes(ticks))
    numbers = ticks[keyframes] // sampling.stretch_ticks
    cutter = StretchCutter(sampling, View((64, 48)), 4)
    stretches = list(cutter.cut(kept_frames(cutter, times)))
    assert [seen.frame for part in stretches for seen in part.frames] == list(range(len(times)))
    for number, stretch in zip(np.unique(numbers), stretches, strict=True):
        own = keyframes[numbers == number]
        pass_ticks, windows = sampling.plan(ticks[own], ticks[-1] + 1)
        assert [seen.frame for seen in stretch.frames if seen.is_keyframe] == own.tolist()
        assert stretch.images == sampling.frames_at(pass_ticks, times).tolist()
        assert np.array_equal(stretch.windows, windows)
        _, first, stop = steps_around(ticks[own], pass_ticks, sampling, 4)
        steps = ticks[keyframes] // sampling.step
        around = [seen.frame for seen in stretch.around]
        assert around == keyframes[(steps >= first) & (steps < stop)].tolist()
        assert around[stretch.own] == own.tolist()


@given(SAMPLINGS)
def test_live_stretches_come_within_the_stated_delay(sampling):
    times, read = np.arange(300) / sampling.fps, []
    cutter = StretchCutter(sampling, View((64, 48)), 4, live=True)
    frames = (read.append(item[0].time) or item for item in kept_frames(cutter, times))
    for stretch in cutter.cut(frames):
        assert read[-1] - stretch.frames[0].time <= cutter.delay + 1e-9
        assert (stretch.windows[:, 1] > stretch.windows[:, 0]).all()
        if sampling.pass_len and stretch.frames[0].tick >= sampling.stretch_ticks:
            # The frames are as far apart as in training.
            assert abs(np.ptp(stretch.images) - sampling.stretch_ticks * 7 / 8) <= 1


@given(SAMPLINGS, st.integers(2, 80))
def test_a_camera_that_is_behind_gets_one_pass_a_turn_and_keeps_its_frames(sampling, turn):
    times, read = np.arange(3 * turn + 1) / sampling.fps, []
    cutter = StretchCutter(sampling, View((64, 48)), 4, live=True)
    frames = (
        read.append(moment.frame) or (moment._replace(overtaken=moment.frame % turn > 0), None)
        for moment, _ in kept_frames(cutter, times)
    )
    cut = [(read[-1], stretch) for stretch in cutter.cut(frames)]
    assert [seen.frame for _, part in cut for seen in part.frames] == list(range(len(times)))
    before_the_end = [at for at, _ in cut if at < 3 * turn]
    assert before_the_end == sorted({at for at in before_the_end if at % turn == 0})
    for _, part in cut:
        assert [seen for seen in part.frames if seen.is_keyframe] == part.around[part.own]


def test_a_fast_video_is_kept_at_the_models_rate_and_a_stalled_one_within_bounds():
    cutter = StretchCutter(Sampling(), View((64, 48)))
    list(kept_frames(cutter, np.arange(480) / 240))
    assert len(cutter._images) <= 62
    cutter = StretchCutter(Sampling(), View((64, 48)), live=True)
    list(kept_frames(cutter, np.arange(2000) / 30))
    assert len(cutter._images) < 300
