"""Hide people in a picture."""

from collections.abc import Iterable

import cv2
import numpy as np

from hit_mmaction.structures.boxes import grow_boxes
from hit_mmaction.structures.results import FrameResult
from hit_mmaction.watch.options import Blur

_MARGIN = 0.1  # of a box's sides
_CELLS = 6  # along the longer side of what is hidden
_UPRIGHT = 2.0  # the least height over width at which the head is surely at the top
_HEAD = 0.35  # of an upright box's height


def places_to_hide(results: Iterable[FrameResult], blur: Blur) -> np.ndarray:
    """``[N, 4]`` xyxy that cover everyone's path through some frames, between them too."""
    paths: dict[int, list[np.ndarray]] = {}
    untracked = [np.zeros((0, 4))]
    for result in results:
        untracked.append(result.bystanders)
        for person in result.persons:
            paths.setdefault(person.track, []).append(person.xyxy)
    places = [_part(np.unique(np.concatenate(untracked), axis=0), blur)]
    for path in paths.values():
        boxes = _part(np.array(path), blur)
        places.append(np.concatenate([boxes[:, :2].min(0), boxes[:, 2:].max(0)])[None])
    return np.concatenate(places)


def hide(image: np.ndarray, places: np.ndarray) -> None:
    """In place, turn each of ``[N, 4]`` xyxy boxes into a few squares of one colour each."""
    corners = np.hstack([np.floor(places[:, :2]), np.ceil(places[:, 2:])]).clip(0).astype(int)
    for left, top, right, bottom in corners:
        if (patch := image[top:bottom, left:right]).size:
            size = patch.shape[1::-1]
            cells = [max(side * _CELLS // max(size), 1) for side in size]
            coarse = cv2.resize(patch, cells, interpolation=cv2.INTER_AREA)
            patch[:] = cv2.resize(coarse, size, interpolation=cv2.INTER_NEAREST)


def _part(xyxy: np.ndarray, blur: Blur) -> np.ndarray:
    """Someone who sits, bends or lies may have their face anywhere, and is hidden whole."""
    grown = grow_boxes(xyxy, _MARGIN)
    if blur == "faces":
        width, height = (xyxy[:, 2:] - xyxy[:, :2]).T
        grown[:, 3] = np.where(height >= _UPRIGHT * width, xyxy[:, 1] + _HEAD * height, grown[:, 3])
    return grown
