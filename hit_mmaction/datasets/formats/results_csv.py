"""Our CSV of results, in two layouts. Frames count from 0 and boxes are in pixels.

Version 1 has a row for each action of each person in each frame. Version 2, which is far smaller,
has a row for each person in each frame and a column for each action. The header is the version, so
a file with a column that is not known here is refused.
"""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from hit_mmaction.datasets.formats.spreadsheet import (
    Table,
    create_csv,
    escape_text,
    header_names,
    read_table,
)
from hit_mmaction.errors import InputError
from hit_mmaction.structures.actions import MIN_SCORE, NO_TRACK, ActionBoxes
from hit_mmaction.structures.results import FrameResult

_PERSON_COLUMNS = ("video", "frame", "track", "x1", "y1", "x2", "y2")
COLUMNS = (*_PERSON_COLUMNS, "action", "score")
TIME = "time"
_SCORE_OF = "score:"  # and then an action's name


def is_results_csv(path: str | Path) -> bool:
    """Whether a CSV file's header is meant as ours. AVA's files have no such columns."""
    return bool(header_names(path, ("frame", "track")))


def read_results(path: str | Path) -> ActionBoxes:
    """Read results of either layout. An empty track, or a negative one, is ``NO_TRACK``."""
    is_by_person = header_names(path, (*COLUMNS, TIME)) == {*_PERSON_COLUMNS, TIME}
    columns = _PERSON_COLUMNS if is_by_person else COLUMNS
    table = read_table(path, columns, text=("video", "action"), verbatim=(_SCORE_OF,))
    scored = [name for name in table.cells if is_by_person and name.startswith(_SCORE_OF)]
    if unknown := [name for name in table.cells if name not in (*columns, TIME, *scored)]:
        raise InputError(
            f"{path} has the unknown column {unknown[0]}. "
            "If a newer version of hit wrote it, upgrade; otherwise remove the column."
        )
    if is_by_person and not scored:
        raise InputError(f"{path} has no scores. Add the columns action and score.")
    video_names, video = table.names("video")
    frame = table.integers("frame")
    table.refuse(frame < 0, "the frame is negative. Count frames from 0.")
    rows: np.ndarray | slice = slice(None)
    if is_by_person:
        action_names = tuple(name.removeprefix(_SCORE_OF) for name in scored)
        rows, action, score = _filled_cells(table, scored)
    else:
        (action_names, action), score = table.names("action"), table.numbers("score")
    return ActionBoxes(
        video_names=video_names,
        action_names=action_names,
        video=video[rows],
        frame=frame[rows],
        track=np.maximum(table.integers("track", empty=NO_TRACK), NO_TRACK)[rows],
        xyxy=table.boxes()[rows],
        action=action,
        score=score,
        time=table.numbers(TIME)[rows] if TIME in table else None,
    )


def _filled_cells(table: Table, columns: Sequence[str]) -> tuple[np.ndarray, ...]:
    """The row, the place in ``columns`` and the number of each cell that is not empty."""
    numbers = np.stack([table.numbers(column, empty=np.nan) for column in columns], 1)
    rows, places = np.nonzero(~np.isnan(numbers))
    return rows, places, numbers[rows, places]


def person_header(actions: Sequence[str]) -> tuple[str, ...]:
    """The header of version 2."""
    return (*_PERSON_COLUMNS, TIME, *(_SCORE_OF + action for action in actions))


def person_rows(video: str, result: FrameResult, actions: Sequence[str]) -> Iterator[tuple]:
    """A frame's rows in version 2. A score below ``MIN_SCORE`` is an empty cell."""
    for person in result.persons:
        scores = np.array([person.actions.get(action, 0.0) for action in actions])
        if (kept := scores >= MIN_SCORE).any():
            # The fewest digits that give the same float32 again, and so the same AP.
            cells = np.where(kept, scores.astype(np.float32).astype(str), "").tolist()
            box, time = person.xyxy.astype(float).round(4).tolist(), np.round(result.time, 3)
            yield escape_text(video), result.frame, person.track, *box, float(time), *cells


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
