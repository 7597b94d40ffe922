"""Read a table of times without boxes: video, start, end and action."""

from itertools import product
from pathlib import Path

import numpy as np

from hit_mmaction.datasets.formats.spreadsheet import Table, header_names, read_table
from hit_mmaction.errors import InputError
from hit_mmaction.labels.options import ImportOptions
from hit_mmaction.labels.readers.label_rows import (
    GROUP_COLUMNS,
    MAX_NUMBER,
    WHOLE_VIDEO,
    LabelFile,
    MomentUnit,
    SpanRow,
    VideoRows,
    check_limit,
    checked_rate,
)
from hit_mmaction.labels.readers.tables import (
    COLUMN_MEANINGS,
    MAX_CSV_BYTES,
    cell_actions,
    column_seconds,
    find_label_map,
    has_box_columns,
    spellings,
)
from hit_mmaction.structures.problems import Place, Severity

MAX_SPANS = 500_000  # in a file
_ENDS = {
    "start": "start begin onset from t_start time_start",
    "end": "end stop offset to finish t_end time_end",
    "duration": "duration length dur",
}
# In order of preference, where a table has several.
_UNITS = {
    "seconds": "s sec secs second seconds hh:mm:ss mm:ss",
    "milliseconds": "ms msec milliseconds",
    "frames": "frame frames",
}
_OTHERS = {"video": "video_file video_path recording", "action": "event activity_name action_name"}


def _column_meanings() -> dict[str, tuple[str, str]]:
    """For each name, such as "start time (s)" or "frame_end", what it holds and in which unit."""
    meanings = {name: (meaning, "") for name, meaning in COLUMN_MEANINGS.items()}
    for meaning, names in _OTHERS.items():
        meanings |= dict.fromkeys(spellings(names.split()), (meaning, ""))
    for meaning, words in _ENDS.items():
        stems = [f"{word}{more}" for word in words.split() for more in ("", "_time", "_timestamp")]
        meanings |= dict.fromkeys(spellings(stems), (meaning, "seconds"))
        for unit, marks in _UNITS.items():
            for stem, mark in product(stems, marks.split()):
                forms = (f"{stem}_{mark}", f"{stem}_({mark})", f"{stem} ({mark})", f"{mark}_{stem}")
                meanings |= dict.fromkeys(spellings([*forms, f"{stem}_[{mark}]"]), (meaning, unit))
    for meaning, name in (("start", "first_frame"), ("end", "last_frame")):
        meanings |= dict.fromkeys(spellings([name]), (meaning, "frames"))
    return meanings


_MEANINGS = _column_meanings()


def is_time_table(path: Path) -> bool:
    """Whether the file has a header with a start or an end, and not with a box at one moment."""
    meanings = {_MEANINGS[name][0] for name in header_names(path, _MEANINGS)}
    has_boxes = has_box_columns(meanings) and meanings & {"frame", "time"}
    return bool(len(meanings) > 1 and meanings & {"start", "end"} and not has_boxes)


def read_time_table(path: Path, options: ImportOptions) -> LabelFile:
    """Read named columns: video, start, end or duration, action, and perhaps track."""
    columns, units = _find_columns(path)
    grouping = [*GROUP_COLUMNS, (options.group_by or "").lower()]
    text = {*grouping, *(columns.get(meaning, "") for meaning in ("video", "action", "track"))}
    table = read_span_table(path, list(columns.values()), text)
    file, grouping = LabelFile(str(path)), [name for name in grouping if name in table]
    if unused := [name for name in table.cells if name not in (*columns.values(), *grouping)]:
        file.report(f"the columns {', '.join(unused)} are not used.", Severity.NOTE)

    cells, cell_of_row = table.names(columns["action"], empty="")
    label_map = find_label_map(path, options)
    actions = [cell_actions(cell, label_map) for cell in cells]
    file.actions = list(label_map.values())
    # A video's name with nothing beside it says that it was watched, and nothing happened.
    bare = np.logical_and.reduce([table.is_empty(columns[meaning]) for meaning in units])
    bare &= np.array([not names for names in actions])[cell_of_row]
    times = np.tile(WHOLE_VIDEO, (len(table), 1))
    times[~bare] = _times(table.take(~bare), columns, units, options.first_frame or 0)

    clock, note = MomentUnit.SECONDS, f"times are {units['start']}."
    hint = (
        "Times must be seconds, m:ss or h:mm:ss. If these are frames, name the columns "
        "start_frame and end_frame. If the video was cut, give --start-second."
    )
    if units["start"] == "frames":
        clock, hint = MomentUnit.FRAMES, "Check --first-frame and --labels-fps."
        note = f"frames count from {options.first_frame or 0} (--first-frame), both ends included."
    file.report(note, Severity.NOTE)

    def texts(column: str | None, empty: str | None = "") -> list[str]:
        names, codes = table.names(column, empty=empty) if column else ((empty,), 0 * cell_of_row)
        return [names[code] or "" for code in codes.tolist()]

    names = texts(columns["video"], None) if "video" in columns else texts(None, path.stem)
    groups = {column: texts(column) for column in grouping}
    persons = texts(columns.get("track") or next(iter(grouping), None))
    rates = table.numbers(columns["fps"], empty=0) if "fps" in columns else 0 * cell_of_row
    videos: dict[str, VideoRows] = {}
    for row, (line, name) in enumerate(zip(table.cells.index.tolist(), names, strict=True)):
        if name not in videos:
            videos[name] = VideoRows(Place(file.name, line), (name,), clock, hint=hint, typed=True)
        video = videos[name]
        video.unnamed, video.rate = "video" not in columns, checked_rate(rates[row], video.place)
        video.spans += [
            SpanRow(line, times[row, 0], times[row, 1], action, persons[row])
            for action in actions[cell_of_row[row]] or [None]
        ]
        for column, values in groups.items():
            video.columns.setdefault(column, set()).update(filter(None, [values[row]]))
    file.videos = list(videos.values())
    return file


def read_span_table(path: Path, columns: list[str], text: set[str]) -> Table:
    """A table that has rows, and is within the limits."""
    check_limit(Place(str(path)), path.stat().st_size, MAX_CSV_BYTES, "bytes of CSV")
    table = read_table(path, columns, text=text)
    if not len(table):
        raise InputError(f"{path} has no rows below its header. Check that it is the right file.")
    check_limit(Place(str(path)), len(table), MAX_SPANS, "rows of times")
    return table


def _find_columns(path: Path) -> tuple[dict[str, str], dict[str, str]]:
    """The file's own name for each meaning, and the units of the two that give the times."""
    found: dict[tuple[str, str], list[str]] = {}
    for name in sorted(header_names(path, _MEANINGS)):
        found.setdefault(_MEANINGS[name], []).append(name)
    pairs = [
        {"start": unit, end: unit}
        for unit, end in product(_UNITS, ("end", "duration"))
        if ("start", unit) in found and (end, unit) in found
    ]
    pairs += [
        {"start": first, "duration": second}
        for first, second in product(("seconds", "milliseconds"), repeat=2)
        if ("start", first) in found and ("duration", second) in found
    ]
    if not pairs or ("action", "") not in found:
        need = "a column named action" if pairs else "start, and end or duration, in one unit"
        raise InputError(f"{path}: its header needs {need}, as in video,start,end,action.")
    columns = {}
    for key in (*pairs[0].items(), *((name, "") for name in ("video", "action", "track", "fps"))):
        # Beside a column that has our own name, a synonym holds something else.
        match [name for name in found.get(key, ()) if name == key[0]] or found.get(key, []):
            case [name]:
                columns[key[0]] = name
            case [first, second, *_]:
                raise InputError(
                    f'{path}: "{first}" and "{second}" could both be the {key[0]} column. '
                    "Rename the one that is not."
                )
    return columns, pairs[0]


def _times(
    table: Table, columns: dict[str, str], units: dict[str, str], first_frame: int
) -> np.ndarray:
    """``[N, 2]`` starts and ends, in seconds or in frames from 0."""
    read = {
        "seconds": lambda column: column_seconds(table, column),
        "milliseconds": lambda column: table.numbers(column) / 1000,
        "frames": table.integers,
    }
    start, end = (read[unit](columns[meaning]) for meaning, unit in units.items())
    in_frames = units["start"] == "frames"
    times = np.column_stack([start, end + start - in_frames if "duration" in units else end])
    table.refuse(abs(times).max(1) > MAX_NUMBER, "this time is far too large. Correct it.")
    return times - first_frame * in_frames
