"""Many frames in one picture."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from hit_mmaction.files import atomic_path
from hit_mmaction.structures.results import FrameResult
from hit_mmaction.visualization.overlay import draw_result
from hit_mmaction.visualization.text import render_text

_CELL = (480, 360)
_COLUMNS, _GAP, _FONT_SIZE, _LINE = 4, 8, 14, 24
_LEGEND = (
    "In colour: labelled persons, with their hands and skeletons. "
    "In white: detected persons and objects. Below each: frame and video."
)


class Tile(NamedTuple):
    """``[height, width, 3]`` RGB at ``tile_size``, what to draw on it, and a line to go below."""

    rgb: np.ndarray
    result: FrameResult
    caption: str


def tile_size(size: tuple[int, int]) -> tuple[int, int]:
    """The width and height at which a frame fits its cell."""
    scale = min(_CELL[0] / size[0], _CELL[1] / size[1])
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)


def write_sheet(path: Path, tiles: Sequence[Tile]) -> None:
    """Write a JPEG or PNG file, as its suffix says."""
    height = max(len(tile.rgb) for tile in tiles)
    across, down = _CELL[0] + _GAP, height + _LINE + _GAP
    size = (_GAP + _COLUMNS * across, _GAP + _LINE + -(-len(tiles) // _COLUMNS) * down)
    sheet = Image.new("RGB", size, "white")
    sheet.paste("black", (_GAP, _GAP), Image.fromarray(render_text(_LEGEND, _FONT_SIZE)))
    for index, tile in enumerate(tiles):
        left, top = _GAP + index % _COLUMNS * across, _GAP + _LINE + index // _COLUMNS * down
        drawn = draw_result(tile.rgb, tile.result, None, details=True)
        sheet.paste(Image.fromarray(drawn), (left, top))
        ink = render_text(tile.caption, _FONT_SIZE)[:, : _CELL[0]]
        sheet.paste("black", (left, top + len(drawn)), Image.fromarray(ink))
    with atomic_path(path) as partial:
        sheet.save(partial, quality=90)
