"""Resolve the rows of any label files against the real videos, into ``Labels``."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from hit_mmaction.errors import InputError
from hit_mmaction.labels.checks import and_more
from hit_mmaction.labels.moments import NO_FRAME, covered_frames, frames_of
from hit_mmaction.labels.options import ImportOptions
from hit_mmaction.labels.readers.label_rows import LabelFile, VideoRows, quoted
from hit_mmaction.labels.video_folder import VideoFolder
from hit_mmaction.structures.actions import NO_TRACK, ActionBoxes, LabelledVideo, Labels
from hit_mmaction.structures.problems import Place, Problem, RowPlaces, Severity
from hit_mmaction.video.random_access import VideoInfo, probe

NO_ACTION = -1
_XYXY = ["x1", "y1", "x2", "y2"]
_PERSON = ["frame", *_XYXY]


class Resolved(NamedTuple):
    """Labels with no subsets yet, where each row came from, and the problems met."""

    labels: Labels
    places: RowPlaces
    problems: list[Problem]


def resolve(files: Sequence[LabelFile], folder: VideoFolder, options: ImportOptions) -> Resolved:
    """Find each video, and turn times into its frames and fractions into its pixels."""
    problems = [problem for file in files for problem in file.problems]
    action_names = _action_names(files, problems)
    actions = {None: NO_ACTION} | {name: index for index, name in enumerate(action_names)}
    videos: dict[str, LabelledVideo] = {}
    tables = []
    for name, sources in sorted(_by_video(files, folder, problems).items()):
        try:
            info = probe(folder.paths[name])
        except (InputError, OSError) as error:
            problems.append(Problem(sources[0].place, str(error)))
            continue
        covered, parts = np.zeros(len(info.times), bool), []
        tracks: set[int] = set()
        for source in sources:
            frames = frames_of(source, name, info.times, options, problems)
            covered[covered_frames(source, name, frames, len(covered), options, problems)] = True
            scale = _scale(source, name, info, problems)
            parts.append(_table(source, frames, scale, actions, tracks))
        if not covered.any():
            message = f"no frame of {name} is labelled, so it is left out."
            problems.append(Problem(sources[0].place, message, Severity.WARNING))
            continue
        labelled = None if covered.all() else np.flatnonzero(covered)
        tables.append(_merge(pd.concat(parts), name, problems).assign(video=len(videos)))
        videos[name] = LabelledVideo(len(covered), info.size, labelled, info.times)

    columns = ["video", "frame", "track", "action", *_XYXY, "file", "spot"]
    rows = pd.concat(tables) if tables else pd.DataFrame(columns=columns)
    video, frame, track, action = rows[columns[:4]].to_numpy(np.int64).T.copy()
    xyxy, score = rows[_XYXY].to_numpy(np.float32).copy(), np.ones(len(rows), np.float32)
    boxes = ActionBoxes(tuple(videos), action_names, video, frame, track, xyxy, action, score)
    places = RowPlaces.of(zip(rows["file"].tolist(), rows["spot"].tolist(), strict=True))
    return Resolved(Labels(boxes, videos), places, problems)


def _action_names(files: Sequence[LabelFile], problems: list[Problem]) -> tuple[str, ...]:
    """The actions in use: in the order in which files declare them, then alphabetically."""
    rows = (row for file in files for video in file.videos for row in video.rows)
    used = {row.action for row in rows if row.action is not None}
    declared = dict.fromkeys(name for file in files for name in file.actions)
    if unused := [name for name in declared if name not in used]:
        message = f"no box has the actions {quoted(unused)}, so they are not classes."
        problems.append(Problem(None, message, Severity.NOTE))
    return (*(name for name in declared if name in used), *sorted(used - set(declared)))


def _by_video(
    files: Sequence[LabelFile], folder: VideoFolder, problems: list[Problem]
) -> dict[str, list[VideoRows]]:
    sources = defaultdict(list)
    for file in files:
        for source in file.videos:
            try:
                sources[folder.find(source.names)].append(source)
            except InputError as error:
                if source.unnamed and len(folder.paths) == len(file.videos) == 1:
                    (name,) = folder.paths
                    sources[name].append(source)
                    message = f"it names no video, and is matched to the only one, {name}."
                    problems.append(Problem(source.place, message, Severity.NOTE))
                else:
                    remedy = " Name the export, or its task, after its video." * source.unnamed
                    problems.append(Problem(source.place, f"{error}{remedy}"))
    if unused := [name for name in folder.paths if name not in sources]:
        message = f"videos with no labels are not used: {quoted(unused, 3)}."
        problems.append(Problem(Place(str(folder.folder)), message, Severity.NOTE))
    return sources


def _scale(source: VideoRows, name: str, info: VideoInfo, problems: list[Problem]) -> np.ndarray:
    """``[2]`` factors from the source's x and y to the video's pixels."""
    size = np.array(info.size, float)
    if source.in_fractions:
        return size
    if source.size is None or source.size == info.size or min(source.size) <= 0:
        return np.ones(2)
    scale = size / source.size
    drawn, real = ("{}x{}".format(*pair) for pair in (source.size, info.size))
    message = f"its boxes were drawn at {drawn}, but {name} is {real}."
    # Rescaling does not make a wide frame tall.
    if (size[0] - size[1]) * (source.size[0] - source.size[1]) < 0:
        problems.append(Problem(source.place, f"{message} Is the video turned on its side?"))
    else:
        problems.append(Problem(source.place, f"{message} They are scaled.", Severity.WARNING))
    return scale


def _table(
    source: VideoRows,
    frames: np.ndarray,
    scale: np.ndarray,
    actions: dict[str | None, int],
    taken_tracks: set[int],
) -> pd.DataFrame:
    """A source's boxes. Tracks keep their numbers, unless the video's other sources took them."""
    kept = np.array([row.xyxy is not None for row in source.rows], bool) & (frames != NO_FRAME)
    rows = [row for row, keep in zip(source.rows, kept.tolist(), strict=True) if keep]
    names = sorted({row.track for row in rows if row.track is not None})
    numbers = [int(name) for name in names if name.isdecimal() and len(name) < 10]
    if len(set(numbers) - taken_tracks) < len(names):
        numbers = list(range(start := max(taken_tracks, default=-1) + 1, start + len(names)))
    taken_tracks.update(numbers)
    tracks = {None: NO_TRACK} | dict(zip(names, numbers, strict=True))
    xyxy = np.array([row.xyxy for row in rows], float).reshape(-1, 4) * np.tile(scale, 2)
    return pd.DataFrame(
        {
            "frame": frames[kept],
            "track": np.array([tracks[row.track] for row in rows], np.int64),
            "action": np.array([actions[row.action] for row in rows], np.int64),
            **dict(zip(_XYXY, xyxy.astype(np.float32).T, strict=True)),
            "file": pd.Series(source.place.file, range(len(rows)), object),
            "spot": pd.Series([row.spot for row in rows], dtype=object),
        }
    )


def _merge(rows: pd.DataFrame, name: str, problems: list[Problem]) -> pd.DataFrame:
    """One video's rows in order of track and frame, each said once."""

    def warn(found: pd.Series, text: str) -> None:
        if found.any():
            first = rows[found].iloc[0]
            message = f"in frame {first['frame']} of {name}, {text}{and_more(found.sum())}"
            problems.append(Problem(Place(first["file"], first["spot"]), message, Severity.WARNING))

    rows = rows.reset_index(drop=True)
    repeated = rows.duplicated([*_PERSON, "action"])
    warn(
        repeated & (rows["action"] != NO_ACTION), "a box and its action are repeated; one is kept."
    )
    rows = rows[~repeated]
    rows = rows[(rows["action"] != NO_ACTION) | ~rows.duplicated(_PERSON, keep=False)]
    # A tube has one box in a frame.
    twice = rows.duplicated(["frame", "track", "action"]) & (rows["track"] != NO_TRACK)
    warn(twice, "one track has two boxes, so its boxes are kept with no track.")
    rows = rows.assign(track=rows["track"].mask(rows["track"].isin(rows["track"][twice]), NO_TRACK))
    return rows.sort_values(["track", "frame", "action", *_XYXY])
