"""Read VIA 3: time segments, and boxes on a video or on images named ``<video>_<frame>.jpg``."""

import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Annotated

import msgspec

from hit_mmaction.datasets.formats.spreadsheet import header_names
from hit_mmaction.errors import InputError
from hit_mmaction.labels.options import ImportOptions
from hit_mmaction.labels.readers.label_rows import (
    JsonNumber,
    LabelFile,
    MomentUnit,
    Row,
    SpanRow,
    VideoRows,
    action_or_none,
    choose_attributes,
    json_keys,
    quoted,
)
from hit_mmaction.labels.readers.tables import cell_actions, find_label_map
from hit_mmaction.labels.readers.time_table import read_span_table
from hit_mmaction.structures.problems import Place, Severity

_RECTANGLE = 2
_SEGMENT_COLUMNS = ["file_list", "temporal_segment_start", "temporal_segment_end", "metadata"]
_UNNAMED_SEGMENTS = ("default", "_default")  # what VIA calls a timeline until it is renamed
_KINDS = {2: "checkbox", 3: "choice", 4: "choice"}
_FRAME_IMAGE = re.compile(r"(.+?)(?:[_/-]|/img_)(\d{1,9})\.(?:jpe?g|png|bmp|webp)", re.I)

_Id = str | int  # VIA writes its ids now as strings and now as numbers


class _Attribute(msgspec.Struct):
    aname: str
    type: int
    options: dict[str, _Id] = {}


class _File(msgspec.Struct):
    fname: Annotated[str, msgspec.Meta(max_length=4096)]


class _View(msgspec.Struct):
    fid_list: Annotated[list[_Id], msgspec.Meta(min_length=1)]


class _Entry(msgspec.Struct):
    vid: _Id
    z: list[JsonNumber] = []
    xy: list[JsonNumber] = []
    av: dict[str, _Id | None] = {}

    @property
    def is_box(self) -> bool:
        return len(self.xy) == 5 and self.xy[0] == _RECTANGLE and len(self.z) < 3

    @property
    def is_segment(self) -> bool:
        return len(self.z) == 2 and not self.xy


class _Project(msgspec.Struct):
    metadata: dict[str, _Entry]
    attribute: dict[str, _Attribute]
    file: dict[str, _File]
    view: dict[str, _View]


def is_via(path: Path) -> bool:
    """Whether the file is JSON with the parts of a VIA 3 project."""
    return json_keys(path) >= {"metadata", "attribute"}


def is_via_segments(path: Path) -> bool:
    """Whether the file has the header of VIA's "Only Temporal Segments as CSV"."""
    return len(header_names(path, _SEGMENT_COLUMNS)) == len(_SEGMENT_COLUMNS)


def read_via_segments(path: Path, options: ImportOptions) -> LabelFile:
    """Read that export. It has an option's number in place of its name."""
    files, start, end, attributes = _SEGMENT_COLUMNS
    table = read_span_table(path, _SEGMENT_COLUMNS, {files, attributes})
    table = table.take((table.cells[end] != "undefined").to_numpy())  # boxes, which have one time
    file, label_map = LabelFile(str(path)), find_label_map(path, options)
    entries = []
    for line, names, values in table.cells[[files, attributes]].astype(str).itertuples():
        try:
            name, *_ = msgspec.json.decode(names, type=list[str])
            entries.append((line, name, msgspec.json.decode(values, type=dict[str, _Id])))
        except ValueError as error:
            raise InputError(
                f"{path}, line {line} is not as VIA writes it. Export again."
            ) from error
    if not entries:
        raise InputError(f"{path} has no time segments. For boxes, save the project instead.")
    kinds = {key: "choice" for _, _, values in entries for key in values}
    chosen, videos = _chosen(kinds, options.actions_from, file, "segments"), dict[str, VideoRows]()
    for (line, name, values), *times in zip(
        entries, *map(table.numbers, (start, end)), strict=True
    ):
        cell = "|".join(str(values.get(key, "")) for key in chosen)
        _add_segment(videos, Place(file.name, line), name, times, cell_actions(cell, label_map))
    file.videos = list(videos.values())
    return file


def read_via(path: Path, options: ImportOptions) -> LabelFile:
    """Read a saved project."""
    try:
        project = msgspec.json.decode(path.read_text("utf-8-sig"), type=_Project, strict=False)
    except ValueError as error:
        raise InputError(
            f"{path} is not a whole VIA 3 project ({error}). Save it again."
        ) from error
    images = [*filter(None, (_FRAME_IMAGE.fullmatch(item.fname) for item in project.file.values()))]
    first_frame = options.first_frame
    if first_frame is None:
        # FFmpeg counts from 1, and at a low rate one still is a long time.
        cut = options.labels_fps not in (None, "video")
        first_frame = int(cut and all(int(image[2]) for image in images))
    file = LabelFile(str(path))
    attributes, by_segment = _action_attributes(project, options.actions_from, file)
    segments: dict[str, VideoRows] = {}
    videos: dict[tuple[str, MomentUnit], VideoRows] = {}
    others, labelled = [], set()
    for key, entry in project.metadata.items():
        if not (entry.is_box or (entry.is_segment and by_segment)) and (entry.xy or entry.z):
            others.append(key)
            continue
        try:
            name = project.file[str(project.view[str(entry.vid)].fid_list[0])].fname
            actions = _actions(entry, attributes)
        except KeyError as error:
            file.report(f"it refers to {error}, which the project does not define.", spot=key)
            continue
        if len(entry.z) == 2:
            labelled.add(name)
            _add_segment(segments, Place(file.name, key), name, entry.z, actions)
            if not entry.is_box:
                continue
        if entry.z:
            video, clock, moment = name, MomentUnit.PLAYER_SECONDS, entry.z[0]
        elif image := _FRAME_IMAGE.fullmatch(name):
            video, clock, moment = image[1], MomentUnit.FRAMES, int(image[2]) - first_frame
        else:
            if entry.is_box:
                file.report(f"name {name!r} <video>_<frame>.jpg, so that it has a time.", spot=key)
            continue
        labelled.add(name)
        if (video, clock) not in videos:
            videos[video, clock] = VideoRows(
                Place(file.name, key),
                (video,),
                clock,
                as_displayed=bool(entry.z),
                on_stills=not entry.z,
            )
        rows = videos[video, clock].rows
        if entry.is_box:
            _, x, y, width, height = entry.xy
            xyxy = (x, y, x + width, y + height)
            rows += [Row(key, moment, xyxy, action) for action in actions or [None]]
        else:
            rows.append(Row(key, moment))
    for image in images:
        if stills := videos.get((image[1], MomentUnit.FRAMES)):
            stills.images[int(image[2]) - first_frame] = image[0].rpartition("/")[2]
            stills.hint = "Check --first-frame and --labels-fps."
    file.videos = [*videos.values(), *segments.values()]
    _report_reading(file, others, {item.fname for item in project.file.values()} - labelled)
    if any(video.clock is MomentUnit.FRAMES for video in file.videos):
        file.report(f"images are counted from {first_frame} (--first-frame).", Severity.NOTE)
    return file


def _add_segment(
    videos: dict[str, VideoRows],
    place: Place,
    name: str,
    times: Sequence[float],
    actions: Sequence[str | None],
) -> None:
    video = videos.setdefault(name, VideoRows(place, (name,), MomentUnit.PLAYER_SECONDS))
    named = [action for action in actions if (action or "").casefold() not in _UNNAMED_SEGMENTS]
    video.spans += [SpanRow(place.spot, min(times), max(times), each) for each in named or [None]]


def _report_reading(file: LabelFile, others: list[str], unlabelled: set[str]) -> None:
    if others:
        message = f"{len(others)} entries are time spans or shapes other than boxes"
        remedy = "To use time spans beside boxes with actions, name both in --actions-from."
        file.report(f"{message}, and are left out. {remedy}", Severity.WARNING, others[0])
    if unlabelled:
        message = f"nothing is labelled in {quoted(sorted(unlabelled), 3)}, which are not used."
        file.report(message, Severity.NOTE)


def _action_attributes(
    project: _Project, actions_from: Collection[str], file: LabelFile
) -> tuple[dict[str, _Attribute], bool]:
    """Those that hold actions, and whether segments do: if no box does, or the user says so."""

    def kinds_on(entries: Iterable[_Entry]) -> dict[str, str]:
        used = {
            key for entry in entries for key, value in entry.av.items() if value not in (None, "")
        }
        items = (item for key, item in project.attribute.items() if key in used)
        return {item.aname: _KINDS.get(item.type, "text") for item in items}

    on_boxes = kinds_on(entry for entry in project.metadata.values() if entry.is_box)
    on_segments = kinds_on(entry for entry in project.metadata.values() if entry.is_segment)
    boxes_act = bool(choose_attributes(on_boxes, actions_from, Place(file.name)))
    by_segment = bool(on_segments) and (not boxes_act or bool(on_segments.keys() & actions_from))
    if by_segment:
        kinds = on_segments | (on_boxes if boxes_act else {})
        # A timeline's name is free text.
        kinds = {name: "choice" if kind == "text" else kind for name, kind in kinds.items()}
        chosen = _chosen(kinds, actions_from, file, "segments")
    else:
        chosen = _chosen(on_boxes, actions_from, file, "boxes")
    attributes = {key: item for key, item in project.attribute.items() if item.aname in chosen}
    options = (str(option) for item in attributes.values() for option in item.options.values())
    file.actions = list(filter(None, map(action_or_none, options)))
    return attributes, by_segment


def _chosen(
    kinds: dict[str, str], actions_from: Collection[str], file: LabelFile, holders: str
) -> list[str]:
    chosen = choose_attributes(kinds, actions_from, Place(file.name))
    if kinds and not chosen:
        raise InputError(
            f"{file.name}: its {holders} have the attributes {quoted(kinds)}. "
            "Say with --actions-from which of them hold the actions."
        )
    if chosen:
        file.report(f"actions are read from the attributes {quoted(chosen)}.", Severity.NOTE)
    if unused := set(kinds) - set(chosen):
        file.report(f"the attributes {quoted(sorted(unused))} are not used.", Severity.NOTE)
    return chosen


def _actions(entry: _Entry, attributes: dict[str, _Attribute]) -> list[str | None]:
    names = []
    for key, value in entry.av.items():
        if value is None or key not in attributes:
            continue
        if attributes[key].type in _KINDS:
            parts = filter(None, str(value).split(","))
            names += [str(attributes[key].options[part.strip()]) for part in parts]
        else:
            names.append(str(value))
    return list(filter(None, map(action_or_none, names)))
