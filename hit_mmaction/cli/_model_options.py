"""The options for loading and running a model, which several commands share."""

import argparse


def add_import_argument(
    parser: argparse._ActionsContainer, needed_for: str = "a model with classes of your own"
) -> None:
    parser.add_argument(
        "--import",
        action="append",
        default=[],
        dest="imports",
        metavar="MODULE_OR_FILE",
        help=f"import this first, for {needed_for}",
    )


def add_device_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", help="such as cpu or cuda:1 (default: the best there is)")
