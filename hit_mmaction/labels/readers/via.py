"""Read a VIA 3 project: boxes on a video's frames, or on images named ``<video>_<frame>.jpg``."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Annotated

import msgspec

from hit_mmaction.errors import InputError
from hit_mmaction.labels.options import ImportOptions
from hit_mmaction.labels.readers.label_rows import (
    MAX_NUMBER,
    LabelFile,
    MomentUnit,
    Row,
    VideoRows,
    action_or_none,
    choose_attributes,
    json_keys,
    quoted,
)
from hit_mmaction.structures.problems import Place, Severity

_RECTANGLE = 2
_KINDS = {2: "checkbox", 3: "choice", 4: "choice"}
_FRAME_IMAGE = re.compile(r"(.+?)(?:[_/-]|/img_)(\d{1,9})\.(?:jpe?g|png|bmp|webp)", re.I)

_Number = Annotated[float, msgspec.Meta(ge=-MAX_NUMBER, le=MAX_NUMBER)]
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
    z: list[_Number] = []
    xy: list[_Number] = []
    av: dict[str, _Id | None] = {}

    @property
    def is_box(self) -> bool:
        return len(self.xy) == 5 and self.xy[0] == _RECTANGLE and len(self.z) < 2


class _Project(msgspec.Struct):
    metadata: dict[str, _Entry]
    attribute: dict[str, _Attribute]
    file: dict[str, _File]
    view: dict[str, _View]


def is_via(path: Path) -> bool:
    """Whether the file is JSON with the parts of a VIA 3 project."""
    return json_keys(path) >= {"metadata", "attribute"}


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
    attributes = _action_attributes(project, options.actions_from, file)
    videos: dict[tuple[str, MomentUnit], VideoRows] = {}
    others, labelled = [], set()
    for key, entry in project.metadata.items():
        if not entry.is_box and (entry.xy or entry.z):
            others.append(key)
            continue
        try:
            name = project.file[str(project.view[str(entry.vid)].fid_list[0])].fname
            actions = _actions(entry, attributes)
        except KeyError as error:
            file.report(f"it refers to {error}, which the project does not define.", spot=key)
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
    file.videos = list(videos.values())
    spans = any(len(project.metadata[key].z) > 1 and project.metadata[key].av for key in others)
    if spans and not any(row.action for video in file.videos for row in video.rows):
        raise InputError(
            f"{path} has its actions on VIA's time segments, which cannot be imported. "
            "Give each box its action."
        )
    _report_reading(file, others, {item.fname for item in project.file.values()} - labelled)
    if any(video.clock is MomentUnit.FRAMES for video in file.videos):
        file.report(f"images are counted from {first_frame} (--first-frame).", Severity.NOTE)
    return file


def _report_reading(file: LabelFile, others: list[str], unlabelled: set[str]) -> None:
    if others:
        message = f"{len(others)} entries are time spans or shapes other than boxes"
        file.report(f"{message}, and are left out.", Severity.WARNING, others[0])
    if unlabelled:
        message = f"nothing is labelled in {quoted(sorted(unlabelled), 3)}, which are not used."
        file.report(message, Severity.NOTE)


def _action_attributes(
    project: _Project, actions_from: Collection[str], file: LabelFile
) -> dict[str, _Attribute]:
    used = {key for entry in project.metadata.values() if entry.is_box for key in entry.av}
    on_boxes = {key: attribute for key, attribute in project.attribute.items() if key in used}
    kinds = {item.aname: _KINDS.get(item.type, "text") for item in on_boxes.values()}
    chosen = choose_attributes(kinds, actions_from, Place(file.name))
    if kinds and not chosen:
        raise InputError(
            f"{file.name}: its boxes have the attributes {quoted(kinds)}. "
            "Say with --actions-from which of them hold the actions."
        )
    if chosen:
        file.report(f"actions are read from the attributes {quoted(chosen)}.", Severity.NOTE)
    if unused := set(kinds) - set(chosen):
        file.report(f"the attributes {quoted(sorted(unused))} are not used.", Severity.NOTE)
    attributes = {key: item for key, item in on_boxes.items() if item.aname in chosen}
    options = (str(option) for item in attributes.values() for option in item.options.values())
    file.actions = list(filter(None, map(action_or_none, options)))
    return attributes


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
