import gzip
import json
import shutil
import subprocess
import sys
from dataclasses import replace

from PIL import Image

from hit_mmaction.cli.main import main
from hit_mmaction.datasets.formats.dataset_file import open_dataset, write_dataset
from hit_mmaction.datasets.formats.tube_pickle import write_tube_pickle
from hit_mmaction.files import shipped_configs


def check(target, capsys):
    return main(["check", str(target)]), capsys.readouterr().out


def test_sound_data_passes_without_torch(data):
    code = (
        "import sys; from hit_mmaction.cli.main import main;"
        "sys.exit(main(['check', 'data']) or 'torch' in sys.modules)"
    )
    said = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True).stdout
    assert b"Errors: 0." in said
    assert Image.open("hit_check.jpg").width > 1000


def test_all_faults_are_listed_at_once(data, capsys):
    stored = open_dataset(data)
    stored.labels.boxes.frame[-1] = 500
    write_dataset(data, stored.labels, stored.video_paths)
    (data / "videos/train_000.mp4").unlink()
    (data / "videos/train_001.mp4").write_text("no video")
    for name in ("detections", "keypoints"):
        path = data / f"{name}.json.gz"
        content = gzip.decompress(path.read_bytes()).replace(b"train_002", b"other")
        path.write_bytes(gzip.compress(content.replace(b"train_003/00012", b"train_003/00099")))
    status, said = check(data, capsys)
    assert status == 1
    for expected in (
        "train_000.mp4. Put it back",
        "train_001.mp4 has changed",
        "frame 500 of test_009",
        "lacks 'train_002'",
        "lacks 1 labelled frames of train_003, from frame 11",
    ):
        assert expected in said


def test_loose_labels_matter_only_where_boxes_are_not_fitted(data, capsys):
    stored = open_dataset(data)
    stored.labels.boxes.xyxy[:, 2] += 1.2 * (stored.labels.boxes.xyxy @ [-1, 0, 1, 0])
    write_dataset(data, stored.labels, stored.video_paths)
    assert "drawn more loosely" in check(config(data, "hit_demo.py"), capsys)[1]
    assert "drawn more loosely" not in check(data, capsys)[1]


def test_missing_poses_and_entity_files(data, capsys):
    path = data / "keypoints.json.gz"
    content = json.loads(gzip.decompress(path.read_bytes()))
    path.write_bytes(gzip.compress(json.dumps(content | {"annotations": []}).encode()))
    status, said = check(data, capsys)
    assert (status, "0% of the labelled persons have a pose" in said) == (0, True)
    path.unlink()
    status, said = check(data, capsys)
    assert (status, "hit prepare" in said, "Sample frames" in said) == (1, True, True)


def test_a_benchmark_with_a_short_video(data, capsys):
    labels = open_dataset(data).labels
    labels.videos["test_000"] = replace(labels.videos["test_000"], num_frames=900)
    write_tube_pickle(data / "MY-GT.pkl", labels)
    (data / "labels.json").unlink()
    status, said = check(data, capsys)
    assert (status, "and its labels 900" in said, "Errors: 1." in said) == (1, True, True)


def config(data, base, more=""):
    path = data.parent / "config.py"
    path.write_text(f"_base_ = {str(shipped_configs() / base)!r}\ndata_root = 'data'\n{more}")
    return path


def test_a_config_with_stale_classes(data, capsys):
    assert check(config(data, "hit_demo.py"), capsys)[0] == 0
    status, said = check(config(data, "hit_demo.py", "classes = ['old']"), capsys)
    assert (status, "its classes are not the labels'" in said) == (1, True)


def test_an_ava_config(data, capsys):
    base = "hit_slowfast_r101_ava22.py"
    assert check(config(data, base), capsys)[1].count("The labels are expected") == 2
    shutil.copy(data / "videos/train_000.mp4", data / "videos/unprepared.mp4")
    shutil.copytree(data / "videos", data / "videos_15min")
    (data / "map.pbtxt").write_text('item { name: "sit" id: 1 }')
    rows = "{},901,0.1,0.1,0.9,0.9,1,0\n".format
    (data / "train.csv").write_text(rows("train_000") + rows("absent") + rows("unprepared"))
    (data / "val.csv").write_text(rows("train_000"))
    files = "label_file='map.pbtxt', exclude_file=None, proposal_file=None"
    more = (
        f"train_dataloader = dict(dataset=dict(ann_file='train.csv', {files}))\n"
        f"test_dataloader = dict(dataset=dict(ann_file='val.csv', {files}))"
    )
    status, said = check(config(data, base, more), capsys)
    assert status == 1
    for expected in ("absent is expected", "lacks 'unprepared'", "in both", "num_classes is 80"):
        assert expected in said
    assert "Sample frames" in said
