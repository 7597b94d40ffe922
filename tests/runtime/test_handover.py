import multiprocessing
import subprocess
import sys

import pytest
import torch
from mmcv.cnn import ConvModule
from torch import nn

from hit_mmaction.runtime import accelerate, conversion, handover


def small_network():
    torch.manual_seed(0)
    block = ConvModule(3, 8, 3, conv_cfg=dict(type="Conv3d"), norm_cfg=dict(type="BN3d"))
    block.bn.running_mean.normal_()
    return nn.Sequential(block, nn.Conv3d(8, 4, 1, bias=False)).eval()


class BranchesOnSize(nn.Conv3d):
    def forward(self, clips):
        return super().forward(clips) * (2 if clips.shape[2] > 5 else 1)


@pytest.fixture(autouse=True)
def _float32_cpu(monkeypatch, tmp_path):
    monkeypatch.setattr(accelerate, "fast_dtype", lambda device: torch.float32)
    monkeypatch.setenv("HIT_CACHE", str(tmp_path))


@pytest.fixture
def long_run(monkeypatch):
    monkeypatch.setattr(handover, "_LOAD_AFTER", 0)
    monkeypatch.setattr(handover, "_CONVERT_AFTER", 0)


@pytest.fixture
def in_process(monkeypatch):
    monkeypatch.setattr(handover, "write_onnx_apart", conversion.write_onnx)


def run_twice(fast, network, *shape):
    for clips in torch.randn(2, *shape):
        torch.testing.assert_close(fast(clips), network(clips), atol=1e-4, rtol=1e-4)


def test_a_backbone_whose_train_returns_nothing():
    class AsResNet3d(nn.Conv3d):
        def train(self, mode=True):
            super().train(mode)

    run_twice(accelerate.accelerate(network := AsResNet3d(3, 2, 1)), network, 1, 3, 2, 2, 2)


def test_a_short_run_converts_nothing(tmp_path):
    fast = accelerate.accelerate(network := small_network())
    run_twice(fast, network, 1, 3, 4, 8, 8)
    assert not fast.shapes and not list(tmp_path.iterdir())


def test_one_conversion_serves_all_shapes_and_later_runs(long_run, monkeypatch, tmp_path):
    fast = accelerate.accelerate(network := small_network())
    run_twice(fast, network, 1, 3, 6, 8, 10)
    monkeypatch.delattr(handover, "write_onnx_apart")
    run_twice(fast, network, 3, 3, 9, 11, 7)
    assert list(fast.shapes.values()) == [True, True]

    monkeypatch.setattr(handover, "_CONVERT_AFTER", float("inf"))
    later = accelerate.accelerate(network)
    run_twice(later, network, 1, 3, 5, 5, 5)
    assert list(later.shapes.values()) == [True]

    (file,) = tmp_path.glob("graphs/[!.]*")
    file.write_bytes(bytes(file.stat().st_size))
    monkeypatch.setattr(handover, "write_onnx_apart", conversion.write_onnx, raising=False)
    run_twice(healed := accelerate.accelerate(network), network, 1, 3, 5, 5, 5)
    assert list(healed.shapes.values()) == [True] and any(file.read_bytes())


def test_a_shape_that_the_graph_gets_wrong_stays_in_torch(long_run, in_process):
    fast = accelerate.accelerate(network := BranchesOnSize(3, 2, 1))
    run_twice(fast, network, 1, 3, 8, 6, 7)
    run_twice(fast, network, 1, 3, 4, 6, 7)
    assert list(fast.shapes.values()) == [True, False]


def test_a_forked_worker_falls_back_to_torch(long_run, in_process):
    fast = accelerate.accelerate(network := small_network())
    run_twice(fast, network, 1, 3, 6, 8, 10)

    def work():
        torch.set_num_threads(1)  # as a DataLoader's workers do
        run_twice(fast, network, 1, 3, 6, 8, 10)

    worker = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    worker.start()
    worker.join(120)
    assert worker.exitcode == 0


def test_weights_and_settings_name_the_file():
    networks = [small_network() for _ in range(4)]
    networks[2][1].weight.data[0, 0] += 1
    networks[3].resample_rate = 4
    paths = [handover.Handover(network, network)._entry.path for network in networks]
    assert paths[0] == paths[1] and len(set(paths)) == 3


def test_telemetry_is_never_loaded():
    program = """
import os, sys
sys.addaudithook(lambda event, _: event.startswith(("socket.", "urllib.")) and os._exit(3))
from hit_mmaction.upstream.process import import_without_telemetry
tools = import_without_telemetry("openvino").tools
assert tools.ovc.telemetry_utils.tm.__name__.endswith("stub")
"""
    subprocess.run([sys.executable, "-c", program], check=True)
