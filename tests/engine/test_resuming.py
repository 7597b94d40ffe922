"""A run's folder: whose checkpoint a resume takes, what is kept, and what a model gives away."""

import os
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from hit_mmaction.datasets.formats.dataset_file import read_dataset, write_dataset
from hit_mmaction.engine import train_loop
from hit_mmaction.errors import InputError
from hit_mmaction.files import shipped_configs

SMALL = {
    "model.roi_head": dict(streams=[], classifier=dict(hidden_channels=8)),
    "train_cfg.max_iters": 4,
    "train_dataloader.batch_size": 2,
    "train_dataloader.dataset.max_videos": 4,
    "train_dataloader.dataset.fits_boxes": True,
    "val_dataloader.dataset.max_videos": 1,
    "default_hooks.checkpoint.interval": 2,
}


@pytest.fixture(scope="module")
def train(runner_for, demo_data):
    """Trains in a folder, and gives the learning rate of each iteration that it ran."""

    def run(folder, changes=(), *, config="hit_demo.py", during=lambda runner: None):
        options = {**SMALL, "data_root": str(demo_data), "work_dir": str(folder), **dict(changes)}
        runner, rates = runner_for(config, options), []
        step = runner.model.train_step

        def spy(batch, optim_wrapper):
            rates.append(optim_wrapper.param_groups[0]["lr"])
            during(runner)
            return step(batch, optim_wrapper)

        runner.model.train_step = spy
        runner.train()
        return rates

    return run


@pytest.fixture(scope="module")
def original(train, tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    train(folder)
    (folder / "results_detected.csv.gz").write_text("of the first model")
    return folder


@pytest.fixture
def finished(original, tmp_path):
    """A copy, whose `last_checkpoint` still names the original's file."""
    return shutil.copytree(original, tmp_path / "run")


@pytest.fixture
def unfinished(finished):
    for name in ("model.pth", "iter_4.pth", "results_detected.csv.gz"):
        (finished / name).unlink()
    (finished / "last_checkpoint").write_text("/elsewhere/iter_2.pth")
    return finished


def relabelled(demo_data, folder, change):
    labels, videos = read_dataset(demo_data)
    folder.mkdir()
    write_dataset(folder, change(labels), videos)
    for name in ("detections.json.gz", "keypoints.json.gz"):
        shutil.copy(demo_data / name, folder)
    return {"data_root": str(folder)}


@pytest.fixture
def corrected(demo_data, tmp_path):
    def swap(labels):
        return replace(labels, boxes=replace(labels.boxes, action=labels.boxes.action ^ 1))

    return relabelled(demo_data, tmp_path / "corrected", swap)


def card(folder):
    return torch.load(folder / "model.pth")["meta"]["hit"]


def kill(_):
    raise SystemExit


def assert_kept(folder, original):
    for name in ("model.pth", "results_detected.csv.gz"):
        assert (folder / "earlier/1" / name).read_bytes() == (original / name).read_bytes()
    assert not (folder / "results_detected.csv.gz").exists()


@pytest.mark.parametrize("had_started", [False, True])
def test_a_killed_second_run_does_not_resume_the_first(
    train, original, finished, corrected, had_started
):
    if had_started:
        with pytest.raises(SystemExit):
            train(finished, corrected, during=kill)
    assert len(train(finished, {**corrected, "resume": True})) == 4
    assert_kept(finished, original)
    assert (finished / "earlier/1/iter_4.pth").exists()


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        (None, "labelling"),
        ({"train_dataloader.dataset.max_videos": 5}, "set of training videos"),
        ({"model.roi_head.feature_dropout": 0.1}, "model"),
        ({"sampling.short_side": 80}, "sampling"),
        ({"optim_wrapper.optimizer.type": "SGD"}, "kind of optimiser"),
        ({"train_cfg.max_iters": 1}, "length"),
    ],
)
def test_an_unfinished_run_is_not_resumed_as_another(train, unfinished, corrected, changes, words):
    with pytest.raises(InputError, match=f"another {words}"):
        train(unfinished, {**(changes or corrected), "resume": True})
    assert (unfinished / "iter_2.pth").exists()


def test_a_moved_run_resumes_on_moved_data(train, unfinished, demo_data, tmp_path):
    moved = relabelled(demo_data, tmp_path / "moved", lambda labels: labels)
    assert len(train(unfinished, {**moved, "resume": True})) == 2


def test_a_copy_resumes_from_its_own_latest_whole_checkpoint(train, finished):
    (finished / "iter_4.pth").write_bytes(bytes(1000))
    assert len(train(finished, {"resume": True})) == 2


def test_resuming_a_finished_run_changes_nothing(train, original, finished):
    assert train(finished, {"resume": True}) == []
    assert card(finished) == card(original) and card(original)["thresholds"]
    assert (finished / "results_detected.csv.gz").exists()


def test_a_finished_run_does_not_pass_for_one_at_another_rate(train, original, finished):
    assert len(train(finished, {"resume": True, "optim_wrapper.optimizer.lr": 0.01})) == 4
    assert_kept(finished, original)


def test_a_run_that_is_made_longer_follows_the_new_schedule(train, original, finished, tmp_path):
    longer = {"train_cfg.max_iters": 7, "optim_wrapper.optimizer.lr": 0.01}
    resumed = train(finished, {**longer, "resume": True})
    assert resumed == pytest.approx(train(tmp_path / "unbroken", longer)[4:]) and min(resumed) > 0
    assert_kept(finished, original)


def test_a_checkpoint_from_before_runs_were_described(train, unfinished, corrected):
    checkpoint = torch.load(path := unfinished / "iter_2.pth")
    del checkpoint["hit_run"], checkpoint["meta"]["hit"]["seen"]
    checkpoint["meta"]["hit"]["version"] = 2
    torch.save(checkpoint, path)
    os.utime(Path(corrected["data_root"], "labels.json"), (0, path.stat().st_mtime + 9))
    with pytest.raises(InputError, match="another labelling"):
        train(unfinished, {**corrected, "resume": True})
    assert len(train(unfinished, {"resume": True})) == 2


def test_a_fine_tuning_keeps_its_start_and_its_training_videos(train, original, tmp_path):
    config = tmp_path / "config.py"
    base, start = shipped_configs() / "hit_demo.py", original / "model.pth"
    config.write_text(f"_base_ = {str(base)!r}\nload_from = {str(start)!r}\n")
    # These are what MMAction2's --resume sets, here with no checkpoint to find.
    resume = {"resume": True, "load_from": None, "optim_wrapper.optimizer.lr": 0.0}
    train(tmp_path / "run", {**resume, "train_dataloader.dataset.max_videos": 3}, config=config)
    first, second = (torch.load(path / "model.pth") for path in (original, tmp_path / "run"))
    torch.testing.assert_close(second["state_dict"], first["state_dict"])
    for key in ("trained_on", "seen"):
        assert {*card(tmp_path / "run")[key]} > {*card(original)[key]}
    with pytest.raises(InputError, match="no run to resume"):
        train(tmp_path / "other", {"resume": True, "load_from": str(start)})


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize(("in_update", "done"), [(False, 2), (True, 3)])
def test_a_signal_loses_no_finished_iteration(train, tmp_path, number, in_update, done):
    def send(runner):
        if runner.iter == 2 and in_update:
            optimizer = runner.optim_wrapper.optimizer
            optimizer.register_step_post_hook(lambda *_: signal.raise_signal(number))
        elif runner.iter == 2:
            signal.raise_signal(number)

    rarely = {"default_hooks.checkpoint.interval": 100}
    before = signal.signal(number, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            train(tmp_path, rarely, during=send)
        assert signal.getsignal(number) is signal.default_int_handler
    finally:
        signal.signal(number, before)
    assert len(train(tmp_path, {**rarely, "resume": True})) == 4 - done


def test_slow_iterations_are_saved_by_the_clock(train, tmp_path, monkeypatch):
    monkeypatch.setattr(train_loop, "_SECONDS_BETWEEN_SAVES", 0)
    train(tmp_path, {"default_hooks.checkpoint.interval": 100})
    assert {path.name for path in tmp_path.glob("iter_*")} == {"iter_3.pth", "iter_4.pth"}


def test_a_command_stops_when_only_mim_gets_the_signal(tmp_path):
    command = """
import time
from hit_mmaction.upstream.process import stop_with_mim
stop_with_mim()
try:
    print("ready", flush=True)
    time.sleep(60)
except KeyboardInterrupt:
    print("stopped")
"""
    (mim := tmp_path / "mim").write_text("import subprocess, sys; subprocess.call(sys.argv[2:])")
    words = [sys.executable, mim, "train", sys.executable, "-c", command]
    with subprocess.Popen(words, stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        parent.terminate()
        parent.wait()
        assert parent.stdout.read() == b"stopped\n"


def test_the_model_says_nothing_of_its_machine_and_opens_anywhere(
    train, original, tmp_path, tmp_path_factory, monkeypatch
):
    start = dict(type="Pretrained", checkpoint=str(original / "model.pth"))
    train(tmp_path, {"model.init_cfg": start})
    content = (tmp_path / "model.pth").read_bytes()
    for private in (str(tmp_path_factory.getbasetemp()), "work_dir", "message_hub"):
        assert private.encode() not in content
    monkeypatch.setattr("torch._weights_only_unpickler._marked_safe_globals_set", set())
    assert torch.load(tmp_path / "model.pth").keys() == {"meta", "state_dict"}
    with pytest.raises(Exception, match="HistoryBuffer"):
        torch.load(tmp_path / "iter_4.pth")
