"""Which cameras to watch and what to call them, from arguments or from ``cameras.yaml``."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from hit_mmaction.datasets.formats.yaml_file import read_yaml, typed
from hit_mmaction.datasets.formats.zones_file import ZoneLists, Zones, read_zones
from hit_mmaction.errors import InputError
from hit_mmaction.video.sources import Source, is_camera, is_url, short_name
from hit_mmaction.video.urls import split_url

_EXAMPLE = "Under `cameras:`, write a line such as `hall: rtsp://cam1/hall` for each."


@dataclass(frozen=True)
class Camera:
    """A source to watch.

    Attributes:
        source: A stream's URL, a camera's number or device, or a file.
        name: What records call it; by default the source's last part without the suffix.
        zones: Its own, in place of those that are given for all cameras.
        fps: The rate of a frame folder or raw stream.
    """

    source: Source = field(repr=False)  # It may hold a password.
    name: str = ""
    zones: Zones | None = None
    fps: float | None = None


Cameras = Source | Camera | Iterable[Source | Camera] | Mapping[str, Source]


class CameraFile(NamedTuple):
    """The cameras of a YAML file, and its other keys, which are options of ``hit watch``."""

    cameras: list[Camera]
    options: dict[str, Any]


class _Entry(ZoneLists):
    source: str
    name: str = ""
    fps: float | None = None


def is_camera_file(source: object) -> bool:
    """Whether this names a YAML file, and so no video."""
    is_path = isinstance(source, str | Path) and not is_url(source)
    return is_path and str(source).lower().endswith((".yaml", ".yml"))


def named_cameras(given: Cameras) -> list[Camera]:
    """Each camera with a name of its own. A YAML file stands for the cameras in it."""
    if isinstance(given, Mapping):
        given = [Camera(source, name) for name, source in given.items()]
    cameras: list[Camera] = []
    for item in [given] if isinstance(given, Source | Camera) else given:
        if is_camera_file(item):
            cameras += read_camera_file(Path(str(item))).cameras
        elif isinstance(item, Camera):
            cameras.append(replace(item, zones=item.zones and read_zones(item.zones)))
        else:
            cameras.append(Camera(item))
    if not cameras:
        raise InputError("There is no camera to watch. Give a URL, a camera's number or a file.")
    taken = Counter(camera.name for camera in cameras if camera.name)
    if twice := [name for name in taken if taken[name] > 1]:
        raise InputError(f"Two cameras are called {twice[0]!r}. Give each its own name.")
    usual = Counter(camera.name or short_name(camera.source) for camera in cameras)
    for place, camera in enumerate(cameras):
        if camera.name:
            continue
        # Cameras of one make all have the same path.
        if usual[stem := short_name(camera.source)] > 1 and is_url(camera.source):
            stem = f"{split_url(str(camera.source))[2].replace(':', '_')}-{stem}"
        names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
        taken[name := next(name for name in names if name not in taken)] = 1
        cameras[place] = replace(camera, name=name)
    return cameras


def read_camera_file(path: Path) -> CameraFile:
    """``${NAME}`` in a source is that environment variable. A relative path starts at the file."""
    content = read_yaml(path := path.expanduser())
    options = dict(content) if isinstance(content, dict) else dict(cameras=content)
    listed = options.pop("cameras", None)
    if not listed or not isinstance(listed, dict | list):
        raise InputError(f"{path} lists no cameras. {_EXAMPLE}")
    entries = listed.items() if isinstance(listed, dict) else [("", entry) for entry in listed]
    cameras = []
    for number, (name, given) in enumerate(entries, 1):
        fields = dict(name=name) | (given if isinstance(given, dict) else dict(source=given))
        place = f"{path}, camera {number}"
        if any(is_url(str(text)) for text in (fields["name"], *fields)):
            raise InputError(f"{place}: a URL stands where a name should. {_EXAMPLE}")
        if "source" not in fields and len(fields) == 2 and not name:  # as in `- hall: rtsp://...`
            name, given = [*fields.items()][1]
            fields = dict(name=name) | (given if isinstance(given, dict) else dict(source=given))
        entry = typed(fields, _Entry, place, "A camera has a source, zones, ignore and fps.")
        source = with_variables(entry.source, place)
        if not (is_url(source) or is_camera(source)):
            source = str(path.parent / Path(source).expanduser())
        cameras.append(Camera(source, entry.name.strip(), entry.parsed(place) or None, entry.fps))
    return CameraFile(cameras, options)


def with_variables(text: str, place: str) -> str:
    """Put each environment variable in the place of its ``${NAME}``."""
    try:
        return re.sub(r"\$\{(\w+)\}", lambda found: os.environ[found[1]], text.strip())
    except KeyError as error:
        raise InputError(f"{place}: the variable {error.args[0]} is not set. Export it.") from None
