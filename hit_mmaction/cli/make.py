"""Save a model made from words or example clips, to run, export or train further."""

import argparse
import shlex
from pathlib import Path

from hit_mmaction.cli._model_options import add_device_argument
from hit_mmaction.cli._perception_options import add_perception_arguments, chosen_perception
from hit_mmaction.cli._word_options import add_word_arguments
from hit_mmaction.errors import InputError
from hit_mmaction.perception.settings import PerceptionSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("out", metavar="MODEL", type=Path, help="the .pth file to write")
    parser.add_argument("--force", action="store_true", help="replace that file if it exists")
    add_device_argument(parser)
    add_word_arguments(parser)
    add_perception_arguments(parser)


def run(args: argparse.Namespace) -> int:
    if args.out.suffix != ".pth" or args.out.is_dir():
        raise InputError(f"{args.out}: give the model a file's name that ends in .pth.")
    if args.out.exists() and not args.force:
        raise InputError(f"{args.out} exists. Choose another name, or add --force to replace it.")
    from hit_mmaction.words.making import make_model, save_model

    settings, files = chosen_perception(args, PerceptionSettings())
    options = dict(xclip=args.xclip, perception=settings, model_files=files, device=args.device)
    model = make_model(args.actions, args.examples, **options)
    save_model(model, args.out)
    print(f"Wrote {args.out}, which knows {', '.join(model.classes)}.")
    print(f"\nNext:\n  hit detect VIDEO --model {shlex.quote(str(args.out))} --out results")
    return 0
