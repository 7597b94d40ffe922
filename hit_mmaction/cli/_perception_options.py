"""The command-line options that choose perception."""

import argparse
from dataclasses import fields, replace
from pathlib import Path

from hit_mmaction.perception.settings import LOCAL_PREFIX, ModelFiles, PerceptionSettings


def add_perception_arguments(parser: argparse.ArgumentParser) -> None:
    """Add an option for each field of ``PerceptionSettings`` and ``ModelFiles``."""
    add = parser.add_argument_group("perception").add_argument
    add(
        "--detector",
        metavar="NAME",
        help="an MMDetection model such as rtmdet-s, 'paper' for Faster R-CNN, or a Hugging Face "
        "name or folder such as facebook/detr-resnet-50",
    )
    add("--pose", metavar="NAME", help="a top-down MMPose model such as rtmpose-l, or 'none'")
    add("--every", type=int, metavar="N", help="detect on every Nth frame, not 6 times a second")
    add(
        "--min-box-score",
        type=float,
        metavar="SCORE",
        help="leave out people and objects below this score",
    )
    add("--short-side", type=int, metavar="PIXELS", help="frame size for a Hugging Face detector")
    for role, library in (("detector", "MMDetection"), ("pose", "MMPose")):
        add(f"--{role}-config", type=Path, metavar="FILE", help=f"your own {library} config")
        add(f"--{role}-weights", type=Path, metavar="FILE", help="weights, in place of a download")


def chosen_perception(
    args: argparse.Namespace, defaults: PerceptionSettings
) -> tuple[PerceptionSettings, ModelFiles]:
    """What the options choose, with ``defaults`` for those that were not given."""
    files = ModelFiles(**{field.name: getattr(args, field.name) for field in fields(ModelFiles)})
    given = {"every": args.every, "min_score": args.min_box_score, "short_side": args.short_side}
    for role in ("detector", "pose"):
        config = getattr(files, f"{role}_config")
        given[role] = LOCAL_PREFIX + config.name if config else getattr(args, role)
    changes = {name: value for name, value in given.items() if value is not None}
    return replace(defaults, **changes), files
