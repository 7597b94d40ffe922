"""Read what ``hit detect`` wrote, for the videos of some labels."""

from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np

from hit_mmaction.datasets.formats.events_file import VideoEvents, read_events
from hit_mmaction.datasets.formats.results_csv import read_results
from hit_mmaction.errors import InputError
from hit_mmaction.outputs.output_folder import EVENTS, latest_file, results_file
from hit_mmaction.structures.actions import ActionBoxes, Labels
from hit_mmaction.structures.min_scores import folded


def is_one_video(folder: Path) -> bool:
    """Whether a folder is one video's, and not a whole run's."""
    return latest_file(folder, EVENTS).is_file()


def find_outputs(
    folder: Path, labels: Labels
) -> tuple[dict[str, tuple[Path, VideoEvents]], list[str]]:
    """The folder and summary of each labelled video that has results, and the other videos' names.

    ``folder`` is one video's or a whole run's.
    """
    folders = [folder] if is_one_video(folder) else sorted(folder.glob("[!.]*"))
    if not (folders := [each for each in folders if each.is_dir() and is_one_video(each)]):
        raise InputError(
            f"{folder} holds no {EVENTS}. Give the --out of `hit detect`, one video's folder in "
            "it, or a results CSV."
        )
    known = {name: _parts(name) for name in labels.videos}
    outputs: dict[str, tuple[Path, VideoEvents]] = {}
    others = []
    for each in folders:
        summary = read_events(latest_file(each, EVENTS))
        if (name := _labels_name(summary.video, known, each)) is None:
            others.append(summary.video)
        elif name in outputs:
            raise InputError(
                f"Both {outputs[name][0]} and {each} hold results for {name}. Move one away."
            )
        else:
            outputs[name] = each, summary
    if not outputs:
        raise InputError(
            f"No video in {folder} is in the labels. They have names such as {others[0]!r} and "
            f"{max(known, default='')!r}. Run `hit detect` on the labelled videos."
        )
    return outputs, others


def read_boxes(outputs: dict[str, tuple[Path, VideoEvents]], labels: Labels) -> ActionBoxes:
    """The results of one or more videos in one table, with the labels' names and frame sizes."""
    parts, actions = [], dict[str, int]()
    for number, (name, (folder, summary)) in enumerate(outputs.items()):
        rows = read_results(results_file(folder))
        places = [actions.setdefault(action, len(actions)) for action in rows.action_names]
        scale = np.tile(np.divide(labels.videos[name].size, summary.size), 2)
        video, action = np.full(len(rows), number), np.array(places, int)[rows.action]
        parts.append(
            replace(rows, video=video, action=action, xyxy=rows.xyxy * scale, time=rows.seconds())
        )
    return replace(ActionBoxes.join(parts), video_names=tuple(outputs), action_names=tuple(actions))


def _labels_name(video: str, known: dict[str, tuple[str, ...]], folder: Path) -> str | None:
    """A video's name depends on the folder that was given, so one may be the end of the other."""
    if video in known:
        return video
    parts, stem = _parts(video), lambda own: (*own[:-1], PurePosixPath(own[-1]).stem)
    for names in (known, {name: stem(own) for name, own in known.items()}):
        alike = [name for name, own in names.items() if own[-len(parts) :] == parts[-len(own) :]]
        # Of names that it ends in, the longest is meant.
        if within := [name for name in alike if len(names[name]) <= len(parts)]:
            longest = max(len(names[name]) for name in within)
            alike = [name for name in within if len(names[name]) == longest]
        if len(alike) > 1:
            raise InputError(
                f"{folder} is of {video!r}, which could be {alike[0]!r} or {alike[1]!r}. Give "
                "`hit detect` the folder that holds all the videos."
            )
        if alike:
            return alike[0]
    return None


def _parts(name: str) -> tuple[str, ...]:
    return tuple(folded(name).split("/"))
