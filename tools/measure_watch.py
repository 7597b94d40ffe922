"""Measure ``hit watch`` on one camera and on several, which play different parts of one video.

    python tools/measure_watch.py room.mp4 --cameras 1 8 --actions "walking, sitting"

Further options go to ``hit watch``.
"""

import argparse
import itertools
import re
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import msgspec
import numpy as np
import psutil

from hit_mmaction.video.reader import VideoReader
from hit_mmaction.video.writer import VideoWriter
from hit_mmaction.watch.records import Record

_HIT = "import sys; from hit_mmaction.cli.main import main; sys.exit(main())"


def cut_cameras(video: Path, folder: Path, count: int, seconds: int, height: int) -> list[Path]:
    """Excerpts that start evenly through the video, and go on from its start. They are kept."""
    paths = [folder / f"{video.stem}-{height}p-{seconds}s-{n}of{count}.mp4" for n in range(count)]
    for number, path in enumerate(paths):
        if path.exists():
            continue
        with VideoReader(video) as reader:
            size = round(reader.size[0] * height / reader.size[1] / 2) * 2, height
            first = (reader.num_frames or 0) * number // count
        frames = itertools.chain.from_iterable(map(VideoReader, itertools.repeat(video)))
        with VideoWriter(path, size, reader.fps) as writer:
            for frame in itertools.islice(frames, first, first + round(seconds * reader.fps)):
                writer.write(frame.rgb(size))
    return paths


def measure(cameras: list[Path], seconds: int, options: list[str]) -> float:
    """Print one run's figures, and give its peak memory in MB."""
    samples: list[tuple[int, float]] = []  # resident bytes, and CPU seconds so far
    with tempfile.TemporaryDirectory() as out, tempfile.TemporaryFile("w+") as errors:
        command = [sys.executable, "-c", _HIT, "watch", *cameras, "--out", out, *options]
        process = psutil.Popen(command, stdout=subprocess.PIPE, stderr=errors)

        def sample() -> None:
            with suppress(psutil.Error):
                while process.poll() is None:
                    samples.append((process.memory_info().rss, sum(process.cpu_times()[:2])))
                    time.sleep(0.2)

        threading.Thread(target=sample, daemon=True).start()
        records, start_up = list[Record](), 0.0
        for line in process.stdout:
            start_up = start_up or samples[-1][1]
            records.append(msgspec.json.decode(line, type=Record))
        status = process.wait()
        errors.seek(0)
        told = errors.read()
    if status:
        sys.exit(told)
    counts = np.array(re.findall(r"(\d+) of (\d+) frames got", told.replace(",", "")), int).sum(0)
    delays = [
        (each.reported - each.time).total_seconds() for each in records if each.type == "start"
    ]
    peak, cpu = np.max(samples, 0) - (0, start_up)
    print(f"{len(cameras)} camera(s), {seconds} s each")
    print(f"  results lost: {counts[1] - counts[0]} of {counts[1]} frames")
    print(f"  CPU: {cpu / seconds / len(cameras):.3f} s for each second of each camera")
    print(f"  peak memory: {peak / 1e6:.0f} MB")
    if delays:
        middle, most, worst = np.percentile(delays, [50, 90, 100])
        print(
            f"  {len(delays)} starts, told after {middle:.2f} s (median), {most:.2f} s (90%), "
            f"{worst:.2f} s (longest); {np.mean(np.less_equal(delays, 1.5)):.0%} within 1.5 s"
        )
    print(f"  said it was too slow: {'yes' if 'too slow' in told else 'no'}", flush=True)
    return peak / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("video", type=Path)
    parser.add_argument("--cameras", type=int, nargs="+", default=[1, 8], help="a run for each")
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--height", type=int, default=720)
    parser.add_argument("--folder", type=Path, default=Path("work_dirs/cameras"))
    args, options = parser.parse_known_args()
    cameras = cut_cameras(args.video, args.folder, max(args.cameras), args.seconds, args.height)
    peaks = [measure(cameras[:count], args.seconds, options) for count in args.cameras]
    if added := args.cameras[-1] - args.cameras[0]:
        print(f"{(peaks[-1] - peaks[0]) / added:.0f} MB for each added camera")


if __name__ == "__main__":
    main()
