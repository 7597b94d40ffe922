"""Find what would waste a training run, and draw a sheet of sample frames."""

import argparse
from collections import Counter
from pathlib import Path

from hit_mmaction.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "target",
        type=Path,
        metavar="DATASET_OR_CONFIG",
        help="a folder that `hit import` made, a benchmark's folder with a *GT.pkl, or a config",
    )
    add(
        "--out",
        type=Path,
        default=Path("hit_check.jpg"),
        metavar="FILE",
        help="the sheet, as .jpg or .png (default: %(default)s)",
    )


def run(args: argparse.Namespace) -> int:
    from hit_mmaction.inspection.findings import check
    from hit_mmaction.labels.checks import describe_problems
    from hit_mmaction.structures.problems import Severity
    from hit_mmaction.visualization.sheet import write_sheet

    if args.out.suffix.lower() not in (".jpg", ".jpeg", ".png"):
        raise InputError(f"--out {args.out}: give a file name that ends in .jpg or .png.")
    findings = check(args.target)
    counts = Counter(problem.severity for problem in set(findings.problems))
    total = f"Errors: {counts[Severity.ERROR]}. Warnings: {counts[Severity.WARNING]}."
    print(
        *filter(None, [*findings.summaries, describe_problems(findings.problems), total]),
        sep="\n\n",
    )
    if findings.tiles:
        write_sheet(args.out, findings.tiles)
        print(f"Sample frames: {args.out}")
    return 1 if counts[Severity.ERROR] else 0
