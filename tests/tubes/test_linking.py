from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hit_mmaction.datasets.formats.tube_pickle import read_tube_pickle
from hit_mmaction.evaluation.scoring import video_map
from hit_mmaction.structures.actions import NO_TRACK, ActionBoxes
from hit_mmaction.tubes.tracking import Tracker, link_tracks
from hit_mmaction.tubes.trimming import make_tubes


def people(frame, left, score=1.0, action=0, track=NO_TRACK):
    """Boxes of 40 by 100 pixels in one video."""
    frame, left, score, action, track = np.broadcast_arrays(frame, left, score, action, track)
    xyxy = left[:, None] * [1.0, 0, 1, 0] + [0, 0, 40, 100]
    return ActionBoxes(("v",), ("sit", "run"), 0 * frame, frame, track, xyxy, action, score)


def spans(tubes):
    frames = [tubes.frame[tubes.track == track] for track in np.unique(tubes.track)]
    return [(run.min(), run.max()) for run in frames]


@pytest.mark.parametrize("step", [1, 4])
@given(speed=st.floats(2, 5), seed=st.integers(0, 999), hidden=st.booleans())
def test_people_who_cross_keep_their_tracks(step, speed, seed, hidden):
    random = np.random.default_rng(seed)
    frame = np.tile(np.arange(0, 64, step), 2)
    person = np.arange(len(frame)) // (len(frame) // 2)
    left = (frame - 30) * speed * (1 - 2 * person) + random.normal(0, 0.7, len(frame))
    rows = random.permutation(np.flatnonzero(~(hidden & (person == 1) & (abs(frame - 30) < 4))))
    track = link_tracks(people(frame, left).take(rows)).track
    apart = frame[rows] != 30  # where the two boxes are the same, either answer is right
    assert len(set(zip(person[rows][apart], track[apart], strict=True))) == len(set(track)) == 2


def test_a_track_survives_a_short_absence_only():
    frame = np.r_[0:10, 15:25, 100:110]
    assert link_tracks(people(frame, 0)).track.tolist() == [0] * 20 + [1] * 10


def test_a_persons_actions_share_a_track():
    found = people([0, 0, 0, 1, 1], [0, 0, 90, 91, 1], action=[0, 1, 0, 1, 1])
    assert link_tracks(found).track.tolist() == [0, 0, 1, 1, 0]


def test_a_weak_second_box_does_not_take_the_track():
    found = people([0, 1, 1, 2], [0, 3, 1, 2], score=[0.9, 0.9, 0.02, 0.9])
    assert link_tracks(found).track.tolist() == [0, 0, 1, 0]


@pytest.mark.parametrize(("actorness", "tracks"), [((0.9, 0.05), [0, 1]), ((1, 1), [1, 0])])
def test_an_actor_who_passes_a_bystander_keeps_their_track(actorness, tracks):
    def look(*lefts):
        return np.array(
            [[x, 0, x + 40, 100, 0.9, a] for x, a in zip(lefts, actorness, strict=True)]
        )

    tracker = Tracker()
    tracker.update(0, look(0, 20))
    assert tracker.update(0.2, look(18, 2)).tolist() == tracks


def test_gaps_are_filled():
    frame = np.arange(0, 41, 8)
    tubes = make_tubes(link_tracks(people(frame, frame * 2, 0.5 + frame / 100)))
    assert tubes.frame.tolist() == list(range(41))
    assert tubes.xyxy[:, 0] == pytest.approx(tubes.frame * 2)
    assert tubes.score == pytest.approx((0.5 + tubes.frame / 100) * 1.6 / 2.6)  # It lasts 1.6 s.


@given(st.floats(1e-3, 1))
def test_tubes_are_trimmed_and_split_at_any_scale(scale):
    score = np.full(200, 0.05)
    score[30:70] = score[120:180] = 1
    score[140:146] = 0.05  # too short to be a pause
    tubes = make_tubes(people(np.arange(200), 0, scale * score, track=0))
    np.testing.assert_allclose(spans(tubes), [(30, 69), (120, 179)], atol=1)


def test_far_apart_frames_and_no_frames():
    assert set(make_tubes(people([0, 2**30], 0, track=0)).frame) <= {0, 2**30}
    assert not len(make_tubes(link_tracks(people(np.arange(0), 0))))


def test_trimming_finds_real_actions_in_untrimmed_videos(shared):
    labels = read_tube_pickle(shared / "data/ucf/UCF101v2-GT.pkl")
    labels = replace(labels, boxes=labels.boxes.take(labels.boxes.track == 0))
    videos = [name for name in labels.subsets["train"] if name.startswith("Basketball/")]
    truth, random = labels.boxes, np.random.default_rng(0)
    rows, frames = [], []
    for name in videos:  # The player stands still before and after the first labelled tube.
        own = np.flatnonzero(truth.video == truth.video_names.index(name))
        seen = np.flatnonzero(random.random(labels.videos[name].num_frames) > 0.1)
        frames.append(seen)
        rows.append(own[np.clip(seen - truth.frame[own[0]], 0, len(own) - 1)])
    found, frame = truth.take(np.concatenate(rows)), np.concatenate(frames)
    score = np.where(found.frame == frame, 0.7, 0.1) * random.uniform(0.5, 1.4, len(frame))
    tracked = link_tracks(replace(found, frame=frame, score=score))
    trimmed, whole = (
        video_map(labels, tubes, "act", videos).metrics["video_map@0.5"]
        for tubes in (make_tubes(tracked), make_tubes(tracked, level=0))
    )
    assert trimmed > 80 > 30 > whole
