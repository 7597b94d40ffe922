"""The ``*-GT.pkl`` files of J-HMDB, UCF101-24 and MultiSports."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np

from hit_mmaction.errors import InputError
from hit_mmaction.files import atomic_path
from hit_mmaction.safe_pickle import load_pickle
from hit_mmaction.structures.actions import ActionBoxes, LabelledVideo, Labels

_SUBSETS = ("train", "test")
_KEYS = ("labels", "gttubes", "nframes", "resolution", "train_videos", "test_videos")


def read_tube_pickle(path: str | Path, split: int = 1) -> Labels:
    """Read every video's tubes, with frames from 0 and a track number for each tube of a video.

    Args:
        path: The pickle.
        split: Which split, from 1, gives the subsets ``"train"`` and ``"test"``.
    """
    content = load_pickle(path)
    if missing := [key for key in _KEYS if not isinstance(content, dict) or key not in content]:
        raise InputError(
            f"{path} lacks {', '.join(missing)}. Give a file laid out as JHMDB-GT.pkl is."
        )
    try:
        return _to_labels(content, split)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path} cannot be read as a file of tubes: {error}") from error


def write_tube_pickle(path: str | Path, labels: Labels) -> None:
    """Write labels that have tracks, with their subsets as the one split."""
    boxes = labels.boxes
    keys, tube = np.unique(
        np.stack([boxes.video, boxes.action, boxes.track], 1), axis=0, return_inverse=True
    )
    order = np.lexsort((boxes.frame, tube))
    rows = np.column_stack([boxes.frame + 1, boxes.xyxy]).astype(np.float32)[order]
    tubes: dict[str, dict[int, list[np.ndarray]]] = {name: {} for name in labels.videos}
    pieces = np.split(rows, np.bincount(tube).cumsum())[:-1]
    for (video, action, _), piece in zip(keys.tolist(), pieces, strict=True):
        # The format cannot hold a tube with a gap.
        runs = np.split(piece, np.flatnonzero(np.diff(piece[:, 0]) != 1) + 1)
        tubes[boxes.video_names[video]].setdefault(action, []).extend(runs)
    content = {
        "labels": list(boxes.action_names),
        "gttubes": tubes,
        "nframes": {name: video.num_frames for name, video in labels.videos.items()},
        "resolution": {name: video.size[::-1] for name, video in labels.videos.items()},
        **{f"{subset}_videos": [list(labels.subsets.get(subset, ()))] for subset in _SUBSETS},
    }
    with atomic_path(path) as partial:
        partial.write_bytes(pickle.dumps(content, protocol=4))


def _to_labels(content: dict[str, Any], split: int) -> Labels:
    splits = len(content["test_videos"])
    if not 1 <= split <= splits:
        raise ValueError(f"it has no split {split}. Choose one from 1 to {splits}.")
    subsets = {name: tuple(map(str, content[f"{name}_videos"][split - 1])) for name in _SUBSETS}
    for name in (*content["gttubes"], *subsets["train"], *subsets["test"], *content["nframes"]):
        if name not in content["nframes"] or name not in content["resolution"]:
            raise ValueError(f"{name} needs an entry in both nframes and resolution.")

    videos = {}
    blocks = [np.zeros((0, 8))]  # video, track, action, frame, xyxy
    for video, (name, num_frames) in enumerate(content["nframes"].items()):
        height, width = content["resolution"][name]
        videos[str(name)] = LabelledVideo(int(num_frames), (int(width), int(height)))
        by_action = content["gttubes"].get(name, {})
        tubes = [(action, np.asarray(tube)) for action in by_action for tube in by_action[action]]
        for track, (action, tube) in enumerate(tubes):
            if not 0 <= action < len(content["labels"]):
                raise ValueError(f"{name} has class {action}, which is not in labels.")
            if tube.shape[1:] != (5,) or not np.isfinite(tube).all() or (tube[:, 0] < 1).any():
                raise ValueError(f"each tube of {name} must be rows of frame (from 1) and xyxy.")
            blocks.append(np.hstack([np.tile([video, track, action], (len(tube), 1)), tube]))
    rows = np.concatenate(blocks)
    indices = rows[:, :4].astype(np.int64)
    boxes = ActionBoxes(
        video_names=tuple(videos),
        action_names=tuple(map(str, content["labels"])),
        video=indices[:, 0],
        track=indices[:, 1],
        action=indices[:, 2],
        frame=indices[:, 3] - 1,
        xyxy=rows[:, 4:].astype(np.float32),
        score=np.ones(len(rows), np.float32),
    )
    return Labels(boxes, videos, subsets)
