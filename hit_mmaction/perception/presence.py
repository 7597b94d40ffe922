"""Who is really there in one look: not a part of someone, nor gone because the detector blinked."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from hit_mmaction.perception.scenery import Patch, Scenery
from hit_mmaction.structures.boxes import best_of_repeats, box_iou, share_inside
from hit_mmaction.tubes.tracking import PATIENCE, Tracker

# A person is one row: xyxy, score, actorness, and then 17 joints as x, y and score.
BOX, SCORE, ACTORNESS, JOINTS = slice(4), 4, 5, slice(6, None)

_REPEAT_IOU = 0.65  # as in RTMDet's own suppression
_NESTED = 0.8  # of the smaller box's area
_SAME_SIDE = 0.12  # of the larger box's width or height
_WHOLE_BONUS = 0.1  # The whole body is kept even if a part of it scores this much higher.
_SCORE_HALF_LIFE = 1.0  # seconds
_RARE_LOOKS = 0.5  # seconds between looks from which each stands by itself
_CLEAR, _BEYOND_DOUBT = 0.8, 0.95  # scores
_LEAST_EXTENT = 0.15  # of the picture's height; smaller figures are missed for their size
_LEAST_STIRRING = 0.05  # of a box's pixels
_LEAST_FOREGROUND = 0.15  # likewise
_CARRIED_SCORE = 0.39  # to the tracker, so that it gives way to a fair detection of that person
_DOWN, _SLIVER = 0.7, 0.5  # of someone's height
_HEIGHT_HALF_LIFE = 30.0  # seconds


def whole_persons(persons: np.ndarray, favour: np.ndarray | float = 0.0) -> np.ndarray:
    """A ``[P]`` mask of the xyxy and score rows that neither repeat another nor show a part of one.

    A box inside another is a part if it shares its sides, as a torso or legs do. A child in front
    of an adult shares few, and never the top. The more they share, the surer both must be.
    Of two that are one person the surer is kept, with ``favour`` added to their scores.
    """
    if len(persons) < 2:
        return np.ones(len(persons), bool)
    boxes, scores = persons[:, BOX], persons[:, SCORE]
    inside = share_inside(boxes[:, None], boxes) >= _NESTED  # [part, whole]
    np.fill_diagonal(inside, False)
    slack = _SAME_SIDE * np.tile(boxes[:, 2:] - boxes[:, :2], 2)
    shared = abs(boxes[:, None] - boxes) <= slack
    sides = shared.sum(2)
    needed = np.select([sides >= 3, shared[..., 1], sides == 2], [np.inf, 0.95, 0.85], 0.7)
    one = inside & (np.minimum(scores[:, None], scores) < needed)
    rank = scores + favour + _WHOLE_BONUS * (one.sum(0) > one.sum(1))
    one |= one.T | (box_iou(boxes[:, None], boxes) > _REPEAT_IOU)
    return best_of_repeats(one, rank)


@dataclass
class Presence:
    """What is known of one track.

    Attributes:
        row: The person as last detected.
        time: When they last had a box, in seconds.
        earned: A score reached in two looks in a row, and then fading. One odd look changes little.
        best: The highest that has been.
        height: Of their tallest box, fading.
        misses: Looks since the detector last found them.
        likeness: Their pixels when they were last clear.
        unstirred: Their first pixels, until those change.
        foreground: How much of their last detected box differed from the background.
    """

    row: np.ndarray
    time: float
    earned: float = 0.0
    best: float = 0.0
    height: float = 0.0
    misses: int = 1
    likeness: Patch | None = None
    unstirred: Patch | None = None
    foreground: float = 0.0

    @property
    def score(self) -> float:
        """Something doubtful that has never moved is more likely a coat or a curtain."""
        return self.earned / 2 if self.unstirred and self.best < _CLEAR else self.earned

    def may_remain(self, scenery: Scenery) -> bool:
        """Whether they were surely a person, and were not last seen as a sliver at the edge."""
        small = self.row[2:4] - self.row[:2] < _SLIVER * self.height
        beside, above_or_below = scenery.at_edges(self.row[BOX])
        is_leaving = (beside and small[0]) or (above_or_below and small.all())
        return self.best >= _BEYOND_DOUBT and not is_leaving

    def is_as_it_was(self, scenery: Scenery) -> bool:
        return self.likeness is not None and scenery.still_shows(self.likeness)

    def lies_there(self, scenery: Scenery) -> bool:
        """Whether they went down, which detectors miss, and their place is not empty again.

        Someone upright is seldom missed, and may have left by a door that now looks different.
        """
        is_down = self.row[3] - self.row[1] < _DOWN * self.height
        least = max(self.foreground / 2, _LEAST_FOREGROUND)
        return bool(is_down and scenery.foreground(self.row[BOX]) >= least)

    def detected(self, row: np.ndarray, alone: bool, scenery: Scenery | None) -> None:
        """Take a detection. ``alone`` says that no other look is near enough to bear it out."""
        if alone or not self.misses:
            earned = row[SCORE] if alone else min(row[SCORE], self.row[SCORE])
            self.earned = max(self.earned, float(earned))
        self.row, self.misses = row, 0
        self.best, self.height = max(self.best, self.earned), max(self.height, row[3] - row[1])
        if scenery:
            self.foreground = scenery.foreground(row[BOX])
            if row[SCORE] >= _CLEAR:
                self.likeness = scenery.patch(row[BOX])
            if self.unstirred and scenery.change(self.unstirred) >= _LEAST_STIRRING:
                self.unstirred = None


class Follower:
    """Follows the people of one video. ``present`` is by track number."""

    def __init__(self) -> None:
        self.present: dict[int, Presence] = {}
        self._tracker = Tracker()
        self._time = -np.inf

    def forget(self) -> None:
        """End every track, as at a gap in the recording."""
        self._tracker.forget()
        self.present, self._time = {}, -np.inf

    def look(
        self,
        time: float,
        rows: np.ndarray,
        scenery: Scenery | None = None,
        look_again: Callable[[], Iterable[np.ndarray]] = tuple,
    ) -> dict[int, bool]:
        """Take the next look, and give the tracks that it shows, each with whether it is carried.

        Args:
            time: In seconds.
            rows: The persons that were detected.
            scenery: Having seen this look. Whoever is missed is carried while it still shows them.
            look_again: Gives further detections, one costly try at a time, for those who vanish.
        """
        rows, shown = rows[whole_persons(rows)], set()
        num_detected = len(rows)
        if scenery:
            present = {key: seen for key, seen in self.present.items() if seen.may_remain(scenery)}
            still = {track for track in present if present[track].is_as_it_was(scenery)}
            shown = still | {track for track in present if present[track].lies_there(scenery)}
            missed = (self._missed(time, rows) & present.keys()) - still
            if lost := self._worth_a_search(missed, rows, scenery):
                rows = self._search(time, rows, lost, look_again())
            num_detected = len(rows)
            if held := sorted(shown & self._missed(time, rows)):
                rows = np.vstack([rows, *(present[track].row for track in held)])
                rows[num_detected:, SCORE] = _CARRIED_SCORE
                rows = rows[whole_persons(rows) | (np.arange(len(rows)) < num_detected)]

        tracks = self._tracker.update(time, rows).tolist()
        for track, row in zip(tracks, rows, strict=True):
            if track not in self.present:
                self.present[track] = Presence(row, time)
                self.present[track].unstirred = scenery.patch(row[BOX]) if scenery else None
            seen = self.present[track]
            if track not in shown:
                seen.earned *= 0.5 ** ((time - seen.time) / _SCORE_HALF_LIFE)
                seen.height *= 0.5 ** ((time - seen.time) / _HEIGHT_HALF_LIFE)
            seen.time = time
        for track, row in zip(tracks[:num_detected], rows, strict=False):
            self.present[track].detected(row, time - self._time > _RARE_LOOKS, scenery)
        for track in self.present.keys() - set(tracks[:num_detected]):
            self.present[track].misses += 1
            if time - self.present[track].time > PATIENCE:
                del self.present[track]
        if scenery:
            people = [seen.row[BOX] for seen in self.present.values() if seen.best >= 0.5]
            scenery.learn(np.array(people).reshape(-1, 4))
        self._time = time
        return {track: place >= num_detected for place, track in enumerate(tracks)}

    def _missed(self, time: float, rows: np.ndarray) -> set[int]:
        return self.present.keys() - set(self._tracker.match(time, rows).tolist())

    def _worth_a_search(self, missed: set[int], rows: np.ndarray, scenery: Scenery) -> set[int]:
        """Those who vanished before a fixed camera, and are neither tiny nor behind somebody."""
        return {
            track
            for track in missed
            if scenery.is_fixed
            # At the first miss, the second, the fourth and so on
            and ((seen := self.present[track]).misses + 1).bit_count() == 1
            and scenery.extent(seen.row[BOX]) >= _LEAST_EXTENT
            and not _covered(seen.row, rows, 0.3)
        }

    def _search(
        self, time: float, rows: np.ndarray, lost: set[int], tries: Iterable[np.ndarray]
    ) -> np.ndarray:
        """Add what the tries find of these tracks. They start no others."""
        places = np.array([self.present[track].row[BOX] for track in lost])
        for more in tries:
            more = more[whole_persons(more) & (box_iou(more[:, None, BOX], places) > 0.1).any(1)]
            more = more[np.array([not _covered(row, rows, 0.5) for row in more], bool)]
            tracks = self._tracker.match(time, np.vstack([rows, more]))[len(rows) :]
            rows = np.vstack([rows, more[np.isin(tracks, list(lost))]])
            if not (lost := lost - set(tracks.tolist())):
                break
        return rows


def _covered(row: np.ndarray, others: np.ndarray, share: float) -> bool:
    return bool((share_inside(row[BOX], others[others[:, SCORE] >= 0.5, BOX]) >= share).any())
