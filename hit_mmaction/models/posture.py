"""What a track's boxes say of standing, walking, sitting, falling and lying.

Stored models weigh these cues, so their meaning is fixed.
"""

import numpy as np

from hit_mmaction.structures.scene import Scene

# Each goes from 0 to 1. `size` is the person's over that of the largest one in the keyframe.
CUES = ("moving", "fast", "down", "far_down", "up", "tall", "wide", "size")

_STEPS_A_SECOND = 30
_EDGE = 0.015  # of the frame; a box's side so near its edge may be cut by it
_STEADYING = 2  # steps to each side, over which a detector's jitter is averaged
_SHORTEST = 15  # steps; a shorter track's jitter is not taken for speed
_RESTING = 8  # steps for which someone must have come to rest
_LEAST_TRUST = 0.3  # in a change of height that the frame's edge could explain


def describe_posture(scene: Scene, reach: int) -> np.ndarray:
    """``[P, len(CUES)]`` float32, from each track within ``reach`` steps of a 30th of a second."""
    own, (steps, everyone, first, _) = scene.persons, scene.around
    cues = np.zeros((len(own), len(CUES)), np.float32)
    for track in np.unique(own.track):
        rows, path = own.track == track, everyone.track == track
        now, times = steps[own.keyframe[rows] + first], steps[everyone.keyframe[path]]
        cues[rows, :-1] = _track_cues(now, times, everyone.xyxy[path], scene.size, reach)
    sizes = np.sqrt(np.prod(everyone.xyxy[:, 2:] - everyone.xyxy[:, :2], 1))
    largest = np.zeros(len(steps))
    np.maximum.at(largest, everyone.keyframe, sizes)
    size = np.sqrt(np.prod(own.xyxy[:, 2:] - own.xyxy[:, :2], 1))
    cues[:, -1] = size / np.maximum(largest[own.keyframe + first], size)
    return cues


def _track_cues(
    now: np.ndarray, times: np.ndarray, boxes: np.ndarray, frame: tuple[int, int], reach: int
) -> np.ndarray:
    """All cues but the last at ``[N]`` steps, from ``[T, 4]`` xyxy boxes at ``[T]`` rising ones."""
    earliest = times[times.searchsorted(now - reach)]
    latest = times[times.searchsorted(now + reach, "right") - 1]

    def box_at(steps: np.ndarray) -> np.ndarray:
        near = steps[:, None] + np.arange(-_STEADYING, _STEADYING + 1)
        near = near.clip(earliest[:, None], latest[:, None])
        return np.stack([np.interp(near, times, side).mean(1) for side in boxes.T])  # [4, N]

    # The window is centred where the track allows. At its ends, and live, it keeps its length.
    start = np.maximum(np.minimum(now - reach // 2, latest - reach), earliest)
    end = np.minimum(start + reach, latest)
    seconds = np.maximum(end - start, _SHORTEST) / _STEPS_A_SECOND
    before, after = box_at(start), box_at(end)
    left, top, right, bottom = after - before
    cut_left, _, cut_right, cut_bottom = _cut(before, frame) | _cut(after, frame)
    (width, height), (new_width, new_height) = before[2:] - before[:2], after[2:] - after[:2]
    length = np.max([width, height, new_width, new_height], 0)

    # Posture lowers the head towards the feet. Walking out of the picture shortens a box too, but
    # it does not come to rest, and through a side it leaves the box narrower than it was.
    lowering = _shared(top, height - new_height)
    at_side = cut_left | cut_right
    lowering *= ~(at_side & (lowering * (new_width - width) < 0))
    low, inside = np.where(lowering > 0, (end, end - _RESTING), (start, start + _RESTING))
    pace = abs(box_at(low)[1] - box_at(inside)[1]) * _STEPS_A_SECOND / _RESTING
    restless = (cut_bottom | at_side) * _ramp(pace * seconds / abs(top).clip(1), 0.4, 0.9)
    drop = lowering / np.maximum(height, new_height)
    trust = 1 - (1 - _LEAST_TRUST) * restless
    # The first or last part of a fall is not to be taken for sitting down.
    first, last = box_at(earliest), box_at(latest)
    far_down = _ramp(drop, 0.3, 0.55)
    in_part = _ramp(1 - (last[3] - last[1]) / (first[3] - first[1]), 0.5, 0.65) * (1 - far_down)

    # Travel moves both sides of a box, where an arm moves one. A side that is cut cannot move.
    across = _shared(np.where(cut_left, right, left), np.where(cut_right, left, right))
    along = np.where(cut_bottom, restless * top, _shared(top, bottom))
    growth = _shared(new_height / height - 1, new_width / width - 1) * ~at_side
    speed = np.linalg.norm([across / length, along / length, growth], axis=0) / seconds

    box = box_at(now)
    slimness = (box[3] - box[1]) / (box[2] - box[0])
    cut = _cut(box, frame)
    return np.column_stack(
        [
            _ramp(speed, 0.06, 0.22),
            _ramp(speed / (1 + (cut_bottom | at_side)), 0.9, 1.5),  # A cut box seems faster.
            _ramp(drop, 0.06, 0.22) * trust * (1 - in_part),
            far_down * trust,
            _ramp(-drop, 0.06, 0.22) * trust,
            _ramp(slimness, 1.8, 2.8) * ~(cut[0] | cut[2]),
            _ramp(1 / slimness, 0.8, 1.3) * (1 - cut[3] * restless),
        ]
    )


def _cut(boxes: np.ndarray, frame: tuple[int, int]) -> np.ndarray:
    """Which sides of ``[4, N]`` boxes lie at the frame's edge."""
    shares = boxes / np.tile(frame, 2)[:, None]
    return np.concatenate([shares[:2] < _EDGE, shares[2:] > 1 - _EDGE])


def _shared(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The smaller of two changes if they go the same way, and otherwise 0."""
    return np.median([first, second, np.zeros_like(first)], 0)


def _ramp(values: np.ndarray, low: float, high: float) -> np.ndarray:
    return ((values - low) / (high - low)).clip(0, 1)
