"""What the two kinds of CSV share on their way to ``LabelFile``."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hit_mmaction.datasets.formats.spreadsheet import Table
from hit_mmaction.labels.readers.label_rows import (
    MAX_NUMBER,
    MAX_ROWS,
    LabelFile,
    MomentUnit,
    Row,
    VideoRows,
    check_limit,
)
from hit_mmaction.structures.problems import Place

MAX_CSV_BYTES = 2**28


def check_csv_size(path: Path) -> None:
    """Refuse a file that is too large, before it is read."""
    check_limit(Place(str(path)), path.stat().st_size, MAX_CSV_BYTES, "bytes of CSV")


def read_boxes(table: Table, columns: Sequence[str], action_column: str) -> np.ndarray:
    """Four columns as ``[N, 4]``, with NaN in the rows that mark an empty frame."""
    boxes = np.stack([table.numbers(column, empty=np.nan) for column in columns], 1)
    blank = np.isnan(boxes)
    table.refuse(
        blank.any(1) & ~(blank.all(1) & table.is_empty(action_column)),
        f"fill in all of {', '.join(columns)}. For a frame with no one in it, leave these and "
        f"{action_column} empty.",
    )
    table.refuse(abs(boxes).max(1) > MAX_NUMBER, "this box is far too large. Correct it.")
    return boxes


def add_rows(
    file: LabelFile,
    table: Table,
    columns: tuple[str, str | None],
    clock: MomentUnit,
    moments: np.ndarray,
    xyxy: np.ndarray,
    actions: Sequence[Sequence[str]],
) -> None:
    """Put a table's ``N`` rows into ``file``, by video.

    Args:
        file: What to add to.
        table: The rows.
        columns: The names of the video's column and, if there is one, of the track's.
        clock: What ``moments`` count.
        moments: ``[N]`` frames or seconds.
        xyxy: ``[N, 4]`` boxes, NaN for an empty frame.
        actions: Each row's actions.
    """
    video_column, track_column = columns
    check_limit(Place(file.name), sum(len(names) or 1 for names in actions), MAX_ROWS, "boxes")
    table.refuse(abs(moments) > MAX_NUMBER, "this frame or time is far too large. Correct it.")
    names, video = table.names(video_column)
    tracks, track = table.names(track_column, empty="") if track_column else (("",), video * 0)
    tracks_or_none = [None if name in ("", "-1") else name for name in tracks]
    videos: dict[int, VideoRows] = {}
    values = (table.cells.index, video, track, moments, np.isnan(xyxy[:, 0]), xyxy)
    for line, index, person, moment, empty, box, row_actions in zip(
        *(column.tolist() for column in values), actions, strict=True
    ):
        if index not in videos:
            videos[index] = VideoRows(Place(file.name, line), (names[index],), clock)
        for action in row_actions or [None]:
            row = Row(line, moment, None if empty else tuple(box), action, tracks_or_none[person])
            videos[index].rows.append(row)
    file.videos = list(videos.values())
