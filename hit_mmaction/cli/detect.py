"""Tell who does what and when in videos, frame folders, a camera or a stream."""

import argparse
import sys
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from hit_mmaction.cli._model_options import add_device_argument, add_import_argument
from hit_mmaction.cli._perception_options import add_perception_arguments
from hit_mmaction.cli._word_options import add_word_arguments
from hit_mmaction.errors import InputError
from hit_mmaction.structures.min_scores import parse_min_scores
from hit_mmaction.tubes.events import MIN_DURATION

if TYPE_CHECKING:
    from hit_mmaction.datasets.formats.events_file import VideoEvents


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("videos", nargs="+", metavar="VIDEO", help="a file, a folder, a camera's number or a URL")
    add(
        "--model",
        help="a checkpoint, an exported folder, or the name of an AVA detector of MMAction2's",
    )
    add_import_argument(parser, "a model or an output format of your own")
    add("--out", required=True, type=Path, metavar="DIR", help="gets a folder for each video")
    add_device_argument(parser)
    add("--fps", type=float, help="the frame rate of frame folders and raw streams")
    add(
        "--live",
        action=argparse.BooleanOptionalAction,
        help="answer at once, and drop frames to keep up (default: for cameras and streams)",
    )
    add_word_arguments(parser)

    add = parser.add_argument_group("outputs").add_argument
    add(
        "--min-score",
        action="append",
        default=[],
        metavar="[ACTION=]SCORE",
        help="in place of the model's threshold for all actions or one; repeatable",
    )
    add(
        "--min-person-score",
        type=float,
        metavar="SCORE",
        help="the detector's score from which a box is a person (default: the model's)",
    )
    add(
        "--min-duration",
        type=float,
        default=MIN_DURATION,
        metavar="SECONDS",
        help="leave out shorter events (default: %(default)s)",
    )
    add("--details", action="store_true", help="draw skeletons, hands and objects too")
    add("--no-video", action="store_false", dest="draw", help="write no video")
    add("--cvat", action="store_true", help="also write XML to correct in CVAT")
    add(
        "--format",
        action="append",
        default=[],
        dest="formats",
        metavar="NAME",
        help="also write this format, which a module of yours adds",
    )

    add = parser.add_argument_group("a checkpoint of MMAction2's").add_argument
    add("--config", help="its config's file or name, if it holds none")
    add("--label-map", type=Path, metavar="FILE", help="a .pbtxt, if its classes are not AVA's")

    add = parser.add_argument_group("boxes that you already have").add_argument
    add("--entities", type=Path, metavar="PATH", help="COCO JSON, or a folder of entity files")
    add("--keypoints", type=Path, metavar="FILE", help="COCO JSON of their poses")
    add_perception_arguments(parser)
    parser.add_argument(
        "--no-actors",
        action="store_false",
        dest="actors",
        help="take the detector's persons as they are, without the model's actor head",
    )


def run(args: argparse.Namespace) -> int:
    if args.model is None and args.actions is None and args.examples is None:
        raise InputError('Say what to look for: --actions "riding a bike", --examples or --model.')
    from hit_mmaction.outputs.output_folder import locked, named_videos

    videos = named_videos(args.videos)
    with locked(args.out):
        try:
            problems = _detect(videos, args)
        except KeyboardInterrupt:
            print(f"hit: stopped. What was done is in {args.out}.", file=sys.stderr)
            raise
    if problems and len(videos) > 1:
        print(f"hit: {len(problems)} of {len(videos)} videos had a problem:", file=sys.stderr)
        print(*(f"  {name}" for name in problems), sep="\n", file=sys.stderr)
    return 1 if problems else 0


def _detect(videos: dict[str | Path, str | None], args: argparse.Namespace) -> list[str]:
    """Do each video, and give the names of those with a problem."""
    from hit_mmaction.apis.inferencer import HITInferencer
    from hit_mmaction.inference.detection import DamagedVideo
    from hit_mmaction.video.sources import source_name

    # Every option has the name of an argument.
    options = {name: value for name, value in vars(args).items() if name not in ("videos", "run")}
    wanted = {name: options.pop(name) for name in ("out", "draw", "details", "cvat", "formats")}
    options["min_score"] = parse_min_scores(args.min_score)
    inferencer = HITInferencer(**options)
    problems = []
    warnings.simplefilter("ignore", DamagedVideo)  # It is told below, on reruns too.
    for number, (video, name) in enumerate(videos.items(), 1):
        shown = source_name(video)
        try:
            folder, summary, reused = inferencer.write(video, name=name, **wanted)
        except (InputError, OSError) as error:
            problem: str | None = f"{shown} failed: {error}"
        else:
            problem, notes = summary.incomplete, [*_notes(summary), *["done earlier"] * reused]
            print(f"[{number}/{len(videos)}] {folder}: {', '.join(notes)}", flush=True)
        if problem:
            print(f"hit: {problem}", file=sys.stderr)
            problems.append(shown)
    return problems


def _notes(summary: "VideoEvents") -> list[str]:
    """What was found, and what time has no results."""

    def counted(count: int, thing: str) -> str:
        return f"{count:,} {thing}{'s' * (count != 1)}"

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
