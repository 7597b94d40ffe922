"""Cut a table of people's tracks into action tubes."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hit_mmaction.structures.actions import ASSUMED_FPS, NO_TRACK, ActionBoxes
from hit_mmaction.structures.grouping import group_rows
from hit_mmaction.tubes.cutting import CutRules, Span, TrackCutter

_LONGEST_PERIOD = 5.0  # seconds; rows that are further apart are not keyframes of one video
_HALF_TRUSTED = 1.0  # seconds


def track_spans(tracked: ActionBoxes, rules: CutRules) -> Iterator[tuple[ActionBoxes, Span]]:
    """Each span of each track, with that action's row for each frame in it that has the person."""
    if (tracked.track == NO_TRACK).any():
        raise ValueError("Some rows have no track. Call link_tracks first.")
    tracked = replace(tracked, time=tracked.seconds())
    for video in map(tracked.take, group_rows(tracked.video)):
        steps = np.diff(np.unique(video.seconds()))
        period = min(np.median(steps), _LONGEST_PERIOD) if len(steps) else 1 / ASSUMED_FPS
        for track in map(video.take, group_rows(video.track)):
            frames, first, row = np.unique(track.frame, return_index=True, return_inverse=True)
            actions, column = np.unique(track.action, return_inverse=True)
            scores = np.zeros((len(frames), len(actions)))  # Rows with tiny scores are left out.
            scores[row, column] = track.score
            seen, cutter = track.take(first), TrackCutter(len(actions), period, rules)
            for span in cutter.add(frames, seen.seconds(), scores) + cutter.finish():
                part = slice(*frames.searchsorted([span.first_frame, span.last_frame + 1]))
                score, action = scores[part, span.action], int(actions[span.action])
                rows = replace(seen.take(part), action=np.full(len(score), action), score=score)
                yield rows, span._replace(action=action)


def make_tubes(
    tracked: ActionBoxes,
    *,
    level: float = CutRules.level,
    min_pause: float = CutRules.pause * ASSUMED_FPS,
    min_length: float = CutRules.min_duration * ASSUMED_FPS,
) -> ActionBoxes:
    """The tubes that ``hit detect`` would give as events, were its thresholds 0.

    Args:
        tracked: Detections whose tracks are people.
        level: As in ``CutRules``.
        min_pause: Its ``pause``, in frames at 30 a second.
        min_length: Its ``min_duration``, likewise.

    Returns:
        A row for every frame of every tube, interpolated where the track skips one. Each tube has
        its own track number. A short tube is less likely to be a whole action, so the scores of
        one that lasts ``t`` seconds are multiplied by ``t / (t + 1)``.
    """
    pause, shortest = min_pause / ASSUMED_FPS, min_length / ASSUMED_FPS
    spans = track_spans(tracked, CutRules(level=level, pause=pause, min_duration=shortest))
    tubes = [_filled(_by_length(*both), number) for number, both in enumerate(spans)]
    return ActionBoxes.join(tubes) if tubes else tracked.take(slice(0))


def _by_length(rows: ActionBoxes, span: Span) -> ActionBoxes:
    seconds = span.end - span.start
    return replace(rows, score=rows.score * seconds / (seconds + _HALF_TRUSTED))


def _filled(rows: ActionBoxes, number: int) -> ActionBoxes:
    frames = np.arange(rows.frame[0], rows.frame[-1] + 1)
    if len(frames) > len(rows):
        columns = (*rows.xyxy.T, rows.score, rows.seconds())
        *xyxy, score, time = (np.interp(frames, rows.frame, column) for column in columns)
        rows = rows.take(np.zeros_like(frames))
        rows = replace(rows, frame=frames, xyxy=np.stack(xyxy, 1), score=score, time=time)
    return replace(rows, track=np.full(len(frames), number))
