"""Write one HTML page on a run: its curves, scores, mistakes and attention."""

import argparse
import re
import sys
from pathlib import Path

from hit_mmaction.cli._model_options import add_import_argument


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=Path, metavar="RUN", help="a run's work_dir, or the data set that holds it")
    add("--compare", type=Path, metavar="RUN2", help="a run to show beside it")
    add(
        "--person",
        type=_person,
        metavar="VIDEO:FRAME[:N]",
        help="whose attention to show: a test video, a frame from 0, and the Nth person from the "
        "left (default: the worst mistake's)",
    )
    add_import_argument(parser)
    add("--data", type=Path, metavar="DIR", help="where the data is, if it has moved")
    add("--out", type=Path, metavar="FILE", help="the page (default: RUN/report.html)")


def run(args: argparse.Namespace) -> int:
    import hit_mmaction.plugin  # noqa: F401
    from hit_mmaction.inspection.report_page import write_report
    from hit_mmaction.inspection.report_pictures import Person
    from hit_mmaction.inspection.run_folder import read_run

    first = read_run(args.folder, args.data)
    second = read_run(args.compare, args.data) if args.compare else None
    page = args.out or first.folder / "report.html"
    person = args.person and Person(*args.person)
    for note in write_report(page, first, second, person, args.imports):
        print(note, file=sys.stderr)
    print(f"The report is {page}")
    return 0


def _person(text: str) -> tuple[str, int, int | None]:
    if not (parts := re.fullmatch(r"(.+?):([0-9]+)(?::([0-9]+))?", text)):
        raise argparse.ArgumentTypeError("give VIDEO:FRAME or VIDEO:FRAME:N, such as yard:120:2")
    return parts[1], int(parts[2]), int(parts[3]) if parts[3] else None
