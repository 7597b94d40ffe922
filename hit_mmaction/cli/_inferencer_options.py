"""The options of ``HITInferencer``, which ``hit detect`` and ``hit watch`` share."""

import argparse
from pathlib import Path
from typing import Any

from hit_mmaction.cli._model_options import add_device_argument, add_import_argument
from hit_mmaction.cli._perception_options import add_perception_arguments
from hit_mmaction.cli._word_options import add_word_arguments
from hit_mmaction.errors import InputError
from hit_mmaction.structures.min_scores import parse_min_scores
from hit_mmaction.tubes.events import MIN_DURATION


def add_inferencer_arguments(parser: argparse.ArgumentParser) -> None:
    """Each option has the name of an argument of ``HITInferencer``."""
    add = parser.add_argument
    add(
        "--model",
        help="a checkpoint, an exported folder, or the name of an AVA detector of MMAction2's",
    )
    add_import_argument(parser, "a model or an output format of your own")
    add_device_argument(parser)
    add("--fps", type=float, help="the frame rate of frame folders and raw streams")
    add_word_arguments(parser)

    add = parser.add_argument_group("events").add_argument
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
        metavar="SECONDS",
        help=f"leave out shorter events (default: {MIN_DURATION})",
    )
    add(
        "--zones",
        type=Path,
        metavar="FILE",
        help="YAML of named polygons that tag events, and of ones to ignore",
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


def inferencer_options(args: argparse.Namespace) -> dict[str, Any]:
    """The options above, as ``HITInferencer`` takes them."""
    if args.model is None and args.actions is None and args.examples is None:
        raise InputError('Say what to look for: --actions "riding a bike", --examples or --model.')
    add_inferencer_arguments(own := argparse.ArgumentParser())
    options = {name: getattr(args, name) for name in vars(own.parse_args([]))}
    options = {name: value for name, value in options.items() if value is not None}
    return options | dict(min_score=parse_min_scores(args.min_score))
