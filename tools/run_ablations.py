"""Train and test each of the paper's ablations over several seeds, and print the table.

Finished runs are kept in the work folder, so the command carries on where it was stopped, and
several copies of it share the work.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout
from mmengine import Config, DictAction
from mmengine.runner import Runner
from tabulate import tabulate

from hit_mmaction.files import atomic_path, digest, shipped_configs

PAPER_CONFIG = shipped_configs() / "hit_slowfast_r50_jhmdb.py"
PAPER_FULL_MODEL = 83.81
FIGURES = ("detected/yowo/frame_map@0.5", "detected/yowo/video_map@0.5")
# For a base config that adds movement to the paper's model.
OWN_ROWS: dict[str, dict[str, Any]] = {
    "movement_none": dict(movement_reach=0),
    "movement_only": dict(streams=[]),
}


def read_rows() -> dict[str, tuple[dict[str, Any], float | None]]:
    """For each row, what it changes in the head, and the paper's frame mAP."""
    full = Config.fromfile(PAPER_CONFIG).to_dict()["model"]["roi_head"]
    rows: dict[str, tuple[dict[str, Any], float | None]] = {"full": ({}, PAPER_FULL_MODEL)}
    for path in sorted((shipped_configs() / "ablations").glob("*.py")):
        config = Config.fromfile(path).to_dict()
        head = config["model"]["roi_head"]
        changes = {name: value for name, value in head.items() if full.get(name) != value}
        rows[path.stem] = (changes, config["paper_frame_map"])
    return rows | {name: (changes, None) for name, changes in OWN_ROWS.items()}


def score(args: argparse.Namespace, changes: dict[str, Any], seed: int) -> list[float] | None:
    """One run's figures, or None if another process is at work on it."""
    config = Config.fromfile(args.base)
    config.merge_from_dict(args.cfg_options)
    config.merge_from_dict({"model.roi_head": changes, "randomness.seed": seed})
    folder = args.work_dir / digest(config.to_dict())
    result = folder / "metrics.json"
    try:
        with FileLock(folder.with_suffix(".lock"), blocking=False):
            if not result.is_file():
                config.update(work_dir=str(folder), experiment_name=folder.name, log_level="ERROR")
                config.default_hooks.checkpoint = None
                config.custom_hooks = [
                    dict(type="HITMemoryHook"),
                    dict(type="HITCheckpointHook", save_final=False),
                ]
                config.test_dataloader.dataset.boxes = ["detected"]
                runner = Runner.from_cfg(config)
                runner.train()
                with atomic_path(result) as partial:
                    partial.write_text(json.dumps(runner.test()))
    except Timeout:
        return None
    metrics = json.loads(result.read_text())
    return [metrics[name] for name in FIGURES]


def main() -> None:
    rows = read_rows()
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--base", type=Path, default=PAPER_CONFIG, help="the config that each row changes")
    add("--seeds", type=int, default=3, help="runs of each row (default: %(default)s)")
    add("--rows", nargs="+", choices=rows, metavar="ROW", help="only these")
    add("--work-dir", type=Path, default=Path("work_dirs/ablations"))
    add("--cfg-options", nargs="+", action=DictAction, default={}, help="as for mim train")
    args = parser.parse_args()
    moves = Config.fromfile(args.base).model.roi_head.get("movement_reach")
    names = args.rows or [name for name in rows if moves or name not in OWN_ROWS]

    figures: dict[str, list[list[float]]] = {name: [] for name in names}
    for seed in range(args.seeds):
        for name in names:
            if (found := score(args, rows[name][0], seed)) is not None:
                figures[name].append(found)
                print(f"{name}, seed {seed}: {found[0]:.2f}", flush=True)
    table = [
        (name, len(runs), *np.mean(runs, 0), np.ptp(runs, 0)[0], rows[name][1])
        for name, runs in figures.items()
        if runs
    ]
    headers = ("row", "seeds", *FIGURES, "range of frame mAP", "paper")
    print(tabulate(table, headers, "github", floatfmt=".1f"))


if __name__ == "__main__":
    main()
