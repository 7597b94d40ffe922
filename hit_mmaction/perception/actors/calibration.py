"""Learn what the networks' scores are worth from their held-out frames, and whether they help."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from hit_mmaction.perception.actors.merging import ALIEN, Calibration, Candidates, merge
from hit_mmaction.structures.boxes import match_boxes

_BOX_SHARES = (0.0, 0.5, 0.75, 1.0)
_HIT_IOU = 0.5
_RIDGE = 2.0  # With few frames the weights stay near 0, and so everybody's actorness near 1.
_STANDARD_ERRORS = 2.0


class HeldOut(NamedTuple):
    """A labelled frame, as a network that never saw it sees it.

    Attributes:
        found: Its persons.
        labelled: ``[N, 5]`` xyxy in fractions of the frame, and whether that person acts.
        part: The same for frames that are not independent of each other, as those of a video.
    """

    found: Candidates
    labelled: np.ndarray
    part: int


class Verdict(NamedTuple):
    """The share of actors who are boxed and ranked first, without the head and with it."""

    plain: float
    with_head: float
    helps: bool


def calibrate(frames: Sequence[HeldOut]) -> Calibration:
    """Choose whose boxes to take, and then fit the chances by logistic regression."""
    share = max(_BOX_SHARES, key=lambda share: sum(_overlap(frame, share) for frame in frames))
    evidence = np.vstack([frame.found.evidence() for frame in frames])
    is_labelled, acts = np.hstack([_outcomes(frame, share) for frame in frames])
    # Where nobody is labelled, an actor who is yet to begin would count against the head.
    anybody = np.concatenate([[len(f.labelled) > 0] * len(f.found.score) for f in frames]) > 0
    labelled = (*_logistic(evidence[anybody, :-1], is_labelled[anybody]), 0.0)
    acting = _logistic(evidence, acts)
    usual = float(np.quantile(expit(evidence[acts] @ acting), 0.9)) if acts.any() else 1.0
    return Calibration(labelled, acting, usual, share)  # type: ignore[arg-type]


def judge(frames: Sequence[HeldOut], calibration: Calibration) -> Verdict:
    """The head helps if its gain over the detector alone is too steady to be chance."""
    frames = [frame for frame in frames if frame.labelled[:, 4].any()]
    hits = np.array([[_hits(frame, calibration, far) for far in (ALIEN, 0)] for frame in frames])
    parts = np.array([frame.part for frame in frames])
    by_part = np.array([hits[parts == part].mean(0) for part in np.unique(parts)])
    gains = by_part[:, 1] - by_part[:, 0]
    doubt = gains.std(ddof=1) / len(gains) ** 0.5 if len(gains) > 1 else np.inf
    plain, with_head = by_part.mean(0).tolist()
    return Verdict(plain, with_head, bool(gains.mean() > _STANDARD_ERRORS * doubt))


def _hits(frame: HeldOut, calibration: Calibration, strangeness: float) -> float:
    """Of a frame's ``N`` actors, the share that the ``N`` best persons find."""
    persons, actorness, _ = merge(frame.found, calibration, strangeness)
    actors = frame.labelled[frame.labelled[:, 4] > 0, :4]
    best = np.argsort(-persons[:, 4] * actorness, kind="stable")[: len(actors)]
    return len(match_boxes(persons[best, :4], actors, _HIT_IOU)[0]) / len(actors)


def _overlap(frame: HeldOut, share: float) -> int:
    """Labelled boxes that are met, counted at several IoUs."""
    boxes, labelled = frame.found.boxes(share), frame.labelled[:, :4]
    return sum(len(match_boxes(boxes, labelled, iou)[0]) for iou in (_HIT_IOU, 0.6, 0.7))


def _outcomes(frame: HeldOut, share: float) -> np.ndarray:
    """``[2, N]`` whether each candidate is a labelled person, and whether one who acts."""
    found, label = match_boxes(frame.found.boxes(share), frame.labelled[:, :4], _HIT_IOU)
    outcomes = np.zeros((2, len(frame.found.score)), bool)
    outcomes[0, found], outcomes[1, found] = True, frame.labelled[label, 4] > 0
    return outcomes


def _logistic(inputs: np.ndarray, outcomes: np.ndarray) -> tuple[float, ...]:
    """Weights for ``[N, D]`` inputs, of which the first is the constant 1."""
    ridge = np.append(0.01, np.full(inputs.shape[1] - 1, _RIDGE))

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = inputs @ weights
        value = (np.logaddexp(0, logits) - outcomes * logits).sum() + ridge @ weights**2 / 2
        return value, (expit(logits) - outcomes) @ inputs + ridge * weights

    return tuple(minimize(loss, np.zeros(len(ridge)), jac=True).x.round(4).tolist())
