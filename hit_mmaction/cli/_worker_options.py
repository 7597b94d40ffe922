"""The command-line options that spread videos over processes and machines."""

import argparse


def add_worker_arguments(parser: argparse.ArgumentParser) -> None:
    """Add ``--workers`` and ``--scheduler``, which ``choose_workers`` takes."""
    add = parser.add_argument_group("many videos at once, with the cluster extra").add_argument
    add("--workers", type=int, metavar="N", help="processes, which share out this machine's GPUs")
    add("--scheduler", metavar="ADDRESS_OR_FILE", help="use the workers of this Dask scheduler")
