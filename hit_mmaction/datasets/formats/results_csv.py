"""Our CSV of results: a row for each action of each person in each frame.

Frames count from 0 and boxes are in pixels. The header is the format's version, so a file with a
column that is not known here is refused.
"""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from hit_mmaction.datasets.formats.spreadsheet import (
    create_csv,
    escape_text,
    header_names,
    read_table,
)
from hit_mmaction.errors import InputError
from hit_mmaction.structures.actions import NO_TRACK, ActionBoxes

COLUMNS = ("video", "frame", "track", "x1", "y1", "x2", "y2", "action", "score")
TIME = "time"


def is_results_csv(path: str | Path) -> bool:
    """Whether a CSV file's header is meant as ours. AVA's files have no such columns."""
    return bool(header_names(path, ("frame", "track")))


def read_results(path: str | Path) -> ActionBoxes:
    """Read results. An empty track, or a negative one, is ``NO_TRACK``."""
    table = read_table(path, COLUMNS, text=("video", "action"))
    if unknown := [name for name in table.cells if name not in (*COLUMNS, TIME)]:
        raise InputError(
            f"{path} has the unknown column {unknown[0]}. "
            "If a newer version of hit wrote it, upgrade; otherwise remove the column."
        )
    video_names, video = table.names("video")
    action_names, action = table.names("action")
    frame = table.integers("frame")
    table.refuse(frame < 0, "the frame is negative. Count frames from 0.")
    return ActionBoxes(
        video_names=video_names,
        action_names=action_names,
        video=video,
        frame=frame,
        track=np.maximum(table.integers("track", empty=NO_TRACK), NO_TRACK),
        xyxy=table.boxes(),
        action=action,
        score=table.numbers("score"),
        time=table.numbers(TIME) if TIME in table else None,
    )


def result_rows(boxes: ActionBoxes) -> Iterator[tuple]:
    """Each row's cells: ``COLUMNS``, and then its time if it has one."""
    return zip(
        _escaped(boxes.video_names)[boxes.video],
        boxes.frame.tolist(),
        ["" if track == NO_TRACK else track for track in boxes.track.tolist()],
        *boxes.xyxy.astype(float).round(4).T.tolist(),
        _escaped(boxes.action_names)[boxes.action],
        # Nine digits keep the order of any two float32 scores, and so keep AP.
        [f"{score:.9g}" for score in boxes.score.tolist()],
        *([] if boxes.time is None else [boxes.time.astype(float).round(3).tolist()]),
        strict=True,
    )


def write_results(path: str | Path, boxes: ActionBoxes) -> None:
    """Write all rows at once, gzipped if the name ends in ``.gz``."""
    with create_csv(path) as file:
        writer = csv.writer(file)
        writer.writerow(COLUMNS if boxes.time is None else (*COLUMNS, TIME))
        writer.writerows(result_rows(boxes))


def _escaped(names: Sequence[str]) -> np.ndarray:
    return np.array([escape_text(name) for name in names], object)
