"""A data set in a few lines."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from hit_mmaction.datasets.video_groups import actions_by_video
from hit_mmaction.structures.actions import Labels
from hit_mmaction.structures.grouping import frame_keys, keys_of


def summarize(labels: Labels, more: pd.DataFrame | None = None) -> str:
    """Totals, and a table of each class's boxes or times, and of its videos in each subset.

    ``more`` holds further columns, by class name.
    """
    boxes, videos = labels.boxes, labels.videos.values()
    frames = sum(video.num_frames for video in videos)
    labelled = sum(
        video.num_frames if video.labelled_frames is None else len(video.labelled_frames)
        for video in videos
    )
    spans = [(video, action, np.arange(*frames)) for video, action, *frames in labels.timed.rows()]
    keys = [frame_keys(boxes), *(keys_of(video, frames) for video, _, frames in spans)]
    occupied = len(np.unique(np.concatenate(keys)))
    shown = actions_by_video(labels)
    classes = range(len(boxes.action_names))
    table: dict[str, Any] = {}
    totals = ""
    if len(boxes) or not spans:
        table["boxes"] = np.bincount(boxes.action[boxes.action >= 0], minlength=len(classes))
        totals += (
            f"Boxes: {len(boxes):,}; {(boxes.action < 0).sum():,} of them persons with no action\n"
        )
    if spans:
        periods = [video.periods() for video in videos]
        seconds = [periods[video][frames].sum() for video, _, frames in spans]
        table["times"] = np.bincount(labels.timed.action, minlength=len(classes))
        table["seconds"] = np.bincount(labels.timed.action, seconds, len(classes)).round(1)
        totals += f"Times without boxes: {len(spans):,}\n"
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
        f"{totals}Classes: {len(classes)}\n{by_class}"
    )
