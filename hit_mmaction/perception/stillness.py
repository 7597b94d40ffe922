"""When the picture is so like the one that the detector last saw that it need not look again."""

import cv2
import numpy as np

from hit_mmaction.perception.scenery import Scenery
from hit_mmaction.structures.boxes import grow_boxes
from hit_mmaction.structures.entities import FrameEntities

_CHANGED_GREY = 15  # of 255
_LEAST_PIXELS = 4  # of the scenery's, which is a figure a thirtieth of the picture's height
_SURE = 0.5  # score
_MARGIN, _MOST_FIDGETING = 0.2, 0.2  # of a box's sides, and of its area
# Seconds for which a look stands. The detector can blink, so it soon checks a new picture again.
_FIRST_REST, _REST_GROWTH, _LONGEST_REST = 0.35, 4, 10.0


class Stillness:
    """Compares each look of one video with the last that was really taken, so changes add up.

    People may fidget inside their boxes, unless they have poses, which would then go stale.
    """

    def __init__(self, scenery: Scenery) -> None:
        self._scenery, self._seen = scenery, scenery.grey
        self._boxes = np.zeros((0, 4))
        self._time, self._rest = -np.inf, _FIRST_REST

    def is_still(self, time: float) -> bool:
        """Whether the last entities stand for the scenery's latest look."""
        if self._has_changed():
            self._rest = _FIRST_REST
        elif time - self._time < self._rest:
            return True
        elif self._time > -np.inf:
            self._rest = min(self._rest * _REST_GROWTH, _LONGEST_REST)
        return False

    def looked(self, time: float, found: FrameEntities) -> None:
        """Take what the detector found in that look."""
        self._time, self._seen = time, self._scenery.grey
        may_fidget = (found.persons[:, 4] >= _SURE) & (len(found.keypoints) == 0)
        self._boxes = found.persons[may_fidget, :4]

    def _has_changed(self) -> bool:
        changed = cv2.absdiff(self._scenery.grey, self._seen) > _CHANGED_GREY
        elsewhere = changed.copy()
        for box, around in zip(self._boxes, grow_boxes(self._boxes, _MARGIN), strict=True):
            place = self._scenery.place(around)
            if changed[place].sum() > _MOST_FIDGETING * changed[self._scenery.place(box)].size:
                return True
            elsewhere[place] = False
        return bool(elsewhere.sum() >= _LEAST_PIXELS)
