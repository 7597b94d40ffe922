"""Named parts of the picture, which tag events or hide what happens in them."""

from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hit_mmaction.errors import InputError
from hit_mmaction.structures.entities import FrameEntities
from hit_mmaction.structures.results import Event, FrameResult

_FEET = 0.95  # of the way down a box. Its very edge often lies on the edge of the picture.
_NO_SCORE = -1.0  # below any --min-person-score
_MOST_STAYS = 1000  # for each track
_FORGET_AFTER = 60.0  # seconds; an event is known to be over long before that


@dataclass(frozen=True)
class Zone:
    """A polygon in the picture.

    Attributes:
        name: What events in it are tagged with.
        points: Its corners as x and y: in pixels or, if none is above 1, in fractions of the frame.
        ignore: Whether people in it get no results.
        by: The point of a person's box that decides whether they are in it: "feet" or "centre".
    """

    name: str
    points: Sequence[tuple[float, float]]
    ignore: bool = False
    by: str = "feet"

    def __post_init__(self) -> None:
        if self.by not in ("feet", "centre"):
            raise InputError(f"The zone {self.name!r} goes by {self.by!r}. Give feet or centre.")
        corners = np.array(self.points, float)
        if corners.shape[1:] != (2,) or len(corners) < 3 or not np.isfinite(corners).all():
            raise InputError(
                f"The zone {self.name!r} needs three or more corners, as in "
                "[[0, 0], [200, 0], [200, 150]]."
            )
        if np.linalg.matrix_rank(corners - corners[0]) < 2:
            raise InputError(
                f"The corners of the zone {self.name!r} lie on one line. Give x and y of each."
            )

    def corners(self, size: tuple[int, int]) -> np.ndarray:
        """``[N, 2]`` pixels of a frame of this width and height."""
        corners = np.array(self.points, float)
        return corners * size if corners.max() <= 1 else corners

    def holds(self, xyxy: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        """A ``[P]`` mask of the ``[P, 4]`` boxes whose persons are in it."""
        down = _FEET if self.by == "feet" else 0.5
        x, y = xyxy[:, ::2].mean(1)[:, None], (xyxy[:, 1::2] @ (1 - down, down))[:, None]
        (x0, y0), (x1, y1) = (corners := self.corners(size)).T, np.roll(corners, 1, 0).T
        # From inside, a ray to the right crosses an odd number of sides.
        is_right = ((x1 - x0) * (y - y0) - (x - x0) * (y1 - y0) > 0) == (y1 > y0)
        return (((y0 > y) != (y1 > y)) & is_right).sum(1) % 2 == 1


@dataclass
class _Stay:
    zone: str
    first_frame: int
    last_frame: int


class ZoneMap:
    """One video's zones, and who has lately been in which. Where two overlap, the first counts."""

    def __init__(self, zones: Sequence[Zone], size: tuple[int, int], video: str) -> None:
        for zone in zones:
            corners = zone.corners(size)
            if (corners.min(0) >= size).any() or (corners.max(0) <= 0).any():
                raise InputError(
                    f"The zone {zone.name!r} lies outside the {size[0]}x{size[1]} pixels of "
                    f"{video}. Give its corners for that size, or as fractions from 0 to 1."
                )
        self._ignored = [zone for zone in zones if zone.ignore]
        self._named = [zone for zone in zones if not zone.ignore]
        self._size = size
        self._stays: dict[int, deque[_Stay]] = {}
        self._last_seen: dict[int, float] = {}
        self._previous_frame = -1

    def hiding_ignored(self, found: FrameEntities) -> FrameEntities:
        """The entities, with a score for each ignored person that keeps them from counting."""
        if not self._ignored:
            return found
        persons = found.persons.copy()
        for zone in self._ignored:
            persons[zone.holds(persons[:, :4], self._size), 4] = _NO_SCORE
        return replace(found, persons=persons)

    def zone_of(self, xyxy: np.ndarray) -> str | None:
        """The zone of the person in a ``[4]`` box."""
        return next((z.name for z in self._named if z.holds(xyxy[None], self._size)[0]), None)

    def note(self, result: FrameResult) -> None:
        """Take the next frame, once the events that it ends have been tagged."""
        for person in result.persons:
            self._last_seen[person.track] = result.time
            stays = self._stays.setdefault(person.track, deque(maxlen=_MOST_STAYS))
            zone = self.zone_of(person.xyxy)
            if stays and (stays[-1].zone, stays[-1].last_frame) == (zone, self._previous_frame):
                stays[-1].last_frame = result.frame
            elif zone is not None:
                stays.append(_Stay(zone, result.frame, result.frame))
        self._previous_frame = result.frame
        for track, time in list(self._last_seen.items()):
            if result.time - time > _FORGET_AFTER:
                del self._last_seen[track], self._stays[track]

    def tagged(self, event: Event) -> Event:
        """The event with the zone in which its person spent most of it, if they were in any."""
        frames: Counter[str] = Counter()
        for stay in self._stays.get(event.track, ()):
            first = max(stay.first_frame, event.first_frame)
            frames[stay.zone] += max(min(stay.last_frame, event.last_frame) - first + 1, 0)
        return replace(event, zone=max(+frames, key=frames.__getitem__, default=None))
