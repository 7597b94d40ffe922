"""Write one video's actions as "CVAT for video 1.1", to be corrected in CVAT and imported again.

Each person is a track labelled "person", with a checkbox for each action.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path
from xml.sax.saxutils import escape

from hit_mmaction.files import atomic_path
from hit_mmaction.structures.actions import NO_TRACK, ActionBoxes

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_ESCAPES = {'"': "&quot;", "\n": "&#10;", "\r": "&#13;", "\t": "&#9;"}

_Track = dict[int, tuple[tuple[float, ...], set[int]]]  # by frame: the box and its actions


def write_cvat(
    path: str | Path, boxes: ActionBoxes, *, source: str, num_frames: int, size: tuple[int, int]
) -> None:
    """Write the rows of one video.

    Args:
        path: The XML file.
        boxes: Tubes or tracks in pixels. A negative action is a person who does none.
        source: The video's file name, by which ``hit import`` finds it again.
        num_frames: The video's length.
        size: Its width and height.
    """
    if len(set(boxes.video.tolist())) > 1:
        raise ValueError("A CVAT task is one video. Take one video's rows.")
    names = [_text(name) for name in boxes.action_names]
    with atomic_path(path) as partial, partial.open("w", encoding="utf-8") as file:
        file.write(_head(_text(source), names, num_frames, size))
        for track_id, track in sorted(_tracks(boxes).items()):
            file.writelines(_track_lines(track_id, track, names, num_frames))
        file.write("</annotations>\n")


def cvat_label_spec(action_names: Sequence[str]) -> str:
    """JSON to paste into the "Raw" label editor of a new task.

    CVAT takes no labels from an uploaded file, so the task must have them beforehand.
    """
    checkbox = dict(mutable=True, input_type="checkbox", default_value="false", values=["false"])
    attributes = [dict(name=name, **checkbox) for name in action_names]
    label = dict(name="person", type="rectangle", attributes=attributes)
    return json.dumps([label], ensure_ascii=False, indent=1)


def _text(value: str) -> str:
    return escape(_NOT_IN_XML.sub("\ufffd", value), _ESCAPES)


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


def _track_lines(track_id: int, track: _Track, names: list[str], num_frames: int) -> Iterator[str]:
    # CVAT carries a checkbox forward until it is set again, and starts from "false".
    used = sorted({action for _, actions in track.values() for action in actions if action >= 0})
    yield f'  <track id="{track_id}" label="person" source="auto">\n'
    for frame, ((x1, y1, x2, y2), actions) in sorted(track.items()):
        checkboxes = "".join(
            f'<attribute name="{names[action]}">{str(action in actions).lower()}</attribute>'
            for action in used
        )
        # It keeps only keyframes, and draws a track onward until a box is "outside".
        ends = frame + 1 not in track and frame + 1 < num_frames
        for outside in range(1 + ends):
            yield (
                f'    <box frame="{frame + outside}" keyframe="1" outside="{outside}" occluded="0" '
                f'xtl="{x1:.2f}" ytl="{y1:.2f}" xbr="{x2:.2f}" ybr="{y2:.2f}" z_order="0">'
                f"{checkboxes}</box>\n"
            )
    yield "  </track>\n"


def _head(source: str, names: list[str], num_frames: int, size: tuple[int, int]) -> str:
    attributes = "".join(
        f"\n          <attribute><name>{name}</name><mutable>True</mutable>"
        "<input_type>checkbox</input_type><default_value>false</default_value>"
        "<values>false</values></attribute>"
        for name in names
    )
    return f"""<?xml version="1.0" encoding="utf-8"?>
<annotations>
  <version>1.1</version>
  <meta>
    <task>
      <name>{source}</name>
      <size>{num_frames}</size>
      <mode>interpolation</mode>
      <start_frame>0</start_frame>
      <stop_frame>{num_frames - 1}</stop_frame>
      <frame_filter></frame_filter>
      <labels>
        <label><name>person</name><type>rectangle</type><attributes>{attributes}
        </attributes></label>
      </labels>
      <original_size><width>{size[0]}</width><height>{size[1]}</height></original_size>
    </task>
    <source>{source}</source>
  </meta>
"""
