"""Tell who does what and when in videos, frame folders, a camera or a stream."""

import argparse
import sys
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from hit_mmaction.cli._inferencer_options import add_inferencer_arguments, inferencer_options
from hit_mmaction.cli._worker_options import add_worker_arguments
from hit_mmaction.cluster.workers import Workers, choose_workers

if TYPE_CHECKING:
    from hit_mmaction.datasets.formats.events_file import VideoEvents


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("videos", nargs="+", metavar="VIDEO", help="a file, a folder, a camera's number or a URL")
    add("--out", required=True, type=Path, metavar="DIR", help="gets a folder for each video")
    add(
        "--live",
        action=argparse.BooleanOptionalAction,
        help="answer at once, and drop frames to keep up (default: for cameras and streams)",
    )
    add_inferencer_arguments(parser)
    add_worker_arguments(parser)

    add = parser.add_argument_group("outputs").add_argument
    add("--details", action="store_true", help="draw skeletons, hands and objects too")
    add("--no-video", action="store_false", dest="draw", help="write no video")
    add("--cvat", action="store_true", help="also write XML to correct in CVAT")
    add(
        "--format",
        action="append",
        default=[],
        dest="formats",
        metavar="NAME",
        help="also write this format of yours; or csv, to keep results.csv however large it gets",
    )


def run(args: argparse.Namespace) -> int:
    options = inferencer_options(args) | dict(live=args.live)
    from hit_mmaction.outputs.index_page import write_index
    from hit_mmaction.outputs.output_folder import locked, named_videos

    workers = choose_workers(args.workers, args.scheduler)
    videos = named_videos(args.videos)
    with locked(args.out):
        try:
            problems = _detect(videos, options, workers, args)
        except KeyboardInterrupt:
            print(f"hit: stopped. What was done is in {args.out}.", file=sys.stderr)
            write_index(args.out)
            raise
        if index := write_index(args.out):
            print(f"All videos are listed in {index}")
    if problems and len(videos) > 1:
        print(f"hit: {len(problems)} of {len(videos)} videos had a problem:", file=sys.stderr)
        print(*(f"  {name}" for name in problems), sep="\n", file=sys.stderr)
    return 1 if problems else 0


def _detect(
    videos: dict[str | Path, str | None],
    options: dict,
    workers: Workers | None,
    args: argparse.Namespace,
) -> list[str]:
    """Do each video, and give the names of those with a problem."""
    from tqdm import tqdm

    from hit_mmaction.apis.many_videos import write_videos
    from hit_mmaction.video.sources import source_name

    wanted = {name: getattr(args, name) for name in ("draw", "details", "cvat", "formats")}
    problems = set()
    with closing(write_videos(videos, args.out, options, wanted, workers)) as finished:
        for number, (video, outputs) in enumerate(finished, 1):
            if isinstance(outputs, Exception):
                problem: str | None = f"{source_name(video)} failed: {outputs}"
            else:
                folder, summary, reused = outputs
                problem, notes = summary.incomplete, [*_notes(summary), *["done earlier"] * reused]
                tqdm.write(f"[{number}/{len(videos)}] {folder}: {', '.join(notes)}")
                sys.stdout.flush()
            if problem:
                tqdm.write(f"hit: {problem}", sys.stderr)
                problems.add(video)
    return [source_name(video) for video in videos if video in problems]


def _notes(summary: "VideoEvents") -> list[str]:
    """What was found, and what time has no results."""
    from hit_mmaction.visualization.pages import counted

    notes = [counted(len(summary.events), "event")]
    for count, fate in (
        (summary.lost_frames, "lost to damage"),
        (summary.dropped_frames, "dropped"),
    ):
        notes += [f"{counted(count, 'frame')} {fate}"] * bool(count)
    clock = [gap for gap in summary.gaps if gap.cause == "clock"]
    if jumps := [gap for gap in clock if gap.end > gap.start]:
        seconds, where = sum(gap.end - gap.start for gap in jumps), f"{jumps[0].start:.1f} s"
        where = f"at {where}" if len(jumps) == 1 else f"from {where} on"
        notes.append(f"{counted(len(jumps), 'gap')} in the recording {where} ({seconds:,.1f} s)")
    if steps := len(clock) - len(jumps):
        notes.append(f"the clock steps back {counted(steps, 'time')}")
    return notes
