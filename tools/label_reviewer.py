"""A benchmark's labels in the place of a person who corrects events on the timeline pages.

It takes the events of all videos in the order in which the index offers them, and after each one
those of the same person and time, as the timeline does. It confirms, renames, trims and rejects.
It never adds an event, for which a person would have to watch the whole video.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import datetime, timezone
from itertools import islice
from pathlib import Path

import numpy as np

from hit_mmaction.datasets.formats.corrections_file import Claim, Correction, VideoCorrections
from hit_mmaction.datasets.formats.events_file import VideoEvents
from hit_mmaction.outputs.page_events import PageEvent, listed_actions, page_events
from hit_mmaction.outputs.reading_back import read_boxes
from hit_mmaction.outputs.track_paths import TrackPaths
from hit_mmaction.structures.actions import Labels
from hit_mmaction.structures.boxes import match_boxes
from hit_mmaction.structures.grouping import first_rows, group_ids, group_rows
from hit_mmaction.tubes.events import MIN_DURATION

# A person sees who is meant even where the detector's box is much tighter than the label's.
_SAME_PERSON_IOU = 0.3
_MOST_SPARE_REJECTIONS = 3


class VideoReview:
    """One video's events, with what each tracked person really does in each frame."""

    def __init__(self, name: str, folder: Path, summary: VideoEvents, labels: Labels) -> None:
        self.summary, self.events = summary, page_events(summary)
        self.verdicts: dict[str, Correction] = {}
        self._fps = summary.num_frames / summary.duration
        self._names = labels.boxes.action_names
        found = read_boxes({name: (folder, summary)}, labels)
        self._persons = persons = found.take(first_rows(group_ids(found.frame, found.track)))
        truth = labels.boxes.take(labels.boxes.video == labels.boxes.video_names.index(name))
        self._action = np.full(len(persons), -1)
        for rows in group_rows(persons.frame):
            there = truth.take(truth.frame == persons.frame[rows[0]])
            ours, theirs = match_boxes(persons.xyxy[rows], there.xyxy, _SAME_PERSON_IOU)
            self._action[rows[ours]] = there.action[theirs]
        self._scale = np.tile(np.divide(summary.size, labels.videos[name].size), 2)

    def judge(self, event: PageEvent) -> None:
        """Keep the part in which this person does a labelled action, under that action's name."""
        times = self._persons.seconds()
        during = (times > event.start - 1e-3) & (times < event.end - 1e-3)
        acting = during & (self._persons.track == event.track) & (self._action >= 0)
        verdict = _unreviewed(event)
        verdict.verdict, verdict.edited = "rejected", datetime.now(timezone.utc)
        if acting.sum() / self._fps >= min(MIN_DURATION, (event.end - event.start) / 2):
            action = np.bincount(self._action[acting]).argmax()
            times = times[acting & (self._action == action)]
            verdict.verdict, verdict.action = "confirmed", self._names[action]
            verdict.start, verdict.end = float(times.min()), float(times.max() + 1 / self._fps)
        self.verdicts[event.id] = verdict

    def alongside(self, event: PageEvent) -> list[PageEvent]:
        """The unreviewed events of the same person and time."""
        return [
            other
            for other in self.events
            if other.track == event.track
            and other.id not in self.verdicts
            and max(other.start, event.start) < min(other.end, event.end)
        ]

    def entry(self) -> VideoCorrections:
        """What the page would save."""
        judged = [event for event in self.events if event.id in self.verdicts]
        waiting = {other.id: other for event in judged for other in self.alongside(event)}
        persons, paths = self._persons, TrackPaths()
        persons = persons.take(np.isin(persons.track, [event.track for event in judged]))
        for track, time, xyxy in zip(persons.track, persons.seconds(), persons.xyxy, strict=True):
            paths.add(int(track), time, xyxy * self._scale)
        return VideoCorrections(
            video=self.summary.video,
            results="words",
            size=self.summary.size,
            fps=self._fps,
            actions=listed_actions(self.summary),
            events=[*self.verdicts.values(), *map(_unreviewed, waiting.values())],
            tracks=paths.boxes(),
        )


def review(
    outputs: Mapping[str, tuple[Path, VideoEvents]], labels: Labels, count: int
) -> list[VideoCorrections]:
    """The corrections after so many events, of the videos that ``hit detect`` wrote these for."""
    videos = [VideoReview(name, *output, labels) for name, output in outputs.items()]
    for video, event in islice(_queue(videos), count):
        video.judge(event)
    return [video.entry() for video in videos if video.verdicts]


def _queue(videos: list[VideoReview]) -> Iterator[tuple[VideoReview, PageEvent]]:
    listed = [(video, event) for video in videos for event in video.events]
    listed.sort(key=lambda item: item[1].certainty)
    while chosen := _most_useful(listed):
        video, event = chosen
        yield chosen
        while others := video.alongside(event):
            event = min(others, key=lambda other: other.certainty)
            yield video, event


def _most_useful(
    least_certain_first: list[tuple[VideoReview, PageEvent]],
) -> tuple[VideoReview, PageEvent] | None:
    """As ``review_order.js`` has it."""
    verdicts, judged_above = Counter[str](), Counter[str]()
    surest: dict[str, tuple[VideoReview, PageEvent]] = {}
    least = None
    for video, event in reversed(least_certain_first):
        if event.id in video.verdicts:
            verdicts[video.verdicts[event.id].verdict] += 1
            judged_above[event.action] += event.action not in surest
        else:
            surest.setdefault(event.action, least := (video, event))
    if least is None or verdicts["rejected"] - verdicts["confirmed"] < _MOST_SPARE_REJECTIONS:
        return least
    return surest[min(surest, key=judged_above.__getitem__)]


def _unreviewed(event: PageEvent) -> Correction:
    claim = event.action, event.start, event.end
    return Correction(
        *claim, id=event.id, verdict="unreviewed", track=event.track, was=Claim(*claim)
    )
