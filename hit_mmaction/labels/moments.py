"""Turn one file's moments in one video into frame numbers, and tell which frames it covers."""

import math
from pathlib import Path

import numpy as np

from hit_mmaction.errors import InputError
from hit_mmaction.labels.checks import and_more
from hit_mmaction.labels.options import ImportOptions
from hit_mmaction.labels.readers.label_rows import (
    AVA_START_SECOND,
    WHOLE_VIDEO,
    MomentUnit,
    VideoRows,
)
from hit_mmaction.structures.boxes import box_iou
from hit_mmaction.structures.problems import Place, Problem, Severity
from hit_mmaction.video.folder import frame_names
from hit_mmaction.video.random_access import VideoInfo

SAME_PERSON_IOU = 0.5
NO_FRAME = -1
_ROUNDING_SECONDS = 1e-3  # VIA writes milliseconds
_DENSE_RUN = 10  # frames in a row, on average, from which every frame is taken to be labelled
_END_SLACK = 2  # frames by which decoders differ on where a video ends
_USUAL_RATES = (
    1,
    2,
    5,
    10,
    12,
    12.5,
    15,
    20,
    24 / 1.001,
    24,
    25,
    30 / 1.001,
    30,
    50,
    60 / 1.001,
    60,
)
_LONG_TAIL = 1000  # frames
_INSTANT_SECONDS = 1.0
OVERRUN_SECONDS = 1.0  # past a video's end, by which a span may have been rounded up
_DENSE_NOTE = (
    "where a video has boxes frame after frame, its other frames count as showing no action. "
    "If they were not looked at, give --labelled-frames listed."
)
_SPARSE_NOTE = (
    "where a video has boxes now and then, or rows for empty frames, only those frames are used. "
    "If the others show no action, give --labelled-frames all."
)


def place_rows(
    video: VideoRows,
    name: str,
    path: Path,
    info: VideoInfo,
    options: ImportOptions,
    problems: list[Problem],
) -> tuple[np.ndarray, np.ndarray]:
    """``[rows]`` frames from 0, and the frames that somebody looked at.

    A row that is not to be kept gets ``NO_FRAME``. One outside the video also adds an error.

    Raises:
        InputError: If nothing tells where the rows belong.
    """
    moments, times = np.array([row.moment for row in video.rows], float), info.times
    if video.images and path.is_dir():
        # Backwards, since an image also stands in for any that are missing after it.
        numbers = {image: number for number, image in [*enumerate(frame_names(path))][::-1]}
        if numbers.keys() >= set(video.images.values()):
            frames = np.array([numbers[video.images[int(moment)]] for moment in moments], np.int64)
            return frames, np.unique(frames)

    if video.clock is MomentUnit.FRAMES:
        rate = _rate_of_copy(video, name, info, options, problems)
        # The video's frame for each frame of what was labelled
        own = np.arange(len(times))
        if rate:
            own = _nearest(times, np.arange(math.ceil(_duration(info) * rate - 0.01) + 1) / rate)
        outside = (moments < 0) | (moments >= len(own))
        counted = np.where(outside, NO_FRAME, moments).astype(np.int64)
        frames, seconds = np.where(outside, NO_FRAME, own[counted]), moments / (rate or info.fps)
        if video.player_rate:  # A player goes on to the end of the sound.
            outside &= seconds > _duration(info) + OVERRUN_SECONDS
        covered = own[_covered(video, name, counted, len(own), options, problems)]
        unit, length = "frame", f"frames 0 to {len(own) - 1}"
    else:
        _require_rate(name, info)
        end = _duration(info)
        seconds = moments - _start_second(video, name, moments, end, options, problems)
        if video.clock is MomentUnit.PLAYER_SECONDS:
            frames = np.searchsorted(times, seconds + _ROUNDING_SECONDS, "right") - 1
        else:
            frames = _nearest(times, seconds)
        outside = (seconds < 0) | ~(seconds <= end + _ROUNDING_SECONDS)
        frames = np.where(outside, NO_FRAME, frames)
        covered = _covered(video, name, frames, len(times), options, problems)
        unit, length = "second", f"{end:g} seconds"
    if outside.any():
        row = int(outside.argmax())
        side = "before the start" if seconds[row] < 0 else "past the end"
        message = f"{unit} {moments[row]:.10g} is {side} of {name} ({length})."
        message += f"{and_more(outside.sum())} {video.hint}"
        problems.append(Problem(Place(video.place.file, video.rows[row].spot), message.strip()))
    if len(np.unique(frames[placed := frames != NO_FRAME])) < len(np.unique(moments[placed])):
        frames[_outdone(video, frames, abs(seconds - times[frames]))] = NO_FRAME
        message = f"where two moments fall on one frame of {name}, a person keeps the nearer box."
        problems.append(Problem(video.place, message, Severity.NOTE))
    return frames, covered


def place_spans(
    video: VideoRows, name: str, info: VideoInfo, options: ImportOptions, problems: list[Problem]
) -> tuple[np.ndarray, np.ndarray]:
    """``[spans, 2]`` each one's first frame and one past its last, and the frames looked at.

    A span that is reversed or outside the video adds an error.
    """

    def say(message: str) -> None:
        problems.append(Problem(Place(video.place.file), message, Severity.NOTE))

    given = np.array([(span.start, span.end) for span in video.spans], float)
    acts = np.array([span.action is not None for span in video.spans])
    count, end = len(info.times), _duration(info)
    if (is_whole := (given == WHOLE_VIDEO).all(1)).all() and not acts.any():
        return np.tile([0, count], (len(given), 1)), np.arange(count)
    edges, unit = frame_edges(info), "second"
    if video.clock is MomentUnit.FRAMES:
        ends, unit = np.add(given, (0, 1)), "frame"
        if rate := _rate_of_copy(video, name, info, options, problems):
            seconds = ends / rate
        else:
            beyond = (ends - ends.clip(0, count)) / info.fps
            seconds = np.interp(ends, np.arange(count + 1), edges) + beyond
    else:
        _require_rate(name, info)
        seconds = given - _start_second(video, name, given, end, options, problems)
    seconds[is_whole] = 0, end
    seconds[np.isinf(seconds)] = end

    backwards = given[:, 1] < given[:, 0]
    early = seconds[:, 0] < -_ROUNDING_SECONDS
    late = (seconds[:, 0] > end) | (seconds[:, 1] > end + OVERRUN_SECONDS)
    length = f"{end:g} seconds" if unit == "second" else f"{count} frames in {end:.4g} s"
    for wrong, fault in (
        (backwards, f"of {name} ends before it starts. Correct it."),
        (early & ~backwards, f"is before the start of {name}. {video.hint}"),
        (late & ~backwards, f"is past the end of {name} ({length}). {video.hint}"),
    ):
        if wrong.any():
            span = video.spans[int(wrong.argmax())]
            message = f"{unit} {span.start:.10g} to {span.end:.10g} {fault.strip()}"
            problems.append(
                Problem(Place(video.place.file, span.spot), message + and_more(wrong.sum()))
            )
    if (instants := seconds[:, 0] == seconds[:, 1]).any():
        seconds[instants] += np.multiply(_INSTANT_SECONDS, (-0.5, 0.5))
        say(f"an event with no duration is taken to last the {_INSTANT_SECONDS:g} s around it.")
    frames = span_frames(edges, seconds)

    covered = np.full(count, options.labelled_frames != "listed")
    # A player shows a video of 4.7 s as 0:04, so an action that "ends" there may well go on.
    shown_end = acts & (seconds[:, 1] == math.floor(end)) & (frames[:, 1] < count)
    if video.typed and unit == "second" and shown_end.any() and not options.labelled_frames:
        covered[frames[shown_end, 1].max() :] = False
        say(
            "where an action ends at a video's last whole second, the rest of that second is not "
            "used, as it may go on. --labelled-frames all uses it."
        )
    for first, stop in frames.tolist():
        covered[first:stop] = True
    return frames, np.flatnonzero(covered)


def frame_edges(info: VideoInfo) -> np.ndarray:
    """``[frames + 1]`` seconds at which each frame begins, and at which the last one ends."""
    return np.append(info.times, _duration(info))


def span_frames(edges: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """From ``[N, 2]`` starts and ends to first frames and stops, with at least a frame in each."""
    frames = _nearest(edges, seconds)
    frames[:, 0] = frames[:, 0].clip(max=len(edges) - 2)
    frames[:, 1] = np.maximum(frames[:, 1], frames[:, 0] + 1)
    return frames


def _duration(info: VideoInfo) -> float:
    return float(info.times[-1] + 1 / info.fps)


def _nearest(times: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    return np.searchsorted((times[1:] + times[:-1]) / 2, seconds)


def _require_rate(name: str, info: VideoInfo) -> None:
    if info.fps_is_assumed:
        raise InputError(
            f"{name} has no frame rate of its own, so these labels cannot be placed in it. "
            "Give its rate with --fps."
        )


def _outdone(video: VideoRows, frames: np.ndarray, distance: np.ndarray) -> list[int]:
    """The rows whose person is in the same frame from a nearer moment."""
    kept: dict[int, list[int]] = {}
    outdone = []
    for index in np.argsort(distance, kind="stable").tolist():
        row = video.rows[index]
        if row.xyxy is None or frames[index] == NO_FRAME:
            continue
        there = kept.setdefault(int(frames[index]), [])
        if any(
            other.track == row.track
            if row.track and other.track
            else box_iou(np.array(other.xyxy), np.array(row.xyxy)) >= SAME_PERSON_IOU
            for other in map(video.rows.__getitem__, there)
            if other.moment != row.moment
        ):
            outdone.append(index)
        else:
            there.append(index)
    return outdone


def _rate_of_copy(
    video: VideoRows, name: str, info: VideoInfo, options: ImportOptions, problems: list[Problem]
) -> float | None:
    """The rate of the copy whose frames the labels count, or None if they count the video's."""
    count, given = len(info.times), options.labels_fps
    as_long = abs((video.length or -math.inf) - count) <= _END_SLACK
    if given == "video" or (as_long and not (video.player_rate and video.rate)):
        return None
    rate = given or video.rate or _rate_by_length(video, name, info, problems)
    if rate is None and video.player_rate and not _is_own(video.player_rate, info, 2e-4):
        message = (
            f"it does not say at what rate its frames count, so they are taken for those of "
            f"{name}. If the project's frameRate is another, such as the default "
            f"{video.player_rate:g}, give it with --labels-fps."
        )
        problems.append(Problem(video.place, message, Severity.WARNING))
    # A file's rate is often rounded: 30 for 29.97.
    is_own = rate and _is_own(rate, info, 2e-4 if given else 0.02)
    if rate and video.player_rate:  # It counts by time, also where frames come unevenly.
        is_own = (abs(info.times * rate - np.arange(count)) < 0.5).all()
    if rate is None or (is_own and not info.fps_is_assumed):
        return None
    _require_rate(name, info)
    message = f"its frames count {rate:.4g} a second, and are moved to those of {name}."
    problems.append(Problem(video.place, message, Severity.NOTE))
    return rate


def _is_own(rate: float, info: VideoInfo, tolerance: float) -> bool:
    rates = (info.fps, len(info.times) / _duration(info))
    return any(math.isclose(rate, own, rel_tol=tolerance) for own in rates)


def _rate_by_length(
    video: VideoRows, name: str, info: VideoInfo, problems: list[Problem]
) -> float | None:
    """The rate that the file's own length or numbers prove. Where they cast doubt, an error."""
    count, duration = len(info.times), _duration(info)
    remedy = "Give their rate with --labels-fps RATE, or --labels-fps video if it is the video's."
    if video.on_stills:
        numbers = np.array([*video.images], np.int64)
        each_second = round(info.fps) in (np.gcd.reduce(numbers), np.gcd.reduce(numbers - 1))
        each_frame = len(numbers) > count / 2 and abs(numbers.max() - count) <= _END_SLACK
        if each_second or each_frame or [*video.images] == [0]:
            message = f"its images are taken to be numbered as the frames of {name} are."
            problems.append(Problem(video.place, message, Severity.NOTE))
            return None
        raise InputError(
            f"its frames count stills, and it does not say at what rate they were cut from {name} "
            f"({count} frames in {duration:.4g} s). {remedy}"
        )
    if video.length is None:
        if video.frames and video.frames[-1] > count + info.fps:
            raise InputError(
                f"its job goes to frame {video.frames[-1]}, and {name} has {count}. "
                f"Its frames are those of another copy. {remedy}"
            )
        return None
    length = video.length
    rate = min(_USUAL_RATES, key=lambda rate: abs(rate * duration - length))
    fits = abs(rate * duration - length) <= 1 and not info.fps_is_assumed
    lengths = f"its task has {length} frames, and {name} has {count}."
    if fits and length > count:
        return rate
    if fits:
        raise InputError(
            f"{lengths} It stops early, or is of a copy at {rate:.4g} frames a second. {remedy}"
        )
    if length > count + info.fps:
        raise InputError(f"{lengths} Its frames are those of another copy. {remedy}")
    message = f"{lengths} They are taken to begin together, at one rate. If not, give --labels-fps."
    problems.append(Problem(video.place, message, Severity.WARNING))
    return None


def _covered(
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
    if len(covered) < len(span) and video.length is None:
        message = f"its job goes to frame {span[-1]}, but {name} ends at {num_frames - 1}."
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
