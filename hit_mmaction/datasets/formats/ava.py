"""AVA's label map, its CSV of labels, and its CSV for submissions.

A frame is the keyframe's second, boxes are fractions, and label ``n`` is action ``n - 1``.
"""

import csv
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hit_mmaction.datasets.formats.spreadsheet import Table, create_csv, read_table
from hit_mmaction.errors import InputError
from hit_mmaction.structures.actions import NO_TRACK, ActionBoxes, LabelledVideo, Labels

MAX_LABEL = 10_000
MAX_FRACTION = 2.0  # Boxes may overhang the frame a little; anything larger is in pixels.
_KEYFRAME = ("video", "second")
_BOX = ("x1", "y1", "x2", "y2")
_TOKEN = re.compile(r"""#.*|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|[-\w]+|[}\n]""")

LabelMap = Mapping[int, str] | str | Path | None


class AVARows(NamedTuple):
    """``N`` rows of a CSV. One that marks a keyframe with no one in it has NaN for its box.

    Attributes:
        table: Their cells.
        xyxy: ``[N, 4]`` fractions.
        label: ``[N]`` from 1, or -1 where there is none.
    """

    table: Table
    xyxy: np.ndarray
    label: np.ndarray


def read_label_map(path: str | Path) -> dict[int, str]:
    """Read names by label, from ``item { name: "sit" id: 11 }`` or MMAction2's ``11: sit``."""
    try:
        text = Path(path).read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    names: dict[int, str] = {}
    in_lines = re.match(r"\s*\d+\s*:", text)
    first = 0 if in_lines else 1  # MMAction2 numbers MultiSports' classes from 0.
    for line, label, name in _lines(text) if in_lines else _blocks(text):
        valid = re.fullmatch("[0-9]{1,9}", label) and first <= int(label) <= MAX_LABEL and name
        if not valid or int(label) in names or name in names.values():
            raise InputError(
                f"{path}, line {line}: each block or line needs a name and an id "
                f"from {first} to {MAX_LABEL}, which no other has."
            )
        names[int(label)] = name
    if not names:
        raise InputError(
            f'{path} must hold blocks such as item {{ name: "sit" id: 1 }}, or lines such as 1: sit'
        )
    return names


def _lines(text: str) -> Iterator[tuple[int, str, str]]:
    """The line, id and name of each entry."""
    for line, entry in enumerate(text.splitlines(), 1):
        if entry.strip():
            label, _, name = entry.partition(":")
            yield line, label.strip(), name.strip()


def _blocks(text: str) -> Iterator[tuple[int, str, str]]:
    """The last line, id and name of each block. One that never ends has neither."""
    fields: dict[str, str] = {}
    previous, line = "", 1
    for token in _TOKEN.findall(text):
        if token == "\n":
            line += 1
            continue
        if token == "}":
            yield line, fields.get("id", ""), re.sub(r"\\(.)", r"\1", fields.get("name", "")[1:-1])
            fields = {}
        elif previous in ("id", "label_id") or (previous == "name" and token[0] in "\"'"):
            fields[previous.removeprefix("label_")] = token
        previous = token.lower()
    if fields:
        yield line, "", ""


def read_ava_rows(path: str | Path, last: str = "person") -> AVARows:
    """Read rows of video, second, xyxy, label, and a ``last`` column: "person" or "score"."""
    columns = (*_KEYFRAME, *_BOX, "label", last)
    table = read_table(path, columns, text=("video", "person"), header=False)
    xyxy, label = table.boxes(action="label"), table.integers("label", empty=-1)
    table.refuse(
        abs(xyxy).max(1) > MAX_FRACTION,
        "AVA's boxes run from 0 to 1. Divide by the width and height. `hit import` also takes "
        "pixels, under a header such as video,time,x1,y1,x2,y2,action.",
    )
    table.refuse(
        ~table.is_empty("label") & ((label < 1) | (label > MAX_LABEL)),
        f"labels must run from 1 to {MAX_LABEL}. If they count from 0, add 1 here and in the map.",
    )
    return AVARows(table, xyxy, label)


def read_ava_labels(
    path: str | Path, label_map: LabelMap = None, exclude: str | Path | None = None
) -> Labels:
    """Read labels, whose person ids become tracks.

    Args:
        path: A CSV of video, second, xyxy, label and person id; or only the first two, for a
            keyframe with no one in it.
        label_map: Names by label, or their file. Other labels get the name ``""`` and are not
            scored. Without it, each label's name is its number.
        exclude: A CSV of video and second: keyframes to treat as if nobody had labelled them.
    """
    table, xyxy, label = read_ava_rows(path)
    if exclude is not None:
        excluded = set(_keyframes(read_table(exclude, _KEYFRAME, text=["video"], header=False)))
        kept = np.array([key not in excluded for key in _keyframes(table)], bool)
        table, xyxy, label = table.take(kept), xyxy[kept], label[kept]
    if not len(table):
        raise InputError(f"{path} has no keyframes. Check that it is the right file.")
    seconds: dict[str, list[int]] = {}
    for name, second in dict.fromkeys(_keyframes(table)):
        seconds.setdefault(name, []).append(second)
    videos = {
        name: LabelledVideo(max(frames) + 1, (1, 1), np.sort(frames))
        for name, frames in seconds.items()
    }
    return Labels(_to_boxes(AVARows(table, xyxy, label), label_map), videos)


def read_ava_detections(path: str | Path, label_map: LabelMap = None) -> ActionBoxes:
    """Read a submission: rows of video, second, xyxy, label and score. It has no tracks."""
    return _to_boxes(read_ava_rows(path, "score"), label_map)


def write_ava_detections(path: str | Path, detections: ActionBoxes) -> None:
    """Write a submission. Ids stay as they are, since AVA's tools need those that start with -."""
    rows = zip(
        np.array(detections.video_names, object)[detections.video],
        (f"{second:04d}" for second in detections.frame.tolist()),
        *detections.xyxy.astype(float).round(6).T.tolist(),
        (detections.action + 1).tolist(),
        (f"{score:.9g}" for score in detections.score.tolist()),
        strict=True,
    )
    with create_csv(path) as file:
        csv.writer(file, lineterminator="\n").writerows(rows)


def _seconds(table: Table) -> np.ndarray:
    seconds = table.integers("second")
    table.refuse(seconds < 0, "the second must not be negative.")
    return seconds


def _keyframes(table: Table) -> list[tuple[str, int]]:
    names, video = table.names("video")
    return list(zip(np.array(names, object)[video], _seconds(table).tolist(), strict=True))


def _to_boxes(rows: AVARows, label_map: LabelMap) -> ActionBoxes:
    table, xyxy, label = rows
    video_names, video = table.names("video")
    if not (boxed := ~np.isnan(xyxy[:, 0])).all():
        table, video, xyxy, label = table.take(boxed), video[boxed], xyxy[boxed], label[boxed]
    table.refuse(label < 0, "label is empty. Fill it in, or remove the row.")

    if isinstance(label_map, str | Path):
        label_map = read_label_map(label_map)
    numbers = range(1, max([int(label.max(initial=0)), *(label_map or ())]) + 1)
    scored, count = "score" in table, len(table)
    return ActionBoxes(
        video_names=video_names,
        action_names=tuple(str(n) if label_map is None else label_map.get(n, "") for n in numbers),
        video=video,
        frame=_seconds(table),
        track=np.full(count, NO_TRACK) if scored else table.integers("person", empty=NO_TRACK),
        xyxy=xyxy,
        action=label - 1,
        score=table.numbers("score") if scored else np.ones(count),
    )
