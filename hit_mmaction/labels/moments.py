"""Turn one file's moments in one video into frame numbers, and tell which frames it covers."""

import numpy as np

from hit_mmaction.labels.checks import and_more
from hit_mmaction.labels.options import ImportOptions
from hit_mmaction.labels.readers.label_rows import AVA_START_SECOND, MomentUnit, VideoRows
from hit_mmaction.structures.problems import Place, Problem, Severity

NO_FRAME = -1
_ROUNDING_SECONDS = 1e-3  # VIA writes milliseconds
_DENSE_RUN = 10  # frames in a row, on average, from which every frame is taken to be labelled
_LONG_TAIL = 1000  # frames
_DENSE_NOTE = (
    "where a video has boxes frame after frame, its other frames count as showing no action. "
    "If they were not looked at, give --labelled-frames listed."
)
_SPARSE_NOTE = (
    "where a video has boxes now and then, or rows for empty frames, only those frames are used. "
    "If the others show no action, give --labelled-frames all."
)


def frames_of(
    video: VideoRows, name: str, times: np.ndarray, options: ImportOptions, problems: list[Problem]
) -> np.ndarray:
    """``[rows]`` frames from 0. Rows outside the video get ``NO_FRAME``, and add an error."""
    moments = np.array([row.moment for row in video.rows], float)
    if video.clock is MomentUnit.FRAMES:
        frames, early = moments.astype(np.int64), moments < 0
        outside = early | (frames >= len(times))
        unit, length = "frame", f"frames 0 to {len(times) - 1}"
    else:
        end = times[-1] + (times[-1] - times[-2] if len(times) > 1 else 0)
        seconds = moments - _start_second(video, name, moments, end, options, problems)
        if video.clock is MomentUnit.PLAYER_SECONDS:
            frames = np.searchsorted(times, seconds + _ROUNDING_SECONDS, "right") - 1
        else:
            frames = np.searchsorted((times[1:] + times[:-1]) / 2, seconds)
        early = seconds < 0
        outside = early | ~(seconds <= end + _ROUNDING_SECONDS)
        unit, length = "second", f"{end:g} seconds"
        if len(np.unique(frames[~outside])) < len(np.unique(moments[~outside])):
            message = (
                f"different times fall on one frame of {name}, so a person may be in it twice."
            )
            problems.append(Problem(video.place, message, Severity.WARNING))
    if outside.any():
        row = int(outside.argmax())
        side = "before the start" if early[row] else "past the end"
        message = f"{unit} {moments[row]:.10g} is {side} of {name} ({length})."
        message += f"{and_more(outside.sum())} {video.hint}"
        problems.append(Problem(Place(video.place.file, video.rows[row].spot), message.strip()))
    return np.where(outside, NO_FRAME, frames)


def covered_frames(
    video: VideoRows,
    name: str,
    frames: np.ndarray,
    num_frames: int,
    options: ImportOptions,
    problems: list[Problem],
) -> np.ndarray:
    """The frames that somebody looked at, where to have no row means to have no action."""
    listed = np.unique(frames[frames != NO_FRAME])
    if video.frames is None and not video.open_coverage:
        return listed
    span = range(num_frames) if video.frames is None else video.frames
    covered = np.arange(span.start, min(span.stop, num_frames), span.step)
    if len(covered) < len(span):
        message = f"its task goes to frame {span[-1]}, but {name} ends at {num_frames - 1}."
        problems.append(Problem(video.place, f"{message} {video.hint}", Severity.WARNING))
    if options.labelled_frames or len(listed) == len(covered):
        return listed if options.labelled_frames == "listed" else covered

    if video.open_coverage:
        num_runs = 1 + (np.diff(listed) > span.step).sum()
        # Whoever marks empty frames has said which ones they looked at.
        marks_empty = any(row.xyxy is None for row in video.rows)
        dense = len(listed) >= _DENSE_RUN * num_runs and not marks_empty
        note = _DENSE_NOTE if dense else _SPARSE_NOTE
        problems.append(Problem(Place(video.place.file), note, Severity.NOTE))
        if not dense:
            return listed
    tail = (covered > listed.max(initial=-1)).sum()
    if not video.rows or tail > max(_LONG_TAIL, len(covered) / 2):
        message = (
            f"the last {tail:,} of {len(covered):,} frames of {name} have no box, and count as "
            "showing no action. If they are not labelled yet, give --labelled-frames listed."
        )
        problems.append(Problem(video.place, message, Severity.WARNING))
    return covered


def _start_second(
    video: VideoRows,
    name: str,
    seconds: np.ndarray,
    end: float,
    options: ImportOptions,
    problems: list[Problem],
) -> float:
    """The time that the labels give to the video's first frame."""
    if video.clock is not MomentUnit.PLAYER_SECONDS and options.start_second is not None:
        return options.start_second
    if video.clock is not MomentUnit.AVA_SECONDS:
        return 0
    place = Place(video.place.file)
    if seconds.max() > end + _ROUNDING_SECONDS:
        message = f"second {AVA_START_SECOND} is taken for the start of videos too short otherwise."
        problems.append(Problem(place, message, Severity.NOTE))
    else:
        message = (
            f"its seconds start at {AVA_START_SECOND} or later, and {name} is long enough to be "
            f"either the whole film (give --start-second 0) or cut from there on "
            f"(--start-second {AVA_START_SECOND})."
        )
        problems.append(Problem(place, message))
    return AVA_START_SECOND
