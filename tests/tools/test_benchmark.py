import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from hit_mmaction.video.writer import VideoWriter

ROOT = Path(__file__).parents[2]
# A checkout whose command notes its arguments and takes a known time.
MAIN = """
import sys, time
def main():
    with open({log!r}, "a") as log:
        print(*sys.argv[1:], file=log)
    while time.process_time() < {seconds}:
        pass
"""


@pytest.fixture
def releases(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools")
    from benchmarking import releases

    return releases


def test_each_side_runs_its_own_commands_and_model(releases, tmp_path, monkeypatch, capsys):
    for name, seconds in dict(this=0.2, other=0.6).items():
        (folder := tmp_path / name / "hit_mmaction/cli").mkdir(parents=True)
        (folder.parent / "__init__.py").touch()
        log = str(tmp_path / f"{name}.log")
        (folder / "main.py").write_text(MAIN.format(log=log, seconds=seconds))
        (tmp_path / f"{name}.pth").touch()
    with VideoWriter(video := tmp_path / "room.mp4", (16, 16), 5) as writer:
        writer.write(np.zeros((16, 16, 3), np.uint8))
    monkeypatch.setattr(releases, "_HERE", tmp_path / "this")
    monkeypatch.chdir(tmp_path)
    options = "--against other --models this.pth other.pth --only fixed_camera --json --fixed"
    monkeypatch.setattr(sys, "argv", ["benchmark.py", *options.split(), str(video)])
    import benchmark

    benchmark.main()
    row = json.loads(capsys.readouterr().out)["fixed_camera"]
    assert row["this_cpu_seconds"] >= 0.2 and row["other_cpu_seconds"] >= 0.6
    assert row["cpu_ratio"] == row["other_cpu_seconds"] / row["this_cpu_seconds"]
    for name in ("this", "other"):
        told = (tmp_path / f"{name}.log").read_text()
        assert told.startswith(f"detect {video} --model {name}.pth --out ")


def test_what_is_lacking_is_named():
    command = [sys.executable, ROOT / "tools/benchmark.py", "--against", ROOT]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2 and "needs --labels" in done.stderr
