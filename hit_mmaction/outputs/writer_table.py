"""The output formats, and the loop that gives a video's results to each."""

import os
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from hit_mmaction.datasets.formats.events_file import VideoEvents
from hit_mmaction.outputs.annotated_video import AnnotatedVideoWriter
from hit_mmaction.outputs.cvat_tubes import CvatWriter
from hit_mmaction.outputs.data_files import EventsWriter, ResultsWriter
from hit_mmaction.outputs.output_writer import OutputWriter, VideoJob
from hit_mmaction.outputs.timeline_page import TimelineWriter

WRITERS: dict[str, type[OutputWriter]] = {
    "csv": ResultsWriter,
    "json": EventsWriter,
    "video": AnnotatedVideoWriter,
    "timeline": TimelineWriter,
    "cvat": CvatWriter,
}


def write_outputs(folder: Path, job: VideoJob, *, progress: bool) -> VideoEvents:
    """Run the job's detection to its end, and write each of its formats."""
    detection, count, last_time = job.detection, 0, 0.0
    with ExitStack() as resources:
        writers = [WRITERS[name](folder, job, resources) for name in job.formats]
        if progress:
            _show_progress(job, resources)
        for result in detection:
            count, last_time = count + 1, result.time
            for writer in writers:
                writer.add(result)
    summary = _summary(job, count, last_time)
    for writer in writers:
        writer.save(summary)
    return summary


def valid_text(text: str) -> str:
    """A file's name need not be valid Unicode, but what we write must."""
    return os.fsencode(text).decode(errors="replace")


def _show_progress(job: VideoJob, resources: ExitStack) -> None:
    detection, label = job.detection, job.name
    if detection.live:
        label += f" (live: {detection.delay:.1f} s late, plus computing)"
    bar = tqdm(desc=label, total=detection.reader.num_frames, unit="frame", smoothing=0)

    def show(frames_read: int) -> None:
        if detection.live:
            bar.set_postfix_str(f"{detection.lag:.1f} s late, {detection.dropped} dropped", False)
        bar.update(frames_read - bar.n)

    resources.enter_context(bar)
    detection.on_progress = show


def _summary(job: VideoJob, num_frames: int, last_time: float) -> VideoEvents:
    detection, reader = job.detection, job.detection.reader
    incomplete = reader.damage and valid_text(reader.damage)
    if detection.stopped and not reader.is_live:
        incomplete = f"{job.name} was stopped at {last_time:.1f} s."
    events = [
        replace(event, **{key: round(getattr(event, key), 4) for key in ("start", "end", "score")})
        for event in detection.events
    ]
    return VideoEvents(
        video=job.name,
        size=reader.size,
        num_frames=num_frames,
        dropped_frames=detection.dropped,
        duration=round(last_time + 1 / detection.fps, 4),
        incomplete=incomplete,
        thresholds=dict(job.thresholds),
        min_duration=job.min_duration,
        events=events,
    )
