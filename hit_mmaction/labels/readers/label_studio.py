"""Read Label Studio's JSON and JSON-MIN exports of videos: timeline labels, and tracks of boxes.

Its frames count from 1, at the labelling interface's ``frameRate`` and not at the video's own.
"""

import math
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import parse_qs, unquote, urlsplit

import msgspec
import numpy as np

from hit_mmaction.errors import InputError
from hit_mmaction.labels.options import ImportOptions
from hit_mmaction.labels.readers.label_rows import (
    MAX_ROWS,
    WHOLE_VIDEO,
    JsonNumber,
    LabelFile,
    MomentUnit,
    Row,
    SpanRow,
    VideoRows,
    action_or_none,
    check_limit,
    checked_rate,
    json_keys,
    quoted,
)
from hit_mmaction.structures.problems import Place, Severity
from hit_mmaction.video.finding import VIDEO_SUFFIXES

_DEFAULT_RATE = 24.0
_LAYOUTS = ({"data", "annotations"}, {"annotation", "task"}, {"result", "task"}, {"annotation_id"})
_FRAME_RATE = re.compile(r"""\sframerate\s*=\s*["']([^"']*)""", re.I)
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")
_PERSON_LABELS = {"person", "people", "human"}

_Frame = Annotated[int, msgspec.Meta(ge=0, le=10**9)]


class _Range(msgspec.Struct):
    start: _Frame | None = None
    end: _Frame | None = None


class _Keyframe(msgspec.Struct):
    frame: _Frame
    x: JsonNumber
    y: JsonNumber
    width: JsonNumber
    height: JsonNumber
    rotation: JsonNumber = 0
    enabled: bool = True
    time: JsonNumber | None = None


class _Value(msgspec.Struct):
    ranges: list[_Range] = []
    sequence: list[_Keyframe] = []
    start: JsonNumber | None = None  # seconds, on the sound's timeline
    end: JsonNumber | None = None
    timelinelabels: list[str] = []
    labels: list[str] = []
    choices: list[str] = []
    length: _Frame | None = msgspec.field(name="framesCount", default=None)


class _Result(msgspec.Struct):
    value: _Value = msgspec.field(default_factory=_Value)
    id: str | int | None = None
    type: str = ""


class _Annotation(msgspec.Struct):
    result: list[_Result] = []
    was_cancelled: bool = False
    ground_truth: bool = False
    updated_at: str | None = None


class _Task(msgspec.Struct):
    data: dict[str, Any]
    annotations: list[_Annotation]
    id: str | int | None = None
    label_config: str | None = None


def is_label_studio(path: Path) -> bool:
    """Whether the file is JSON with Label Studio's tasks or annotations."""
    return any(keys <= json_keys(path) for keys in _LAYOUTS)


def read_label_studio(path: Path, options: ImportOptions) -> LabelFile:
    """Read one annotation of each task."""
    try:
        content = msgspec.json.decode(path.read_text("utf-8-sig"))
        items = map(_as_task, content if isinstance(content, list) else [content])
        tasks = msgspec.convert([*items], list[_Task], strict=False)
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise InputError(
            f"{path} is not a whole Label Studio export of videos ({error}). Export it as JSON."
        ) from error
    file, by_video = LabelFile(str(path)), dict[tuple[str, ...], _Task]()
    for number, task in enumerate(tasks, 1):
        task.id = f"task {task.id or number}"
        if not (names := _video_names(task.data)):
            file.report("its data names no video file. Export a project of videos.", spot=task.id)
        elif (first := by_video.setdefault(names, task)) is not task:
            first.annotations += task.annotations  # JSON-MIN has an item for each annotation.
    boxes_left = MAX_ROWS
    for names, task in by_video.items():
        place = Place(file.name, str(task.id))
        if not (done := [each for each in task.annotations if not each.was_cancelled]):
            continue
        if len(done) > 1:
            message = (
                "of a task's several annotations, only the ground truth or the latest is used."
            )
            file.report(message, Severity.WARNING, place.spot)
        results = max(done[::-1], key=lambda a: (a.ground_truth, a.updated_at or "")).result
        boxes_left -= sum(len(run) for each in results for _, _, run in _lifespans(each.value))
        check_limit(place, MAX_ROWS - boxes_left, MAX_ROWS, "boxes")
        file.videos += _sources(place, names, _regions(results, file, place), task)
    if not file.videos and not file.problems:
        raise InputError(f"{path} has no finished annotation. Submit some, and export again.")
    return file


def _as_task(item: dict[str, Any]) -> dict[str, Any]:
    """From the layout of a JSON export, a webhook, a cloud storage or JSON-MIN."""
    if "annotations" in item:
        return item
    if "annotation" in item and "task" in item:
        config = (item.get("project") or {}).get("label_config")
        return {**item["task"], "annotations": [item["annotation"]], "label_config": config}
    if "result" in item:
        return {**item["task"], "annotations": [item]}
    values = (value for values in item.values() if isinstance(values, list) for value in values)
    result = [{"value": value} for value in values if isinstance(value, dict)]
    annotations = [{"result": result, "updated_at": item.get("updated_at")}]
    return {
        "id": item.get("id"),
        "data": item,
        "annotations": annotations * ("annotation_id" in item),
    }


def _video_names(data: dict[str, Any]) -> tuple[str, ...]:
    """What a task's video may be called here. An upload gets a prefix, and loses its spaces."""
    for address in (data.get("video"), *data.values()):
        if isinstance(address, str):
            parts = urlsplit(address.replace("[", "%5B").replace("]", "%5D"))
            name = parse_qs(parts.query).get("d", [unquote(parts.path)])[0]
            if name.lower().endswith(VIDEO_SUFFIXES):
                bare = _UPLOAD_PREFIX.sub("", name.rpartition("/")[2])
                return tuple(dict.fromkeys([name, bare, bare.replace("_", " ")]))
    return ()


def _regions(results: list[_Result], file: LabelFile, place: Place) -> list[_Value]:
    """The results that have a time. Those with one id are one region, and add to its labels."""
    regions: dict[object, _Value] = {}
    for number, result in enumerate(results):
        value = result.value
        if result.id in regions:
            first = regions[result.id]
            first.labels, first.choices = (
                first.labels or value.labels,
                first.choices + value.choices,
            )
        elif value.ranges or value.sequence or None not in (value.start, value.end):
            regions[result.id or (number,)] = value
        else:
            message = (
                f"results with no time are left out, such as one of type {quoted([result.type])}."
            )
            file.report(message, Severity.WARNING, place.spot)
    return list(regions.values())


def _sources(
    place: Place, names: tuple[str, ...], regions: list[_Value], task: _Task
) -> Iterator[VideoRows]:
    rate, length = _rate(task, regions, place), max((r.length or 0 for r in regions), default=0)
    boxes, timeline = (
        VideoRows(
            place,
            names,
            MomentUnit.FRAMES,
            rate=rate,
            player_rate=rate or _DEFAULT_RATE,
            hint="Give the frameRate of the project's <Video> tag with --labels-fps.",
        )
        for _ in range(2)
    )
    boxes.in_fractions, boxes.length, boxes.open_coverage = True, length or None, not length
    boxes.frames = range(length) if length else None
    sound = VideoRows(place, names, MomentUnit.PLAYER_SECONDS)
    for number, region in enumerate(regions):
        labels = region.choices or region.timelinelabels or region.labels
        named = [action_or_none(name) for name in labels if name.casefold() not in _PERSON_LABELS]
        for action in dict.fromkeys(filter(None, named) if any(named) else [None]):
            boxes.rows += _track(region, Row(place.spot, 0, None, action, str(number)))
            for first, last in ((each.start, each.end) for each in region.ranges):
                if first is not None or last is not None:
                    ends = (
                        (last if first is None else first) or 1,
                        math.inf if last is None else last,
                    )
                    start, end = sorted(max(frame - 1, 0) for frame in ends)
                    timeline.spans.append(SpanRow(place.spot, start, end, action))
            if region.start is not None and region.end is not None:
                sound.spans.append(SpanRow(place.spot, region.start, region.end, action))
    yield from (source for source in (boxes, timeline, sound) if source.rows or source.spans)
    if not any(annotation.result for annotation in task.annotations):
        yield VideoRows(place, names, MomentUnit.FRAMES, spans=[SpanRow(place.spot, *WHOLE_VIDEO)])


def _rate(task: _Task, regions: list[_Value], place: Place) -> float | None:
    """The interface's frame rate, where a keyframe's time, its config or the task's data tells."""
    keyframes = [key for region in regions for key in region.sequence if key.time and key.frame]
    if last := max(keyframes, key=lambda key: key.frame, default=None):
        return checked_rate(round(last.frame / (last.time or 1), 4), place)
    data = {f"${name}".casefold(): value for name, value in task.data.items()}
    said = data.get("$fps") or data.get("$framerate")
    if task.label_config:
        setting = _FRAME_RATE.search(task.label_config)
        said = data.get(setting[1].casefold(), setting[1]) if setting else _DEFAULT_RATE
    if not re.fullmatch(r"\d{1,9}(\.\d*)?", str(said)):
        return _DEFAULT_RATE if task.label_config else None
    rate = float(str(said)) or _DEFAULT_RATE
    return checked_rate(max(rate, 1 / rate), place)  # Below 1, it takes it for a frame's seconds.


def _lifespans(region: _Value) -> Iterator[tuple[_Keyframe, _Keyframe, range]]:
    """Each keyframe, the next, and the frames from 1 in which its box moves towards that one's."""
    keyframes = sorted(region.sequence, key=lambda key: key.frame)
    for key, following in pairwise([*keyframes, *keyframes[-1:]]):
        stop = following.frame if following is not key else max(region.length or 0, key.frame) + 1
        yield key, following, range(max(key.frame, 1), stop if key.enabled else key.frame + 1)


def _track(region: _Value, row: Row) -> Iterator[Row]:
    for key, following, frames in _lifespans(region):
        start, end = (
            np.array([each.x, each.y, each.x + each.width, each.y + each.height]) / 100
            for each in (key, following)
        )
        turn = (following.rotation - key.rotation + 180) % 360 - 180
        for frame in frames:
            share = (frame - key.frame) / max(following.frame - key.frame, 1)
            box = tuple((start + share * (end - start)).tolist())
            yield row._replace(moment=frame - 1, xyxy=box, turn=key.rotation + share * turn)
