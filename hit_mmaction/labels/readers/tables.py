"""Read CSV files: with named columns, or in AVA's layout for anybody's videos."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from hit_mmaction.datasets.formats.ava import MAX_FRACTION, read_ava_rows, read_label_map
from hit_mmaction.datasets.formats.spreadsheet import Table, header_names, read_table
from hit_mmaction.errors import InputError
from hit_mmaction.labels.options import ImportOptions
from hit_mmaction.labels.readers.label_rows import (
    AVA_START_SECOND,
    GROUP_COLUMNS,
    MAX_FPS,
    MAX_NUMBER,
    MAX_ROWS,
    LabelFile,
    MomentUnit,
    Row,
    VideoRows,
    action_or_none,
    check_limit,
    file_head,
)
from hit_mmaction.structures.problems import Place, Severity

MAX_CSV_BYTES = 2**28
_SYNONYMS = {
    "video": "video video_id video_name file filename file_name clip",
    "frame": "frame frame_id frame_number frame_index",
    "time": "time seconds second timestamp time_s frame_timestamp middle_frame_timestamp",
    "action": "action actions label class action_id action_label activity behavior behaviour",
    "track": "track track_id person person_id",
    "fps": "fps frame_rate",
    "x1": "x1 entity_box_x1 xmin x_min xtl left x",
    "y1": "y1 entity_box_y1 ymin y_min ytl top y",
    "x2": "x2 entity_box_x2 xmax x_max xbr right",
    "y2": "y2 entity_box_y2 ymax y_max ybr bottom",
    "w": "w width",
    "h": "h height",
    "cx": "cx x_center center_x",
    "cy": "cy y_center center_y",
}


def spellings(names: Iterable[str]) -> list[str]:
    """The ways in which a header joins the words that these names join with an underscore."""
    return [name.replace("_", joint) for name in names for joint in ("_", " ", "-", "")]


COLUMN_MEANINGS = {
    name: meaning for meaning, names in _SYNONYMS.items() for name in spellings(names.split())
}
_BOX_FORMS = (("x1", "y1", "x2", "y2"), ("x1", "y1", "w", "h"), ("cx", "cy", "w", "h"))
_CLOCK_TIME = r"(?:(\d{1,3}):)?(\d{1,4}):(\d{1,2}(?:[.,]\d+)?)"
_WORDED_TIME = (
    r"(?:(\d{1,3}) ?h ?)?(?:(\d{1,4}) ?m(?:in)? ?)?(?:(\d{1,9}(?:[.,]\d+)?) ?s(?:ecs?)?)?"
)
# A name, a second, and then four numbers or nothing.
_AVA_ROW = re.compile(
    rb'(?:^|[\r\n])(?:"[^"\r\n]*"|[^,;\t|\r\n]+)([,;\t|])[ "]*\d[\d.]*(?:(?<!,)[\d,]*)?[ "]*'
    rb'(?:(?:\1[ "]*[-+]?[\d.][\d.,eE+-]{0,30}[ "]*){4}|\1*[\r\n]|\1*$)'
)


def is_plain_csv(path: Path) -> bool:
    """Whether the file has a header with some of our columns."""
    return len(header_names(path, list(COLUMN_MEANINGS))) >= 3


def has_box_columns(meanings: Collection[str]) -> bool:
    """Whether columns with these meanings give a box."""
    return any(set(form) <= set(meanings) for form in _BOX_FORMS)


def is_ava_csv(path: Path) -> bool:
    """Whether the file has a row as AVA's have."""
    return _AVA_ROW.search(file_head(path)) is not None


def read_ava_csv(path: Path, options: ImportOptions) -> LabelFile:
    """Read rows of video, second, xyxy in fractions, label and perhaps person id."""
    check_limit(Place(str(path)), path.stat().st_size, MAX_CSV_BYTES, "bytes of CSV")
    table, xyxy, labels = read_ava_rows(path)
    file = LabelFile(str(path))
    if np.isnan(xyxy).all():
        # AVA's lists of excluded keyframes look just like lists of empty ones.
        file.report("it has no boxes, and is left out.", Severity.WARNING)
        return file
    if not (label_map := find_label_map(path, options)):
        raise InputError(
            f"{path} is laid out as AVA's files are, and needs one label map beside it. Name one "
            "with --label-map, or add a header such as video,time,x1,y1,x2,y2,action."
        )
    file.actions = list(label_map.values())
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
    seconds = table.numbers("second")
    clock = MomentUnit.AVA_SECONDS if seconds.min() >= AVA_START_SECOND else MomentUnit.SECONDS
    _add_rows(file, table, ("video", "person"), clock, seconds, xyxy, actions)
    for video in file.videos:
        video.in_fractions = True
        video.hint = "If the video was cut from a longer one, say where with --start-second."
    return file


def read_plain_csv(path: Path, options: ImportOptions) -> LabelFile:
    """Read named columns: video, frame or time, a box, action, and perhaps track."""
    check_limit(Place(str(path)), path.stat().st_size, MAX_CSV_BYTES, "bytes of CSV")
    first_frame, label_map = options.first_frame or 0, find_label_map(path, options)
    file = LabelFile(str(path))
    columns = _find_columns(path)
    text = [columns[meaning] for meaning in ("video", "action", "track") if meaning in columns]
    grouping = [*GROUP_COLUMNS, (options.group_by or "").lower()]
    numeric = set(columns.values()) - set(text)
    table = read_table(path, list(columns.values()), text={*text, *grouping} - numeric)
    grouping = [name for name in grouping if name in table]
    if not len(table):
        raise InputError(f"{path} has no rows below its header. Check that it is the right file.")
    box_form = next(form for form in _BOX_FORMS if set(form) <= set(columns))
    used = [*map(columns.get, ["video", "frame", "time", "fps", *box_form, "action", "track"])]
    if unused := [name for name in table.cells if name not in used + grouping]:
        file.report(f"the columns {', '.join(unused)} are not used.", Severity.NOTE)

    xyxy = table.boxes([columns[meaning] for meaning in box_form], action=columns["action"])
    table.refuse(abs(xyxy).max(1) > MAX_NUMBER, "this box is far too large. Correct it.")
    in_fractions = _in_fractions(table, xyxy)
    if "cx" in box_form:
        xyxy[:, :2] -= xyxy[:, 2:] / 2
    if "w" in box_form:
        xyxy[:, 2:] += xyxy[:, :2]
    if "frame" in columns:
        clock, moments = MomentUnit.FRAMES, _frames(table, columns["frame"]) - first_frame
        unit = f"frames count from {first_frame} (--first-frame)"
        hint = (
            "If frames count from 1, give --first-frame 1. If they are those of a copy at another "
            'rate, give --labels-fps. If they are seconds, name them "time".'
        )
    else:
        moments, unit = column_seconds(table, columns["time"]), "times are seconds"
        # AVA's own rows under a header
        is_ava = in_fractions and moments.min() >= AVA_START_SECOND and "action_id" in table
        clock = MomentUnit.AVA_SECONDS if is_ava else MomentUnit.SECONDS
        hint = 'If these are frames, name them "frame". If the video was cut, give --start-second.'
    corner = "centre" if "cx" in box_form else "top left corner"
    file.report(
        f"{unit}; boxes are {f'a {corner} and a size' if 'w' in box_form else 'corners'} in "
        f"{'fractions of the frame' if in_fractions else 'pixels'}.",
        Severity.NOTE,
    )

    cells, cell_of_row = table.names(columns["action"], empty="")
    actions = [cell_actions(cell, label_map) for cell in cells]
    _add_rows(
        file,
        table,
        (columns["video"], columns.get("track")),
        clock,
        moments,
        xyxy,
        [actions[cell] for cell in cell_of_row.tolist()],
    )
    file.actions = list(label_map.values())
    rows_of = pd.Series(moments).groupby(table.names(columns["video"])[1], sort=False).indices
    rates, seconds = _rates_and_seconds(table, columns)
    values = {name: table.names(name, empty="") for name in grouping}
    for video, rows in zip(file.videos, rows_of.values(), strict=True):
        video.in_fractions, video.hint, video.open_coverage = in_fractions, hint, True
        video.rate = _rate(rates[rows], moments[rows], seconds[rows])
        for column, (names, codes) in values.items():
            video.columns[column] = {names[code] for code in np.unique(codes[rows])} - {""}
    return file


def find_label_map(path: Path, options: ImportOptions) -> dict[int, str]:
    """The one that was given, or else the only one beside the file."""
    beside = [*path.parent.glob("[!.]*.pbtxt")] or [*path.parent.glob("label_map.txt")]
    maps = [options.label_map] if options.label_map else beside
    return read_label_map(maps[0]) if len(maps) == 1 else {}


def _rates_and_seconds(table: Table, columns: Mapping[str, str]) -> np.ndarray:
    """``[2, N]`` the rate and the time that each row gives beside its frame, or NaN."""
    found = np.full((2, len(table)), np.nan)
    if "fps" in columns:
        found[0] = table.numbers(columns["fps"], empty=np.nan)
        table.refuse((found[0] < 0.01) | (found[0] > MAX_FPS), "this is no frame rate. Correct it.")
    if "frame" in columns and "time" in columns:
        with suppress(InputError):  # It may be a date, which tells nothing here.
            found[1] = column_seconds(table, columns["time"])
    return found


def _rate(rates: np.ndarray, frames: np.ndarray, seconds: np.ndarray) -> float | None:
    """The rate at which one video's frames are counted, if its rows state it or agree on it."""
    if not np.isnan(rates).all():
        return float(np.nanmedian(rates))
    last = frames.argmax()
    if frames[last] > 0 and frames[last] / MAX_FPS < seconds[last] < 100 * frames[last]:
        rate = frames[last] / seconds[last]
        if len(np.unique(seconds)) > 1 and (abs(seconds * rate - frames) <= 1).all():
            return float(rate)
    return None


def _find_columns(path: Path) -> dict[str, str]:
    """The file's own name for each meaning."""
    columns: dict[str, str] = {}
    for name in sorted(header_names(path, list(COLUMN_MEANINGS))):
        other = columns.setdefault(COLUMN_MEANINGS[name], name)
        if other != name:
            raise InputError(
                f'{path}: "{other}" and "{name}" could both be the {COLUMN_MEANINGS[name]} column. '
                "Rename the one that is not."
            )
    needs = {
        "video": "video" in columns,
        "frame or time": "frame" in columns or "time" in columns,
        "x1,y1,x2,y2 or x,y,w,h": has_box_columns(columns),
        "action": "action" in columns,
    }
    if missing := [need for need, met in needs.items() if not met]:
        raise InputError(
            f"{path}: its header needs a column named {'; and '.join(missing)}. "
            "For times without boxes, name the columns video,start,end,action."
        )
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


def column_seconds(table: Table, column: str) -> np.ndarray:
    """Times as ``62.5``, ``62.5 s``, ``1:02.5``, ``1m 2.5s`` or ``0:01:02.5``."""
    if table.cells[column].dtype.kind in "iuf":
        return table.numbers(column)
    cells = table.cells[column].astype(str).str.strip()
    table.refuse(
        cells.str.fullmatch(r"\d+:\d+:\d+[:;]\d+").to_numpy(bool),
        f"{column} is a timecode, whose frames have no rate. Write it as h:mm:ss.fff.",
    )
    parts = cells.str.extract(f"^(?:{_CLOCK_TIME}|{_WORDED_TIME})$")
    plain = parts.isna().all(axis=1).to_numpy()
    parts = parts.astype(object).fillna("0").replace(",", ".", regex=True)
    seconds = parts.to_numpy(float) @ np.tile([3600, 60, 1], 2)
    seconds[plain] = table.take(plain).numbers(column)
    return seconds


def cell_actions(cell: str, label_map: Mapping[int, str]) -> list[str]:
    """The actions that a cell names or numbers."""
    names = filter(None, map(action_or_none, cell.replace("|", ";").split(";")))
    # A table with an empty cell among its numbers is often saved with 1.0 for 1.
    plain = (re.sub(r"^(\d+)\.0$", r"\1", name) for name in names)
    return [label_map.get(int(n), n) if n.isdecimal() and len(n) < 10 else n for n in plain]


def _add_rows(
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
