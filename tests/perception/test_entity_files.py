import gzip
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hit_mmaction.errors import InputError
from hit_mmaction.perception import entity_files
from hit_mmaction.perception.entity_files import EntityFiles
from hit_mmaction.perception.preparation import write_entities
from hit_mmaction.perception.settings import PerceptionSettings
from hit_mmaction.structures.entities import FrameEntities

STORED = Path(__file__).parents[1] / "stored"


def image(number=1, name="a/00001.jpg", width=64):
    return dict(id=number, file_name=name, width=width, height=48)


def box(**changes):
    return dict(image_id=1, category_id=7, bbox=[1, 2, 3, 4], score=0.5) | changes


def write(path, encoding="utf-8", **changes):
    categories = [dict(id=1, name="cup"), dict(id=7, name="Person")]
    content = dict(images=[image()], annotations=[box()], categories=categories) | changes
    path.write_text(json.dumps(content, ensure_ascii=False), encoding=encoding)
    return path


frames = st.tuples(st.sampled_from(["a", "b/ü 1"]), st.integers(0, 9))


@given(st.dictionaries(frames, st.lists(st.sampled_from([1, 7]), max_size=4)))
def test_lookups_equal_a_plain_search(tmp_path_factory, content):
    images = [image(n, f"{v}/img2_{f + 1:05d}.jpg") for n, (v, f) in enumerate(content)]
    boxes = [
        box(image_id=n, category_id=kind, bbox=[n, place, 3, 4], track_id=place)
        for n, kinds in enumerate(content.values())
        for place, kind in enumerate(kinds)
    ][::-1]
    path = tmp_path_factory.mktemp("coco") / "d.json"
    files = EntityFiles(write(path, "utf-8-sig", images=images, annotations=boxes))
    assert set(files.videos) == {video for video, _ in content}
    for video in ("a", "b/ü 1"):
        expected = [(video, frame) in content for frame in range(-1, 11)]
        assert files.covered(video, np.arange(-1, 11)).tolist() == expected
    for n, key in enumerate(content):
        found = files.frame(*key)
        for kind, rows in ((7, found.persons), (1, found.objects)):
            mine = [b["bbox"] for b in boxes if (b["image_id"], b["category_id"]) == (n, kind)]
            assert rows.tolist() == [[x, y, x + w, y + h, 0.5] for x, y, w, h in mine]
        assert not len(files.frame(key[0], 10).persons)


@pytest.mark.parametrize("track_id", [None, "a", 3])
def test_boxes_without_tracks_of_their_own_are_followed(tmp_path, track_id):
    images = [image(n, f"a/{n + 1}.jpg") for n in range(6)]
    places = dict(left=[0, 0, 10, 40], torso=[0, 0, 10, 20], right=[40, 0, 10, 40])
    boxes = [
        box(image_id=n, bbox=bbox, score=0.9, track_id=track_id)
        for n in range(6)
        for name, bbox in places.items()
        if (n, name) != (3, "right")
    ]
    files = EntityFiles(write(tmp_path / "d.json", images=images, annotations=boxes))
    for n in range(6):
        found = files.frame("a", n)
        assert dict(zip(found.tracks, found.persons[:, 0], strict=True)) == {0: 0, 1: 40}
        assert found.carried.tolist() == [False, n == 3]


def test_version_2_still_opens():
    files = EntityFiles(STORED / "entities_v2.json")
    found = files.frame("yard", 0)
    assert (found.tracks[0], found.carried[0], found.actorness[0]) == (4, True, 0.5)
    assert files.lost("yard", np.arange(3)).tolist() == [False, True, False]


def test_labelled_joints_become_scores(tmp_path):
    poses = write(tmp_path / "k.json", annotations=[box(keypoints=[5, 6, 2] * 16 + [0, 0, 0])])
    found = EntityFiles(write(tmp_path / "d.json"), poses).frame("a", 0)
    assert found.keypoints.tolist() == [[[5, 6, 1]] * 16 + [[0, 0, 0]]]
    assert found.pose_boxes.tolist() == [[1, 2, 4, 6]]


def test_a_file_is_parsed_once_until_it_changes(tmp_path, monkeypatch):
    files = EntityFiles(write(tmp_path / "d.json"))
    files.frame("a", 0).persons[:] = 0
    with monkeypatch.context() as patch:
        patch.delattr(entity_files, "read_coco")
        assert len(pickled := pickle.dumps(files)) < 500
        assert pickle.loads(pickled).frame("a", 0).persons.tolist() == [[1, 2, 4, 6, 0.5]]
    write(tmp_path / "d.json", annotations=[box(), box(bbox=[20, 2, 3, 4])])
    assert len(EntityFiles(tmp_path / "d.json").frame("a", 0).persons) == 2


@pytest.mark.parametrize("share", [0, 1], ids=["empty", "zero-filled"])
def test_a_damaged_cache_heals(tmp_path, monkeypatch, share):
    monkeypatch.setenv("HIT_CACHE", str(tmp_path / "cache"))
    EntityFiles(path := write(tmp_path / "d.json"))
    for file in filter(Path.is_file, (tmp_path / "cache").rglob("*")):
        file.write_bytes(bytes(share * file.stat().st_size))
    assert EntityFiles(path).frame("a", 0).persons.tolist() == [[1, 2, 4, 6, 0.5]]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (dict(images=[image(name="a/0.jpg")]), "counted from 1"),
        (dict(images=[image(), image(2, "a/1.png")]), "twice"),
        (dict(images=[image(), image(1, "a/2.jpg")]), "same id"),
        (dict(images=[image(), image(2, "a/2.jpg", 32)]), "width and height"),
        (dict(annotations=[box(), box(image_id=9)]), r"annotations\[1\]"),
        (dict(annotations=[box(bbox=[1, 2, 3])]), r"annotations\[0\]"),
        (dict(annotations=[box(bbox=[1, 2, -3, 4])]), "negative"),
        (dict(annotations=[box(bbox=[1e300, 2, 3, 4])]), "out of range"),
        (dict(categories=[dict(id=7, name="dog")]), "person"),
        (dict(info=dict(hit_mmaction=dict(version=3))), "Upgrade"),
        (dict(encoding="utf-16"), "UTF-8"),
    ],
)
def test_bad_files_are_explained(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        EntityFiles(write(tmp_path / "d.json", **changes))


def test_a_cut_file_and_a_pair_that_disagrees_are_refused(tmp_path):
    good = write(tmp_path / "d.json")
    (tmp_path / "cut.json.gz").write_bytes(gzip.compress(good.read_bytes())[:-20])
    with pytest.raises(InputError, match="not whole"):
        EntityFiles(tmp_path / "cut.json.gz")
    with pytest.raises(InputError, match="different sizes"):
        EntityFiles(good, write(tmp_path / "k.json", images=[image(width=32)], annotations=[]))
    with pytest.raises(InputError, match="no video 'b'"):
        EntityFiles(good).frame("b", 0)


def test_version_1_still_opens():
    files = EntityFiles(STORED / "entities_v1.json", STORED / "entities_v1.json")
    assert PerceptionSettings.from_dict(files.perception).detector == "rtmdet-s"
    # RTMDet's 0.75 is as sure as DETR's 0.98.
    np.testing.assert_allclose(files.frame("yard", 0).persons, [[8, 4, 24, 44, 0.981]])
    assert files.frame("yard", 0).keypoints[0, 16].tolist() == [16, 20, 0.5]


@pytest.mark.parametrize("stored", [{"detector_config": "x.py"}, {"every": 0}, {"pose": 3}, []])
def test_unusable_stored_settings_are_refused(stored):
    with pytest.raises(InputError):
        PerceptionSettings.from_dict(stored)


@pytest.mark.parametrize("step", [2, 5, 30])
def test_people_given_on_every_nth_of_the_listed_frames_are_kept(tmp_path, step):
    person = np.float32([[10, 10, 50, 110, 0.9]])
    frames = [FrameEntities() if n % step != 1 else FrameEntities(person) for n in range(4 * step)]
    write_entities(tmp_path, {"yard": frames}, (320, 240))
    files = EntityFiles(tmp_path / "detections.json.gz")
    for number, written in enumerate(frames):
        np.testing.assert_allclose(files.frame("yard", number).persons, written.persons)
