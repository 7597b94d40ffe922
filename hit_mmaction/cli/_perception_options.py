"""The command-line options that choose perception."""

import argparse
from dataclasses import fields
from pathlib import Path

from hit_mmaction.perception.settings import ModelFiles, PerceptionSettings, choose_perception


def add_perception_arguments(parser: argparse.ArgumentParser) -> None:
    """Add an option for each field of ``PerceptionSettings`` and ``ModelFiles``."""
    add = parser.add_argument_group("perception").add_argument
    add(
        "--detector",
        metavar="NAME",
        help="a Hugging Face name or folder, an MMDetection model such as rtmdet-s, or 'paper' for "
        "Faster R-CNN (default: the model's own, or else facebook/detr-resnet-50)",
    )
    add(
        "--pose",
        metavar="NAME",
        help="a top-down MMPose model such as rtmpose-s (default: the model's own, or else 'none')",
    )
    add("--every", type=int, metavar="N", help="detect on every Nth frame, not 5 times a second")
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


def perception_options(args: argparse.Namespace) -> dict:
    """The options above, as ``choose_perception`` and ``HITInferencer`` take them."""
    names = ("detector", "pose", "every", "min_box_score", "short_side")
    return {name: getattr(args, name) for name in (*names, *(f.name for f in fields(ModelFiles)))}


def chosen_perception(
    args: argparse.Namespace, defaults: PerceptionSettings
) -> tuple[PerceptionSettings, ModelFiles]:
    return choose_perception(defaults, **perception_options(args))
