import pickle
from collections import OrderedDict

import numpy as np
import pytest
from mmaction.datasets import AVADataset

from hit_mmaction.errors import InputError
from hit_mmaction.safe_pickle import load_pickle
from hit_mmaction.upstream import apply_repairs


@pytest.mark.parametrize("protocol", range(6))
def test_plain_data_loads(tmp_path, protocol):
    content = OrderedDict(
        boxes=np.eye(3, dtype=np.float32),
        none=np.zeros((0, 4)),
        names=np.array(["é", "bc"]),
        rest=[np.int64(3), {1, 2}, (None, b"x", 1.5)],
    )
    (tmp_path / "a.pkl").write_bytes(pickle.dumps(content, protocol))
    np.testing.assert_equal(load_pickle(tmp_path / "a.pkl"), content)


def test_python_2_and_numpy_1(tmp_path):
    (tmp_path / "a.pkl").write_bytes(
        b"\x80\x02cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\x00\x85U\x01b\x87R"
        b"(K\x01K\x02\x85cnumpy\ndtype\nU\x02u1K\x00K\x01\x87R"
        b"(K\x03U\x01|NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tb\x89U\x02\xff\x01tb."
    )
    assert load_pickle(tmp_path / "a.pkl").tolist() == [255, 1]


def test_code_does_not_run(tmp_path):
    class Opener:
        def __reduce__(self):
            return open, (str(tmp_path / "made"), "w")

    (tmp_path / "a.pkl").write_bytes(pickle.dumps(Opener()))
    with pytest.raises(InputError, match=r"asks for _?io\.open"):
        load_pickle(tmp_path / "a.pkl")
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    "content", [b"", b"text", pickle.dumps([1] * 9)[:-4], pickle.dumps(np.array([{}]))]
)
def test_other_files_are_refused(tmp_path, content):
    (tmp_path / "a.pkl").write_bytes(content)
    with pytest.raises(InputError, match=r"a\.pkl is not a whole pickle"):
        load_pickle(tmp_path / "a.pkl")


def test_the_stock_ava_data_set_reads_its_proposals_as_data(tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    def proposals(value):
        (tmp_path / "proposals.pkl").write_bytes(pickle.dumps({"yard,0902": value}))
        files = dict(ann_file=str(labels), proposal_file=str(tmp_path / "proposals.pkl"))
        return AVADataset(**files, pipeline=[])[0]["proposals"]

    apply_repairs()
    (labels := tmp_path / "labels.csv").write_text("yard,0902,0.1,0.1,0.5,0.5,1,0\n")
    assert proposals(np.array([[0, 0, 0.5, 0.25]])).tolist() == [[0, 0, 0.5, 0.25]]
    with pytest.raises(InputError, match=r"proposals\.pkl.*open"):
        proposals(Trap())
    assert not (tmp_path / "ran").exists()
