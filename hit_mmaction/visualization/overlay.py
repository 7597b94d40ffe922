"""Draw who does what on a frame."""

import colorsys
from collections.abc import Mapping, Sequence
from functools import lru_cache

import cv2
import numpy as np

from hit_mmaction.structures.keypoints import LIMBS
from hit_mmaction.structures.min_scores import DEFAULT_THRESHOLD
from hit_mmaction.structures.results import FrameResult, PersonResult
from hit_mmaction.visualization.text import render_text

_MIN_JOINT_SCORE = 0.3
_MIN_FONT_SIZE = 11
_LIMBS = np.array(LIMBS)
_GOLDEN_TURN = 0.381966  # keeps the hues of successive tracks far apart

Color = tuple[int, int, int]
_Area = tuple[int, int, int, int]  # left, top, right, bottom


def track_color(track: int) -> Color:
    """A person's RGB colour in every picture and page, light enough for black text."""
    hue = (0.55 + track * _GOLDEN_TURN) % 1
    red, green, blue = colorsys.hls_to_rgb(hue, (0.68, 0.76)[track % 2], 0.95)
    return round(255 * red), round(255 * green), round(255 * blue)


def draw_result(
    rgb: np.ndarray,
    result: FrameResult,
    thresholds: Mapping[str, float] | None,
    *,
    details: bool,
    pixel_aspect: float = 1.0,
) -> np.ndarray:
    """A copy of a frame with each person's box, track number and actions.

    A box that is carried, with no detection behind it, has only its corners.

    Args:
        rgb: ``[height, width, 3]`` uint8, at the size that the result's pixels refer to.
        result: What to draw.
        thresholds: The least score at which each action is shown; by default 0.5.
        details: Whether to add skeletons, hands and objects.
        pixel_aspect: A pixel's width over its height. Text is drawn to look right at it.
    """
    canvas = rgb.copy()
    font_size = max(round(min(rgb.shape[:2]) / 36), _MIN_FONT_SIZE)
    thickness = max(round(font_size / 8), 2)
    for xyxy in result.objects if details else ():
        # White and black together show on any background.
        _draw_box(canvas, xyxy, (0, 0, 0), thickness)
        _draw_box(canvas, xyxy, (255, 255, 255), thickness // 2)
    for person in result.persons:
        _draw_box(canvas, person.xyxy, track_color(person.track), thickness, person.carried)
        if details:
            _draw_pose(canvas, person, thickness)
    # Labels go on top, in an order that is the same in every frame so that they keep their places.
    taken: list[_Area] = []
    for person in sorted(result.persons, key=lambda person: person.track):
        rows = _label_rows(person, thresholds or {}, font_size)
        if pixel_aspect != 1:
            # Enlarging keeps it legible, where shrinking the other side would not.
            stretch = dict(fx=max(1 / pixel_aspect, 1), fy=max(pixel_aspect, 1))
            rows = [cv2.resize(row, None, **stretch) for row in rows]  # type: ignore[call-overload]
        taken.append(_place(rows, _corners(canvas, person.xyxy), rgb.shape, taken))
        left, top = taken[-1][:2]
        for row in rows:
            patch = canvas[top : top + row.shape[0], left : left + row.shape[1]]
            patch[:] = row[: patch.shape[0], : patch.shape[1]]
            top += row.shape[0]
    return canvas


def _corners(canvas: np.ndarray, xyxy: np.ndarray) -> _Area:
    height, width = canvas.shape[:2]
    limits = (width - 1, height - 1) * 2
    left, top, right, bottom = (
        round(min(max(float(value), 0), limit)) for value, limit in zip(xyxy, limits, strict=True)
    )
    return left, top, right, bottom


def _draw_box(
    canvas: np.ndarray, xyxy: np.ndarray, color: Color, thickness: int, only_corners: bool = False
) -> None:
    """The line lies inside the box, so that it shows in full at the frame's edge."""
    left, top, right, bottom = _corners(canvas, xyxy)
    inside = canvas[top : bottom + 1, left : right + 1]
    arm = min(inside.shape[:2]) // 4 + 1
    for part in (slice(arm), slice(-arm, None)) if only_corners else (slice(None),):
        inside[:thickness, part] = inside[-thickness:, part] = color
        inside[part, :thickness] = inside[part, -thickness:] = color


def _draw_pose(canvas: np.ndarray, person: PersonResult, thickness: int) -> None:
    color = track_color(person.track)
    if person.hand_xyxy is not None:
        _draw_box(canvas, person.hand_xyxy, color, thickness // 2)
    if person.keypoints is not None:
        seen = person.keypoints[:, 2] >= _MIN_JOINT_SCORE
        limbs = person.keypoints[_LIMBS[seen[_LIMBS].all(1)], :2].round().astype(np.int32)
        cv2.polylines(canvas, list(limbs), False, color, thickness // 2, cv2.LINE_AA)
        for x, y in person.keypoints[seen, :2].round().astype(int).tolist():
            cv2.circle(canvas, (x, y), thickness, color, cv2.FILLED)


def _label_rows(
    person: PersonResult, thresholds: Mapping[str, float], font_size: int
) -> list[np.ndarray]:
    """An RGB strip for each action that passes; the first begins with the track's number."""
    color = track_color(person.track)
    # Names and scores are rendered apart, since each repeats far more often than the pair does.
    lines = [
        [_tag(action, font_size, color), _tag(f"{score:.0%}", font_size, color)]
        for action, score in person.actions.items()
        if score >= thresholds.get(action, DEFAULT_THRESHOLD)
    ] or [[]]
    lines[0].insert(0, _tag(f"#{person.track}", font_size, color))
    return [np.concatenate(tags, axis=1) for tags in lines]


@lru_cache(maxsize=1024)
def _tag(text: str, font_size: int, color: Color) -> np.ndarray:
    """Black text on a colour, with a margin at each side."""
    margin = font_size // 4
    ink = render_text(text, font_size)
    tag = cv2.merge([cv2.convertScaleAbs(255 - ink, alpha=channel / 255) for channel in color])
    return cv2.copyMakeBorder(tag, 0, 0, margin, margin, cv2.BORDER_CONSTANT, value=color)


def _place(
    rows: Sequence[np.ndarray], box: _Area, shape: tuple[int, ...], taken: Sequence[_Area]
) -> _Area:
    """Put a label within the frame, at the first corner of its box that others leave free."""
    width, height = max(row.shape[1] for row in rows), sum(row.shape[0] for row in rows)
    left = max(min(box[0], shape[1] - width), 0)
    areas = []
    for top in (box[1] - height, box[1], box[3] - height, box[3]):
        top = max(min(top, shape[0] - height), 0)
        right, bottom = left + width, top + height
        areas.append((left, top, right, bottom))
        if not any(a[0] < right and left < a[2] and a[1] < bottom and top < a[3] for a in taken):
            return areas[-1]
    return areas[0]
