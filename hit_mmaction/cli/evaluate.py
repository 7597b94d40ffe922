"""Score detections against labels: by mAP, or by events found and false."""

import argparse
import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hit_mmaction.errors import InputError
from hit_mmaction.evaluation.protocols import PROTOCOLS
from hit_mmaction.structures.min_scores import parse_min_scores

if TYPE_CHECKING:
    from hit_mmaction.evaluation.event_spans import EventFigures


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "truth",
        type=Path,
        metavar="TRUTH",
        help="an imported data set, a benchmark's folder or *-GT.pkl file, or AVA's CSV",
    )
    add(
        "detections",
        type=Path,
        metavar="DETECTIONS",
        help="hit detect's folder (a run's or a video's), a results CSV, or an AVA submission",
    )
    add(
        "--protocol",
        choices=PROTOCOLS,
        help="whose rules to score by (default: ava or multisports for their labels, or else act)",
    )
    add("--subset", help="train, val, test or all (default: test, or a video's folder's video)")
    add("--split", type=int, metavar="N", help="the pickle's split (default: 1)")
    add("--labels", type=Path, metavar="FILE", help="AVA's label map: the classes to score")
    add("--exclude", type=Path, metavar="FILE", help="AVA's CSV of excluded timestamps")
    add(
        "--only-action-frames",
        action="store_true",
        help="for frame mAP, pass over frames with no labelled action",
    )
    add(
        "--events",
        action="store_true",
        help="count events too, at a range of thresholds (the default for labels with only times)",
    )
    add(
        "--min-score",
        action="append",
        default=[],
        metavar="[ACTION=]SCORE",
        help="for --events, in place of the run's threshold for all actions or one; repeatable",
    )
    add("--json", action="store_true", help="print JSON in place of tables")


def run(args: argparse.Namespace) -> int:
    import pandas as pd

    from hit_mmaction.inspection.comparison import open_comparison

    min_score = parse_min_scores(args.min_score)
    options = ("protocol", "subset", "split", "exclude")
    compared = open_comparison(
        args.truth,
        args.detections,
        label_map=args.labels,
        **{name: getattr(args, name) for name in options},
    )
    labels = compared.opened.labels
    by_events = args.events or len(labels.timed)
    if min_score and not by_events:
        raise InputError("mAP has no threshold. Add --events, or leave out --min-score.")
    notes, tables, report = list(compared.notes), [], dict[str, Any](protocol=compared.protocol)
    events = compared.events(min_score) if by_events else None
    if len(labels.timed) and not labels.boxed_videos(compared.videos):
        notes.append("The labels are times without boxes, so only events are scored.")
    # False events can be counted in videos where nothing happens, and mAP cannot.
    elif not events or any(figures.count.labelled for figures in events.actions.values()):
        try:
            result = compared.mean_ap(only_action_frames=args.only_action_frames)
        except InputError as error:
            raise InputError(f"{args.detections} against {args.truth}: {error}") from error
        notes += result.notes
        report |= {**result.metrics, "per_action": result.per_action}
        mean = pd.DataFrame(result.metrics, index=[f"mean ({compared.protocol})"])
        table = pd.concat([pd.DataFrame(result.per_action), mean])
        tables.append(table.to_string(float_format="%.2f"))
    if events:
        notes += events.notes
        per_action = {action: asdict(figures) for action, figures in events.actions.items()}
        report["events"] = dict(hours=events.hours, **events.mean_aps(), per_action=per_action)
        tables += _event_tables(events)
    for note in notes:
        print(note, file=sys.stderr)
    print(json.dumps(report, indent=2) if args.json else "\n\n".join(tables))
    return 0


def _event_tables(events: "EventFigures") -> list[str]:
    from tabulate import tabulate

    texts = []
    for title, (header, *rows) in events.tables().items():
        sides = ["left", *["right"] * (len(header) - 1)] if rows else None
        texts.append(f"{title}\n{tabulate(rows, header, colalign=sides, disable_numparse=True)}")
    return texts
