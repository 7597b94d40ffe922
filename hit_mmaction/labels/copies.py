"""Find videos that are copies of one another, whatever they are called."""

import filecmp
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np

from hit_mmaction.errors import InputError
from hit_mmaction.structures.actions import Labels
from hit_mmaction.video.random_access import read_frames

_MOMENTS = (0.1, 0.3, 0.5, 0.7, 0.9)  # shares of a video's length
_THUMBNAIL = (16, 16)
_SAME_SECONDS = 0.25
_LEAST_CHANGE = 0.3  # grey levels, as a root mean square; less is the encoder's noise
_LEAST_LIKENESS = 0.9


def identical_files(paths: Mapping[str, Path]) -> list[tuple[str, str]]:
    """Pairs of a video and an earlier one with the same bytes."""
    originals: dict[int, list[str]] = defaultdict(list)
    pairs = []
    for name, path in paths.items():
        if path.is_file():
            alike = originals[path.stat().st_size]
            if same := [other for other in alike if filecmp.cmp(path, paths[other], False)]:
                pairs.append((name, same[0]))
            else:
                alike.append(name)
    return pairs


def look_alikes(labels: Labels, paths: Mapping[str, Path]) -> list[tuple[str, str]]:
    """Pairs of videos that are as long and move alike, as copies at another size or rate do.

    Movement is compared, not pictures, since all the pictures of a fixed camera are alike.
    """
    clocks = {
        name: times for name in sorted(paths) if (times := labels.videos[name].times) is not None
    }
    names = sorted(clocks, key=lambda name: clocks[name][-1])
    lengths = np.array([clocks[name][-1] for name in names])
    starts = lengths.searchsorted(lengths - _SAME_SECONDS)
    ends = lengths.searchsorted(lengths + _SAME_SECONDS, "right")
    changes = np.zeros((len(names), len(_MOMENTS) * np.prod(_THUMBNAIL)), np.float32)
    pairs = []
    for index in np.flatnonzero(ends - starts > 1).tolist():
        name, start = names[index], starts[index]
        with suppress(InputError):
            changes[index] = _change(paths[name], clocks[name])
        alike = np.flatnonzero(changes[start:index] @ changes[index] >= _LEAST_LIKENESS)
        pairs += [(name, names[start + other]) for other in alike[:1]]
    return pairs


def _change(path: Path, times: np.ndarray) -> np.ndarray:
    """A unit vector of how a few thumbnails differ from their mean; zeros for a still video."""
    frames = abs(times - np.multiply(_MOMENTS, times[-1])[:, None]).argmin(1)
    grey = read_frames(path, frames.tolist(), _THUMBNAIL).mean(3)
    # A change of light or exposure is common to different videos too.
    grey -= grey.mean((1, 2), keepdims=True)
    change = (grey - grey.mean(0)).ravel()
    return change / np.linalg.norm(change) if change.std() >= _LEAST_CHANGE else 0 * change
