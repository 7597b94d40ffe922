"""Time HIT beside MMAction2's stock SlowFast detector, in one run and with decoding included.

Both have the same backbone, frame stride, resolution, boxes and threads. Their weights are random,
which changes no timing. Each measurement has a process of its own, for its peak memory.
"""

import argparse
import json
import multiprocessing
import os
import resource
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest import mock

# Otherwise importing MMEngine starts CUDA, which forked processes then cannot use.
os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"

import torch
from mmengine.logging import MMLogger
from mmengine.registry import init_default_scope
from tabulate import tabulate

import hit_mmaction.plugin  # noqa: F401
from hit_mmaction.runtime.precision import fast_dtype

from benchmarking import footage
from benchmarking.ours import Ours
from benchmarking.peer import Peer

DETECT_SIZE, DETECTOR_SIDE, FIVE_MINUTES = (640, 480), 384, 300 * footage.FPS
GPU_COPIES = 48

Task = Callable[[], Callable[[], int]]
_task: Task  # The forked process inherits it, with the models, so nothing is pickled.


def _timed(threads: int, warm_up: bool, repeats: int) -> dict[str, float]:
    torch.set_num_threads(threads)
    run, rates = _task(), []
    for _ in range(warm_up + repeats):
        start = time.perf_counter()
        count = run()
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        rates.append(count / (time.perf_counter() - start))
    rates = rates[warm_up:]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return dict(
        per_second=statistics.median(rates), least=min(rates), most=max(rates), peak_mb=peak
    )


def measure(task: Task, threads: int, *, repeats: int, warm_up: bool) -> dict[str, float]:
    """The median, least and greatest rate, and the process's peak memory."""
    global _task
    _task = task
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(_timed, threads, warm_up, repeats).result()


def compare(args: argparse.Namespace, scratch: Path) -> dict[str, Any]:
    ours, peer = Ours(args.device), Peer(scratch / "frames", args.device)
    stretches, clips = (1, 1) if args.quick else (2, 3)
    # A CPU's cores are busy with the model. A GPU gets the stock config's loading processes.
    workers = 0 if args.device == "cpu" else peer.config.val_dataloader.num_workers
    copies = GPU_COPIES if workers else 1
    run = partial(
        measure, threads=args.threads, repeats=1 if args.quick else 3, warm_up=not args.quick
    )

    def video(name: str, size: tuple[int, int], count: int) -> Path:
        return footage.write_video(scratch / f"{name}.mp4", args.video, size, count)

    def tasks(key: str) -> tuple[Task, Task]:
        if key == "detect":
            return detect_tasks(video(key, DETECT_SIZE, 24 if args.quick else 96), None)
        sampling = ours.dense if key in ("dense", "train") else ours.sparse
        step, persons = sampling.get("step", 1), dict(keyframes=3, crowd=25).get(key, 1)
        keyframes = (
            sampling.stretch // 4 if args.quick and key == "train" else stretches * sampling.stretch
        )
        work = footage.Work(scratch / key, step, persons, keyframes, copies, workers)
        footage.lay_out(
            work, video(key, footage.SIZE, work.keyframes * step), work.keyframes * step
        )
        if key == "train":
            return partial(ours.train, work), partial(peer.train, work, clips if workers else 1)
        return partial(ours.test, work), partial(peer.test, work, clips)

    def detect_tasks(path: Path, limit: int | None) -> tuple[Task, Task]:
        settings = (path, args.detector, DETECTOR_SIDE)
        return partial(ours.detect, *settings), partial(peer.detect, *settings, limit)

    footage.write_frames(peer.frames, video("frames", footage.SIZE, 30 * clips + 32))
    results: dict[str, Any] = {}
    for key in args.only:
        print(f"Timing {key}", file=sys.stderr)
        our_task, peer_task = tasks(key)
        result: dict[str, Any] = dict(hit=run(our_task), peer=run(peer_task))
        result["ratio"] = result["hit"]["per_second"] / result["peer"]["per_second"]
        if not args.quick and not (key == "detect" and workers):
            ours.model.fast = False
            # The person detector has no such switch, so the CPU is made to lack bfloat16 and int8.
            lacks: dict[str, Any] = dict(_is_avx512_bf16_supported=bool, _is_avx2_supported=bool)
            with mock.patch.multiple("torch.cpu", **lacks):
                result["hit_fp32"] = run(our_task, repeats=1)
            result["fp32_ratio"] = result["hit_fp32"]["per_second"] / result["peer"]["per_second"]
            ours.model.fast = True
        if not args.quick and key == "detect":
            long = detect_tasks(video("long", DETECT_SIZE, FIVE_MINUTES), 2)
            peaks = [run(task, repeats=1, warm_up=False)["peak_mb"] for task in long]
            result["five_minutes_peak_mb"] = dict(zip(("hit", "peer"), peaks, strict=True))
        results[key] = result
    return results


def table(results: dict[str, Any]) -> str:
    def rate(side: dict[str, float]) -> str:
        return "{per_second:.3g} ({least:.3g} to {most:.3g})".format(**side)

    rows = [
        {
            "work": key,
            "HIT per s": rate(result["hit"]),
            "peer per s": rate(result["peer"]),
            "ratio": result["ratio"],
            "in fp32": result.get("fp32_ratio"),
            "HIT MB": round(result["hit"]["peak_mb"]),
            "peer MB": round(result["peer"]["peak_mb"]),
        }
        for key, result in results.items()
    ]
    text = tabulate(rows, "keys", "github", floatfmt=".1f")
    if peaks := results.get("detect", {}).get("five_minutes_peak_mb"):
        text += "\nPeak on five minutes of video: HIT {hit:.0f} MB, peer {peer:.0f} MB".format(
            **peaks
        )
    return text


def report(args: argparse.Namespace) -> None:
    args.threads = args.threads or torch.get_num_threads()
    # Asking CUDA itself would make it unusable in forked processes.
    args.device = args.device or ("cuda" if torch.cuda.device_count() else "cpu")
    torch.set_num_threads(1)  # OpenMP's threads do not survive a fork.
    if "detect" in args.only:
        import transformers.pipelines  # Once, and not in each process.

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
    warnings.simplefilter("ignore")
    with TemporaryDirectory() as scratch, redirect_stdout(sys.stderr):
        os.environ["HIT_CACHE"] = scratch
        MMLogger.get_instance("benchmark", log_level="ERROR")
        init_default_scope("mmaction")
        results = compare(args, Path(scratch))
    device = torch.device(args.device)
    machine = dict(
        cpu=torch.cpu.get_capabilities()["cpu_name"],
        threads=args.threads,
        device=args.device if device.type == "cpu" else torch.cuda.get_device_name(device),
        backbone_dtype=str(fast_dtype(device)),
    )
    print(
        json.dumps({**results, "machine": machine}, indent=2)
        if args.json
        else f"{machine}\n{table(results)}"
    )
