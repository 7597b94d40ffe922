"""One list of persons from the detector's and the actor head's.

Boxes here are xyxy in fractions of the frame.
"""

from typing import NamedTuple

import msgspec
import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import expit, logit

from hit_mmaction.perception.actors.network import ActorMaps
from hit_mmaction.perception.presence import whole_persons
from hit_mmaction.structures.boxes import distinct_boxes, pairwise_iou, share_inside

_MOST_CELLS = 400
_LEAST_SCORE = 0.03
_REPEAT_IOU, _VOTE_IOU = 0.4, 0.5
# Labels may be so much looser than a detector's boxes that the IoU alone is no guide.
_SAME_IOU, _SAME_IOU_IF_NESTED, _NESTED = 0.35, 0.15, 0.7
# The chance that a box which only the head sees is a labelled person's, and its person score.
_CHANCES, _PERSON_SCORES = (0, 0.03, 0.08, 0.3, 1), (0, 0.25, 0.5, 0.85, 1)
_LEAST_PERSON_SCORE, _SURE = 0.25, 0.5
# Strangeness is a frame's distance from the training scenes over the familiar limit. Each pair is
# the range over which one effect of the head fades out: adding persons, ranking them, and redrawing
# boxes. They fade gradually because a new gym can be as distant as a living room.
_OWN_PERSONS_FADE = (1.0, 1.12)
_RANKING_FADES = (1.0, 1.4)
_BOXES_FADE = (1.25, 1.6)
ALIEN = _BOXES_FADE[1]


class Candidates(NamedTuple):
    """``N`` persons of one frame, the detector's first. Each was seen by it, the head or both.

    Attributes:
        detected: ``[N, 4]`` the detector's box, or else the head's.
        drawn: ``[N, 4]`` the head's box, or else the detector's.
        score: ``[N]`` the detector's, or 0.
        actor: ``[N]`` the head's score for being somebody whom labellers would box, or 0.
        acting: ``[N]`` its score for acting now, or 0.
    """

    detected: np.ndarray
    drawn: np.ndarray
    score: np.ndarray
    actor: np.ndarray
    acting: np.ndarray

    def boxes(self, share: float | np.ndarray) -> np.ndarray:
        """``[N, 4]`` this share of the way from the detector's boxes to the head's."""
        return self.detected + share * (self.drawn - self.detected)

    def evidence(self) -> np.ndarray:
        """``[N, 6]`` what ``Calibration`` weighs. Only the last column is about acting now."""
        actor, acting = (part.clip(_LEAST_SCORE / 2, 0.95) for part in (self.actor, self.acting))
        behind_the_best = np.log(actor / actor.max(initial=_LEAST_SCORE))
        agreement = self.score * (self.actor > 0)
        columns = [logit(actor), behind_the_best, self.score, agreement, np.log(acting / actor)]
        return np.column_stack([np.ones(len(actor)), *columns])


class Calibration(msgspec.Struct, frozen=True):
    """What the head's scores were worth on videos that it had not seen.

    Attributes:
        labelled: Logistic weights of the evidence, for being a labelled person.
        acting: Likewise for being one who acts now.
        usual: The latter chance for a usual actor, whose actorness is therefore 1.
        box_share: How far boxes move from the detector's to the head's.
    """

    labelled: tuple[float, float, float, float, float, float]
    acting: tuple[float, float, float, float, float, float]
    usual: float
    box_share: float


class Merged(NamedTuple):
    """``[P, 5]`` xyxy and score, ``[P]`` actorness, and ``[P]`` rows of the ``Candidates``."""

    persons: np.ndarray
    actorness: np.ndarray
    rows: np.ndarray


def find_candidates(maps: ActorMaps, persons: np.ndarray) -> Candidates:
    """Pair the peaks of one frame's maps with the detector's ``[P, 5]`` boxes and scores."""
    drawn, actor, acting = _peaks(maps)
    boxes = persons[:, :4]
    iou = pairwise_iou(boxes, drawn)
    nested = np.maximum(share_inside(boxes[:, None], drawn), share_inside(drawn, boxes[:, None]))
    is_same = iou >= np.where(nested >= _NESTED, _SAME_IOU_IF_NESTED, _SAME_IOU)
    person, peak = linear_sum_assignment(is_same * iou * actor, maximize=True)
    person, peak = person[is_same[person, peak]], peak[is_same[person, peak]]
    peaks = np.column_stack([drawn, actor, acting])
    paired = np.column_stack([boxes, np.zeros((len(boxes), 2))])
    paired[person] = peaks[peak]
    alone = np.delete(peaks, peak, 0)
    both = np.vstack([paired, alone])
    score = np.concatenate([persons[:, 4], np.zeros(len(alone))])
    return Candidates(np.vstack([boxes, alone[:, :4]]), both[:, :4], score, *both[:, 4:].T)


def merge(found: Candidates, calibration: Calibration, strangeness: float = 0.0) -> Merged:
    """Score the candidates.

    ``strangeness`` is up to 1 in familiar scenes. From ``ALIEN`` on, the persons are the
    detector's own, all with actorness 1.
    """
    familiar, ranks, draws = (
        float(np.interp(strangeness, fade, (1, 0)))
        for fade in (_OWN_PERSONS_FADE, _RANKING_FADES, _BOXES_FADE)
    )
    evidence = found.evidence()
    chance = expit(evidence @ calibration.labelled) * (found.actor > 0)
    scores = np.maximum(found.score, np.interp(chance, _CHANCES, _PERSON_SCORES) * familiar)
    # The head never learnt to draw bystanders, so they keep the detector's boxes.
    share = calibration.box_share * draws * np.interp(chance, _CHANCES[1:3], (0, 1))
    persons = np.column_stack([found.boxes(share[:, None]), scores])
    rows = np.flatnonzero((found.score > 0) | (scores >= _LEAST_PERSON_SCORE))
    rows = rows[whole_persons(persons[rows], 2 * ranks * chance[rows])]
    acting = expit(evidence[rows] @ calibration.acting)
    # In a strange scene only the order is trusted, so that someone who is alone always counts.
    best = acting[scores[rows] >= _SURE].max(initial=0) or calibration.usual
    actorness = (acting / np.interp(familiar, (0, 1), (best, calibration.usual))).clip(max=1)
    return Merged(persons[rows], 1 - ranks * (1 - actorness), rows)


def _peaks(maps: ActorMaps) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """``[A, 4]`` boxes and their two ``[A]`` scores. Each box is a vote of the cells that agree."""
    actor, acting = (logits.sigmoid().flatten().cpu().numpy() for logits in maps[:2])
    boxes = maps.boxes.reshape(-1, 4).clamp(0, 1).cpu().numpy()
    cells = np.argsort(-actor, kind="stable")[:_MOST_CELLS]
    cells = cells[(actor[cells] >= _LEAST_SCORE) & (boxes[cells, 2:] > boxes[cells, :2]).all(1)]
    boxes, actor, acting = boxes[cells], actor[cells], acting[cells]
    kept = distinct_boxes(boxes, actor, _REPEAT_IOU)
    votes = (pairwise_iou(boxes[kept], boxes) >= _VOTE_IOU) * actor**2
    return votes @ boxes / votes.sum(1, keepdims=True), actor[kept], acting[kept]
