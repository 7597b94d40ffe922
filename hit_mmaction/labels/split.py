"""Split a data set by video, with every class on both sides where it can be."""

import hashlib
import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from itertools import product

import numpy as np

from hit_mmaction.structures.actions import ActionBoxes

VAL_FRACTION = 0.15
# Below these, training needs the videos more than the choice of thresholds does.
_LEAST_FOR_VAL = 20
_LEAST_A_CLASS_FOR_VAL = 8
_LEAST_LEFT_BY_VAL = 4
_LEAST_IN_VAL = 3


def actions_by_video(boxes: ActionBoxes) -> dict[str, set[int]]:
    """The actions that each video shows."""
    shown: dict[str, set[int]] = {name: set() for name in boxes.video_names}
    num_actions = len(boxes.action_names)
    for pair in np.unique((boxes.video * num_actions + boxes.action)[boxes.action >= 0]).tolist():
        shown[boxes.video_names[pair // num_actions]].add(pair % num_actions)
    return shown


def split_videos(
    actions: Mapping[str, set[int]],
    test_fraction: float,
    test_videos: Collection[str] | None = None,
    earlier: Mapping[str, Collection[str]] | None = None,
) -> dict[str, tuple[str, ...]]:
    """Deal videos to "train", "test" and, where there are enough, "val".

    Args:
        actions: The actions that each video shows.
        test_fraction: The share of the videos to test on.
        test_videos: Exactly the videos to test on, in place of a share.
        earlier: An earlier split, whose videos stay where they are unless ``test_videos`` differs.
    """
    side = {name: subset for subset, names in (earlier or {}).items() for name in names}
    test = {name for name in actions if side.get(name) == "test"}
    if test_videos is not None:
        side = {name: subset for name, subset in side.items() if subset != "test"}
        test = set(test_videos)
    # A hash, so that the order follows neither file names nor which other videos there are.
    free = sorted(set(actions) - set(side), key=lambda name: hashlib.sha256(name.encode()).digest())
    if test_videos is None and test_fraction > 0:
        test = _hold_out(actions, test, free, test_fraction, least_left=1)

    rest = {name: shown for name, shown in actions.items() if name not in test}
    val = {name for name in rest if side.get(name) == "val"}
    counts = Counter(action for shown in rest.values() for action in shown).values()
    if len(rest) >= _LEAST_FOR_VAL and statistics.median(counts or [0]) >= _LEAST_A_CLASS_FOR_VAL:
        free = [name for name in free if name in rest]
        more = _hold_out(rest, val, free, VAL_FRACTION, _LEAST_LEFT_BY_VAL)
        val = more if len(more) >= _LEAST_IN_VAL else val
    subsets = {"train": set(rest) - val, "val": val, "test": test}
    return {key: tuple(sorted(names)) for key, names in subsets.items() if names or key != "val"}


def _hold_out(
    actions: Mapping[str, set[int]],
    already: set[str],
    free: list[str],
    fraction: float,
    least_left: int,
) -> set[str]:
    """Add ``free`` videos to those held out, leaving ``least_left`` of each action behind."""
    held = set(already)
    total = Counter(action for shown in actions.values() for action in shown)
    taken = Counter(action for name in held for action in actions[name])
    wanted = min(round(fraction * len(actions)), len(actions) - 1)
    showing = defaultdict(list)
    for name in free:
        for action in actions[name]:
            showing[action].append(name)

    def take(name: str) -> None:
        if name not in held and all(total[a] - taken[a] > least_left for a in actions[name]):
            held.add(name)
            taken.update(actions[name])

    rarest_first = sorted(total, key=lambda action: (total[action], showing[action]))
    for action in rarest_first:
        for name in showing[action]:
            if not taken[action]:
                take(name)
    for rounding, action in product((math.floor, math.ceil), rarest_first):
        for name in showing[action]:
            if taken[action] < rounding(fraction * total[action]) and len(held) < wanted:
                take(name)
    for name in free:
        if len(held) < wanted:
            take(name)
    return held
