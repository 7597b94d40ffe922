import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from hit_mmaction.cli.main import main
from hit_mmaction.datasets.formats.dataset_file import read_dataset
from hit_mmaction.datasets.formats.tube_pickle import read_tube_pickle
from hit_mmaction.datasets.opening import open_labels
from hit_mmaction.inspection.labelled_data import inspect_labels
from hit_mmaction.labels.checks import describe_problems
from tools.labels_to_cvat import export, training_videos

CSV = "video,frame,x1,y1,x2,y2,action\nyard,1,1,2,30,40,wave\nhall,2,1,2,30,40,wave\n"


@pytest.fixture
def project(tmp_path, videos, monkeypatch):
    shutil.copytree(videos, tmp_path / "videos")
    (tmp_path / "a.csv").write_text(CSV)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def hit_import(*options):
    return main(["import", ".", "--videos", "videos", "--out", "set", *options])


def test_a_second_import_keeps_the_sides(project, capsys):
    (project / "test.txt").write_text("\ufeffyard.mp4\r\n\r\n", "utf-8")
    assert hit_import("--test-videos", "test.txt") == 0
    assert "Videos: 2 (1 train, 1 test)" in capsys.readouterr().out
    (project / "b.csv").write_text(CSV.splitlines()[0] + "\nuneven,1,1,2,30,40,wave")
    assert hit_import() == 0
    assert read_dataset("set")[0].subsets == {"train": ("inside/hall", "uneven"), "test": ("yard",)}
    assert (project / "a.csv").read_text() == CSV


def test_errors_leave_nothing_behind(project, capsys):
    (project / "videos/yard.mp4").write_text("not a video")
    assert hit_import() == 1
    assert "a.csv, line 2" in capsys.readouterr().err
    assert not (project / "set").exists()


def test_another_labels_json_is_never_replaced(project):
    (project / "set").mkdir()
    (project / "set/labels.json").write_text("{}")
    assert hit_import("--new-split") == 1
    assert (project / "set/labels.json").read_text() == "{}"


def test_a_stored_data_set_can_be_checked_again(project):
    hit_import()
    opened = open_labels("set")
    assert not inspect_labels(opened).problems
    (project / "videos/yard.mp4").write_text("no video")
    opened.labels.boxes.frame[0] = 50
    sides = {"train": ("yard",), "test": ("yard",)}
    opened = replace(opened, labels=replace(opened.labels, subsets=sides))
    said = describe_problems(inspect_labels(opened).problems)
    for expected in ("has changed", "in both train and test", "a.csv, line 3: the box"):
        assert expected in said


def test_the_importer_loads_no_training_libraries():
    code = (
        "import sys, hit_mmaction.labels.importer;"
        "sys.exit('torch' in sys.modules or 'mmengine' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_ucf_through_cvat_equals_its_pickle(shared, tmp_path):
    truth = read_tube_pickle(shared / "data/ucf/UCF101v2-GT.pkl")
    assert len(training_videos(truth, 5)) == 30
    export(truth, tmp_path)
    options = [
        "--videos",
        shared / "data/ucf/videos",
        "--test-videos",
        tmp_path / "test_videos.txt",
    ]
    assert main(list(map(str, ["import", tmp_path, "--out", tmp_path / "set", *options]))) == 0
    labels, _ = read_dataset(tmp_path / "set")

    def content(item):
        boxes = item.boxes
        names = np.array(boxes.video_names)[boxes.video]
        rows = zip(names, boxes.track, boxes.frame, boxes.action, *boxes.xyxy.T, strict=True)
        videos = {n: (v.num_frames, v.size, v.labelled_frames) for n, v in item.videos.items()}
        return sorted(rows), boxes.action_names, videos, set(item.subsets["test"])

    assert content(labels) == content(truth)
