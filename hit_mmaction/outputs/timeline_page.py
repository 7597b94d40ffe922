"""``timeline.html``: a page on which to find, play and correct the events of one video."""

import uuid
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from hit_mmaction.datasets.formats.corrections_file import FORMAT, VERSION, TimedBox
from hit_mmaction.datasets.formats.events_file import VideoEvents
from hit_mmaction.files import digest
from hit_mmaction.outputs.output_folder import VIDEO
from hit_mmaction.outputs.output_writer import OutputWriter, VideoJob
from hit_mmaction.outputs.page_events import listed_actions, lost_seconds, page_events
from hit_mmaction.outputs.track_paths import TrackPaths
from hit_mmaction.structures.results import FrameResult
from hit_mmaction.visualization.overlay import track_color
from hit_mmaction.visualization.pages import relative_url, write_page

TIMELINE = "timeline.html"
_LISTED_GAPS = 4


class TimelineWriter(OutputWriter):
    """The page plays the annotated video, if there is one."""

    def __init__(self, folder: Path, job: VideoJob, resources: ExitStack) -> None:
        super().__init__(folder, job, resources)
        self._paths = TrackPaths()
        # A stream's page is written again and again, and its corrections must outlast that.
        self._results = uuid.uuid4().hex if job.is_unrepeatable else None

    def add(self, result: FrameResult) -> None:
        for person in result.persons:
            self._paths.add(person.track, result.time, person.xyxy)

    def save(self, summary: VideoEvents) -> None:
        write_timeline(
            self.folder / TIMELINE,
            summary,
            tracks=self._paths.boxes(),
            fps=self.job.detection.fps,
            video_file=self.folder / VIDEO if "video" in self.job.formats else None,
            results=self._results,
        )


def write_timeline(
    path: Path,
    summary: VideoEvents,
    *,
    tracks: Mapping[int, list[TimedBox]],
    fps: float,
    video_file: Path | None,
    results: str | None = None,
) -> None:
    """Write one HTML file that needs no server and no network.

    Args:
        path: The page.
        summary: The events, and the time that has no results.
        tracks: Each person's boxes, from ``TrackPaths``.
        fps: The rate at which the video was read.
        video_file: The video that it plays, which it refers to by a relative address.
        results: The name under which a browser keeps its corrections. By default it follows from
            the content, so that equal results find theirs again and others never do.
    """
    events = page_events(summary)
    paths = {int(track): boxes for track, boxes in tracks.items()}
    duration = max([float(summary.duration), 0.001, *(event.end for event in events)])
    gaps = [gap for gap in summary.gaps if gap.end > gap.start]
    longest = sorted(gaps, key=lambda gap: gap.start - gap.end)[:_LISTED_GAPS]
    data = dict(
        file=dict(format=FORMAT, version=VERSION),
        video=summary.video,
        results=results or digest(summary.video, events, paths),
        size=[int(side) for side in summary.size],
        fps=float(fps),
        duration=duration,
        actions=listed_actions(summary),
        events=[event._asdict() for event in events],
        gaps=[(float(gap.start), float(gap.end)) for gap in gaps],
        tracks=paths,
        colors={track: track_color(track) for track in {*paths, *(e.track for e in events)}},
    )
    write_page(
        path,
        "timeline.html",
        title=summary.video,
        data=data,
        video_url=relative_url(video_file, path.parent) if video_file else None,
        num_tracks=len({event.track for event in events}),
        incomplete=summary.incomplete,
        lost=lost_seconds(summary),
        longest_gaps=sorted(longest, key=lambda gap: gap.start),
    )
