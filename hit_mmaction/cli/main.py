"""The entry point of ``hit``.

Each command is a public module here with a one-line docstring, ``add_arguments(parser)`` and
``run(args) -> int``. It imports heavy libraries inside ``run``, so that ``--help`` answers at once.
"""

import argparse
import importlib
import pkgutil
import sys
from collections.abc import Sequence

from hit_mmaction import __version__, cli
from hit_mmaction.errors import InputError

COMMANDS = [
    module.name
    for module in pkgutil.iter_modules(cli.__path__)
    if module.name != "main" and not module.name.startswith("_")
]


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and give its exit status."""
    parser = argparse.ArgumentParser(
        prog="hit", description="Tell who does what, where and when in a video."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = importlib.import_module(f"hit_mmaction.cli.{name}")
        command = commands.add_parser(
            name.rstrip("_"), help=module.__doc__, description=module.__doc__
        )
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    args = parser.parse_args(arguments)
    try:
        return args.run(args)
    except (InputError, OSError) as error:
        print(f"hit: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
