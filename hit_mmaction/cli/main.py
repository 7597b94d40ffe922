"""The entry point of ``hit``.

Each command is a public module here with a one-line docstring, ``add_arguments(parser)`` and
``run(args) -> int``. It imports heavy libraries inside ``run``, so that ``--help`` answers at once.
"""

import argparse
import importlib
import pkgutil
import sys
import threading
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from hit_mmaction import __version__, cli
from hit_mmaction.errors import InputError
from hit_mmaction.outputs.signals import Terminated, interrupting_on_termination
from hit_mmaction.upstream.command import tune_command

COMMANDS = [
    module.name
    for module in pkgutil.iter_modules(cli.__path__)
    if module.name != "main" and not module.name.startswith("_")
]
_RUN_A_MODEL = ("detect", "make", "watch")
_LONGEST_WAIT = 20.0  # seconds for which a warning is held back, to count its repeats
_MOST_ALIKE = 10  # different warnings from one line of code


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
        with _counting_warnings(), interrupting_on_termination():
            if arguments is None:  # The process is the command's own.
                tune_command(runs_a_model=sys.argv[1] in _RUN_A_MODEL)
            return args.run(args)
    except (InputError, OSError) as error:
        _tell(str(error))
        return 1
    except KeyboardInterrupt as stop:
        return 128 + stop.args[0] if isinstance(stop, Terminated) else 130


@contextmanager
def _counting_warnings() -> Iterator[None]:
    """Print each warning as one plain line, with how often it came.

    A long run does not keep them to its end. There, only those that came again are repeated.
    """
    counts: Counter[str] = Counter()
    told: dict[str, int] = {}
    by_origin: dict[tuple[str, int], list[str]] = {}
    lock, timers = threading.RLock(), list[threading.Timer]()

    def tell(*, again: bool = False) -> None:
        with lock:
            timers.clear()
            for text, count in counts.items():
                if text not in told or (again and count > told[text]):
                    _tell(f"{text} ({count:,} times)" if count > 1 else text)
                    told[text] = count

    def note(message: Warning | str, _: type, file: str, line: int, *__: object) -> None:
        text = " ".join(str(message).split())
        with lock:
            alike = by_origin.setdefault((file, line), [])
            if text not in alike and len(alike) == _MOST_ALIKE:
                text = f"More warnings like this one are not shown: {alike[-1]}"
            elif text not in alike:
                alike.append(text)
            counts[text] += 1
            if text not in told and not timers:
                timers.append(threading.Timer(_LONGEST_WAIT, tell))
                timers[0].daemon = True
                timers[0].start()

    with warnings.catch_warnings():
        warnings.simplefilter("always", append=True)  # What is ignored stays so.
        warnings.showwarning = note  # type: ignore[assignment]
        try:
            yield
        finally:
            with lock:
                for timer in timers:
                    timer.cancel()
                tell(again=True)


def _tell(text: str) -> None:
    with suppress(OSError):  # The terminal may have closed.
        print(f"hit: {text}", file=sys.stderr)
