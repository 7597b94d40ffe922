"""Bring together what the label files say of one video's times, and of its boxes within them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from hit_mmaction.errors import InputError
from hit_mmaction.labels.checks import and_more
from hit_mmaction.labels.readers.label_rows import WHOLE_VIDEO, SpanRow, VideoRows
from hit_mmaction.structures.actions import NO_ACTION
from hit_mmaction.structures.problems import Place, Problem, Severity

SPAN_COLUMNS = ["first", "stop", "action", "person", "file", "spot"]
_BOX = ["frame", "x1", "y1", "x2", "y2"]
_SAME_LENGTH = 1.0  # seconds, for each video of a playlist


def split_playlist(
    source: VideoRows, seconds: Sequence[float], problems: list[Problem]
) -> Iterator[VideoRows]:
    """A source for each video of a playlist, whose clock runs through all their ``seconds``."""
    stated, edges = source.playlist_seconds, np.cumsum([0, *seconds])
    if stated and abs(stated - edges[-1]) > _SAME_LENGTH * len(seconds):
        message = (
            f"its observation lasts {stated:g} s, and the videos that it names {edges[-1]:.0f} s. "
            "If it has another video with no event, times may be wrong: use the tabular export."
        )
        if len(seconds) > 1:
            raise InputError(message)
        problems.append(Problem(source.place, message, Severity.WARNING))
    # What lies outside them all goes to the first or the last, which refuses it.
    lows, highs = [-np.inf, *edges[1:-1]], [*edges[1:-1], np.inf]
    for name, start, low, high in zip(source.playlist, edges, lows, highs, strict=False):
        spans = [
            span._replace(start=max(span.start, low) - start, end=min(span.end, high) - start)
            for span in source.spans
            if span.start < high and (span.end > low or span.start >= low)
        ]
        nothing = [SpanRow(source.place.spot, *WHOLE_VIDEO)]
        yield replace(source, names=(name,), playlist=(), spans=spans or nothing)


def merge_spans(
    tables: Sequence[pd.DataFrame], name: str, merge: bool, problems: list[Problem]
) -> pd.DataFrame:
    """One video's spans, each said once. Two files that disagree are an error, unless ``merge``."""
    spans = pd.concat(tables, ignore_index=True)
    spans = spans[spans["action"] != NO_ACTION]
    repeated = spans.duplicated(SPAN_COLUMNS[:4])
    if (twice := spans[spans.duplicated(SPAN_COLUMNS[:5])]).size:
        message = (
            f"in {name}, an action and its times are repeated; one is kept.{and_more(len(twice))}"
        )
        place = Place(twice["file"].iloc[0], twice["spot"].iloc[0])
        problems.append(Problem(place, message, Severity.WARNING))
    own = spans[~spans.duplicated(SPAN_COLUMNS[:4], keep=False)].sort_values("first")
    for row, span in enumerate([] if merge or own["file"].nunique() < 2 else own.itertuples()):
        later = own.iloc[row + 1 : own["first"].searchsorted(span.stop)]
        same_times = (later["first"] == span.first) & (later["stop"] == span.stop)
        clash = later[
            (later["file"] != span.file) & (same_times | (later["action"] == span.action))
        ]
        if len(clash):
            other = Place(clash["file"].iloc[0], clash["spot"].iloc[0])
            message = (
                f"it and {other} label the same time of {name}, and disagree. Keep the right "
                "version. If each holds other persons or actions, give --merge."
            )
            problems.append(Problem(Place(span.file, span.spot), message))
            break
    return spans[~repeated]


def reconcile(
    spans: pd.DataFrame, boxes: pd.DataFrame, boxed_frames: np.ndarray
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Give a span's action to the only person who is boxed in it, and boxed actions their spans.

    Args:
        spans: One video's, with ``SPAN_COLUMNS``.
        boxes: Its rows of boxes.
        boxed_frames: The frames that were looked at for boxes.

    Returns:
        The spans and the boxes. Where the boxes say all that the spans do, there are no spans.
    """
    if boxes.empty or spans.empty:
        return spans, boxes
    persons = boxes.drop_duplicates(_BOX)
    alone = persons[~persons["frame"].duplicated(keep=False)]
    timed, given = pd.Series(False, boxes.index), []
    for span in spans.itertuples():
        timed |= (boxes["action"] == span.action) & boxes["frame"].between(
            span.first, span.stop - 1
        )
        given.append(
            alone[alone["frame"].between(span.first, span.stop - 1)].assign(action=span.action)
        )

    more = []
    for (_, action), rows in boxes[~timed & (boxes["action"] >= 0)].groupby(["track", "action"]):
        places = np.unique(boxed_frames.searchsorted(rows["frame"]))
        for run in np.split(places, np.flatnonzero(np.diff(places) > 1) + 1):
            first, last = boxed_frames[run[[0, -1]]]
            more.append((first, last + 1, action, "", *rows[["file", "spot"]].iloc[0]))
    spans = pd.concat([spans, pd.DataFrame(more, columns=SPAN_COLUMNS)]) if more else spans

    boxes = pd.concat([boxes, *given], ignore_index=True).drop_duplicates([*_BOX, "action"])
    boxes = boxes[(boxes["action"] != NO_ACTION) | ~boxes.duplicated(_BOX, keep=False)]
    shown = {action: rows["frame"] for action, rows in boxes.groupby("action")}
    all_boxed = all(
        np.isin(range(span.first, span.stop), shown.get(span.action, ())).all()
        for span in spans.itertuples()
    )
    return spans[:0] if all_boxed else spans, boxes.sort_values(["track", "frame", "action"])
