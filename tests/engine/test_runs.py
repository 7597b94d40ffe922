"""Resuming, loading, loaders and processes: none may change a result."""

import gzip
import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from filelock import FileLock

from hit_mmaction.datasets.formats.dataset_file import read_dataset, write_dataset
from hit_mmaction.datasets.formats.results_csv import read_results
from hit_mmaction.datasets.formats.tube_pickle import read_tube_pickle, write_tube_pickle
from hit_mmaction.errors import InputError
from hit_mmaction.models.detector import HITDetector
from hit_mmaction.models.memory import Entry
from hit_mmaction.video.clip import Clip

CONFIG = "hit_slowfast_r50_jhmdb.py"


@pytest.fixture(scope="module")
def options(tube_benchmark, small):
    return {
        **small,
        "data_root": str(tube_benchmark("JHMDB-GT.pkl", 21, "videos")),
        "sampling.stretch": 8,
        "optim_wrapper.optimizer.lr": 0.01,
        "optim_wrapper.accumulative_counts": 1,
        "default_hooks.checkpoint.interval": 2,
        "randomness.seed": 0,
    }


@pytest.fixture(scope="module")
def trained(runner_for, options):
    runner = runner_for(CONFIG, options)
    runner.train()
    return Path(runner.work_dir)


def results(runner_for, options, trained, changes):
    runner = runner_for(CONFIG, {**options, "load_from": str(trained / "model.pth"), **changes})
    runner.test()
    return read_results(Path(runner.work_dir, "results_detected.csv.gz")).score


def test_batch_size_and_workers_change_no_score(runner_for, options, trained):
    plain = results(runner_for, options, trained, {})
    loader = {"test_dataloader": dict(batch_size=5, num_workers=2)}
    np.testing.assert_allclose(results(runner_for, options, trained, loader), plain, atol=1e-6)


@pytest.mark.parametrize(("stretch", "passes"), [(64, 3), (8, 12), (1, 96)])
def test_one_backbone_pass_serves_a_stretch_and_both_kinds_of_box(
    runner_for, options, trained, monkeypatch, stretch, passes
):
    clips, run = [], HITDetector._run_backbone
    monkeypatch.setattr(HITDetector, "_run_backbone", lambda *a: clips.extend(a[1]) or run(*a))
    results(runner_for, options, trained, {"sampling.stretch": stretch})
    assert len(clips) == passes
    assert stretch > 1 or {clip.shape[1] for clip in clips} == {32}


def test_the_fast_path_agrees_with_plain_float32(runner_for, options, trained):
    fast = results(runner_for, options, trained, {})
    plain = results(runner_for, options, trained, {"model.fast": False})
    np.testing.assert_allclose(fast, plain, rtol=0.02)


def test_a_resumed_run_has_its_memory_and_goes_on_with_the_next_batch(runner_for, options, trained):
    def batches_and_memory(runner):
        seen, loop = [], runner.train_loop
        step = loop.run_iter

        def spy(batch):
            first = [s.scenes["labelled"].frames[0] for s in batch["data_samples"]]
            videos = [s.video_id for s in batch["data_samples"]]
            seen.append((videos, first, len(runner.model.roi_head.bank)))
            step(batch)

        loop.run_iter = spy
        runner.train()
        return seen

    whole = batches_and_memory(runner_for(CONFIG, options))
    resume = {"resume": True, "load_from": str(trained / "iter_2.pth"), "randomness.seed": 5}
    assert batches_and_memory(runner_for(CONFIG, {**options, **resume})) == whole[2:]
    assert whole[2][2] == 2 * 2 * 8


def test_a_checkpoint_of_other_classes_is_refused_unless_it_is_fine_tuned(
    runner_for, options, trained, tube_benchmark
):
    other = {
        **options,
        "data_root": str(tube_benchmark("JHMDB-GT.pkl", 12, "videos")),
        "model.roi_head.num_classes": 12,
        "load_from": str(trained / "model.pth"),
    }
    with pytest.raises(InputError, match="other classes"):
        runner_for(CONFIG, other).test()
    tuned = runner_for(CONFIG, {**other, "optim_wrapper.optimizer.lr": 0.0}).train()
    name = "roi_head.classifier.hidden.0.weight"
    stored = torch.load(other["load_from"])["state_dict"][name]
    assert torch.equal(tuned.state_dict()[name].cpu(), stored.cpu())


def test_a_checkpoint_of_another_model_is_refused(runner_for, options, trained):
    with pytest.raises(InputError, match="does not fill"):
        results(runner_for, options, trained, {"model.roi_head.num_layers": 3})


def test_a_plain_loop_cannot_test_without_memory(runner_for, options, trained):
    runner = runner_for(CONFIG, options)
    with pytest.raises(InputError, match="HITTestLoop"):
        runner.model.eval().test_step(next(iter(runner.test_dataloader)))


def test_two_runs_cannot_train_in_one_folder(runner_for, options):
    runner = runner_for(CONFIG, options)
    with FileLock(Path(runner.work_dir, ".lock")), pytest.raises(InputError, match="Another run"):
        runner.train()


@pytest.mark.skipif(torch.cuda.device_count() == 1, reason="needs two GPUs, or none")
def test_two_processes_share_memory_and_test_as_one_does(runner_for, options, tmp_path):
    config = runner_for(CONFIG, options).cfg
    config.custom_hooks[1].test_final = config.model.roi_head.centred = True
    config.dump(tmp_path / "config.py")
    tools = Path(sys.executable).parent
    command = [tools / "mim", "train", "mmaction2", tmp_path / "config.py", "--amp"]
    subprocess.run(
        [*command, "--launcher", "pytorch", "--gpus", "2", "--work-dir", tmp_path],
        env={**os.environ, "PATH": f"{tools}{os.pathsep}{os.environ['PATH']}"},
        cwd=tmp_path,
        check=True,
    )
    memory = torch.load(tmp_path / "iter_2.pth")["hit_memory"]["videos"]
    assert sum(len(video["steps"]) for video in memory.values()) == 2 * 2 * 2 * 8
    together = read_results(tmp_path / "results_detected.csv.gz").score
    alone = results(runner_for, options, tmp_path, {"model.roi_head.centred": True})
    np.testing.assert_allclose(together, alone, atol=1e-5)


def test_the_quick_config_computes_features_once_and_never_uses_stale_ones(
    runner_for, tube_benchmark, monkeypatch
):
    root = tube_benchmark("JHMDB-GT.pkl", 21, "videos")
    tiny = dict(pretrained=None, hidden_size=8, intermediate_size=8, num_attention_heads=1)
    base = {
        "data_root": str(root),
        "model.backbone": dict(tiny, num_hidden_layers=1),
        "model.roi_head": dict(in_channels=24, channels=8),
    }
    calls, read = [], Clip.read
    monkeypatch.setattr(Clip, "read", lambda clip: calls.append(clip) or read(clip))

    def videos_computed(changes):
        calls.clear()
        runner_for("hit_quick_jhmdb.py", {**base, **changes}).test()
        return len(calls)

    assert [videos_computed({}), videos_computed({"model.roi_head.channels": 4})] == [3, 0]
    assert videos_computed({"randomness.seed": 1}) == 3  # other weights
    assert videos_computed({"sampling.short_side": 100}) == 3
    assert videos_computed({"model.data_preprocessor.mean": [0, 0, 0]}) == 3
    (root / "videos/test_001.mp4").write_bytes((root / "videos/test_000.mp4").read_bytes())
    assert videos_computed({}) == 1


def test_a_checkpoint_is_not_tested_on_its_training_videos(
    runner_for, options, trained, tube_benchmark
):
    root = tube_benchmark("JHMDB-GT.pkl", 21, "videos")
    labels = read_tube_pickle(root / "JHMDB-GT.pkl")
    swapped = dict(train=labels.subsets["test"], test=labels.subsets["train"])
    write_tube_pickle(root / "JHMDB-GT.pkl", replace(labels, subsets=swapped))
    with pytest.raises(InputError, match="trained on 3 of these test videos"):
        results(runner_for, options, trained, {"data_root": str(root)})


def test_a_checkpoint_that_is_cut_short_is_named(runner_for, options, trained, tmp_path):
    (tmp_path / "model.pth").write_bytes((trained / "model.pth").read_bytes()[:9000])
    with pytest.raises(InputError, match=r"model\.pth"):
        results(runner_for, options, tmp_path, {})


def test_weights_that_are_not_finite_are_never_saved(runner_for, options):
    runner = runner_for(CONFIG, {**options, "default_hooks.checkpoint.interval": 1})
    runner.model.roi_head.classifier.logits.bias.register_hook(
        lambda gradient: gradient * torch.nan
    )
    with pytest.raises(FloatingPointError, match="no longer finite"):
        runner.train()
    assert not list(Path(runner.work_dir).glob("*.pth"))


def test_epochs_take_the_shared_settings_or_are_refused(runner_for, options):
    def by_epoch(loop):
        changes = {
            "train_cfg": dict(_delete_=True, type=loop, max_epochs=1),
            "train_dataloader.sampler.type": "DefaultSampler",
            "train_dataloader.dataset.data_root": options["data_root"],
        }
        plain = {name: value for name, value in options.items() if name != "train_cfg.max_iters"}
        return runner_for(CONFIG, {**plain, **changes})

    assert by_epoch("HITEpochTrainLoop").train_dataloader.dataset.sampling.stretch == 8
    with pytest.raises(InputError, match="HITEpochTrainLoop"):
        by_epoch("EpochBasedTrainLoop").train()


def test_testing_sees_what_a_fused_optimiser_did_to_the_backbone(runner_for, options):
    fused = {"optim_wrapper.optimizer": dict(_delete_=True, type="AdamW", lr=0.01, fused=True)}
    plain = {name: value for name, value in options.items() if not name.endswith(".lr")}
    runner = runner_for(CONFIG, {**plain, **fused, "train_cfg.max_iters": 1})
    batch = next(iter(runner.test_dataloader))

    def features():
        return (
            runner.model.eval().pool(batch["inputs"], batch["data_samples"])[0]["detected"].features
        )

    runner.model.init_weights()
    runner.model.init_weights = lambda: None
    before = features()
    runner.train()
    assert not torch.allclose(features(), before, rtol=0.05)


def test_runs_with_and_without_amp_share_their_features(
    runner_for, demo_data, tmp_path, monkeypatch
):
    decoded, read = [], Clip.read
    monkeypatch.setattr(Clip, "read", lambda clip: decoded.append(clip) or read(clip))

    def features_after(wrapper, cache):
        decoded.clear()
        monkeypatch.setenv("HIT_CACHE", str(tmp_path / cache))
        options = {"data_root": str(demo_data), "train_cfg.max_iters": 1}
        unvalidated = dict.fromkeys(["val_cfg", "val_dataloader", "val_evaluator"])
        runner_for("hit_demo.py", {**options, **unvalidated, "optim_wrapper.type": wrapper}).train()
        return {path.name: path.read_bytes() for path in (tmp_path / cache).glob("features/[!.]*")}

    mixed = features_after("AmpOptimWrapper", "one")
    assert len(decoded) == 16
    assert features_after("OptimWrapper", "one") == mixed and not decoded
    assert features_after("OptimWrapper", "other") == mixed and decoded


def test_movement_is_not_learnt_from_entities_of_only_the_labelled_frames(
    runner_for, demo_data, tmp_path
):
    labels, videos = read_dataset(demo_data)
    sparse = {name: replace(v, labelled_frames=np.array([0])) for name, v in labels.videos.items()}
    boxes = labels.boxes.take(labels.boxes.frame == 0)
    write_dataset(tmp_path, replace(labels, boxes=boxes, videos=sparse), videos)
    for name in ("detections.json.gz", "keypoints.json.gz"):
        coco = json.loads(gzip.decompress((demo_data / name).read_bytes()))
        coco["images"] = [image for image in coco["images"] if "00001." in image["file_name"]]
        kept = {image["id"] for image in coco["images"]}
        coco["annotations"] = [box for box in coco["annotations"] if box["image_id"] in kept]
        (tmp_path / name).write_bytes(gzip.compress(json.dumps(coco).encode()))
    options = {"data_root": str(tmp_path), "model.roi_head.movement_reach": 8}
    with pytest.raises(InputError, match="only 3% of the frames"):
        runner_for("hit_demo.py", options).train()


def test_a_frozen_backbone_s_memory_does_not_fade(runner_for, demo_data):
    options = {"data_root": str(demo_data), "train_cfg.max_iters": 3}
    bank = runner_for("hit_demo.py", options).train().roi_head.bank
    assert len(bank) and bank.freshness(Entry(torch.ones(1, 1), loss=99.0)) == 1
