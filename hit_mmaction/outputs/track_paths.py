"""Where each person goes, in so few boxes that a page can hold an hour of them."""

from collections.abc import Iterable

from hit_mmaction.datasets.formats.corrections_file import TimedBox

_TOLERANCE = 0.08  # of a box's width or height, by which a side may move before a box is kept


class TrackPaths:
    """Keeps the boxes between which each track's others can be interpolated."""

    def __init__(self) -> None:
        self._kept: dict[int, list[TimedBox]] = {}
        self._latest: dict[int, TimedBox] = {}

    def add(self, track: int, time: float, xyxy: Iterable[float]) -> None:
        """Take a track's next box, in pixels."""
        x1, y1, x2, y2 = (round(float(side)) for side in xyxy)
        box = round(float(time), 3), x1, y1, x2, y2
        kept = self._kept.setdefault(track, [box])
        before, self._latest[track] = self._latest.get(track, box), box
        if before is not kept[-1] and _has_moved(kept[-1], box):
            kept.append(before)

    def boxes(self) -> dict[int, list[TimedBox]]:
        """By track, from its first box to its last."""
        return {
            track: kept if (last := self._latest[track]) is kept[-1] else [*kept, last]
            for track, kept in self._kept.items()
        }


def _has_moved(first: TimedBox, second: TimedBox) -> bool:
    _, x1, y1, x2, y2 = first
    sizes = (x2 - x1, y2 - y1) * 2
    return any(
        abs(new - old) > _TOLERANCE * size
        for old, new, size in zip(first[1:], second[1:], sizes, strict=True)
    )
