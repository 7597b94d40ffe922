"""Which cameras to watch and what to call them."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import count

from hit_mmaction.datasets.formats.zones_file import Zones, read_zones
from hit_mmaction.errors import InputError
from hit_mmaction.video.sources import Source, is_url, short_name
from hit_mmaction.video.urls import split_url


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


def listed_cameras(given: Cameras) -> list[Camera]:
    """Each of the ways to give cameras, as a list."""
    if isinstance(given, Mapping):
        return [Camera(source, name) for name, source in given.items()]
    items = [given] if isinstance(given, Source | Camera) else given
    return [item if isinstance(item, Camera) else Camera(item) for item in items]


def named_cameras(given: Iterable[Camera]) -> list[Camera]:
    """Each camera with a name of its own."""
    cameras = [replace(camera, zones=camera.zones and read_zones(camera.zones)) for camera in given]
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
