"""Render a line of text in any script, with whichever installed fonts have its letters."""

import math
import unicodedata
import warnings
from collections.abc import Iterator
from functools import cache, lru_cache
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.ft2font import FaceFlags, FT2Font
from PIL import Image, ImageDraw, ImageFont, features

_BUILT_IN_FONT = str(Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"))
_LINE_HEIGHT, _BASELINE = 1.4, 1.05  # in font sizes
_RIGHT_TO_LEFT = ("R", "AL")


@lru_cache(maxsize=2048)
def render_text(text: str, font_size: int) -> np.ndarray:
    """``[height, width]`` uint8 ink, 255 where solid. The height depends only on the size."""
    runs = [(run, _font(file, font_size)) for run, file in font_runs(text)]
    widths = [font.getlength(run) for run, font in runs]
    image = Image.new("L", (max(math.ceil(sum(widths)), 1), round(_LINE_HEIGHT * font_size)))
    pen, left = ImageDraw.Draw(image), 0.0
    for (run, font), width in zip(runs, widths, strict=True):
        pen.text((left, round(_BASELINE * font_size)), run, 255, font, anchor="ls")
        left += width
    return np.asarray(image)


@lru_cache(maxsize=2048)
def font_runs(text: str) -> tuple[tuple[str, str], ...]:
    """Split text into stretches that one font can draw: each with its font file, left to right."""
    rest = " ".join(unicodedata.normalize("NFC", text).split())
    directions = [d for d in map(unicodedata.bidirectional, rest) if d in ("L", *_RIGHT_TO_LEFT)]
    if any(map(_needs_shaping, rest)) and not features.check("raqm"):
        _warn_once(
            "Labels in scripts such as Arabic and Devanagari will be drawn with their letters "
            "unjoined or out of order. Install FriBiDi (apt install libfribidi0, or brew install "
            "fribidi)."
        )
    runs = []
    while rest:
        length, file = _longest_run(rest)
        if not length:
            _warn_once(
                "No installed font has all the letters of the labels, so some are drawn as boxes. "
                "Install the Noto fonts (apt install fonts-noto-core fonts-noto-cjk)."
            )
        runs.append((rest[: length or 1], file))
        rest = rest[length or 1 :]
    return tuple(runs[::-1] if directions and directions[0] in _RIGHT_TO_LEFT else runs)


def _needs_shaping(letter: str) -> bool:
    is_mark = unicodedata.category(letter).startswith("M")
    return is_mark or unicodedata.bidirectional(letter) in _RIGHT_TO_LEFT


def _longest_run(text: str) -> tuple[int, str]:
    """The font that gets furthest into the text, since letters join only within one font."""
    points = np.array([ord(letter) for letter in text])
    invisible = np.array([unicodedata.category(letter) == "Cf" for letter in text])
    best = (0, _BUILT_IN_FONT)
    for file in _font_files():
        lacking = ~(np.isin(points, _code_points(file), kind="table") | invisible)
        if not lacking.any():
            return len(text), file
        if lacking.argmax() > best[0]:
            best = (int(lacking.argmax()), file)
    return best


def _font_files() -> Iterator[str]:
    yield _BUILT_IN_FONT
    yield from _system_fonts()


@cache
def _system_fonts() -> list[str]:
    """Plain sans-serif faces first."""
    # This import scans the system's fonts, which most labels never need.
    from matplotlib.font_manager import findSystemFonts

    def rank(file: str) -> tuple[bool, bool, str]:
        name = Path(file).stem.lower()
        styled = any(style in name for style in ("bold", "italic", "oblique", "light", "thin"))
        return styled, "sans" not in name, name

    # Last Resort claims every letter, and draws a box for each.
    return sorted((file for file in findSystemFonts() if "LastResort" not in file), key=rank)


@cache
def _code_points(file: str) -> np.ndarray:
    """The letters that a font can draw at any size; none if it is broken."""
    try:
        font = FT2Font(file)
    except (OSError, RuntimeError):
        return np.zeros(0, np.int32)
    usable = FaceFlags.SCALABLE in font.face_flags and FaceFlags.COLOR not in font.face_flags
    return np.fromiter(font.get_charmap() if usable else (), np.int32)


@lru_cache(maxsize=32)
def _font(file: str, size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(file, size)


@cache
def _warn_once(message: str) -> None:
    warnings.warn(message, stacklevel=1)
