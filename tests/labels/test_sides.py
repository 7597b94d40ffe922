import shutil
from types import SimpleNamespace

import av
import numpy as np
import pytest

from hit_mmaction.cli.main import main
from hit_mmaction.datasets.formats.dataset_file import open_dataset
from hit_mmaction.datasets.splitting import seen_videos, video_digest
from hit_mmaction.labels.starting_model import seen_by

WHO = {f"{name}-{take}": name for name in ("ann", "bo", "cy", "di") for take in range(8)}


@pytest.fixture(scope="module")
def footage(tmp_path_factory, write_video):
    folder = tmp_path_factory.mktemp("footage")
    for name in WHO:
        write_video(folder / f"{name}.mp4", [0, 100])
    return folder


@pytest.fixture
def hit_import(footage, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(column, *options, names=WHO, videos=footage):
        rows = "".join(f"{name},0,1,2,30,40,wave,{WHO.get(name)}\n" for name in names)
        (tmp_path / "a.csv").write_text(f"video,frame,x1,y1,x2,y2,action,{column}\n{rows}")
        failed = main(["import", "a.csv", "--videos", str(videos), "--out", "set", *options])
        return None if failed else open_dataset("set").labels

    return run


def people(labels):
    return sorted(who for names in labels.subsets.values() for who in {WHO[n] for n in names})


@pytest.mark.parametrize(
    "arguments",
    [("Subject",), ("Who", "--group-by", "who"), ("note", "--group-by", "^([a-z]+)-")],
)
def test_each_person_is_on_one_side_also_after_more_are_labelled(hit_import, arguments):
    hit_import(*arguments, names=[*WHO][::2])
    labels = hit_import(arguments[0])
    assert people(labels) == ["ann", "bo", "cy", "di"]
    assert (len(labels.subsets["test"]), len(set(labels.groups.values()))) == (8, 4)


def test_a_list_of_test_videos_is_obeyed_with_a_warning(hit_import, tmp_path, capsys):
    (tmp_path / "test.txt").write_text("ann-0")
    assert hit_import("subject", "--test-videos", "test.txt").subsets["test"] == ("ann-0",)
    assert "'subject ann' are on two sides" in capsys.readouterr().out


def test_naming_the_groups_mends_an_earlier_split(hit_import):
    assert len(people(hit_import("who"))) > 4
    assert hit_import("who", "--group-by", "whom") is None
    assert len(people(hit_import("who", "--group-by", "who"))) == 4


def write_walk(path, seed, fps, side):
    """Two seconds of a bright spot that wanders over one fixed background."""
    y, x = np.mgrid[:side, :side] / side
    phase = np.random.default_rng(seed).uniform(0, 6, 2)
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", fps, width=side, height=side)
        for frame in range(2 * fps):
            left, top = 0.5 + 0.3 * np.sin(phase + np.array([1, 1.5]) * frame / fps)
            grey = 100 * x + 150 * np.exp(-((x - left) ** 2 + (y - top) ** 2) / 0.02)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(grey.astype(np.uint8), "gray")))
        container.mux(stream.encode())


def test_copies_are_one_group_and_a_fixed_cameras_clips_are_not(hit_import, tmp_path):
    for name, *settings in (("a", 0, 30, 64), ("b", 0, 25, 48), ("c", 1, 30, 64), ("d", 2, 30, 64)):
        write_walk(tmp_path / f"{name}.mp4", *settings)
    shutil.copy(tmp_path / "d.mp4", tmp_path / "e.mp4")
    groups = hit_import("note", names="abcde", videos=tmp_path).groups
    assert groups["a"] == groups["b"] != groups["c"] != groups["d"] == groups["e"] != groups["a"]


def test_a_run_tells_its_validation_videos_under_any_name(hit_import, footage, tmp_path):
    first = hit_import("note")
    assert first.subsets["val"]
    card = SimpleNamespace(trained_on=[video_digest(n, 2) for n in first.subsets["train"]], seen=[])
    digests = seen_by(SimpleNamespace(card=card), tmp_path / "set/run/model.pth")
    (tmp_path / "renamed").mkdir()
    paths = {f"new_{name}": tmp_path / f"renamed/new_{name}.mp4" for name in WHO}
    for name in WHO:
        shutil.copy(footage / f"{name}.mp4", paths[f"new_{name}"])
    second = hit_import("note", names=paths, videos=tmp_path / "renamed")
    unseen = set(paths) - seen_videos(second, paths, digests)
    assert unseen == {f"new_{name}" for name in first.subsets["test"]}
