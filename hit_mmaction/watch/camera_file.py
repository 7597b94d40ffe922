"""``cameras.yaml``: cameras, their zones, and options of ``hit watch``."""

import os
import re
from dataclasses import fields
from pathlib import Path
from typing import Any, NamedTuple

from hit_mmaction.datasets.formats.yaml_file import NO, YES, read_yaml, typed
from hit_mmaction.datasets.formats.zones_file import ZoneLists
from hit_mmaction.errors import InputError
from hit_mmaction.video.sources import is_camera, is_url
from hit_mmaction.watch.cameras import Camera, Cameras, listed_cameras, named_cameras
from hit_mmaction.watch.options import WatchOptions

_EXAMPLE = "Under `cameras:`, write a line such as `hall: rtsp://cam1/hall` for each."


class WatchPlan(NamedTuple):
    """Cameras with names of their own, and the options that apply.

    Attributes:
        model_options: By YAML file, its other keys as they are written.
    """

    cameras: list[Camera]
    options: WatchOptions
    model_options: dict[Path, dict[str, Any]]


class _Entry(ZoneLists):
    source: str
    name: str = ""
    fps: float | None = None


def plan_watch(given: Cameras, **options: Any) -> WatchPlan:
    """A YAML file stands for its cameras, and fills in the options that are not given.

    In a file, ``${NAME}`` is that environment variable, and a relative path starts at the file.
    """
    cameras, model_options = [], {}
    for camera in listed_cameras(given):
        if is_url(camera.source) or not str(camera.source).lower().endswith((".yaml", ".yml")):
            cameras.append(camera)
            continue
        content = read_yaml(path := Path(str(camera.source)).expanduser())
        keys = content if isinstance(content, dict) else dict(cameras=content)
        model_options[path] = keys = {str(key).replace("-", "_"): keys[key] for key in keys}
        cameras += _take_cameras(keys, path)
        options = _take_options(keys, path) | options
    return WatchPlan(named_cameras(cameras), WatchOptions(**options), model_options)


def with_variables(text: str, place: str) -> str:
    """Put each environment variable in the place of its ``${NAME}``."""
    try:
        return re.sub(r"\$\{(\w+)\}", lambda found: os.environ[found[1]], text.strip())
    except KeyError as error:
        raise InputError(f"{place}: the variable {error.args[0]} is not set. Export it.") from None


def _take_cameras(keys: dict[str, Any], path: Path) -> list[Camera]:
    listed = keys.pop("cameras", None)
    if not listed or not isinstance(listed, dict | list):
        raise InputError(f"{path} lists no cameras. {_EXAMPLE}")
    shared = {key: keys.pop(key) for key in ("zones", "ignore") if isinstance(keys.get(key), dict)}
    for_all = ZoneLists(**shared).parsed(str(path)) or None
    entries = listed.items() if isinstance(listed, dict) else [("", entry) for entry in listed]
    cameras = []
    for number, (name, given) in enumerate(entries, 1):
        if not name and isinstance(given, dict) and len(given) == 1 and "source" not in given:
            ((name, given),) = given.items()  # as in `- hall: rtsp://...`
        parts = dict(name=name) | (given if isinstance(given, dict) else dict(source=given))
        place = f"{path}, camera {number}"
        if any(is_url(str(text)) for text in (parts["name"], *parts)):
            raise InputError(f"{place}: a URL stands where a name should. {_EXAMPLE}")
        entry = typed(parts, _Entry, place, "A camera has a source, zones, ignore and fps.")
        source = with_variables(entry.source, place)
        if not (is_url(source) or is_camera(source)):
            source = str(path.parent / Path(source).expanduser())
        cameras.append(
            Camera(source, entry.name.strip(), entry.parsed(place) or for_all, entry.fps)
        )
    return cameras


def _take_options(keys: dict[str, Any], path: Path) -> dict[str, Any]:
    # A `blur:` with no value means what `--blur` by itself does.
    options: dict[str, Any] = dict(blur="yes") if "blur" in keys else {}
    for name in (field.name for field in fields(WatchOptions)):
        if (value := keys.pop(name, None)) is not None:
            text = typed(value, str, f"{path}, {name}", "Give one value.")
            options[name] = with_variables(text, f"{path}, {name}")
    if "out" in options:
        options["out"] = path.parent / Path(options["out"]).expanduser()
    for name, if_yes, if_no in (("blur", "bodies", None), ("record", "clips", "none")):
        if name in options:
            word = options[name].lower()
            options[name] = if_yes if word in YES else if_no if word in NO else word
    try:
        WatchOptions(**options)
    except InputError as error:
        raise InputError(f"{path}: {str(error).removeprefix('--')}") from None
    return options
