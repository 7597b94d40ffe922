"""The one tracker: which boxes of a video are the same person, whatever they do."""

from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from hit_mmaction.structures.actions import ActionBoxes
from hit_mmaction.structures.boxes import grow_boxes, pairwise_iou
from hit_mmaction.structures.grouping import first_rows, group_ids, group_rows

PATIENCE = 2.0  # seconds for which a track waits for its person
_PATIENCE_IN_LOOKS = 3  # but for at least so many looks, if they are rare
_LONGEST_PATIENCE = 10.0
_COASTING = 0.6  # seconds for which an unseen person is taken to keep their speed
_SPEED_MEMORY = 0.15  # seconds
_EVIDENCE_HALF_LIFE = 1.0  # seconds
_SURE = 0.5
# Boxes are compared grown on each side by a share of their size, so that fast ones still overlap.
_MARGIN, _WIDE_MARGIN = 0.25, 0.5
_MIN_IOU, _MIN_WIDE_IOU, _MIN_DOUBTFUL_IOU = 0.2, 0.3, 0.4

_BYSTANDER_WEIGHT = 0.05  # in a match, beside an actor's 1
_ACTORNESS_MEMORY = 0.2  # seconds

_TRACK = np.dtype(
    [
        ("number", int),
        ("time", float),  # when last seen, which is when the fields below hold
        ("box", float, 4),
        ("velocity", float, 2),  # pixels a second
        ("sightings", int),
        ("evidence", float),  # its best score, the older ones fading
        ("actorness", float),  # a running mean
    ]
)


class Tracker:
    """Number the people of one video from 0, look by look.

    Persons are ``[P, 5]`` xyxy and score. A sixth column, if there is one, is their actorness.
    """

    def __init__(self) -> None:
        self._tracks = np.zeros(0, _TRACK)
        self._count = 0
        self._time, self._shortest_step = -np.inf, np.inf

    def forget(self) -> None:
        """End every track. Numbers are never used again."""
        self._tracks = self._tracks[:0]

    def match(self, time: float, persons: np.ndarray) -> np.ndarray:
        """``[P]`` tracks that these persons would go on, or -1. Nothing changes."""
        tracks, rows = self._assign(time, persons)
        return np.append(tracks["number"], -1)[rows]

    def update(self, time: float, persons: np.ndarray) -> np.ndarray:
        """Give ``[P]`` track numbers to persons who are seen at a later second."""
        tracks, rows = self._assign(time, persons)
        known = rows >= 0
        tracks[rows[known]] = _moved(tracks[rows[known]], time, persons[known])
        if not known.all():
            new = np.zeros((~known).sum(), _TRACK)
            new["number"], new["time"] = self._count + np.arange(len(new)), time
            new["box"], new["evidence"] = persons[~known, :4], persons[~known, 4]
            new["actorness"] = _actorness(persons[~known])
            rows[~known] = len(tracks) + np.arange(len(new))
            tracks, self._count = np.concatenate([tracks, new]), self._count + len(new)
        self._shortest_step = min(self._shortest_step, time - self._time)
        self._tracks, self._time = tracks, time
        return tracks["number"][rows]

    def _assign(self, time: float, persons: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The tracks that still wait, and for each person a row of them or -1."""
        step = min(self._shortest_step, time - self._time)
        patience = min(max(PATIENCE, _PATIENCE_IN_LOOKS * step), _LONGEST_PATIENCE)
        tracks = self._tracks[time - self._tracks["time"] <= patience]
        rows = np.full(len(persons), -1)
        if not (len(tracks) and len(persons)):
            return tracks, rows
        elapsed, boxes, scores = time - tracks["time"], persons[:, :4].astype(float), persons[:, 4]
        shift = tracks["velocity"] * elapsed.clip(max=_COASTING)[:, None]
        expected = tracks["box"] + np.hstack([shift, shift])
        evidence = _faded(tracks, time)
        # Where overlap leaves doubt, as with two boxes on one person, strong goes with strong.
        strength = np.outer(evidence, scores).clip(1e-6) ** 0.25
        # In a crowd, the actor's track goes on with the actor rather than with whoever is nearest.
        strength *= np.outer(
            *(_weight(part) for part in (tracks["actorness"], _actorness(persons)))
        )
        least = np.where(scores >= _SURE, _MIN_IOU, _MIN_DOUBTFUL_IOU)
        allowed = np.ones(strength.shape, bool)
        for grow in (_a_little, _to_wide_squares):  # Sure boxes that are left get a second chance.
            grown = grow(boxes)
            # Someone may have stopped short, which is a little less likely than going on.
            iou = np.maximum(
                pairwise_iou(grow(expected), grown),
                0.8 * pairwise_iou(grow(tracks["box"]), grown),
            )
            near = allowed & (iou >= least)
            seen, found = linear_sum_assignment(near * iou * strength, maximize=True)
            rows[found[near[seen, found]]] = seen[near[seen, found]]
            allowed = np.outer(evidence >= _SURE, (scores >= _SURE) & (rows < 0))
            allowed[rows[rows >= 0]], least = False, np.array(_MIN_WIDE_IOU)
            if not allowed.any():
                break
        return tracks, rows


def number_persons(times: np.ndarray, persons: np.ndarray) -> np.ndarray:
    """``[N]`` track numbers for one video's ``[N, 5]`` xyxy and score, at ``[N]`` seconds."""
    tracker, numbers = Tracker(), np.zeros(len(times), int)
    order = np.argsort(times, kind="stable")
    looks = np.split(order, np.flatnonzero(np.diff(times[order])) + 1)
    for rows in looks if len(times) else ():
        numbers[rows] = tracker.update(float(times[rows[0]]), persons[rows])
    return numbers


def link_tracks(detections: ActionBoxes) -> ActionBoxes:
    """The same rows, with a track number for each person, from 0 in each video.

    Rows with the same video, frame and box are one person. Keyframes may be several frames apart.
    """
    person = group_ids(detections.video, detections.frame, *detections.xyxy.T)
    people = detections.take(first_rows(person))
    # A person's scores together say how sure the box is.
    sure = np.bincount(person, detections.score, len(people)).clip(max=1)
    track = np.zeros(len(people), int)
    for rows in group_rows(people.video):
        persons = np.column_stack([people.xyxy[rows], sure[rows] / sure[rows].max(initial=1e-9)])
        track[rows] = number_persons(people.take(rows).seconds(), persons)
    return replace(detections, track=track[person])


def _a_little(boxes: np.ndarray) -> np.ndarray:
    return grow_boxes(boxes, _MARGIN)


def _to_wide_squares(boxes: np.ndarray) -> np.ndarray:
    """Someone standing and the same person lying have nearly the same square."""
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    reach = (boxes[:, 2:] - boxes[:, :2]).max(1, keepdims=True) * (0.5 + _WIDE_MARGIN)
    return np.hstack([centres - reach, centres + reach])


def _actorness(persons: np.ndarray) -> np.ndarray:
    return persons[:, 5] if persons.shape[1] > 5 else np.ones(len(persons))


def _weight(actorness: np.ndarray) -> np.ndarray:
    return _BYSTANDER_WEIGHT + (1 - _BYSTANDER_WEIGHT) * actorness


def _faded(tracks: np.ndarray, time: float) -> np.ndarray:
    return tracks["evidence"] * 0.5 ** ((time - tracks["time"]) / _EVIDENCE_HALF_LIFE)


def _moved(tracks: np.ndarray, time: float, persons: np.ndarray) -> np.ndarray:
    """Bring tracks up to a look in which they were found."""
    elapsed = (time - tracks["time"]).clip(1e-3)[:, None]
    change = persons[:, :4] - tracks["box"]
    # Only what both sides do is movement: a box that shrinks to the torso stays where it is.
    common = np.minimum(change[:, :2], change[:, 2:]).clip(0)
    common += np.maximum(change[:, :2], change[:, 2:]).clip(max=0)
    tracks["sightings"] += 1
    gain = np.maximum(elapsed / (elapsed + _SPEED_MEMORY), 1 / tracks["sightings"][:, None])
    tracks["velocity"] += gain * (common / elapsed - tracks["velocity"])
    tracks["evidence"] = np.maximum(_faded(tracks, time), persons[:, 4])
    renewed = (elapsed / (elapsed + _ACTORNESS_MEMORY))[:, 0]
    tracks["actorness"] += renewed * (_actorness(persons) - tracks["actorness"])
    tracks["box"], tracks["time"] = persons[:, :4], time
    return tracks
