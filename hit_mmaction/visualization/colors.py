"""One colour for each person, the same in every picture and page."""

import colorsys

Color = tuple[int, int, int]

_GOLDEN_TURN = 0.381966  # keeps the hues of successive tracks far apart


def track_color(track: int) -> Color:
    """An RGB colour that is light enough for black text."""
    hue = (0.55 + track * _GOLDEN_TURN) % 1
    red, green, blue = colorsys.hls_to_rgb(hue, (0.68, 0.76)[track % 2], 0.95)
    return round(255 * red), round(255 * green), round(255 * blue)
