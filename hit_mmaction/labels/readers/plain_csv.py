"""Read a CSV with named columns: video, frame or time, a box, action, and perhaps track."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from hit_mmaction.datasets.formats.ava import MAX_FRACTION
from hit_mmaction.datasets.formats.spreadsheet import Table, header_names, read_table
from hit_mmaction.errors import InputError
from hit_mmaction.labels.readers.label_rows import LabelFile, MomentUnit, action_or_none
from hit_mmaction.labels.readers.table_rows import add_rows, check_csv_size, read_boxes
from hit_mmaction.structures.problems import Severity

_SYNONYMS = {
    "video": "video video_id video_name file filename file_name clip",
    "frame": "frame frame_id frame_number frame_index",
    "time": "time seconds second timestamp time_s",
    "action": "action actions label class action_id activity behavior behaviour",
    "track": "track track_id person person_id",
    "x1": "x1 xmin x_min xtl left x",
    "y1": "y1 ymin y_min ytl top y",
    "x2": "x2 xmax x_max xbr right",
    "y2": "y2 ymax y_max ybr bottom",
    "w": "w width",
    "h": "h height",
    "cx": "cx x_center center_x",
    "cy": "cy y_center center_y",
}
_MEANINGS = {
    name.replace("_", joint): meaning
    for meaning, names in _SYNONYMS.items()
    for name in names.split()
    for joint in ("_", " ", "-", "")
}
_BOX_FORMS = (("x1", "y1", "x2", "y2"), ("x1", "y1", "w", "h"), ("cx", "cy", "w", "h"))
_CLOCK_TIME = r"(?:(\d{1,3}):)?(\d{1,4}):(\d{1,2}(?:[.,]\d+)?)"


def has_header(path: Path) -> bool:
    """Whether the file names its columns, as AVA's do not."""
    return len(header_names(path, list(_MEANINGS))) >= 3


def read_plain_csv(
    path: Path, first_frame: int = 0, label_map: Mapping[int, str] | None = None
) -> LabelFile:
    """Read the file.

    Args:
        path: The CSV.
        first_frame: The number that it gives to a video's first frame.
        label_map: Names for actions that are given as numbers.
    """
    check_csv_size(path)
    file = LabelFile(str(path))
    columns = _find_columns(path)
    text = [columns[meaning] for meaning in ("video", "action", "track") if meaning in columns]
    table = read_table(path, list(columns.values()), text=text)
    if not len(table):
        raise InputError(f"{path} has no rows below its header. Check that it is the right file.")
    box_form = next(form for form in _BOX_FORMS if set(form) <= set(columns))
    used = ["video", "frame" if "frame" in columns else "time", *box_form, "action", "track"]
    if unused := [name for name in table.cells if name not in map(columns.get, used)]:
        file.report(f"the columns {', '.join(unused)} are not used.", Severity.NOTE)

    xyxy = read_boxes(table, [columns[meaning] for meaning in box_form], columns["action"])
    in_fractions = _in_fractions(table, xyxy)
    if "cx" in box_form:
        xyxy[:, :2] -= xyxy[:, 2:] / 2
    if "w" in box_form:
        xyxy[:, 2:] += xyxy[:, :2]
    if "frame" in columns:
        clock, moments = MomentUnit.FRAMES, _frames(table, columns["frame"]) - first_frame
        unit = f"frames count from {first_frame} (--first-frame)"
        hint = (
            'If frames count from 1, give --first-frame 1. If they are seconds, name them "time".'
        )
    else:
        clock, moments, unit = (
            MomentUnit.SECONDS,
            _seconds(table, columns["time"]),
            "times are seconds",
        )
        hint = 'If these are frames, name them "frame". If the video was cut, give --start-second.'
    corner = "centre" if "cx" in box_form else "top left corner"
    file.report(
        f"{unit}; boxes are {f'a {corner} and a size' if 'w' in box_form else 'corners'} in "
        f"{'fractions of the frame' if in_fractions else 'pixels'}.",
        Severity.NOTE,
    )

    cells, cell_of_row = table.names(columns["action"], empty="")
    actions = [_actions(cell, label_map or {}) for cell in cells]
    add_rows(
        file,
        table,
        (columns["video"], columns.get("track")),
        clock,
        moments,
        xyxy,
        [actions[cell] for cell in cell_of_row.tolist()],
    )
    file.actions = list((label_map or {}).values())
    for video in file.videos:
        video.in_fractions, video.hint, video.open_coverage = in_fractions, hint, True
    return file


def _find_columns(path: Path) -> dict[str, str]:
    """The file's own name for each meaning."""
    columns: dict[str, str] = {}
    for name in sorted(header_names(path, list(_MEANINGS))):
        other = columns.setdefault(_MEANINGS[name], name)
        if other != name:
            raise InputError(
                f'{path}: "{other}" and "{name}" could both be the {_MEANINGS[name]} column. '
                "Rename the one that is not."
            )
    needs = {
        "video": "video" in columns,
        "frame or time": "frame" in columns or "time" in columns,
        "x1,y1,x2,y2 or x,y,w,h": any(set(form) <= set(columns) for form in _BOX_FORMS),
        "action": "action" in columns,
    }
    if missing := [need for need, met in needs.items() if not met]:
        raise InputError(f"{path}: its header needs a column named {'; and '.join(missing)}.")
    return columns


def _in_fractions(table: Table, boxes: np.ndarray) -> bool:
    largest = abs(boxes).max(1)
    small, large = largest <= MAX_FRACTION, largest > MAX_FRACTION
    if small.any() and large.any():
        table.refuse(
            small if small.sum() < large.sum() else large,
            "the file mixes boxes in pixels with boxes in fractions. Use one unit throughout.",
        )
    return bool(small.any())


def _frames(table: Table, column: str) -> np.ndarray:
    frames = table.numbers(column)
    table.refuse(
        frames != frames.round(),
        lambda row: f'frame {frames[row]:g} is not whole. If these are seconds, name them "time".',
    )
    return table.integers(column)


def _seconds(table: Table, column: str) -> np.ndarray:
    """Times as ``62.5``, ``1:02.5`` or ``0:01:02.5``."""
    if table.cells[column].dtype.kind in "iuf":
        return table.numbers(column)
    parts = table.cells[column].astype(str).str.strip().str.extract(f"^{_CLOCK_TIME}$")
    parts[2] = parts[2].str.replace(",", ".")
    seconds = parts.fillna({0: "0"}).to_numpy(float) @ [3600, 60, 1]
    plain = np.isnan(seconds)
    seconds[plain] = table.take(plain).numbers(column)
    return seconds


def _actions(cell: str, label_map: Mapping[int, str]) -> list[str]:
    names = filter(None, map(action_or_none, cell.replace("|", ";").split(";")))
    return [label_map.get(int(n), n) if n.isdecimal() and len(n) < 10 else n for n in names]
