"""Read BORIS's exports of events: tabular, with a row for each start and stop, or aggregated."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from hit_mmaction.datasets.formats.spreadsheet import Table, header_names, rows_above
from hit_mmaction.errors import InputError
from hit_mmaction.labels.options import ImportOptions
from hit_mmaction.labels.readers.label_rows import (
    GROUP_COLUMNS,
    MAX_NUMBER,
    LabelFile,
    MomentUnit,
    SpanRow,
    VideoRows,
    action_or_none,
)
from hit_mmaction.labels.readers.tables import column_seconds
from hit_mmaction.labels.readers.time_table import read_span_table
from hit_mmaction.structures.grouping import group_rows
from hit_mmaction.structures.problems import Place, Severity

# Where a column has two names, BORIS 8's comes first.
_STATUS = ("behavior type", "status")
_MEDIA = ("media file name", "media file path", "media file")
_OBSERVATION, _OFFSET, _AGGREGATED = "observation id", "time offset (s)", ("start (s)", "stop (s)")
_COLUMNS = ("time", "subject", "behavior", _OBSERVATION, *_STATUS, *_MEDIA, *_AGGREGATED)
_NOBODY = "No focal subject"
_FIRST_PLAYER = re.compile(r"player #1:\s*([^|]+)", re.I)


def is_boris(path: Path) -> bool:
    """Whether the file has a header as BORIS writes it."""
    names = header_names(path, _COLUMNS)
    has_times = "time" in names or names >= {*_AGGREGATED}
    return bool(
        has_times and "behavior" in names and names & {*_STATUS} and names & {*_MEDIA, _OBSERVATION}
    )


def read_boris(path: Path, options: ImportOptions) -> LabelFile:
    """Read the observations of an export from BORIS 7 or later."""
    columns, grouping = sorted(header_names(path, _COLUMNS)), (options.group_by or "").lower()
    text = {*columns, *GROUP_COLUMNS, grouping} - {"time", *_AGGREGATED}
    table, file = read_span_table(path, columns, text), LabelFile(str(path))
    # Up to version 7, a tabular export describes its one observation above the table.
    above = [(row[0].lower(), row[1]) for row in rows_above(path, columns) if len(row) > 1]
    if any(name.startswith("modifier") and table.cells[name].notna().any() for name in table.cells):
        file.report("modifiers are not used: each behavior is one action.", Severity.NOTE)
    observations = table.names(_OBSERVATION)[1] if _OBSERVATION in table else np.zeros(len(table))
    for events in map(table.take, group_rows(observations)):
        place = Place(file.name, int(events.cells.index[0]))
        playlist, total = _playlist(events, above, place)
        video = VideoRows(place, playlist[:1], MomentUnit.PLAYER_SECONDS)
        video.playlist, video.playlist_seconds = playlist, total
        # BORIS adds an observation's offset to the player's time.
        offset = _number(_texts(events, _OFFSET)[0] or dict(above).get(_OFFSET, "")) or 0
        video.spans = [
            span._replace(start=span.start - offset, end=span.end - offset)
            for span in _spans(events, file)
        ]
        video.hint = "Is this the video that was observed, and is the time offset right?"
        for column in filter(events.__contains__, (*GROUP_COLUMNS, grouping)):
            video.columns[column] = set(_texts(events, column)) - {"", _NOBODY}
        if len(playlist) > 1:  # They are parts of one recording.
            video.columns.setdefault("group", {playlist[0]})
        file.videos.append(video)
    return file


def _spans(events: Table, file: LabelFile) -> Iterator[SpanRow]:
    is_aggregated = all(name in events for name in _AGGREGATED)
    starts, ends = (
        column_seconds(events, name) for name in (_AGGREGATED if is_aggregated else ("time",) * 2)
    )
    events.refuse(np.maximum(abs(starts), abs(ends)) > MAX_NUMBER, "this time is far too large.")
    modifiers = [_texts(events, name) for name in events.cells if name.startswith("modifier")]
    behaviors, subjects = _texts(events, "behavior"), _texts(events, "subject")
    statuses = [status.upper() for status in _texts(events, *_STATUS)]
    running: dict[tuple[str, ...], SpanRow] = {}
    # A table that was sorted in a spreadsheet pairs as well.
    for row in starts.argsort(kind="stable").tolist():
        line, behavior, status = int(events.cells.index[row]), behaviors[row], statuses[row]
        span = SpanRow(line, starts[row], ends[row], action_or_none(behavior), subjects[row])
        key = (behavior, subjects[row], *(column[row] for column in modifiers))
        if is_aggregated or status == "POINT":
            yield span
        elif status == "STOP" and key in running:
            yield running.pop(key)._replace(end=span.end)
        elif status == "START" and key not in running:
            running[key] = span
        else:
            fault = {"STOP": "stops and has not started", "START": "starts and has not stopped"}
            said = fault.get(status, f"has the status {status!r}, not START, STOP or POINT")
            file.report(f"{behavior!r} {said}. Correct it in BORIS, and export again.", spot=line)
    for span in running.values():
        message = f"{span.action!r} never stops. Use BORIS's Fix unpaired events, and export again."
        file.report(message, spot=span.spot)


def _playlist(
    events: Table, above: list[tuple[str, str]], place: Place
) -> tuple[tuple[str, ...], float | None]:
    """The first player's videos in order, and if that is a guess, their stated seconds."""
    if named := tuple(name for key, name in above if key == "player #1" and name):
        return named, None
    if source := _FIRST_PLAYER.match(_texts(events, "source")[0]):
        return tuple(name.strip() for name in source[1].split(";")), None
    media = np.array(_texts(events, *_MEDIA), object)
    if not (known := ~np.isin(media, ["", "NA", "Not found"])).any():
        raise InputError(
            f"{place}: this observation is live or of pictures, and names no video. Export only "
            "observations of videos."
        )
    times = column_seconds(events, "time" if "time" in events else _AGGREGATED[0])
    named = tuple(dict.fromkeys(media[known][times[known].argsort(kind="stable")]))
    return named, _number(_texts(events, "total length")[0])


def _texts(table: Table, *columns: str) -> list[str]:
    """The cells of the first of these columns that the table has. With none, they are empty."""
    if column := next(filter(table.__contains__, columns), None):
        names, codes = table.names(column, empty="")
        return [names[code] for code in codes.tolist()]
    return [""] * len(table)


def _number(text: str) -> float | None:
    is_number = re.fullmatch(r"-?\d{1,10}([.,]\d*)?", text.strip())
    return float(text.replace(",", ".")) if is_number else None
