"""Read labels in AVA's layout that belong to anybody's videos, at any rate and from any second."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from hit_mmaction.datasets.formats.ava import MAX_FRACTION
from hit_mmaction.datasets.formats.spreadsheet import read_table
from hit_mmaction.labels.readers.label_rows import LabelFile, MomentUnit
from hit_mmaction.labels.readers.table_rows import add_rows, check_csv_size, read_boxes
from hit_mmaction.structures.problems import Severity

AVA_START_SECOND = 900  # AVA labels its films from here on, and its videos are often cut here
_BOX = ("x1", "y1", "x2", "y2")


def read_ava_csv(path: Path, label_map: Mapping[int, str]) -> LabelFile:
    """Read rows of video, second, xyxy in fractions, label and perhaps person id."""
    check_csv_size(path)
    file = LabelFile(str(path), actions=list(label_map.values()))
    columns = ("video", "second", *_BOX, "label", "person")
    table = read_table(path, columns, text=("video", "person"), header=False)
    seconds, xyxy = table.numbers("second"), read_boxes(table, _BOX, "label")
    boxed = ~np.isnan(xyxy[:, 0])
    if not boxed.any():
        # AVA's lists of excluded keyframes look just like lists of empty ones.
        file.report("it has no boxes, and is left out.", Severity.WARNING)
        return file
    table.refuse(
        abs(xyxy).max(1) > MAX_FRACTION,
        "AVA's boxes run from 0 to 1. For pixels, add a header that names the columns.",
    )
    labels = table.integers("label", empty=-1)
    table.refuse(labels == 0, "labels count from 1, as in the label map. Add 1 to each.")
    actions = [[label_map[label]] if label in label_map else [] for label in labels.tolist()]
    unknown = (labels > 0) & ~np.isin(labels, list(label_map))
    if unknown.any():
        file.report(
            f"{unknown.sum():,} rows have labels that the label map lacks "
            f"({', '.join(map(str, np.unique(labels[unknown])[:20]))}). "
            "Their persons are kept, without these actions.",
            Severity.WARNING,
            int(table.cells.index[unknown.argmax()]),
        )
    clock = MomentUnit.AVA_SECONDS if seconds.min() >= AVA_START_SECOND else MomentUnit.SECONDS
    add_rows(file, table, ("video", "person"), clock, seconds, xyxy, actions)
    for video in file.videos:
        video.in_fractions = True
        video.hint = "If the video was cut from a longer one, say where with --start-second."
    return file
