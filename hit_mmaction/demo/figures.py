"""Stick figures with known joints."""

import cv2
import numpy as np

from hit_mmaction.structures.keypoints import LIMBS, NUM_JOINTS

Colour = tuple[int, int, int]

INK = (20, 20, 20)
# COCO's joints from the middle of the hips, in pixels, with the hands together before the chest.
_STANDING = np.array(
    [
        *[(0, -52), (3, -54), (-3, -54), (7, -52), (-7, -52)],
        *[(11, -38), (-11, -38), (19, -26), (-19, -26), (5, -20), (-5, -20)],
        *[(7, 0), (-7, 0), (9, 20), (-9, 20), (9, 40), (-9, 40)],
    ],
    np.float32,
)
_LEGS = {1: (11, [13, 15]), -1: (12, [14, 16])}  # side of the picture: hip, then knee and ankle


def pose(hips: np.ndarray, phase: float, kick: int, hands: np.ndarray) -> np.ndarray:
    """``[17, 2]`` joints of a figure that sways, or kicks to the left (-1) or the right (1).

    ``hips`` is where it stands, and ``hands`` how far they are from their usual place.
    """
    joints = _STANDING.copy()
    joints[9:11] += hands
    for side, (hip, leg) in _LEGS.items():
        angle = side * (1.0 + 0.3 * np.sin(phase) if side == kick else 0.1 * np.sin(phase))
        joints[leg] = joints[hip] + (joints[leg] - joints[hip]) @ _turn(angle)
    joints[:11] = joints[:11] @ _turn(0.35 * kick)  # A kicker leans back.
    return joints + hips


def _turn(angle: float) -> np.ndarray:
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def box_around(points: np.ndarray, margin: float) -> np.ndarray:
    return np.concatenate([points.min(0) - margin, points.max(0) + margin])


def with_scores(joints: np.ndarray) -> np.ndarray:
    return np.column_stack([joints, np.ones(NUM_JOINTS)])


def draw_disc(image: np.ndarray, centre: np.ndarray, radius: int, colour: Colour) -> None:
    cv2.circle(image, _pixel(centre), radius, colour, -1, cv2.LINE_AA)


def draw_line(image: np.ndarray, start: np.ndarray, end: np.ndarray, width: int) -> None:
    cv2.line(image, _pixel(start), _pixel(end), INK, width, cv2.LINE_AA)


def draw_figure(image: np.ndarray, joints: np.ndarray, shirt: Colour, head: Colour = INK) -> None:
    cv2.fillConvexPoly(image, joints[[5, 6, 12, 11]].round().astype(np.int32), shirt)
    for start, end in LIMBS:
        if end > 6 and (start, end) not in ((5, 11), (6, 12), (11, 12)):
            draw_line(image, joints[start], joints[end], 2)
    draw_disc(image, joints[0], 9, head)


def _pixel(point: np.ndarray) -> tuple[int, int]:
    return round(float(point[0])), round(float(point[1]))
