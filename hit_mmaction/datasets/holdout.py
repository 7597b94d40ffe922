"""Validation videos for benchmarks that come with none."""

import re
import zlib
from collections.abc import Mapping, Sequence

# What HMDB51, UCF101 and MultiSports append to the name of the footage that a clip was cut from.
_CLIP_SUFFIX = re.compile(r"(_[a-z]_[a-z]{2}_np\d+_.*|_c\d+)$")


def held_out(first_actions: Mapping[str, Sequence[int]], share: float) -> set[str]:
    """At least this share of each class's videos, with clips of the same footage together.

    Args:
        first_actions: For each training video, its first labelled action, if it has one.
        share: From 0 to 1. Each class keeps some footage to train on, whatever it is.
    """
    footage: dict[str, list[str]] = {}
    for video in first_actions:
        footage.setdefault(_CLIP_SUFFIX.sub("", video), []).append(video)
    by_class: dict[tuple[int, ...], list[list[str]]] = {}
    for name in sorted(footage, key=lambda name: zlib.crc32(name.encode())):
        by_class.setdefault(tuple(first_actions[footage[name][0]]), []).append(footage[name])
    held: set[str] = set()
    for groups in by_class.values():
        wanted = len(held) + share * sum(map(len, groups))
        for videos in groups[:-1]:
            if len(held) < wanted:
                held.update(videos)
    return held
