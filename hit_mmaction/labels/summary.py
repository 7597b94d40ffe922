"""A data set in a few lines."""

from collections import Counter

import numpy as np
import pandas as pd

from hit_mmaction.datasets.video_groups import actions_by_video
from hit_mmaction.structures.actions import Labels
from hit_mmaction.structures.grouping import frame_keys


def summarize(labels: Labels, more: pd.DataFrame | None = None) -> str:
    """Totals, and a table of each class's boxes and of its videos in each subset.

    ``more`` holds further columns, by class name.
    """
    boxes, videos = labels.boxes, labels.videos.values()
    frames = sum(video.num_frames for video in videos)
    labelled = sum(
        video.num_frames if video.labelled_frames is None else len(video.labelled_frames)
        for video in videos
    )
    occupied = len(np.unique(frame_keys(boxes)))
    shown = actions_by_video(boxes)
    classes = range(len(boxes.action_names))
    table = {"boxes": np.bincount(boxes.action[boxes.action >= 0], minlength=len(classes)).tolist()}
    for subset, names in labels.subsets.items():
        counts = Counter(action for name in names for action in shown[name])
        table[f"{subset} videos"] = [counts[action] for action in classes]
    split = ", ".join(f"{len(names)} {subset}" for subset, names in labels.subsets.items())
    num_groups = len(set(labels.groups.values()))
    grouped = f", in {num_groups} groups" if 1 < num_groups < len(videos) else ""
    with pd.option_context("display.unicode.east_asian_width", True):
        rows = pd.DataFrame(table, list(boxes.action_names))
        by_class = (rows if more is None else rows.join(more)).to_string(na_rep="")
    return (
        f"Videos: {len(videos)} ({split}){grouped}\n"
        f"Frames: {labelled:,} labelled of {frames:,}; {labelled - occupied:,} of them empty\n"
        f"Boxes: {len(boxes):,}; {(boxes.action < 0).sum():,} of them persons with no action\n"
        f"Classes: {len(classes)}\n{by_class}"
    )
