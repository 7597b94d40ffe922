"""Deal videos to sides or folds: each group whole, and every class everywhere that it can be."""

import hashlib
import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from itertools import product
from pathlib import Path

import numpy as np

from hit_mmaction.datasets.video_groups import Shown, actions_by_video, groups_of
from hit_mmaction.errors import InputError
from hit_mmaction.files import digest
from hit_mmaction.structures.actions import NO_ACTION, Labels
from hit_mmaction.video.folder import frame_names

VAL_FRACTION = 0.15
# Below these, training needs the videos more than the choice of thresholds does.
_LEAST_FOR_VAL = 20
_LEAST_A_CLASS_FOR_VAL = 8
_LEAST_LEFT_BY_VAL = 4
_LEAST_IN_VAL = 3
_SAMPLE_BYTES = 2**16


def split_videos(
    actions: Shown,
    test_fraction: float,
    test_videos: Collection[str] | None = None,
    earlier: Mapping[str, Collection[str]] | None = None,
    groups: Mapping[str, str] | None = None,
    seen: Collection[str] = (),
) -> dict[str, tuple[str, ...]]:
    """Deal videos to "train", "test" and, where there are enough, "val".

    Args:
        actions: The actions that each video shows. ``NO_ACTION`` is dealt like one.
        test_fraction: The share of the videos to test on.
        test_videos: Exactly the videos to test on, in place of a share.
        earlier: An earlier split, whose videos stay where they are unless ``test_videos`` differs.
            A new video joins its group.
        groups: Each video's group. By default each is alone.
        seen: Videos that a starting model knows. Their groups are not held out.
    """
    groups = groups or {name: name for name in actions}
    side = {
        name: subset
        for subset, names in (earlier or {}).items()
        for name in names
        if name in actions and (subset != "test" or test_videos is None)
    }
    known = {groups[name] for name in seen}
    side |= {n: "train" for n in actions if groups[n] in known and side.get(n) != "val"}
    # Where the user's own list parted a group, its new videos are for training.
    taken = {groups[n]: s for s in ("test", "val", "train") for n in side if side[n] == s}
    side = {name: taken[groups[name]] for name in actions if groups[name] in taken} | side

    test = {name for name in side if side[name] == "test"}
    if test_videos is not None:
        test = set(test_videos)
    elif test_fraction > 0:
        free = _in_order(set(actions) - set(side), groups)
        test = _hold_out(actions, test, free, test_fraction, least_left=1)

    rest = {name: shown for name, shown in actions.items() if name not in test}
    val = {name for name in rest if side.get(name) == "val"}
    counts = [count for action, count in _count(rest, rest).items() if action != NO_ACTION]
    if len(rest) >= _LEAST_FOR_VAL and statistics.median(counts or [0]) >= _LEAST_A_CLASS_FOR_VAL:
        free = _in_order(set(rest) - set(side), groups)
        more = _hold_out(rest, val, free, VAL_FRACTION, _LEAST_LEFT_BY_VAL)
        # With few groups, validation would take too much of what there is to learn from.
        val = more if _LEAST_IN_VAL <= len(more) <= len(rest) / 3 else val
    subsets = {"train": set(rest) - val, "val": val, "test": test}
    return {key: tuple(sorted(names)) for key, names in subsets.items() if names or key != "val"}


def with_validation(labels: Labels, share: float) -> dict[str, tuple[str, ...]]:
    """The labels' subsets, with about this share of each class's "train" videos as "val"."""
    shown, train = actions_by_video(labels), labels.subsets["train"]
    free = _in_order(train, groups_of(labels))
    held = _hold_out({name: shown[name] for name in train}, set(), free, share, least_left=1)
    return labels.subsets | {
        "train": tuple(name for name in train if name not in held),
        "val": tuple(name for name in train if name in held),
    }


def deal_folds(
    labels: Labels, count: int, videos: Collection[str] | None = None
) -> list[tuple[str, ...]]:
    """Folds for cross-validation of some videos, or of all. Each has its share of each class."""
    shown = actions_by_video(labels)
    groups = _in_order(labels.videos if videos is None else videos, groups_of(labels))
    if not 2 <= count <= len(groups):
        raise InputError(
            f"{count} folds cannot be made of {len(groups)} groups of videos. "
            "There must be two folds at least, and a group for each."
        )
    # A column for each action, and a last one for the number of videos.
    sizes = np.zeros((len(groups), len(labels.boxes.action_names) + 1))
    for row, members in zip(sizes, groups, strict=True):
        for name in members:
            row[[*shown[name], -1]] += 1
    shares = sizes / sizes.sum(0).clip(min=1)
    held = np.zeros((count, shares.shape[1]))
    folds: list[list[str]] = [[] for _ in range(count)]
    # The weightiest groups go first, each to the fold that has the least of what it brings.
    for index in np.argsort(-shares.max(1), kind="stable"):
        fold = (held @ shares[index]).argmin()
        held[fold] += shares[index]
        folds[fold] += groups[index]
    return [tuple(sorted(fold)) for fold in folds]


def video_digest(name: str, num_frames: int) -> str:
    """What a checkpoint keeps of a video, in place of its name."""
    return digest(name, num_frames)[:12]


def seen_digests(labels: Labels, paths: Mapping[str, Path]) -> set[str]:
    """Digests of these videos' names, files and groups, by which ``seen_videos`` knows them."""
    return {key for name, path in paths.items() for key in _digests(labels, name, path)}


def seen_videos(labels: Labels, paths: Mapping[str, Path], digests: Collection[str]) -> set[str]:
    """The videos that are among some digests, even if renamed, moved or only of the same group."""
    known, seen = set(digests), set()
    for name, video in labels.videos.items():
        # A video's name is its path from whichever folder was given as --videos.
        parts = (*paths[name].absolute().parent.parts, name.rpartition("/")[2])
        names = ("/".join(parts[start:]) for start in range(len(parts)))
        keys = {video_digest(other, video.num_frames) for other in names}
        if known & {*keys, *_digests(labels, name, paths[name])}:
            seen.add(name)
    return seen


def file_digest(path: Path) -> str:
    """What a video keeps under any name: its size and the bytes at its middle."""
    images = frame_names(path) if path.is_dir() else ("",)
    file = path / images[len(images) // 2]
    with file.open("rb") as stream:
        size = file.stat().st_size
        stream.seek(max(0, size - _SAMPLE_BYTES) // 2)
        return digest(size, hashlib.sha256(stream.read(_SAMPLE_BYTES)).hexdigest())[:12]


def _digests(labels: Labels, name: str, path: Path) -> list[str]:
    length = labels.videos[name].num_frames
    keys = [video_digest(name, length)]
    if path.exists():
        keys.append(file_digest(path))
    if (group := labels.groups.get(name, name)) != name:
        keys.append(digest("group", group)[:12])
    return keys


def _in_order(names: Iterable[str], groups: Mapping[str, str]) -> list[list[str]]:
    """The groups' videos. A hash orders them, so neither names nor other groups sway it."""
    members = defaultdict(list)
    for name in sorted(names):
        members[groups[name]].append(name)
    return [members[g] for g in sorted(members, key=lambda g: hashlib.sha256(g.encode()).digest())]


def _count(actions: Shown, names: Iterable[str]) -> Counter[int]:
    return Counter(action for name in names for action in actions[name])


def _hold_out(
    actions: Shown, already: set[str], free: list[list[str]], fraction: float, least_left: int
) -> set[str]:
    """Add ``free`` groups to the videos held out, leaving ``least_left`` of each action behind."""
    held, total, taken = set(already), _count(actions, actions), _count(actions, already)
    wanted = min(round(fraction * len(actions)), len(actions) - 1)
    # Groups that are too large for the share are the last resort.
    free = sorted(free, key=lambda group: max(len(group), wanted, 1))
    showing = defaultdict(list)
    for group in free:
        for action in _count(actions, group):
            showing[action].append(group)

    def take(group: list[str], *, needed: bool = False) -> None:
        # It must bring the count nearer to what is wanted, unless a class has no other video.
        if group[0] in held or not (needed or len(held) + len(group) / 2 < wanted):
            return
        brings = _count(actions, group)
        leaves_enough = all(total[a] - taken[a] - n >= least_left for a, n in brings.items())
        if leaves_enough and len(held) + len(group) < len(actions):
            held.update(group)
            taken.update(brings)

    rarest_first = sorted(total, key=lambda action: (total[action], showing[action]))
    for action in rarest_first:
        for group in showing[action]:
            if not taken[action]:
                take(group, needed=True)
    for rounding, action in product((math.floor, math.ceil), rarest_first):
        for group in showing[action]:
            if taken[action] < rounding(fraction * total[action]):
                take(group)
    for group in free:
        take(group)
    return held
