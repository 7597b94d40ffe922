"""Resolve the rows of any label files against the real videos, into ``Labels``."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from hit_mmaction.errors import InputError
from hit_mmaction.labels.checks import and_more
from hit_mmaction.labels.corrected import place_corrections
from hit_mmaction.labels.moments import NO_FRAME, SAME_PERSON_IOU, place_rows, place_spans
from hit_mmaction.labels.options import ImportOptions
from hit_mmaction.labels.readers.label_rows import (
    WHOLE_VIDEO,
    LabelFile,
    MomentUnit,
    SpanRow,
    VideoRows,
    quoted,
)
from hit_mmaction.labels.timed import SPAN_COLUMNS, merge_spans, reconcile, split_playlist
from hit_mmaction.labels.video_folder import VideoFolder
from hit_mmaction.structures.actions import (
    NO_ACTION,
    NO_TRACK,
    ActionBoxes,
    LabelledVideo,
    Labels,
    TimedActions,
)
from hit_mmaction.structures.boxes import box_iou
from hit_mmaction.structures.problems import Place, Problem, RowPlaces, Severity
from hit_mmaction.video.frames import display_size
from hit_mmaction.video.random_access import VideoInfo, probe

_XYXY = ["x1", "y1", "x2", "y2"]
_PERSON = ["frame", *_XYXY]
_BOX_COLUMNS = ["frame", "track", "action", *_XYXY, "file", "spot"]
_TIMES_NOTES = {
    "all": "time outside the labelled spans counts as showing none of the actions. If only some "
    "of their occurrences are labelled, give --labelled-frames listed.",
    "listed": "only the labelled spans are used. To teach what is no action, add spans of the "
    "action `none`, or --negatives.",
}
_CORRECTIONS_NOTE = (
    "corrections speak only of the persons and times that were reviewed. What was rejected or "
    "trimmed away is taught as no action, and all else is neither trained on nor scored."
)


class Resolved(NamedTuple):
    """Labels with no subsets yet, where each row came from, and the problems met.

    ``columns`` holds, for each column that may name groups, pairs of a video and a value.
    """

    labels: Labels
    places: RowPlaces
    problems: list[Problem]
    columns: dict[str, list[tuple[str, str]]]


@dataclass
class _Part:
    """What one file says of one video: the frames that it covers, and its boxes."""

    source: VideoRows
    covered: np.ndarray
    rows: pd.DataFrame


def resolve(files: Sequence[LabelFile], folder: VideoFolder, options: ImportOptions) -> Resolved:
    """Find each video, and turn times into its frames and fractions into its pixels."""
    problems = [problem for file in files for problem in file.problems]
    if any(video.spans for file in files for video in file.videos):
        problems.append(
            Problem(None, _TIMES_NOTES[options.labelled_frames or "all"], Severity.NOTE)
        )
    if any(video.corrections for file in files for video in file.videos):
        problems.append(Problem(None, _CORRECTIONS_NOTE, Severity.NOTE))
    action_names, actions = _actions(files, problems)
    videos: dict[str, LabelledVideo] = {}
    values: dict[str, list[tuple[str, str]]] = defaultdict(list)
    tables, timed_tables = [], []
    for name, sources in sorted(_by_video(files, folder, options, problems).items()):
        found: list[Problem] = []
        if resolved := _resolve_video(name, folder.paths[name], sources, actions, options, found):
            tables.append(resolved[1].assign(video=len(videos)))
            timed_tables.append(resolved[2].assign(video=len(videos)))
            videos[name] = resolved[0]
            for column, cells in (item for source in sources for item in source.columns.items()):
                values[column] += [(name, cell) for cell in sorted(cells)]
        problems += [problem._replace(video=name) for problem in found]

    columns = ["video", *_BOX_COLUMNS]
    rows, spans = _joined(tables, columns), _joined(timed_tables, ["video", *SPAN_COLUMNS])
    timed = TimedActions(*spans[["video", "action", "first", "stop"]].to_numpy(np.int64).T.copy())
    video, frame, track, action = rows[columns[:4]].to_numpy(np.int64).T.copy()
    xyxy, score = rows[_XYXY].to_numpy(np.float32).copy(), np.ones(len(rows), np.float32)
    boxes = ActionBoxes(tuple(videos), action_names, video, frame, track, xyxy, action, score)
    places = RowPlaces.of(
        place
        for table in (rows, spans)
        for place in zip(table["file"].tolist(), table["spot"].tolist(), strict=True)
    )
    return Resolved(Labels(boxes, videos, timed=timed), places, problems, dict(values))


def _joined(tables: list[pd.DataFrame], columns: list[str]) -> pd.DataFrame:
    filled = [table for table in tables if len(table)]
    return pd.concat(filled) if filled else pd.DataFrame(columns=columns)


def _resolve_video(
    name: str,
    path: Path,
    sources: list[VideoRows],
    actions: dict[str | None, int],
    options: ImportOptions,
    problems: list[Problem],
) -> tuple[LabelledVideo, pd.DataFrame, pd.DataFrame] | None:
    """A video, its boxes and its spans, unless it has none that can be used."""
    parts, timed, source = [], [], sources[0]
    tracks: set[int] = set()
    try:
        info = probe(path)
        if not info.has_clock and options.fps:
            info = probe(path, options.fps)
        elif info.fps_is_assumed and (rates := [item.rate for item in sources if item.rate]):
            info = probe(path, rates[0])
        if any(source.corrections for source in sources):
            return _resolve_corrected(name, info, sources, actions, problems)
        for source in sources:
            if source.spans:
                frames, covered = place_spans(source, name, info, options, problems)
                timed.append(_Part(source, covered, _span_table(source, frames, actions)))
                continue
            frames, covered = place_rows(source, name, path, info, options, problems)
            scale = _scale(source, name, info, problems)
            parts.append(_Part(source, covered, _table(source, frames, scale, actions, tracks)))
    except (InputError, OSError) as error:
        problems.append(Problem(source.place, str(error).replace(str(path), name)))
        return None
    if info.fps_is_assumed:
        message = (
            f"{name} has no frame rate of its own, and is taken to have {info.fps:g} frames a "
            "second. If it has not, give --fps, or the model will learn actions at a wrong speed."
        )
        problems.append(Problem(None, message, Severity.WARNING))
    for first, second in combinations([] if options.merge else parts, 2):
        _compare(first, second, name, problems)
    covered = _frames_of(parts + timed)
    if not len(covered):
        message = f"no frame of {name} is labelled, so it is left out."
        problems.append(Problem(sources[0].place, message, Severity.WARNING))
        return None
    count = len(info.times)
    video = LabelledVideo(count, info.size, None if len(covered) == count else covered, info.times)
    boxes = _merge(_joined([part.rows for part in parts], _BOX_COLUMNS), name, problems)
    if not timed:
        return video, boxes, pd.DataFrame()
    spans = merge_spans([part.rows for part in timed], name, options.merge, problems)
    spans, boxes = reconcile(spans, boxes, _frames_of(parts))
    if len(spans) and len(boxes):
        message = (
            f"{name} has times and boxes. A box says who acts, if it has the action or is the only "
            "one in its frame, and training follows that person through the span."
        )
        problems.append(Problem(timed[0].source.place, message, Severity.NOTE))
    return video, boxes, spans


def _resolve_corrected(
    name: str,
    info: VideoInfo,
    sources: list[VideoRows],
    actions: dict[str | None, int],
    problems: list[Problem],
) -> tuple[LabelledVideo, pd.DataFrame, pd.DataFrame] | None:
    corrected = next(source for source in sources if source.corrections)
    if other := next((source for source in sources if not source.corrections), None):
        message = f"{name} has corrections here, and labels in {other.place.file}. Give only one."
        problems.append(Problem(corrected.place, message))
        return None
    scaled = [(source, _scale(source, name, info, problems)) for source in sources]
    frames, boxes, spans = place_corrections(scaled, name, info, actions, problems)
    if not len(frames):
        message = f"no correction of {name} can be used, so it is left out."
        problems.append(Problem(corrected.place, message, Severity.WARNING))
        return None
    video = LabelledVideo(len(info.times), info.size, frames, info.times, only_boxed=True)
    return video, boxes, spans


def _frames_of(parts: list[_Part]) -> np.ndarray:
    return np.unique(np.concatenate([np.zeros(0, int), *(part.covered for part in parts)]))


def _compare(first: _Part, second: _Part, name: str, problems: list[Problem]) -> None:
    """Refuse two versions of the same labels. Where jobs overlap, the second yields."""
    spans = first.source.frames, second.source.frames
    shared = np.intersect1d(first.covered, second.covered)
    if not len(shared) or (first.source.place.file == second.source.place.file and not all(spans)):
        return
    ours, theirs = (part.rows[part.rows["frame"].isin(shared)] for part in (first, second))
    if all(spans) and 2 * len(shared) < min(len(first.covered), len(second.covered)):
        second.rows = second.rows.drop(theirs.index)
        return
    said = pd.concat(rows[[*_PERSON, "action"]].drop_duplicates() for rows in (ours, theirs))
    differing = said["frame"][~said.duplicated(keep=False)]
    if differing.empty:
        return
    pairs = ours[_PERSON].merge(theirs[_PERSON], on="frame").to_numpy(float)
    identical = (pairs[:, 1:5] == pairs[:, 5:]).all(1)
    moved = ~identical & (box_iou(pairs[:, 1:5], pairs[:, 5:]) >= SAME_PERSON_IOU)
    # Rows that were dealt to two files at random share no row, and only a few of their boxes.
    relabelled = 2 * identical.sum() > min(len(first.rows), len(second.rows))
    both = f"it and {second.source.place.file} label the same frames of {name}"
    if moved.any() or relabelled or len(differing) < len(said):
        message = (
            f"{both}, and disagree, first in frame {differing.min()}. Keep the right version. "
            "If each holds other actions of the same boxes, give --merge."
        )
        problems.append(Problem(Place(first.source.place.file), message))
    else:
        message = f"{both}, with other boxes or actions. All are kept."
        problems.append(Problem(Place(first.source.place.file), message, Severity.WARNING))


def _actions(
    files: Sequence[LabelFile], problems: list[Problem]
) -> tuple[tuple[str, ...], dict[str | None, int]]:
    """The actions in use, and the index of each spelling.

    They come in the order in which files declare them, then alphabetically. Spellings that Unicode
    holds to be the same text are one action.
    """
    kept = {name for file in files if file.keeps_actions for name in file.actions}
    used = sorted(kept.union(*(video.actions() for file in files for video in file.videos)))
    declared = [name for file in files for name in file.actions]
    keys = {name: unicodedata.normalize("NFKC", name) for name in (*declared, *used)}
    in_use = {keys[name] for name in used}
    if unused := [name for name in keys if keys[name] not in in_use]:
        message = f"no label has the actions {quoted(unused)}, so they are not classes."
        problems.append(Problem(None, message, Severity.NOTE))
    names: dict[str, str] = {}
    for name in [*declared, *sorted(used, key=keys.__getitem__)]:
        if keys[name] in in_use:
            names.setdefault(keys[name], unicodedata.normalize("NFC", name))
    index = {key: number for number, key in enumerate(names)}
    return tuple(names.values()), {None: NO_ACTION} | {name: index[keys[name]] for name in used}


def _by_video(
    files: Sequence[LabelFile], folder: VideoFolder, options: ImportOptions, problems: list[Problem]
) -> dict[str, list[VideoRows]]:
    sources = defaultdict(list)
    for file in files:
        for source in _single_videos(file, folder, problems):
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
                    problems.append(
                        Problem(source.place, f"{error}{remedy}", video=source.names[0])
                    )
    for given in options.negatives:
        place, names = Place(f"--negatives {given}"), folder.add_negatives(given)
        for name in names:
            if not any(source.actions() for source in sources[name]):
                # This says all that rejected events do, and more.
                sources[name] = [source for source in sources[name] if not source.corrections]
                nothing = [SpanRow(0, *WHOLE_VIDEO)]
                sources[name].append(VideoRows(place, (name,), MomentUnit.FRAMES, spans=nothing))
            elif len(names) > 1:
                message = f"{name} has actions in the labels, and keeps them."
                problems.append(Problem(place, message, Severity.WARNING, name))
            else:
                problems.append(
                    Problem(place, f"{name} has actions in the labels. Remove one of the two.")
                )
    unused = [name for name in folder.paths if name not in sources]
    # They may have labels in a file that could not be read.
    if unused and all(problem.severity is not Severity.ERROR for problem in problems):
        message = f"videos with no labels are not used: {quoted(unused, 3)}. "
        message += "If none of the actions happens in them, give them as --negatives."
        problems.append(Problem(Place(str(folder.folder)), message, Severity.NOTE))
    return sources


def _single_videos(
    file: LabelFile, folder: VideoFolder, problems: list[Problem]
) -> list[VideoRows]:
    """A file's sources, with each playlist split into its videos."""
    sources: list[VideoRows] = []
    for source in file.videos:
        try:
            infos = [probe(folder.paths[folder.find([name])]) for name in source.playlist]
            seconds = [info.times[-1] + 1 / info.fps for info in infos]
            sources += split_playlist(source, seconds, problems) if infos else [source]
        except (InputError, OSError) as error:
            problems.append(Problem(source.place, str(error), video=source.names[0]))
    return sources


def _span_table(
    source: VideoRows, frames: np.ndarray, actions: dict[str | None, int]
) -> pd.DataFrame:
    rows = [
        (first, stop, actions[span.action], span.person, source.place.file, span.spot)
        for span, (first, stop) in zip(source.spans, frames.tolist(), strict=True)
    ]
    return pd.DataFrame(rows, columns=SPAN_COLUMNS).astype({"spot": object})


def _upright(xyxy: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    """The boxes around ``[N, 4]`` that are turned clockwise about their top left corners."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    width, height = (xyxy[:, 2:] - xyxy[:, :2]).T
    sides = np.array([[width * cos, width * sin], [-height * sin, height * cos]]).T  # [N, xy, side]
    return np.hstack([xyxy[:, :2] + sides.clip(max=0).sum(2), xyxy[:, :2] + sides.clip(0).sum(2)])


def _scale(source: VideoRows, name: str, info: VideoInfo, problems: list[Problem]) -> np.ndarray:
    """``[2]`` factors from the source's x and y to the video's pixels."""
    size = np.array(info.size, float)
    if source.in_fractions:
        return size
    if source.as_displayed:
        return size / display_size(info.size, info.pixel_aspect)
    if source.size is None or source.size == info.size or min(source.size) <= 0:
        return np.ones(2)
    scale = size / source.size
    drawn, real = ("{}x{}".format(*pair) for pair in (source.size, info.size))
    message = f"its boxes were drawn at {drawn}, but {name} is {real}."
    # Rescaling does not make a wide frame tall.
    sides = np.array([info.size, display_size(info.size, info.pixel_aspect)])
    if ((sides[:, 0] - sides[:, 1]) * (source.size[0] - source.size[1]) < 0).all():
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
    if (turns := np.array([row.turn for row in rows])).any():
        xyxy[turns != 0] = _upright(xyxy[turns != 0], turns[turns != 0])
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
