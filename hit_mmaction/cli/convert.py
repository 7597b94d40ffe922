"""Convert the Kinetics-700 SlowFast weights that the paper starts from."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source", metavar="SOURCE", help="SlowFast R50 or R101 from AlphAction's model zoo"
    )
    parser.add_argument("output", metavar="OUT", type=Path, help="the .pth file to write")


def run(args: argparse.Namespace) -> int:
    from hit_mmaction.models.backbones.k700 import convert

    depth, left_out = convert(args.source, args.output)
    if left_out:
        print(f"Left out, as no part of the backbone: {', '.join(left_out)}")
    print(
        f"Wrote {args.output}. Build on configs/_base_/slowfast_k700_r{depth}.py, and train with\n"
        f"    --cfg-options model.init_cfg.checkpoint={args.output}"
    )
    return 0
