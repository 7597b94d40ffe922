"""Train, test and annotate a video, on generated data and with no download."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=Path, default=Path("hit_demo"), help="where to work (default: %(default)s)"
    )


def run(args: argparse.Namespace) -> int:
    from hit_mmaction.demo.walkthrough import run_demo

    run_demo(args.out)
    return 0
