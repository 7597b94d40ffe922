from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from hit_mmaction.errors import InputError
from hit_mmaction.perception.entity_files import EntityFiles
from hit_mmaction.perception.finders import StoredPerception
from hit_mmaction.perception.following import perceive
from hit_mmaction.perception.tracking import PersonTracker
from hit_mmaction.structures.entities import FrameEntities
from hit_mmaction.video.frames import Frame
from hit_mmaction.video.reader import VideoReader


def frames(indices, fps=30):
    return (Frame(index, index / fps, None, lambda *_: np.zeros((48, 64, 3))) for index in indices)


def walkers(index):
    """Two people who walk toward each other and cross at frame 50, listed in changing order."""
    right, left = 2 * index, 200 - 2 * index
    rows = np.float32([[right, 0, right + 40, 100, 0.9], [left, 10, left + 40, 110, 0.8]])
    rows = rows[:: -1 if index % 2 else 1]
    joints = np.repeat(rows[:, None, [0, 1, 4]], 17, 1)
    objects = rows + rows[:, 1:2] * np.float32([0, 20, 0, 20, 0])  # These never meet.
    return FrameEntities(rows, objects, rows[:, :4], joints)


@dataclass
class Scripted:
    every: int | None = None
    batch_size: int = 1
    scene: object = walkers
    looks: list = field(default_factory=list)

    def find(self, frames, size):
        self.looks += [frame.index for frame in frames]
        return [self.scene(frame.index) for frame in frames]


@given(st.integers(1, 70), st.integers(1, 6), st.integers(1, 3))
@example(90, 5, 1)
@example(90, 1, 1)
def test_steady_motion_is_recovered_exactly(length, every, batch_size):
    found = list(perceive(frames(range(length)), Scripted(every, batch_size)))
    assert [item.frame.index for item in found] == list(range(length))
    for frame, entities, tracks in found:
        truth = walkers(frame.index)
        mine, theirs = tracks.argsort(), truth.persons[:, 1].argsort()
        assert sorted(tracks) == [0, 1]
        for name, values in vars(entities).items():
            np.testing.assert_allclose(values[mine], getattr(truth, name)[theirs], atol=1e-3)


@pytest.mark.parametrize(("fps", "step"), [(2, 1), (10, 2), (25, 4), (30, 5), (60, 10)])
def test_looks_are_spaced_by_time_and_bound_the_delay(fps, step):
    source, read = Scripted(), []
    stream = (read.append(frame.index) or frame for frame in frames(range(42), fps))
    assert max(read[-1] - item.frame.index for item in perceive(stream, source)) < step
    assert source.looks == sorted({*range(0, 42, step), 41})


def test_live_holds_the_last_look_across_drops():
    indices, read = [3, 4, 9, 10, 200, 201], []
    stream = (read.append(frame.index) or frame for frame in frames(indices))
    found = perceive(stream, Scripted(batch_size=8), live=True)
    for item, look in zip(found, [3, 3, 9, 9, 200, 200], strict=True):
        assert item.frame.index == read[-1]
        np.testing.assert_array_equal(item.entities.persons, walkers(look).persons)


def test_a_visitor_is_there_for_the_nearest_frames():
    source = Scripted(4, scene=lambda index: walkers(0) if index == 4 else FrameEntities())
    counts = [len(item.tracks) for item in perceive(frames(range(9)), source)]
    assert counts == [0, 0, 0, 2, 2, 2, 2, 0, 0]
    assert list(perceive([], source)) == []


boxes = st.tuples(*[st.integers(0, 30)] * 4, st.floats(0, 1))


@given(st.lists(st.tuples(st.lists(boxes, max_size=5), st.floats(0, 3)), max_size=8))
def test_everybody_has_a_number_of_their_own(steps):
    tracker = PersonTracker()
    for rows, time in steps:
        persons = np.float32(rows).reshape(-1, 5)
        persons[:, 2:4] += persons[:, :2]
        tracks = tracker.update(persons, time)
        assert (tracks >= 0).all() and len(set(tracks)) == len(persons)


def test_a_track_survives_doubt_a_miss_and_a_stray_repeat():
    tracker, here, near = PersonTracker(), [0, 0, 40, 100], [6, 0, 46, 100]
    steps = [[[*here, 0.3]], [[*here, 0.9]], [], [[*here, 0.9], [*near, 0.8]], [[*near, 0.9]]]
    tracks = [
        tracker.update(np.float32(rows).reshape(-1, 5), n / 6).tolist()
        for n, rows in enumerate(steps)
    ]
    assert tracks == [[0], [0], [], [0, 1], [0]]


def test_too_many_people_are_refused():
    crowd = Scripted(scene=lambda _: FrameEntities(np.ones((201, 5), np.float32)))
    with pytest.raises(InputError, match="limit of 200"):
        list(perceive(frames([0]), crowd))


def test_stored_entities_pass_unchanged(shared):
    folder = shared / "data/ucf"
    files = EntityFiles(folder / "detections.json.gz", folder / "keypoints.json.gz")
    video = files.videos[0]
    with VideoReader(folder / f"videos/{video}.avi") as reader:
        for frame, entities, tracks in perceive(reader, StoredPerception(files, video)):
            assert len(set(tracks)) == len(entities.persons)
            np.testing.assert_equal(vars(entities), vars(files.frame(video, frame.index)))
    with pytest.raises(InputError, match="is 64x48"):
        list(perceive(frames([0]), StoredPerception(files, video)))


def test_frames_that_the_files_lack_are_reported():
    files = EntityFiles(Path(__file__).parents[1] / "stored/entities_v1.json")
    with pytest.warns(UserWarning, match="lack frames of yard"):
        list(perceive(frames([0, 1]), StoredPerception(files, "yard")))
