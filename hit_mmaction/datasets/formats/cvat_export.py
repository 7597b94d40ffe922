"""Write one video's actions as "CVAT for video 1.1", to be corrected in CVAT and imported again.

CVAT's server restates every attribute at every keyframe when it opens a job, so an edit to a
mutable checkbox holds only until the next keyframe. A person therefore gets a new track whenever
their actions change, with checkboxes that hold for the whole track. ``PERSON_ID`` joins these.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count, groupby, pairwise
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

import numpy as np

from hit_mmaction.files import atomic_path
from hit_mmaction.structures.actions import NO_TRACK, ActionBoxes

PERSON_ID = "person_id"
DETECTION_TOLERANCE = 0.05  # about as much as a detector's box trembles
_LONGEST_STEP = 1000  # frames between keyframes, which bounds the search for them
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")

_Track = dict[int, tuple[tuple[float, ...], set[int]]]  # by frame: the box and its actions


def write_cvat(
    path: str | Path,
    boxes: ActionBoxes,
    *,
    source: str,
    num_frames: int,
    size: tuple[int, int],
    tolerance: float = 0.0,
) -> None:
    """Write the rows of one video.

    Args:
        path: The XML file.
        boxes: Tubes or tracks in pixels. A negative action is a person who does none.
        source: The video's file name, by which ``hit import`` finds it again.
        num_frames: The video's length.
        size: Its width and height.
        tolerance: How far a side of a box may be from where CVAT interpolates it, as a share of
            the box's width or height. More gives fewer keyframes.
    """
    if len(set(boxes.video.tolist())) > 1:
        raise ValueError("A CVAT task is one video. Take one video's rows.")
    names = [_text(name) for name in boxes.action_names]
    root = Element("annotations")
    task = dict(name=_text(source), size=num_frames, mode="interpolation", start_frame=0)
    task |= dict(stop_frame=num_frames - 1, frame_filter="")
    label = _label(names)
    label["attributes"] = dict(attribute=label["attributes"])
    task |= dict(labels=dict(label=label), original_size=dict(width=size[0], height=size[1]))
    _add(root, dict(version="1.1", meta=dict(task=task, source=_text(source))))
    ids = count()
    for person, track in sorted(_tracks(boxes).items()):
        for actions, part in groupby(sorted(track.items()), lambda item: item[1][1]):
            values = {PERSON_ID: str(person)} | {
                names[a]: "true" for a in sorted(actions) if a >= 0
            }
            element = SubElement(root, "track", id=str(next(ids)), label="person", source="auto")
            element.extend(_boxes({f: xyxy for f, (xyxy, _) in part}, num_frames, tolerance))
            # CVAT takes a track's own attributes from its last box.
            for box in dict.fromkeys([element[0], element[-1]]):
                for name, value in values.items():
                    SubElement(box, "attribute", name=name).text = value
    indent(root)
    with atomic_path(path) as partial:
        ElementTree(root).write(partial, "utf-8", xml_declaration=True)


def cvat_label_spec(action_names: Sequence[str]) -> str:
    """JSON to paste into the "Raw" label editor of a new task.

    CVAT takes no labels from an uploaded file, so the task must have them beforehand.
    """
    return json.dumps([_label([*map(_text, action_names)])], ensure_ascii=False, indent=1)


def _label(action_names: Sequence[str]) -> dict[str, Any]:
    checkbox = dict(mutable=False, input_type="checkbox", default_value="false", values=["false"])
    person = dict(name=PERSON_ID, mutable=False, input_type="text", default_value="", values=[""])
    attributes = [*(dict(name=name, **checkbox) for name in action_names), person]
    return dict(name="person", type="rectangle", attributes=attributes)


def _text(value: str) -> str:
    return _NOT_IN_XML.sub("\ufffd", value)


def _add(parent: Element, children: dict[str, Any]) -> None:
    """Add an element for each key, or one for each item of its list."""
    for tag, value in children.items():
        for item in value if isinstance(value, list) else [value]:
            child = SubElement(parent, tag)
            if isinstance(item, dict):
                _add(child, item)
            else:
                child.text = str(item)


def _tracks(boxes: ActionBoxes) -> dict[int, _Track]:
    """Tracks of one box a frame, which keep their numbers where they can."""
    tubes: dict[tuple, dict[int, tuple[float, ...]]] = defaultdict(dict)
    columns = (boxes.track, boxes.action, boxes.frame, boxes.xyxy)
    for track_id, action, frame, xyxy in zip(*(column.tolist() for column in columns), strict=True):
        alone = track_id == NO_TRACK or frame in tubes.get((track_id, action), ())
        tubes[(frame, *xyxy) if alone else track_id, action][frame] = tuple(xyxy)

    spare_ids = count(int(boxes.track.max(initial=NO_TRACK)) + 1)
    ids: dict[tuple, int] = defaultdict(lambda: next(spare_ids))
    tracks: dict[int, _Track] = defaultdict(dict)
    for (person, action), tube in tubes.items():
        track = tracks[ids[person] if isinstance(person, tuple) else person]
        if any(track[frame][0] != xyxy for frame, xyxy in tube.items() if frame in track):
            track = tracks[next(spare_ids)]
        for frame, xyxy in tube.items():
            track.setdefault(frame, (xyxy, set()))[1].add(action)
    return tracks


def _boxes(
    by_frame: dict[int, tuple[float, ...]], num_frames: int, tolerance: float
) -> Iterator[Element]:
    """A track's keyframes. CVAT draws a track onward until a box is "outside"."""
    frames = np.array([*by_frame])
    for run in np.split(frames, np.flatnonzero(np.diff(frames) > 1) + 1):
        xyxy = np.array([by_frame[frame] for frame in run.tolist()]).round(2)
        keys = [(run[row], xyxy[row], "0") for row in _keyframes(xyxy, tolerance)]
        if run[-1] + 1 < num_frames:
            keys.append((run[-1] + 1, xyxy[-1], "1"))
        for frame, box, outside in keys:
            corners = {
                k: f"{v:.2f}" for k, v in zip(("xtl", "ytl", "xbr", "ybr"), box, strict=True)
            }
            state = dict(frame=str(frame), keyframe="1", outside=outside, occluded="0")
            yield Element("box", state | corners, z_order="0")


def _keyframes(xyxy: np.ndarray, tolerance: float) -> list[int]:
    """Rows of ``[N, 4]`` boxes between which the rest can be interpolated (Douglas and Peucker)."""
    allowed = np.tile(tolerance * abs(xyxy[:, 2:] - xyxy[:, :2]), 2) + 1e-6
    keys = sorted({*range(0, len(xyxy), _LONGEST_STEP), len(xyxy) - 1})
    spans = list(pairwise(keys))
    while spans:
        first, last = spans.pop()
        if last - first > 1:
            line, rows = (
                np.linspace(xyxy[first], xyxy[last], last - first + 1),
                slice(first, last + 1),
            )
            excess = (abs(line - xyxy[rows]) / allowed[rows]).max(1)
            if excess.max() > 1:
                keys.append(worst := first + int(excess.argmax()))
                spans += [(first, worst), (worst, last)]
    return sorted(keys)
