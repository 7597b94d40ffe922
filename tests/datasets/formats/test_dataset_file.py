import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from hit_mmaction.datasets.formats.dataset_file import open_dataset, read_dataset, write_dataset
from hit_mmaction.errors import InputError

STORED = Path(__file__).parents[2] / "stored" / "labels_v1.json"


def assert_is_the_stored_set(stored):
    boxes, videos = stored.labels.boxes, stored.labels.videos
    assert (boxes.video_names, boxes.action_names) == (("yard", "hall/b"), ("wave", "坐"))
    assert boxes.video.tolist() == [0, 0, 1]
    assert boxes.frame.tolist() == [0, 2, 1]
    assert boxes.track.tolist() == [4, 4, -1]
    assert boxes.action.tolist() == [0, 1, -1]
    assert boxes.xyxy.tolist() == [[1, 2, 30, 40], [1.5, 2, 31, 40], [0, 0, 8, 9]]
    assert videos["yard"].labelled_frames is None
    assert videos["hall/b"].labelled_frames.tolist() == [1]
    np.testing.assert_array_equal(videos["yard"].times, [0, 1 / 30, 0.1])
    assert stored.labels.subsets == {"train": ("yard",), "test": ("hall/b",)}
    assert [str(stored.places[row]) for row in (1, 2)] == ["a.csv, line 3", "b.json, entry 1_x"]


@pytest.fixture
def project(tmp_path):
    stored = open_dataset(STORED)
    paths = {name: tmp_path / "old/videos" / f"{name}.mp4" for name in stored.labels.videos}
    for path in paths.values():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"video")
    write_dataset(tmp_path / "old/set", stored.labels, paths, stored.places)
    return Path(shutil.move(tmp_path / "old", tmp_path / "new"))


def test_version_1_opens():
    assert_is_the_stored_set(open_dataset(STORED))


def test_version_2_opens():
    stored = open_dataset(STORED.with_name("labels_v2.json"))
    assert_is_the_stored_set(stored)
    assert (stored.labels.groups, stored.group_by) == ({"yard": "Ann", "hall/b": "Bo"}, "subject")
    assert (stored.labels.timed.rows(), str(stored.places[3])) == ([[1, 1, 1, 2]], "a.csv, line 9")


def test_version_3_opens():
    labels = open_dataset(STORED.with_name("labels_v3.json")).labels
    assert [video.only_boxed for video in labels.videos.values()] == [True, False]
    spans = {name: len(spans) for name, spans in labels.timed_videos.items()}
    assert spans == {"yard": 0, "hall/b": 1}


def test_version_1_gets_the_groups_that_its_names_tell(tmp_path):
    text = STORED.read_text("utf-8").replace('"yard"', '"s1_yard"')
    (tmp_path / "labels.json").write_text(text, "utf-8")
    assert open_dataset(tmp_path).labels.groups == {"s1_yard": "subject 1", "hall/b": "hall/b"}


def test_a_data_set_moves_with_its_videos(project):
    assert_is_the_stored_set(open_dataset(project / "set"))
    assert read_dataset(project / "set")[1]["hall/b"] == project / "videos/hall/b.mp4"


def test_a_changed_video_is_refused(project):
    (project / "videos/yard.mp4").write_bytes(b"another video")
    with pytest.raises(InputError, match=r"yard\.mp4 has changed"):
        read_dataset(project / "set")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 99, "boxes": None}, "Upgrade"),
        ({"actions": ["wave"]}, "does not list"),
        ({"subsets": {"train": ["roof"]}}, "'roof'"),
        ({"timed": dict.fromkeys(("video", "action", "first", "stop"), "AAAAAA==")}, "damaged"),
        ({"format": "other"}, "not a data set"),
    ],
)
def test_unusable_files_are_refused(tmp_path, change, message):
    (tmp_path / "labels.json").write_text(json.dumps(json.loads(STORED.read_bytes()) | change))
    with pytest.raises(InputError, match=message):
        read_dataset(tmp_path)
