from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from hit_mmaction.errors import InputError
from hit_mmaction.perception.entity_files import EntityFiles
from hit_mmaction.perception.finders import StoredPerception
from hit_mmaction.perception.following import Moment, follow
from hit_mmaction.perception.looking import perceive
from hit_mmaction.perception.presence import whole_persons
from hit_mmaction.structures.entities import FrameEntities
from hit_mmaction.tubes.tracking import Tracker

SIZE = (320, 240)
ADULT, LYING = [100, 20, 160, 220], [60, 170, 240, 220]
ROOM, CLOTH = (
    cv2.resize(np.random.default_rng(seed).integers(0, 256, (24, 32, 3), np.uint8), SIZE)
    for seed in range(2)
)


@pytest.fixture(autouse=True, scope="module")
def _take_every_look():
    """These detections follow a script, and change while the picture does not."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("hit_mmaction.perception.stillness.Stillness.is_still", lambda *_: False)
        yield


def frames(indices, fps=30, shown=lambda _: None, gap_at=None):
    """A room, with a patterned figure in the box that ``shown`` gives for each frame."""

    def frame(index):
        def rgb(size=SIZE):
            image = ROOM.copy()
            if box := shown(index):
                image[box[1] : box[3], box[0] : box[2]] = (
                    255 - CLOTH[box[1] : box[3], box[0] : box[2]]
                )
            return cv2.resize(image, size, interpolation=cv2.INTER_AREA)

        flags = dict(after_gap=index == gap_at, overtaken=False)
        drawn = SimpleNamespace(index=index, time=index / fps, pixel_aspect=1, rgb=rgb, **flags)
        drawn.following = lambda _: drawn
        return drawn

    return map(frame, indices)


def persons(*rows):
    return FrameEntities(np.float32(rows).reshape(-1, 5))


def walkers(index):
    """Two people who walk toward each other and cross at frame 50, listed in changing order."""
    right, left = 2 * index, 200 - 2 * index
    rows = np.float32([[right, 0, right + 40, 100, 0.9], [left, 30, left + 40, 130, 0.8]])
    rows = rows[:: -1 if index % 2 else 1]
    joints = np.repeat(rows[:, None, [0, 1, 4]], 17, 1)
    objects = rows + rows[:, 1:2] * np.float32([0, 20, 0, 20, 0])  # These never meet.
    return FrameEntities(rows, objects, rows[:, :4], joints)


@dataclass
class Scripted:
    every: int | None = None
    batch_size: int = 1
    scene: object = walkers
    turned: object = lambda _: persons()
    looks: list = field(default_factory=list)

    def find(self, frames, size):
        if size != SIZE:
            return [self.turned(frames[0])]
        self.looks += [frame.index for frame in frames]
        return [self.scene(frame.index) for frame in frames]


def followed(scene, length=90, live=False, turned=Scripted.turned, **video):
    """For each frame, the tracks that count, their boxes, and whether each is carried."""
    source = Scripted(scene=scene, turned=turned)
    found = [
        entities
        for _, entities in perceive(frames(range(length), **video), source, SIZE, live=live)
    ]
    return [
        (item.tracks[sure].tolist(), item.persons[sure, :4].tolist(), item.carried[sure].tolist())
        for item in found
        for sure in [item.persons[:, 4] >= 0.5]
    ]


@given(st.integers(1, 70), st.integers(1, 6), st.integers(1, 3))
@example(90, 5, 1)
@example(90, 1, 1)
def test_steady_motion_is_recovered_exactly(length, every, batch_size):
    found = list(perceive(frames(range(length)), Scripted(every, batch_size), SIZE))
    assert [moment.frame for moment, _ in found] == list(range(length))
    for moment, entities in found:
        truth = walkers(moment.frame)
        mine, theirs = entities.tracks.argsort(), truth.persons[:, 1].argsort()
        assert sorted(entities.tracks) == [0, 1] and not entities.carried.any()
        for name in ("persons", "pose_boxes", "keypoints"):
            np.testing.assert_allclose(
                getattr(entities, name)[mine], getattr(truth, name)[theirs], atol=0.06
            )
        np.testing.assert_allclose(
            np.sort(entities.objects, 0), np.sort(truth.objects, 0), atol=0.06
        )


@pytest.mark.parametrize(("fps", "step"), [(2, 1), (10, 2), (25, 5), (30, 6), (60, 12)])
def test_looks_are_spaced_by_time_and_bound_the_delay(fps, step):
    source, read = Scripted(), []
    stream = (read.append(frame.index) or frame for frame in frames(range(42), fps))
    assert max(read[-1] - moment.frame for moment, _ in perceive(stream, source, SIZE)) <= step
    assert source.looks == sorted({*range(0, 42, step), 41})


def test_overtaken_frames_are_interpolated_with_no_delay():
    read = []

    def looks():
        for at in range(31):
            read.append(at)
            found = (
                FrameEntities(np.float32([[at, 10, at + 40, 90, 0.9]]))
                if at in (0, 10, 30)
                else None
            )
            yield (
                Moment(at, at / 25, after_gap=at == 30, overtaken=at % 5 > 0 or at == 5),
                found,
                {},
            )

    given = [(read[-1], found.persons[0, 0]) for _, found in follow(looks(), live=True)]
    assert [left for _, left in given] == [*range(11), *[10] * 19, 30]
    assert [at for at, _ in given] == [0, *[10] * 10, *np.repeat([15, 20, 25, 30], 5)]


def test_a_track_outlasts_a_long_wait_for_the_detector():
    found, looked_at = FrameEntities(np.float32([[*ADULT, 0.9]])), (0, 2, 4, 60, 120)
    looks = (
        (Moment(at, at / 10, overtaken=at not in looked_at), found if at in looked_at else None, {})
        for at in range(121)
    )
    assert [each.tracks.tolist() for _, each in follow(looks, live=True)] == [[0]] * 121


def test_live_holds_the_last_look_across_drops():
    indices, read = [3, 4, 9, 10, 200, 201], []
    stream = (read.append(frame.index) or frame for frame in frames(indices))
    found = perceive(stream, Scripted(batch_size=8), SIZE, live=True)
    for (moment, entities), look in zip(found, [3, 3, 9, 9, 200, 200], strict=True):
        assert moment.frame == read[-1]
        np.testing.assert_array_equal(entities.persons[:, :4], walkers(look).persons[:, :4])


@pytest.mark.parametrize(
    ("other", "count"),
    [
        ([102, 20, 158, 120, 0.99], 1),  # a torso
        ([104, 120, 156, 220, 0.97], 1),  # legs
        ([115, 20, 145, 55, 0.9], 1),  # a head
        ([140, 60, 160, 130, 0.6], 1),  # an arm
        ([113, 120, 147, 220, 0.9], 2),  # a child in front
        ([122, 110, 158, 224, 0.9], 2),  # and to one side
        ([140, 20, 200, 220, 0.9], 2),  # a neighbour
    ],
)
def test_a_part_is_no_person_and_a_child_is(other, count):
    assert whole_persons(np.float32([[*ADULT, 0.98], other])).sum() == count


@pytest.mark.parametrize("live", [False, True])
def test_a_box_that_alternates_between_torso_and_body_is_one_person(live):
    whole, torso = [*ADULT, 0.98], [100, 20, 160, 90, 0.98]
    looks = [[whole], [torso], [torso, whole], [torso], [whole]]
    found = followed(lambda at: persons(*looks[at // 6 % 5]), live=live)
    assert [tracks for tracks, *_ in found] == [[0]] * 90


def test_one_odd_look_makes_nobody_and_loses_nobody():
    found = followed(lambda at: persons([200, 0, 240, 100, 0.9] if at == 30 else [*ADULT, 0.9]))
    assert [tracks for tracks, *_ in found] == [[0]] * 90
    assert [at for at, (*_, carried) in enumerate(found) if carried[0]] == [*range(25, 36)]


@pytest.mark.parametrize("live", [False, True])
def test_someone_unseen_is_carried_just_while_the_picture_shows_them(live):
    found = followed(
        lambda at: persons([*ADULT, 0.99]) if at < 30 else persons(),
        300,
        live,
        shown=lambda at: ADULT if at < 200 else None,
    )
    assert found[30:200] == [([0], [ADULT], [True])] * 170
    assert found[204:] == [([], [], [])] * 96


@pytest.mark.parametrize(("last_seen", "stays"), [([90, 150, 220, 220], True), (ADULT, False)])
def test_a_changed_place_keeps_only_someone_who_went_down(last_seen, stays):
    """The picture there is neither as it was nor empty: a person lies in it, or a door is ajar."""
    path = [[40, 20, 100, 220]] * 2 + [[70, 20, 130, 220], last_seen]
    rest = LYING if stays else [100, 20, 130, 220]
    found = followed(
        lambda at: persons([*path[at // 6], 0.99]) if at < 24 else persons(),
        shown=lambda at: path[at // 6] if at < 24 else rest,
    )
    assert [tracks for tracks, *_ in found[30:]] == [[0] * stays] * 60


def test_someone_who_walks_out_leaves_no_box_though_the_picture_stays():
    """Their last box is mostly background, which goes on looking as it did."""
    found = followed(
        lambda at: persons([200 + 4 * at, 20 + 4 * at, 320, 220, 0.99]) if at < 30 else persons()
    )
    assert found[24][0] == [0] and found[28:] == [([], [], [])] * 62


def test_someone_who_vanishes_is_sought_in_the_turned_picture():
    def turned(frame):
        """A detector that finds whatever is not the room, if it is taller than wide."""
        image = frame.rgb()
        rooms = (np.rot90(ROOM, turns) for turns in (1, -1))
        ys, xs = min(
            (np.nonzero((image != room).any(2)) for room in rooms), key=lambda at: len(at[0])
        )
        return persons([xs.min(), ys.min(), xs.max() + 1, ys.max() + 1, 0.9])

    found = followed(
        lambda at: persons([*ADULT, 0.99]) if at < 30 else persons(),
        turned=turned,
        shown=lambda at: ADULT if at < 30 else LYING,
    )
    assert found[30] == ([0], [LYING], [False]) and found[-1] == ([0], [LYING], [True])


def test_something_doubtful_counts_only_once_it_has_stirred():
    found = followed(lambda _: persons([*ADULT, 0.7]), shown=lambda at: ADULT if at > 50 else None)
    assert not any(tracks for tracks, *_ in found[:40]) and all(tracks for tracks, *_ in found[54:])


def test_no_track_goes_on_across_a_gap():
    found = followed(lambda _: persons([*ADULT, 0.9]), gap_at=40)
    assert [tracks for tracks, *_ in found] == [[0]] * 40 + [[1]] * 50


def test_a_still_look_before_a_gap_does_not_lend_its_people_to_the_next(monkeypatch):
    still = "hit_mmaction.perception.stillness.Stillness.is_still"
    monkeypatch.setattr(still, lambda _, time: 1.25 < time < 1.32)  # the last frame before it
    found = followed(lambda index: persons([*(ADULT if index < 40 else LYING), 0.9]), gap_at=40)
    assert [boxes for _, boxes, _ in found[39:41]] == [[ADULT], [LYING]]


boxes = st.tuples(*[st.integers(0, 30)] * 4, st.floats(0, 1))


@given(st.lists(st.tuples(st.lists(boxes, max_size=5), st.floats(0.01, 3)), max_size=8))
def test_everybody_has_a_number_of_their_own(steps):
    tracker, time = Tracker(), 0
    for rows, elapsed in steps:
        found = np.float32(rows).reshape(-1, 5)
        found[:, 2:4] += found[:, :2]
        tracks = tracker.update(time := time + elapsed, found)
        assert (tracks >= 0).all() and len(set(tracks)) == len(found)


def test_too_many_people_are_refused():
    crowd = Scripted(scene=lambda _: FrameEntities(np.ones((201, 5), np.float32)))
    with pytest.raises(InputError, match="limit of 200"):
        list(perceive(frames([0]), crowd, SIZE))


def test_frames_that_the_files_lack_are_reported():
    files = EntityFiles(Path(__file__).parents[1] / "stored/entities_v1.json")
    with pytest.warns(UserWarning, match="lack frames of yard"):
        list(perceive(frames([0, 1]), StoredPerception(files, "yard"), files.size("yard")))
    with pytest.raises(InputError, match="is 320x240"):
        list(perceive(frames([0]), StoredPerception(files, "yard"), SIZE))
