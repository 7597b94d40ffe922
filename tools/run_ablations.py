"""Train and test each of the paper's ablations over several seeds, and print the table.

A figure is the mean of the seeds, and its interval comes from resampling the test videos. A change
is against the first row, on the same resamples: one whose interval holds 0 may be chance.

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

from hit_mmaction.evaluation.intervals import resampled_maps, with_interval
from hit_mmaction.files import atomic_path, digest, shipped_configs

PAPER_CONFIG = shipped_configs() / "hit_slowfast_r50_jhmdb.py"
PAPER_FULL_MODEL = 83.81
FIGURES = ("frame_map@0.5", "video_map@0.5")
# For a base config that adds movement, trails and the pose's vote to the paper's model.
OWN_ROWS: dict[str, dict[str, Any]] = {
    "paper_head": dict(movement_reach=0, trail_reach=None, pose_vote=0.0, pose_encoder=None),
    "movement_only": dict(streams=[]),
    "vote_none": dict(pose_vote=0.0),
    "time_none": dict(trail_reach=0),
    "jitter_none": dict(pose_encoder=dict(jitter=0.0, mirror=False)),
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


def score(args: argparse.Namespace, changes: dict[str, Any], seed: int) -> np.ndarray | None:
    """One run's resamples of each of ``FIGURES``, or None if another process is at work on it."""
    config = Config.fromfile(args.base)
    config.merge_from_dict(args.cfg_options)
    config.merge_from_dict({"model.roi_head": changes, "randomness.seed": seed})
    folder = args.work_dir / digest(config.to_dict())
    result = folder / "resampled.json"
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
                runner.test()
                labels, videos, found = runner.test_evaluator.metrics[0].latest
                maps = resampled_maps(labels, found, "yowo", videos)
                with atomic_path(result) as partial:
                    partial.write_text(json.dumps([maps[name].tolist() for name in FIGURES]))
    except Timeout:
        return None
    return np.array(json.loads(result.read_text()))


def table(runs: dict[str, list[np.ndarray]], papers: dict[str, float | None]) -> str:
    """A line for each row that has runs."""
    lines, first = [], None
    for name, seeds in runs.items():
        if not seeds:
            continue
        frame, video = np.mean(seeds, 0)
        change = "" if first is None else with_interval(frame - first)
        first = frame if first is None else first
        each = ", ".join(f"{seed[0, 0]:.1f}" for seed in seeds)
        lines.append((name, with_interval(frame), each, change, with_interval(video), papers[name]))
    headers = ("Row", "Frame mAP@0.5", "By seed", "Change", "Video mAP@0.5", "The paper")
    return tabulate(lines, headers, "github", disable_numparse=True)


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
    votes = Config.fromfile(args.base).model.roi_head.get("pose_vote")
    names = args.rows or [name for name in rows if votes or name not in OWN_ROWS]

    figures: dict[str, list[np.ndarray]] = {name: [] for name in names}
    for seed in range(args.seeds):
        for name in names:
            if (found := score(args, rows[name][0], seed)) is not None:
                figures[name].append(found)
                print(f"{name}, seed {seed}: {found[0, 0]:.2f}", flush=True)
    print(table(figures, {name: paper for name, (_, paper) in rows.items()}))


if __name__ == "__main__":
    main()
