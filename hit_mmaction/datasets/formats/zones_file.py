"""Zones as users write them: in a file of their own, or under a camera."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from hit_mmaction.datasets.formats.yaml_file import read_yaml, typed
from hit_mmaction.errors import InputError
from hit_mmaction.structures.zones import Zone

Zones = str | Path | Sequence[Zone]

_REMEDY = "Under `zones:` or `ignore:`, write a line such as `door: [[0, 0], [90, 0], [90, 200]]`."


class ZoneLists(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    """Polygons by name: those that tag events, and those to ignore."""

    zones: dict[str, Any] | None = None
    ignore: dict[str, Any] | None = None

    def parsed(self, place: str) -> tuple[Zone, ...]:
        """``place`` says where they were written, for errors."""
        return tuple(
            _zone(name, given, ignore, place)
            for ignore, polygons in ((False, self.zones), (True, self.ignore))
            for name, given in (polygons or {}).items()
        )


class _Polygon(msgspec.Struct, forbid_unknown_fields=True):
    points: tuple[tuple[float, float], ...]
    by: str = "feet"


def read_zones(given: Zones) -> tuple[Zone, ...]:
    """The zones of a YAML or JSON file. Those that are given as objects stay as they are."""
    if not isinstance(given, str | Path):
        return tuple(given)
    lists = typed(read_yaml(Path(given).expanduser()) or {}, ZoneLists, str(given), _REMEDY)
    if not (zones := lists.parsed(str(given))):
        raise InputError(f"{given} holds no zone. {_REMEDY}")
    return zones


def _zone(name: str, given: object, ignore: bool, place: str) -> Zone:
    fields = given if isinstance(given, dict) else dict(points=given)
    polygon = typed(fields, _Polygon, f"{place}, zone {name!r}", _REMEDY)
    try:
        return Zone(name, polygon.points, ignore, polygon.by.lower().replace("center", "centre"))
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
