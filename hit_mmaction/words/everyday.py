"""The everyday words, which a track's movement tells better than its pictures do.

The weights were set on videos of people at home and on UCF101-24's training videos.
"""

import re
from typing import NamedTuple


class Posture(NamedTuple):
    """One of the states and changes that exclude each other.

    Attributes:
        verbs: A regular expression for the ways of saying it.
        phrases: What pictures are compared with, whichever way it was said.
        weights: Its logit's share of each of ``models.posture.CUES`` but the last.
        bias: It also offsets how well these phrases fit any picture at all.
    """

    verbs: str
    phrases: tuple[str, ...]
    weights: tuple[float, ...]
    bias: float


# fmt: off
POSTURES = (
    #            moving fast  down  far   up    tall  wide
    Posture(r"(stand(s|ing)?|stood)( still| upright| around| idle)?",
            ("standing", "standing still", "standing in a room"),
            (-4, -2, -4, -2, -4, 2.5, -4), -3.5),
    Posture(r"(walk(s|ing)?|stroll(s|ing)?|pacing)( around| by| past| slowly| in| out| away)?",
            ("walking", "walking around", "walking in a room", "walking in the street"),
            (4, -3, -3, -3, -3, 2, -3), -5),
    Posture(r"(run(s|ning)?|jog(s|ging)?|sprint(s|ing)?)( around| by| past| fast| away)?",
            ("running",),
            (2, 6, -3, -3, -3, 0.5, -2), -7.5),
    Posture(r"(sit(s|ting)?|seated)( still)?",
            ("sitting", "sitting on a chair", "sitting on the floor", "sitting on a bed"),
            (-3.5, -2, -2, -2, -3, -3, -1.5), -2),
    Posture(r"sit(s|ting)? ?down|tak(es?|ing) a seat",
            ("sitting down",),
            (0, -2, 5, -2, -4, 0, -2), -5.5),
    Posture(r"(get(s|ting)?|stand(s|ing)?) ?up|ris(es?|ing)",
            ("getting up", "standing up"),
            (0, -2, -4, -2, 5, 0, -1), -8),
    Posture(r"(fall(s|ing)?|fell|collaps(es?|ing))( ?down| over)?|tripping( over)?",
            ("falling", "falling over", "falling to the floor"),
            (0, 0, 2.5, 5.5, -4, -1, 1.5), -7.5),
    Posture(r"(lies?|lying|laying|fallen)( ?down| still| flat)?",
            ("lying down", "lying on the floor", "lying on a bed"),
            (-2, -2, -2, 0, -3, -5, 3), -5),
)
# fmt: on

# Whoever clearly does one of these is in none of the postures, however their box moves.
OTHER_TRAVEL = (
    *("riding a bike", "motorcycling", "riding or walking with horse", "riding scooter"),
    *("skateboarding", "ice skating", "skiing (not slalom or crosscountry)", "surfing water"),
    *("swimming", "canoeing or kayaking", "rock climbing", "driving car"),
)

_SUBJECT = r"^((an?|the) )?(person|people|someone|somebody)( who| that)?( is| are| has)? "
_PLACE = (
    r"( (on|onto|to|in|into|out of|from|across|through) ((an?|the) )?(floor|ground|chair|room))?"
)


def bare(phrase: str) -> str:
    """A phrase without a leading "a person is" or a closing full stop."""
    return re.sub(_SUBJECT, "", phrase.rstrip(".!")) or phrase


def posture_of(phrase: str) -> int | None:
    """The place in ``POSTURES`` of a lower-case phrase that says no more than one of them."""
    text = bare(phrase).replace("-", " ").removeprefix("a ")
    for place, posture in enumerate(POSTURES):
        if re.fullmatch(f"({posture.verbs}){_PLACE}", text):
            return place
    return None
