"""A GPU gives what the CPU gives, and the head never makes it wait."""

import copy
from contextlib import contextmanager

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from hit_mmaction.models.batching import Group, batch_groups
from hit_mmaction.models.features.regions import Regions
from hit_mmaction.models.memory import MemoryBank

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@contextmanager
def no_waiting():
    torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode("default")


def test_the_guard_notices_a_wait():
    with no_waiting(), pytest.raises(RuntimeError, match="synchroniz"):
        torch.ones(1, device="cuda").item()


def test_pooling_the_head_and_their_gradients_match_the_cpu_without_waiting(make):
    random = np.random.default_rng(0)
    frames = [make.entities(random, *counts) for counts in ((3, 2), (0, 0), (1, 4, False), (5, 1))]
    regions = Regions({"detected": make.scene(frames)})
    maps, head = torch.randn(12, 4, 4, 6), make.head(movement_reach=2, centred=True)

    def logits_and_gradient(head, maps):
        features = head.extract([maps.requires_grad_()], next(regions.passes()))
        pooled = regions.attach(features, head.movement_reach)["detected"]
        logits = head(batch_groups([Group([pooled], head.entries(pooled))], MemoryBank()))
        return logits, *torch.autograd.grad(logits.square().sum(), maps)

    on_gpu = copy.deepcopy(head).cuda(), maps.cuda()
    with no_waiting():
        found = logits_and_gradient(*on_gpu)
    for gpu, cpu in zip(found, logits_and_gradient(head, maps), strict=True):
        torch.testing.assert_close(gpu.cpu(), cpu, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("close_ups", [None, dict(size=32)])
def test_batched_half_precision_features_match_the_cpu_in_float32(runner_for, demo_data, close_ups):
    options = {"data_root": str(demo_data), "model.frozen": False, "model.close_ups": close_ups}
    runner = runner_for("hit_demo.py", options)
    batch = next(iter(runner.test_dataloader))
    plain = copy.deepcopy(runner.model).cpu()
    plain.fast = False
    with torch.no_grad():
        gpu, cpu = (
            torch.cat([clip["detected"].features for clip in model.eval().pool(**batch)])
            for model in (runner.model, plain)
        )
    assert gpu.is_cuda
    assert F.cosine_similarity(gpu.cpu(), cpu).min() > 0.999
