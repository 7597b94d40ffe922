"""Make a data set from corrections, boxes or times: CVAT, VIA 3, Label Studio, BORIS or CSV."""

import argparse
import shlex
from dataclasses import fields
from pathlib import Path

from hit_mmaction.cli._model_options import add_import_argument
from hit_mmaction.labels.options import ImportOptions


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("labels", nargs="+", type=Path, metavar="LABELS", help="label files, or folders of them")
    add("--videos", required=True, type=Path, metavar="DIR", help="the folder of the videos")
    add("--out", required=True, type=Path, metavar="DATASET", help="the folder to write")
    add(
        "--negatives",
        nargs="+",
        action="extend",
        default=[],
        type=Path,
        metavar="DIR_OR_VIDEO",
        help="footage in which none of the actions happens",
    )

    split = parser.add_argument_group("the split")
    add = split.add_mutually_exclusive_group().add_argument
    add(
        "--test-fraction",
        type=float,
        default=ImportOptions.test_fraction,
        metavar="SHARE",
        help="share of the videos to test on (default: %(default)s)",
    )
    add("--test-videos", type=Path, metavar="FILE", help="the videos to test on, one a line")
    split.add_argument(
        "--group-by",
        metavar="COLUMN_OR_PATTERN",
        help="what keeps videos on one side: a CSV's column, a regular expression for their names, "
        "`folder` or `none` (default: as before, or `auto`: subjects, footage and copies)",
    )
    split.add_argument("--new-split", action="store_true", help="forget the earlier split")

    config = parser.add_argument_group("the config")
    add = config.add_mutually_exclusive_group().add_argument
    add(
        "--recipe",
        choices=("quick", "paper"),
        help="a frozen X-CLIP, or the paper's SlowFast (default: quick, unless there are a GPU "
        "and an hour of labelled video)",
    )
    add("--from", dest="start", metavar="CHECKPOINT", help="an earlier model to fine-tune")
    add_import_argument(config)

    add = parser.add_argument_group("where the labels leave a doubt").add_argument
    add(
        "--label-map",
        type=Path,
        metavar="FILE",
        help="names for numbered actions (default: beside the CSV)",
    )
    add(
        "--actions-from",
        nargs="+",
        default=(),
        metavar="NAME",
        help="the CVAT or VIA attributes that hold actions; or `checkboxes`, or `label`",
    )
    add(
        "--first-frame",
        type=int,
        choices=(0, 1),
        help="what a CSV or a VIA image's name calls the first frame (default: 0, but 1 for "
        "images with --labels-fps)",
    )
    add(
        "--labels-fps",
        type=rate,
        metavar="RATE",
        help="the rate of the copy or the stills whose frames the labels count; or `video`",
    )
    add("--fps", type=float, metavar="RATE", help="the rate of frame folders and raw streams")
    add("--merge", action="store_true", help="add up files that label the same persons")
    add("--start-second", type=float, metavar="TIME", help="a CSV's time for the first frame")
    add(
        "--labelled-frames",
        choices=("all", "listed"),
        help="whether frames with no box, or outside the labelled times, show no action",
    )


def rate(text: str) -> float | str:
    """A number, or the word for the video's own rate."""
    return text if text == "video" else float(text)


def run(args: argparse.Namespace) -> int:
    from hit_mmaction.labels.checks import describe_problems
    from hit_mmaction.labels.config_file import CONFIG_NAME, write_config
    from hit_mmaction.labels.importer import import_labels
    from hit_mmaction.labels.starting_model import seen_by
    from hit_mmaction.labels.summary import summarize

    options = ImportOptions(
        **{item.name: getattr(args, item.name) for item in fields(ImportOptions)}
    )
    start, seen = None, set()
    if args.start:
        from hit_mmaction.inference.fine_tuning import read_start

        start = read_start(args.start, args.imports)
        seen = seen_by(start, Path(args.start))
    labels, problems = import_labels(args.labels, args.videos, args.out, options, seen)
    problems += write_config(args.out, labels, args.recipe, start, args.imports)
    print(*filter(None, [summarize(labels), describe_problems(problems)]), sep="\n\n")
    dataset, config = shlex.quote(str(args.out)), shlex.quote(str(args.out / CONFIG_NAME))
    print(f"\nNext:\n  hit prepare {dataset}\n  mim train mmaction2 {config}")
    return 0
