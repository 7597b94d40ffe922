"""Time the commands of this checkout and of another, each from start to exit as users run them."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import NamedTuple

from tabulate import tabulate

from hit_mmaction.video.reader import VideoReader
from hit_mmaction.video.writer import VideoWriter

WORK = ("labels_to_model", "short_clip", "busy_prepare", "busy_detect", "fixed_camera")
_HERE = Path(__file__).resolve().parents[2]
# Python puts the current folder first on its path, where it could hide the checkout.
_START = "import sys; del sys.path[0]; from {} import {} as run; sys.exit(run())"
_HIT = "-c", _START.format("hit_mmaction.cli.main", "main")
_MIM = "-c", _START.format("mim.cli", "cli")


class Cost(NamedTuple):
    """Of some commands, with the processes that they start."""

    cpu_seconds: float
    wall_seconds: float
    peak_mb: float


class Side:
    """One checkout, with a folder for all that it writes."""

    def __init__(self, checkout: Path, folder: Path, cache: Path, args: argparse.Namespace) -> None:
        self._folder, self._cache, self._args = folder, cache, args
        self.model = folder / "learnt/run/model.pth"
        self._environment = dict(os.environ, PYTHONPATH=str(checkout), HIT_CACHE=str(cache))
        if args.threads:
            self._environment["OMP_NUM_THREADS"] = str(args.threads)
        self._device = ["--device", args.device] if args.device else []
        folder.mkdir()

    def detect(self, videos: Sequence[Path]) -> Cost:
        with TemporaryDirectory(dir=self._folder) as out:
            options = "--model", self.model, "--out", out, *self._device
            return self._timed([*_HIT, "detect", *videos, *options])

    def prepare(self, videos: Sequence[Path]) -> Cost:
        (links := self._folder / "videos").mkdir()
        for number, video in enumerate(videos):
            (links / f"{number}{video.suffix}").symlink_to(video.resolve())
        (out := self._folder / "prepared").mkdir()
        return self._timed([*self._prepare(out), "--videos", links])

    def learn(self) -> Cost:
        out = self._folder / "learnt"
        return self._timed(
            [*_HIT, "import", *self._args.labels, "--out", out],
            self._prepare(out),
            [*_MIM, "train", "mmaction2", out / "config.py", "--seed", "0"],
        )

    def _prepare(self, out: Path) -> list[object]:
        models = "--detector", self._args.detector, "--pose", "none"
        return [*_HIT, "prepare", out, *models, *self._device]

    def _timed(self, *commands: Sequence[object]) -> Cost:
        for kind in ("features", "entities"):
            shutil.rmtree(self._cache / kind, ignore_errors=True)
        cpu, peak, start = 0.0, 0.0, time.perf_counter()
        for command in commands:
            words = [sys.executable, *map(str, command)]
            with (
                TemporaryFile("w+") as log,
                subprocess.Popen(words, env=self._environment, stdout=log, stderr=log) as process,
            ):
                _, status, usage = os.wait4(process.pid, 0)
                if status:
                    log.seek(0)
                    sys.exit(f"{log.read()[-2000:]}\nThis failed: {' '.join(words)}")
            cpu, peak = cpu + usage.ru_utime + usage.ru_stime, max(peak, usage.ru_maxrss / 1024)
        return Cost(cpu, time.perf_counter() - start, peak)


def lacking(args: argparse.Namespace) -> str | None:
    """What the chosen work needs and was not given."""
    only = set(args.only)
    if not (args.against / "hit_mmaction/cli/main.py").is_file():
        return f"{args.against} is no checkout of this package."
    if "labels_to_model" in only and not args.labels:
        return "labels_to_model needs --labels. Or name other work with --only."
    if only - {"busy_prepare"} and not (args.models or "labels_to_model" in only):
        return "Detection needs --models, or labels_to_model to make them."
    if only & {"short_clip", "busy_prepare", "busy_detect"} and not args.busy:
        return "Give --busy VIDEO..., whose first second is also the short clip."
    files = [*args.busy, *(args.models or ()), *[args.fixed] * ("fixed_camera" in only)]
    return next((f"{file} is not there." for file in files if not file.exists()), None)


def _first_second(video: Path, path: Path) -> Path:
    with VideoReader(video) as reader, VideoWriter(path, reader.size, reader.fps) as writer:
        for frame in islice(reader, round(reader.fps)):
            writer.write(frame.rgb())
    return path


def compare(args: argparse.Namespace, scratch: Path) -> dict[str, dict[str, Cost]]:
    caches = (args.graphs or scratch).resolve()
    sides = {
        name: Side(checkout, scratch / name, caches / f"{name}_cache", args)
        for name, checkout in dict(this=_HERE, other=args.against.resolve()).items()
    }
    for side, model in zip(sides.values(), args.models or (), strict=False):
        side.model = model

    def short_clip(side: Side) -> Cost:
        clip = _first_second(args.busy[0], scratch / "short.mp4")
        side.detect([clip])  # This reads the libraries and weights from disk, and calibrates int8.
        return side.detect([clip])

    work = dict(
        labels_to_model=Side.learn,
        short_clip=short_clip,
        busy_prepare=lambda side: side.prepare(args.busy),
        busy_detect=lambda side: side.detect(args.busy),
        fixed_camera=lambda side: side.detect([args.fixed]),
    )
    results = {}
    for key in sorted(set(args.only), key=WORK.index):
        results[key] = {name: work[key](side) for name, side in sides.items()}
        print(key, results[key], file=sys.stderr, flush=True)
    return results


def report(args: argparse.Namespace) -> None:
    with TemporaryDirectory() as scratch:
        results = compare(args, Path(scratch))
    rows = {
        key: {
            "cpu_ratio": costs["other"].cpu_seconds / costs["this"].cpu_seconds,
            "wall_ratio": costs["other"].wall_seconds / costs["this"].wall_seconds,
            **{
                f"{name}_{field}": getattr(cost, field)
                for field in Cost._fields
                for name, cost in costs.items()
            },
        }
        for key, costs in results.items()
    }
    table = [{"work": key, **row} for key, row in rows.items()]
    print(json.dumps(rows, indent=2) if args.json else tabulate(table, "keys", "github", ".1f"))
