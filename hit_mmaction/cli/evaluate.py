"""Score anyone's detections against a benchmark's labels."""

import argparse
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from hit_mmaction.errors import InputError
from hit_mmaction.evaluation.protocols import PROTOCOLS

if TYPE_CHECKING:
    from hit_mmaction.structures.actions import ActionBoxes, Labels


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("truth", type=Path, metavar="TRUTH", help="a *-GT.pkl file of tubes, or AVA's CSV")
    add("detections", type=Path, metavar="DETECTIONS", help="a results CSV, or an AVA submission")
    add("--protocol", required=True, choices=PROTOCOLS, help="whose rules to score by")
    add("--split", type=int, metavar="N", help="the pickle's test split (default: 1)")
    add("--labels", type=Path, metavar="FILE", help="AVA's label map: the classes to score")
    add("--exclude", type=Path, metavar="FILE", help="AVA's CSV of excluded timestamps")
    add(
        "--only-action-frames",
        action="store_true",
        help="for frame mAP, pass over frames with no labelled action",
    )
    add("--json", action="store_true", help="print JSON in place of a table")


def run(args: argparse.Namespace) -> int:
    import pandas as pd

    from hit_mmaction.evaluation.scoring import evaluate

    labels, detections = _read_tubes(args) if args.truth.suffix == ".pkl" else _read_ava(args)
    try:
        result = evaluate(
            labels,
            detections,
            args.protocol,
            labels.subsets.get("test"),
            only_action_frames=args.only_action_frames,
        )
    except InputError as error:
        raise InputError(f"{args.detections} against {args.truth}: {error}") from error
    for note in result.notes:
        print(note, file=sys.stderr)
    if args.json:
        report = {"protocol": args.protocol, **result.metrics, "per_action": result.per_action}
        print(json.dumps(report, indent=2))
    else:
        mean = pd.DataFrame(result.metrics, index=[f"mean ({args.protocol})"])
        print(pd.concat([pd.DataFrame(result.per_action), mean]).to_string(float_format="%.2f"))
    return 0


def _read_tubes(args: argparse.Namespace) -> tuple["Labels", "ActionBoxes"]:
    from hit_mmaction.datasets.formats.results_csv import read_results
    from hit_mmaction.datasets.formats.tube_pickle import read_tube_pickle

    if args.labels or args.exclude:
        raise InputError(f"--labels and --exclude are for AVA's CSV, not for {args.truth}.")
    labels = read_tube_pickle(args.truth, 1 if args.split is None else args.split)
    return labels, read_results(args.detections)


def _read_ava(args: argparse.Namespace) -> tuple["Labels", "ActionBoxes"]:
    from hit_mmaction.datasets.formats import ava, results_csv

    if args.split is not None:
        raise InputError(f"--split is for a *-GT.pkl file, not for {args.truth}.")
    if PROTOCOLS[args.protocol].extra_pixel:
        raise InputError(
            f"The protocol {args.protocol} needs pixels, and {args.truth} is read as AVA's CSV, "
            "which has fractions. Use --protocol ava."
        )
    labels = ava.read_ava_labels(args.truth, args.labels, args.exclude)
    if not results_csv.is_results_csv(args.detections):
        return labels, ava.read_ava_detections(args.detections, args.labels)
    detections = results_csv.read_results(args.detections)
    if detections.xyxy.max(initial=0) > ava.MAX_FRACTION:
        raise InputError(
            f"{args.detections} has boxes in pixels, and {args.truth} in fractions of the frame. "
            "Give detections as an AVA submission."
        )
    return labels, detections
