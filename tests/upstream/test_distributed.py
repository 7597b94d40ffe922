import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest

CONFIG = """
custom_imports = dict(imports=["line_fit"])
env_cfg = dict(dist_cfg=dict(backend="nccl"))
model = dict(type="Slope")
loader = dict(collate_fn=dict(type="default_collate"), sampler=dict(type="DefaultSampler"))
train_dataloader = dict(loader, dataset=dict(type="Points", count=4), batch_size=2)
val_dataloader = dict(loader, dataset=dict(type="Points", count=5), batch_size=2)
train_cfg = dict(by_epoch=True, max_epochs=2)
val_cfg = dict()
val_evaluator = dict(type="Total", prefix="line")
optim_wrapper = dict(optimizer=dict(type="SGD", lr=0.1))
"""


def test_mim_trains_and_validates_on_two_cpu_processes(tmp_path):
    (tmp_path / "config.py").write_text(CONFIG)
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    command = f"train mmaction2 config.py --launcher pytorch --gpus 2 --port {port} --amp"
    run = subprocess.run(
        [sys.executable, "-m", "mim", *command.split()],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": str(Path(__file__).parent), "CUDA_VISIBLE_DEVICES": ""},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout + run.stderr
    # Gradient descent on all four points, though each process holds two.
    slope, expected = 0.0, []
    for _ in range(2):
        slope -= 0.1 * sum(2 * (slope - 3) * x * x for x in range(4)) / 4
        expected.append(slope * sum(range(5)))
    totals = [float(total) for total in re.findall(r"line/total: ([\d.]+)", run.stdout)]
    assert totals == pytest.approx(expected, abs=1e-3)
