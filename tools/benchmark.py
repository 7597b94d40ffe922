"""Time HIT beside MMAction2's stock detector, or beside another checkout of itself."""

import argparse
import importlib
from pathlib import Path

from benchmarking import releases

STOCK_WORK = ("keyframes", "dense", "crowd", "train", "detect")
DATA = Path(__file__).resolve().parents[2] / "shared/data"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=(*STOCK_WORK, *releases.WORK), help="which work to time")
    add("--json", action="store_true", help="print JSON in place of a table")
    add("--detector", default="facebook/detr-resnet-50", help="a Hugging Face model")
    add("--threads", type=int, help="for torch (default: its own choice)")
    add("--device", help="by default the best there is")

    add = parser.add_argument_group("beside the stock detector").add_argument
    sample = DATA / "videos/two_people_1080p.mp4"
    add("--video", type=Path, default=sample, help="real footage with people in it")
    add("--quick", action="store_true", help="one cold run of each, with no fp32 or long video")

    add = parser.add_argument_group("beside another checkout, through the commands").add_argument
    add("--against", type=Path, metavar="CHECKOUT", help="such as a git worktree of a release")
    add("--fixed", type=Path, default=DATA / "videos/room.mp4", help="a fixed camera's video")
    add("--busy", type=Path, nargs="+", default=[], metavar="VIDEO", help="moving footage")
    add(
        "--labels",
        nargs=argparse.REMAINDER,
        metavar="ARGUMENT",
        help="last of all, the arguments of `hit import` but for --out",
    )
    add(
        "--models",
        type=Path,
        nargs=2,
        metavar=("THIS", "OTHER"),
        help="each side's checkpoint (default: what it learns from --labels)",
    )
    add("--graphs", type=Path, metavar="DIR", help="keeps what is converted once, for later runs")

    args = parser.parse_args()
    work = releases.WORK if args.against else STOCK_WORK
    args.only = args.only or work
    if other := [key for key in args.only if key not in work]:
        parser.error(f"{other[0]} is timed only {'without' if args.against else 'with'} --against.")
    if args.against:
        if problem := releases.lacking(args):
            parser.error(problem)
        releases.report(args)
    elif not args.video.is_file():
        parser.error(f"{args.video} is not there. Give --video FILE, with people in it.")
    else:
        importlib.import_module("benchmarking.stock").report(args)  # It imports all of OpenMMLab.


if __name__ == "__main__":
    main()
