import gzip
import json
import pickle
import shutil

import numpy as np
import pytest
from filelock import FileLock

from hit_mmaction.cli.main import main
from hit_mmaction.datasets.formats.dataset_file import write_dataset
from hit_mmaction.datasets.formats.tube_pickle import read_tube_pickle
from hit_mmaction.perception import networks, preparation
from hit_mmaction.perception.entity_files import EntityFiles
from hit_mmaction.perception.looking import perceive
from hit_mmaction.perception.settings import PerceptionSettings
from hit_mmaction.structures.entities import FrameEntities
from hit_mmaction.video.reader import VideoReader

NAMES = ("walk/a", "walk/b ü")


@pytest.fixture
def dataset(tmp_path, make_video):
    for seed, name in enumerate(NAMES):
        make_video(tmp_path / "Frames" / name, seed=seed)
    truth = dict(
        labels=["walk"],
        gttubes={},
        nframes=dict.fromkeys(NAMES, 7),
        resolution=dict.fromkeys(NAMES, (48, 64)),
        train_videos=[NAMES[:1]],
        test_videos=[NAMES[1:]],
    )
    (tmp_path / "OWN-GT.pkl").write_bytes(pickle.dumps(truth))
    return tmp_path


@pytest.fixture
def hit(tiny_detr):
    options = ["--detector", tiny_detr, "--pose", "none", "--short-side", 64]
    return lambda *arguments: main(["prepare", *map(str, (*options, *arguments))])


@pytest.fixture
def opened(monkeypatch):
    """The names of the videos that get read."""
    names = []
    monkeypatch.setattr(
        preparation,
        "VideoReader",
        lambda path, fps: names.append(path.name) or VideoReader(path, fps),
    )
    return names


def stored(folder):
    return EntityFiles(folder / "detections.json.gz", folder / "keypoints.json.gz")


def test_the_files_hold_what_perception_gives(dataset, hit, monkeypatch):
    find = networks.NetworkPerception.find

    def with_objects_and_poses(*arguments):
        return [
            FrameEntities(rows, rows / 2, rows[:, :4], np.repeat(rows[:, None, 2:], 17, 1))
            for rows in (entities.persons for entities in find(*arguments))
        ]

    monkeypatch.setattr(networks.NetworkPerception, "find", with_objects_and_poses)
    assert hit(dataset) == 0
    files = stored(dataset)
    assert files.videos == NAMES and files.size(NAMES[1]) == (64, 48)
    perception = networks.NetworkPerception(PerceptionSettings.from_dict(files.perception))
    for moment, entities in perceive(
        VideoReader(dataset / "Frames" / NAMES[1]), perception, (64, 48)
    ):
        for name, values in vars(files.frame(NAMES[1], moment.frame)).items():
            assert len(values)
            np.testing.assert_allclose(values, getattr(entities, name), atol=1e-4)


def test_only_what_is_unfinished_or_changed_is_done(dataset, hit, opened, make_video, monkeypatch):
    def interrupt_the_second(*arguments):
        if len(opened) == 2:
            raise KeyboardInterrupt
        return perceive(*arguments)

    monkeypatch.setattr(preparation, "perceive", interrupt_the_second)
    assert hit(dataset) == 130 and not (dataset / "detections.json.gz").exists()
    assert hit(dataset) == 0 and opened == ["a", "b ü", "b ü"]
    with gzip.open(dataset / "keypoints.json.gz") as file:
        assert json.load(file)["annotations"] == []
    written = (dataset / "detections.json.gz").stat().st_mtime_ns
    assert hit(dataset) == 0 and len(opened) == 3
    assert (dataset / "detections.json.gz").stat().st_mtime_ns == written
    make_video(dataset / "Frames" / NAMES[0], 9)
    assert hit(dataset) == 0 and opened[3:] == ["a"]
    assert stored(dataset).covered(NAMES[0], np.arange(12)).sum() == 9
    assert hit(dataset, "--every", 2) == 0 and opened[4:] == ["a", "b ü"]
    assert len(list((dataset / ".prepare").glob("*.npz"))) == 2


def test_bad_videos_are_named_on_every_run(dataset, hit, capsys):
    shutil.rmtree(dataset / "Frames" / NAMES[0])
    (dataset / "Frames" / NAMES[1] / "00004.png").write_bytes(b"cut")
    for _ in range(2):
        assert hit(dataset) == 1
        errors = capsys.readouterr().err
        assert "walk/a" in errors and "00004.png" in errors
    assert stored(dataset).videos == NAMES[1:]
    assert stored(dataset).covered(NAMES[1], np.arange(7)).all()
    assert np.flatnonzero(stored(dataset).lost(NAMES[1], np.arange(7))).tolist() == [3]


def test_other_files_and_other_runs_are_respected(dataset, hit, capsys):
    (dataset / "keypoints.json.gz").write_bytes(theirs := gzip.compress(b'{"images": []}'))
    assert hit(dataset) == 1 and "--force" in capsys.readouterr().err
    with FileLock(dataset / ".prepare/lock"):
        assert hit(dataset, "--force") == 1 and "Another" in capsys.readouterr().err
    assert (dataset / "keypoints.json.gz").read_bytes() == theirs
    assert hit(dataset, "--force") == 0


def test_an_imported_data_set(dataset, hit):
    paths = {name: dataset / "Frames" / name for name in NAMES}
    write_dataset(dataset / "own", read_tube_pickle(dataset / "OWN-GT.pkl"), paths)
    assert hit(dataset / "own") == 0 and stored(dataset / "own").videos == NAMES


def test_keyframes_of_a_plain_folder(tmp_path, make_video, hit):
    make_video(tmp_path / "frames/film.2", 62)
    assert hit(tmp_path / "out", "--videos", tmp_path / "frames", "--keyframes") == 0
    covered = stored(tmp_path / "out").covered("film.2", np.arange(62))
    assert np.flatnonzero(covered).tolist() == [0, 30, 60]
    assert hit(tmp_path / "frames") == hit("--videos", tmp_path / "out") == 1


def test_a_frame_folder_is_read_at_the_rate_of_its_import(tmp_path, make_video, hit, monkeypatch):
    make_video(tmp_path / "videos/a")
    (tmp_path / "a.csv").write_text("video,start,end,action\na,0,0.2,walk")
    rates = []
    monkeypatch.setattr(
        preparation, "perceive", lambda frames, *rest: perceive(noted(frames), *rest)
    )

    def noted(frames):
        for frame in frames:
            yield frame
        rates.append(frame.index / frame.time)

    for rate in ("5", "12.5", "12.5"):
        options = ["--videos", str(tmp_path / "videos"), "--out", str(tmp_path / "set")]
        assert main(["import", str(tmp_path / "a.csv"), *options, "--fps", rate]) == 0
        assert hit(tmp_path / "set") == 0
    assert rates == pytest.approx([5, 12.5])


def test_workers_make_the_same_files(dataset, hit, scheduler):
    def files():
        return [gzip.decompress(path.read_bytes()) for path in sorted(dataset.glob("*.json.gz"))]

    assert hit(dataset) == 0
    expected = files()
    shutil.rmtree(dataset / ".prepare")
    (dataset / "detections.json.gz").unlink()
    assert hit(dataset, "--scheduler", scheduler) == 0 and files() == expected


def test_a_video_that_was_stopped_is_not_looked_at_again(dataset, hit, monkeypatch):
    looks, find = [], networks.NetworkPerception.find

    def counted(perception, frames, size):
        if len(looks) == stop_at:
            raise KeyboardInterrupt
        looks.append(frames[0].index)
        return find(perception, frames, size)

    monkeypatch.setattr(networks.NetworkPerception, "find", counted)
    monkeypatch.setattr("hit_mmaction.video.frames.MEMORY_SECONDS", 0.09)  # three frames
    stop_at = None
    assert hit(dataset, "--every", 1) == 0
    whole, expected = [*looks], gzip.decompress((dataset / "detections.json.gz").read_bytes())
    shutil.rmtree(dataset / ".prepare")
    (dataset / "detections.json.gz").unlink()
    looks[:], stop_at = [], 4
    assert hit(dataset, "--every", 1) == 130
    stop_at = None
    assert hit(dataset, "--every", 1) == 0 and looks == whole[:4] + whole[3:]
    assert gzip.decompress((dataset / "detections.json.gz").read_bytes()) == expected
    assert not any(dataset.glob(".prepare/*.journal"))
