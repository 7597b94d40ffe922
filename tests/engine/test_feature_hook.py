"""Features are computed before the loop that needs them, and the run is none the different."""

import pytest
import torch

import hit_mmaction.plugin  # noqa: F401
from hit_mmaction.models.detector import HITDetector
from hit_mmaction.models.features.feature_cache import FeatureCache

PIPELINE = [dict(type="RandomView"), dict(type="PackStretch")]


@pytest.fixture
def run(runner_for, demo_data, tmp_path, monkeypatch):
    """Train with a cache. Give the weights, the passes within training steps, and all passes."""
    late, run_backbone = [], HITDetector._run_backbone
    monkeypatch.setattr(
        HITDetector,
        "_run_backbone",
        lambda *all: late.append(torch.is_grad_enabled()) or run_backbone(*all),
    )

    def train(cache, **features):
        monkeypatch.setenv("HIT_CACHE", str(tmp_path / cache))
        options = {
            "data_root": str(demo_data),
            "mirror": True,
            "sampling.short_side": 48,
            "train_cfg.max_iters": 6,
            "train_dataloader": dict(batch_size=4, dataset=dict(max_videos=3, pipeline=PIPELINE)),
            "val_dataloader.dataset.max_videos": 1,
            "default_hooks.features": features,
        }
        runner = runner_for("hit_demo.py", options)
        late.clear()
        weights = runner.train().state_dict()
        return weights, sum(late), len(late)

    return train


def test_training_runs_no_pass_and_learns_the_same(run, scheduler, tmp_path, capsys):
    plain, in_steps, _ = run("plain", type="EmptyCacheHook")  # in place of ours
    assert in_steps > 6
    # 3 videos of 2 stretches each way round, and the 2 stretches of a validation video.
    for cache, options, passes in [("own", {}, 14), ("own", {}, 0), ("far", scheduler, 14)]:
        capsys.readouterr()
        weights, *counts = run(cache, **dict(scheduler=options) if options else {})
        assert counts == [0, passes] and all(weights[key].equal(plain[key]) for key in plain)
        assert ("14/14 passes" in capsys.readouterr().err) == bool(passes)
    own, far = (sorted((tmp_path / name).glob("features/[!.]*")) for name in ("own", "far"))
    assert [file.read_bytes() for file in own] == [file.read_bytes() for file in far]


def test_a_cache_that_keeps_nothing_ends_the_phase(run, monkeypatch, capsys):
    monkeypatch.setattr(FeatureCache, "has", lambda *_: False)
    assert run("own")[1] > 0 and "14/14" not in capsys.readouterr().err
