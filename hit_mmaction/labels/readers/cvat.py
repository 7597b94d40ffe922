"""Read "CVAT for video 1.1": the export of a task, a job or a project."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import count, pairwise
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element

from hit_mmaction.datasets.formats.cvat_export import PERSON_ID
from hit_mmaction.errors import InputError
from hit_mmaction.labels.options import ImportOptions
from hit_mmaction.labels.readers.cvat_xml import Attributes, Shape, Track, read_xml
from hit_mmaction.labels.readers.label_rows import (
    MAX_ROWS,
    Box,
    LabelFile,
    MomentUnit,
    Row,
    VideoRows,
    action_or_none,
    bounded,
    check_limit,
    choose_attributes,
    quoted,
)
from hit_mmaction.structures.problems import Place, Severity

_PERSON_LABELS = {"person", "people", "human", "actor"}


class _Task(NamedTuple):
    video: VideoRows
    frames: range
    offset: int  # what a project's export added to the frame numbers


@dataclass
class _Label:
    """A CVAT label, its attributes, and which of them (if any) hold the actions."""

    name: str
    kinds: dict[str, str]
    options: dict[str, list[str]]
    defaults: dict[str, str]
    chosen: list[str]

    @property
    def is_person(self) -> bool:
        return self.name.casefold() in _PERSON_LABELS

    def actions(self, attributes: Attributes) -> list[str]:
        """The actions of a box with these attributes."""
        if not self.chosen:
            return [] if self.is_person else [self.name]
        found = []
        for name, value in attributes:
            if name in self.chosen and self.kinds[name] == "checkbox":
                found += [name] * (value.lower() == "true")
            elif name in self.chosen and action_or_none(value):
                found.append(value)
        return found

    def declared_actions(self) -> list[str]:
        return self.actions(
            tuple((name, value) for name in self.chosen for value in self.options[name])
        )


def read_cvat(path: Path, options: ImportOptions) -> LabelFile:
    """Read an export, as XML or as its zip."""
    meta, tracks = read_xml(path)
    file = LabelFile(str(path))
    try:
        tasks = _read_tasks(meta, path)
    except ValueError as error:
        raise InputError(f"{path}: its <meta> is unusable ({error}). Export it again.") from error
    file.videos = [task.video for task in tasks.values()]
    _warn_of_other_shapes(tracks, file)
    tracks = [track for track in tracks if track.shapes]
    labels = _read_labels(meta, tracks, options.actions_from, file)
    file.actions = [action for label in labels.values() for action in label.declared_actions()]
    actions_of = cache(lambda label, attributes: labels[label].actions(attributes))

    for track in tracks:
        _carry_attributes(track, labels[track.label].defaults if track.label in labels else {})

    num_rows = 0
    for track, person in zip(tracks, _persons(tracks), strict=True):
        task = tasks.get(None) or tasks.get(track.task_id)
        if task is None:
            file.report(f"the project has no task {track.task_id}.", spot=track.line)
        elif track.label in labels:
            for shape in _visible_shapes(track, task, file):
                for action in actions_of(track.label, shape.attributes) or (None,):
                    frame, xyxy = shape.frame - task.offset, _upright(shape)
                    task.video.rows.append(Row(shape.line, frame, xyxy, action, person))
                    num_rows += 1
                if num_rows > MAX_ROWS:
                    check_limit(Place(file.name, shape.line), num_rows, MAX_ROWS, "boxes")
    for video in file.videos:
        # Shapes drawn frame by frame are exported as tracks of one box, and may be far apart.
        drawn = {(row.track, row.moment) for row in video.rows}
        video.open_coverage = 0 < len(drawn) == len({track_id for track_id, _ in drawn})
    return file


def _read_tasks(meta: Element, path: Path) -> dict[str | None, _Task]:
    """A project's tasks by id, or the only task or job under the key None."""
    for kind in ("task", "job"):
        if (element := meta.find(kind)) is not None:
            # CVAT writes some of a task's fields beside it, not in it.
            element.extend(meta.findall("source") + meta.findall("original_size"))
            return {None: _read_task(element, path, 0)}
    tasks: dict[str | None, _Task] = {}
    offsets: Counter[str | None] = Counter()  # each subset counts its frames from 0
    for element in meta.iterfind("project/tasks/task"):
        subset = element.findtext("subset")
        task = tasks[element.findtext("id", "")] = _read_task(element, path, offsets[subset])
        offsets[subset] += task.frames.start + task.frames.step * len(task.frames)
    if not tasks:
        raise ValueError("it describes no task")
    return tasks


def _read_task(element: Element, path: Path, offset: int) -> _Task:
    def text(name: str) -> str:
        return element.findtext(name, "").strip()

    def number(value: str) -> int:
        return int(bounded(int(value)))

    step = number(text("frame_filter").removeprefix("step=") or "1")
    start = number(text("start_frame") or "0")
    size = number(text("size"))
    if step < 1 or start < 0 or size < 0:
        raise ValueError("its frames do not count upward")
    frames = range(start, start + size * step, step)
    names = [text("source"), text("name")]
    if not text("source") and element.tag == "job":
        names += [path.stem, path.absolute().parent.name]
    video = VideoRows(
        Place(str(path)),
        tuple(filter(None, names)) or (path.stem,),
        MomentUnit.FRAMES,
        unnamed=not text("source"),
        frames=frames,
        on_stills=text("mode") == "annotation",
        hint="Is this the video that was uploaded to CVAT?",
    )
    if element.tag == "task":  # A job is a part of its task.
        video.length = start + (size - 1) * step + 1
        if text("stop_frame"):
            video.length = max(video.length, number(text("stop_frame")) + 1)
    if text("original_size/width"):
        video.size = (number(text("original_size/width")), number(text("original_size/height")))
    return _Task(video, frames, offset)


def _warn_of_other_shapes(tracks: list[Track], file: LabelFile) -> None:
    if others := [track for track in tracks if track.other_shape]:
        kinds = quoted(sorted({track.other_shape for track in others}))
        message = f"{len(others)} tracks are not boxes ({kinds}), and are left out."
        file.report(message, Severity.WARNING, others[0].line)
    if turned := [shape for track in tracks for shape in track.shapes if shape.rotation % 180]:
        message = f"{len(turned)} boxes are rotated, and each is read as the upright box around it."
        file.report(message, Severity.NOTE, turned[0].line)


def _read_labels(
    meta: Element, tracks: list[Track], actions_from: Collection[str], file: LabelFile
) -> dict[str, _Label]:
    """The labels whose boxes are people, in the order in which they are declared."""
    used: dict[str, set[Attributes]] = defaultdict(set)
    for track in tracks:
        used[track.label].update(shape.attributes for shape in track.shapes)
    declared = {e.findtext("name", "").strip(): e for e in meta.iterfind("*/labels/label")}
    labels = {
        name: _read_label(name, declared.get(name), used[name])
        for name in dict.fromkeys([*declared, *used])
        if name in used or name.casefold() in _PERSON_LABELS
    }
    for label in labels.values():
        label.chosen = choose_attributes(
            label.kinds, actions_from, Place(file.name), guess=label.is_person
        )
    chosen = dict.fromkeys(name for label in labels.values() for name in label.chosen)
    if tracks and actions_from and not chosen and "label" not in actions_from:
        raise InputError(f"{file.name}: no box has the attribute {quoted(actions_from)}.")
    if chosen:
        file.report(f"actions are read from the attributes {quoted(chosen)}.", Severity.NOTE)
    elif tracks:
        file.report("actions are read from the tracks' labels.", Severity.NOTE)
    if unused := {name for label in labels.values() for name in label.kinds} - {*chosen, PERSON_ID}:
        file.report(f"the attributes {quoted(sorted(unused))} are not used.", Severity.NOTE)
    objects = [name for name, label in labels.items() if not (label.chosen or label.is_person)]
    if chosen and objects and "label" not in actions_from:
        file.report(
            f"boxes labelled {quoted(objects)} are taken for objects, and are left out. "
            "If these are actions, add `label` to --actions-from.",
            Severity.WARNING,
        )
        return {name: label for name, label in labels.items() if name not in objects}
    return labels


def _read_label(name: str, declared: Element | None, used: set[Attributes]) -> _Label:
    label = _Label(name, {}, {}, {}, [])
    for attribute in [] if declared is None else declared.iterfind("attributes/attribute"):
        key, kind = attribute.findtext("name", "").strip(), attribute.findtext("input_type", "")
        label.kinds[key] = "choice" if kind.strip() in ("select", "radio") else kind.strip()
        values = "true" if label.kinds[key] == "checkbox" else attribute.findtext("values", "")
        label.options[key] = [value.strip() for value in values.splitlines()]
        if default := attribute.findtext("default_value", "").strip():
            label.defaults[key] = default
    # Files that scripts write often leave their attributes undeclared.
    for key, value in sorted({pair for attributes in used for pair in attributes}):
        label.kinds.setdefault(key, "checkbox" if value.lower() in ("true", "false") else "text")
        label.options.setdefault(key, [])
    return label


def _carry_attributes(track: Track, defaults: dict[str, str]) -> None:
    """Put the boxes in order. As in CVAT, a value holds until a later box sets another."""
    track.shapes.sort()
    values, stated, whole = dict(defaults), None, tuple(defaults.items())
    for index, shape in enumerate(track.shapes):
        if shape.attributes != stated:
            values.update(stated := shape.attributes)
            whole = stated if len(stated) == len(values) else tuple(values.items())
        if whole is not shape.attributes:
            track.shapes[index] = shape._replace(attributes=whole)


def _persons(tracks: list[Track]) -> list[str]:
    """Whose each track is. Tracks with one ``PERSON_ID`` are parts of one person's."""
    named = [dict(track.shapes[0].attributes).get(PERSON_ID, "") for track in tracks]
    if not any(named):
        return [track.id for track in tracks]
    spare = count(max((int(n) for n in named if n.isdecimal() and len(n) < 9), default=-1) + 1)
    return [name or str(next(spare)) for name in named]


def _upright(shape: Shape) -> Box:
    """The box around one that is rotated about its centre."""
    if not shape.rotation % 180:
        return shape.xyxy
    x1, y1, x2, y2 = shape.xyxy
    cos, sin = (abs(ratio(math.radians(shape.rotation))) for ratio in (math.cos, math.sin))
    x, y, width, height = (x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1
    across, down = (width * cos + height * sin) / 2, (width * sin + height * cos) / 2
    return x - across, y - down, x + across, y + down


def _visible_shapes(track: Track, task: _Task, file: LabelFile) -> Iterator[Shape]:
    """A track's boxes. Gaps with no ``outside`` box are filled in, as CVAT shows them."""
    shapes = track.shapes
    step = task.frames.step
    strays = [s for s in shapes if not s.outside and s.frame - task.offset not in task.frames]
    if strays:
        file.report(
            f"frame {strays[0].frame - task.offset} is not one of its task's, which go from "
            f"{task.frames.start} to {task.frames.stop - step} by {step}. Export it again.",
            spot=strays[0].line,
        )
        return
    yield from (shape for shape in shapes if not shape.outside)
    gaps = [
        (before, after, frames)
        for before, after in pairwise(shapes)
        if not before.outside
        and (
            frames := range(
                before.frame + step, min(after.frame, task.frames.stop + task.offset), step
            )
        )
    ]
    if num_missing := sum(len(frames) for *_, frames in gaps):
        check_limit(Place(file.name, track.line), num_missing, MAX_ROWS, "boxes")
        file.report("boxes that tracks skip are interpolated, as in CVAT.", Severity.NOTE)
    for before, after, frames in gaps:
        for frame in frames:
            share = (frame - before.frame) / (after.frame - before.frame)
            ends = zip(before.xyxy, after.xyxy, strict=True)
            x1, y1, x2, y2 = (start + share * (end - start) for start, end in ends)
            yield before._replace(frame=frame, xyxy=(x1, y1, x2, y2))
