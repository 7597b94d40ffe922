"""Which videos show one subject or one piece of footage, and so belong on one side of a split."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from hit_mmaction.structures.actions import Labels

Shown = Mapping[str, set[int]]  # the actions that each video shows

_SUBJECT = re.compile(
    r"(?<![^\W_])(?:(?:sub(?:j|ject)?|person|participant|patient|actor|performer|volunteer|user"
    r"|signer)[ _-]?|s|(?<![^/])p)0*(\d{1,4})(?![^\W_])"
    r"|S\d{3}C\d{3}P0*(\d{1,3})R\d{3}A\d{3}",  # NTU RGB+D, where S is the setup
    re.I,
)
# What is appended to the name of the footage that a clip was cut from.
_PIECE = re.compile(
    r"(?:_[a-z]_[a-z]{2}_np\d+_.*"  # HMDB51
    r"|(?<=[\w-]{11})_00\d{4}_00\d{4}"  # Kinetics
    r"|-(?:\d\d\.){3}\d{3}-(?:\d\d\.){3}\d{3}.*"  # LosslessCut
    r"|(?:[ _.-]+(?:c|(?:clip|part|seg|segment|chunk|cut|scene|shot|cam|camera|view)[ _-]?)\d+)+"
    r"|[ _.-]+(?:copy|trim|trimmed|cropped|flipped|mirrored|resized)(?: \(?\d+\)?)?)$",
    re.I,
)


class Bond(NamedTuple):
    """One reason to keep videos together.

    Attributes:
        reason: For the user, such as "the subject in their names".
        keys: Pairs of a video and a key. Videos that share a key belong together.
    """

    reason: str
    keys: Collection[tuple[str, str]]


def actions_by_video(labels: Labels) -> dict[str, set[int]]:
    """The actions that each video shows."""
    boxes = labels.boxes
    shown: dict[str, set[int]] = {name: set() for name in boxes.video_names}
    num_actions = len(boxes.action_names)
    for pair in np.unique((boxes.video * num_actions + boxes.action)[boxes.action >= 0]).tolist():
        shown[boxes.video_names[pair // num_actions]].add(pair % num_actions)
    for name, spans in labels.timed_videos.items():
        shown[name].update(spans.action.tolist())
    return shown


def groups_of(labels: Labels) -> dict[str, str]:
    """Each video's group: as the labels have it, or else as far as the names tell."""
    if labels.groups:
        return labels.groups
    shown = actions_by_video(labels)
    return join_groups(shown, usable_bonds(shown, name_bonds(labels)))


def name_bonds(labels: Labels) -> list[Bond]:
    """What names such as ``v_Biking_g08_c01`` and ``s1_Fall_13`` tell."""

    def letters(text: str) -> str:
        return re.sub(r"[\W_]", "", text).casefold()

    # walk_clip1 and walk_clip2 are numbered examples of a class, not parts of one recording.
    plain = {*map(letters, labels.boxes.action_names), "", "video", "vid", "train", "val", "test"}
    footage = {name: _PIECE.sub("", name) for name in labels.videos}
    pieces = [(n, key) for n, key in footage.items() if letters(key.split("/")[-1]) not in plain]
    subjects = [
        (name, f"subject {match[1] or match[2]}")
        for name in labels.videos
        for match in _SUBJECT.finditer(name)
    ]
    return [
        Bond("the footage in their names", pieces),
        Bond("the subject in their names", subjects),
    ]


def usable_bonds(shown: Shown, guesses: Iterable[Bond], sure: Iterable[Bond] = ()) -> list[Bond]:
    """The sure bonds, and each guess after which most classes can still be on two sides."""

    def divisible(bonds: list[Bond]) -> int:
        places = defaultdict(set)
        for name, group in join_groups(shown, bonds).items():
            for action in shown[name]:
                places[action].add(group)
        return sum(len(groups) > 1 for groups in places.values())

    bonds = list(sure)
    possible = divisible(bonds)
    for guess in guesses:
        if 2 * divisible([*bonds, guess]) >= possible:
            bonds.append(guess)
    return bonds


def join_groups(videos: Collection[str], bonds: Iterable[Bond]) -> dict[str, str]:
    """Each video's group, named after a key of the last bond that it has, or else after itself."""
    joined = DisjointSet((0, name) for name in videos)
    for rank, bond in enumerate(bonds, 1):
        for name, key in bond.keys:
            joined.add((-rank, key))
            joined.merge((0, name), (-rank, key))
    groups: dict[str, str] = {}
    for members in joined.subsets():
        groups |= dict.fromkeys((name for rank, name in members if not rank), min(members)[1])
    return {name: groups[name] for name in videos}
