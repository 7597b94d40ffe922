"""Give each person the same number from frame to frame."""

from itertools import count

import numpy as np
from supervision import Detections
from trackers import ByteTrackTracker
from trackers.core.bytetrack.tracklet import ByteTrackTracklet
from trackers.utils.iou import BIoU

from hit_mmaction.structures.actions import NO_TRACK
from hit_mmaction.structures.boxes import pairwise_iou

_CONFIDENT = 0.6
_BUFFER = 0.3  # Boxes are widened before they are compared, since people move between looks.
_MIN_IOU = 0.2
_REPEAT_IOU = 0.5  # A box that overlaps a better one by more is doubtful, whatever its score.
_LONGEST_STEP = 0.5  # seconds; tracks are forgotten after one, which a slow detector may exceed
_SHORTEST_STEP = 0.001


class PersonTracker:
    """ByteTrack, except that everybody has a number from their first frame.

    ByteTrack ignores a doubtful box that continues no track. Here such boxes go on to a second
    tracker, so that they are followed too, and yet a detector's stray repeat of somebody cannot
    take over their track. A track moves up to the first tracker once it is confident.
    """

    def __init__(self) -> None:
        # No score reaches the activation threshold: tracks are started below, with their numbers.
        self._confident, self._doubtful = (
            ByteTrackTracker(
                track_activation_threshold=np.inf,
                minimum_iou_threshold=_MIN_IOU,
                high_conf_det_threshold=_CONFIDENT,
                iou=BIoU(_BUFFER),
            )
            for _ in range(2)
        )
        self._numbers = count()
        self._time = self._clock = 0.0

    def update(self, persons: np.ndarray, time: float) -> np.ndarray:
        """``[P]`` track numbers from 0, for ``[P, 5]`` xyxy and score seen at ``time`` seconds."""
        self._clock += min(max(time - self._time, _SHORTEST_STEP), _LONGEST_STEP)
        self._time = time
        tracks = np.full(len(persons), NO_TRACK)
        scores, iou = persons[:, 4], pairwise_iou(persons[:, :4], persons[:, :4])
        is_repeat = ((iou > _REPEAT_IOU) & (scores > scores[:, None])).any(1)
        scores = np.where(is_repeat, 0, scores)
        for tracker in (self._confident, self._doubtful):
            rows = np.flatnonzero(tracks == NO_TRACK)
            boxes = Detections(persons[rows, :4], confidence=scores[rows], class_id=rows)
            if len(found := tracker.update(boxes, timestamp=self._clock)):
                tracks[found.class_id] = found.tracker_id
        for row in np.flatnonzero(tracks == NO_TRACK):
            tracklet = ByteTrackTracklet(persons[row, :4])
            tracks[row] = tracklet.tracker_id = next(self._numbers)
            self._doubtful.tracks.append(tracklet)
        confident = set(tracks[scores >= _CONFIDENT].tolist())
        waiting = self._doubtful.tracks
        self._confident.tracks += [track for track in waiting if track.tracker_id in confident]
        self._doubtful.tracks = [track for track in waiting if track.tracker_id not in confident]
        return tracks
