import pickle

import numpy as np
import pytest

from hit_mmaction.datasets.formats.tube_pickle import read_tube_pickle, write_tube_pickle
from hit_mmaction.errors import InputError

TUBE = np.array([[2, 1, 2, 30, 40], [3, 2, 3, 31, 41]], np.float32)
CONTENT = dict(
    labels=["sit", "run"],
    gttubes={"a": {1: [TUBE, TUBE + 3]}, "b": {}},
    nframes={"a": 9, "b": 5},
    resolution={"a": (240, 320), "b": (48, 64)},
    train_videos=[["a"]],
    test_videos=[["b"]],
)


def test_reads_and_writes_the_benchmarks_layout(tmp_path):
    (tmp_path / "a.pkl").write_bytes(pickle.dumps(CONTENT))
    labels = read_tube_pickle(tmp_path / "a.pkl")
    assert labels.boxes.frame.tolist() == [1, 2, 4, 5]
    assert labels.boxes.track.tolist() == [0, 0, 1, 1]
    assert labels.videos["a"].size == (320, 240)
    assert labels.subsets == {"train": ("a",), "test": ("b",)}
    write_tube_pickle(tmp_path / "b.pkl", labels)
    np.testing.assert_equal(pickle.loads((tmp_path / "b.pkl").read_bytes()), CONTENT)


@pytest.mark.parametrize(
    ("content", "split", "message"),
    [
        (CONTENT, 0, "no split 0"),
        (CONTENT, 2, "no split 2"),
        ([], 1, "lacks labels"),
        (CONTENT | {"test_videos": [["c"]]}, 1, "c needs an entry"),
        (CONTENT | {"gttubes": {"a": {2: [TUBE]}}}, 1, "class 2"),
        (CONTENT | {"gttubes": {"a": {0: [TUBE[:, 1:]]}}}, 1, "each tube of a"),
    ],
)
def test_bad_files_are_explained(tmp_path, content, split, message):
    (tmp_path / "a.pkl").write_bytes(pickle.dumps(content))
    with pytest.raises(InputError, match=message):
        read_tube_pickle(tmp_path / "a.pkl", split)


def test_jhmdb_splits(shared):
    labels = read_tube_pickle(shared / "data/jhmdb/JHMDB-GT.pkl", 3)
    assert (len(labels.videos), len(labels.subsets["test"])) == (928, 265)
