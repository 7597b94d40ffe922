import json
import subprocess
import sys

import pytest

from hit_mmaction.cli.main import main

FILES = {
    "jhmdb": "../../data/jhmdb/JHMDB-GT.pkl jhmdb_detections.csv.gz",
    "crowd": "crowd-GT.pkl crowd_detections.csv.gz",
    "ava": "ava_truth.csv ava_detections.csv --labels ava_labels.pbtxt",
    "ava_small": "ava_small_truth.csv ava_small_detections.csv --labels ava_small_labels.txt",
}


@pytest.mark.parametrize("case", FILES)
def test_equals_the_original_evaluators(shared, monkeypatch, capsys, case):
    folder = shared / "reference/evaluation"
    monkeypatch.chdir(folder)
    for protocol, expected in json.loads((folder / "expected.json").read_text())[case].items():
        assert main(["evaluate", *FILES[case].split(), "--protocol", protocol, "--json"]) == 0
        printed = json.loads(capsys.readouterr().out)
        assert {name: printed[name] for name in expected} == pytest.approx(expected, abs=1e-3)


@pytest.fixture
def files(tmp_path):
    (tmp_path / "truth.csv").write_text("a,902,0,0,.5,.5,1,0\na,903,0,0,.5,.5,1,0\n")
    (tmp_path / "found.csv").write_text("a,902,0,0,.5,.5,1,0.9\n")
    return ["evaluate", str(tmp_path / "truth.csv"), str(tmp_path / "found.csv")]


def test_prints_a_table_without_loading_torch(files):
    code = "import sys; from hit_mmaction.cli.main import main; main(); print(*sys.modules)"
    command = [sys.executable, "-c", code, *files, "--protocol", "ava"]
    *table, modules = subprocess.check_output(command, text=True).splitlines()
    assert table[-1].split() == ["mean", "(ava)", "50.00"]
    assert not {"torch", "mmengine"} & set(modules.split())


def test_excluded_truth_is_not_missed(files, tmp_path, capsys):
    (tmp_path / "out.csv").write_text("a,0903\n")
    main([*files, "--protocol", "ava", "--exclude", str(tmp_path / "out.csv"), "--json"])
    assert json.loads(capsys.readouterr().out)["frame_map@0.5"] == 100


def test_pixels_and_fractions_are_not_mixed(files, tmp_path, capsys):
    assert main([*files, "--protocol", "act"]) == 1
    assert "needs pixels" in capsys.readouterr().err
    (tmp_path / "found.csv").write_text(
        "video,frame,track,x1,y1,x2,y2,action,score\na,902,,0,0,90,90,1,1\n"
    )
    assert main([*files, "--protocol", "ava"]) == 1
    assert "boxes in pixels" in capsys.readouterr().err
