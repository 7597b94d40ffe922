"""The command-line options that make a model from words and examples."""

import argparse
import os
from pathlib import Path


def add_word_arguments(parser: argparse.ArgumentParser) -> None:
    """Add ``--actions``, ``--examples`` and ``--xclip``."""
    add = parser.add_argument_group("a model that needs no training").add_argument
    add(
        "--actions",
        metavar="WORDS_OR_FILE",
        action=_Joined,
        help='in English, such as "riding a bike, walking a dog", or a text or CSV file of them',
    )
    add("--examples", type=Path, metavar="DIR", help="a folder of short clips for each action")
    add("--xclip", metavar="NAME_OR_DIR", help="X-CLIP's files, in place of a download")


class _Joined(argparse.Action):
    """Words that are given twice add up, where argparse would drop the first."""

    def __call__(
        self, parser: argparse.ArgumentParser, args: argparse.Namespace, value: object, *_: object
    ) -> None:
        if args.actions and any(map(os.path.isfile, (args.actions, str(value)))):
            parser.error("--actions takes one file. Put all the actions in it.")
        args.actions = f"{args.actions}, {value}" if args.actions else value
