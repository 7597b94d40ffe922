"""The output formats, and the loop that gives a video's results to each."""

import os
import time
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from tqdm import tqdm

from hit_mmaction.datasets.formats.events_file import VideoEvents
from hit_mmaction.errors import InputError
from hit_mmaction.outputs.annotated_video import AnnotatedVideoWriter
from hit_mmaction.outputs.cvat_tubes import CvatWriter
from hit_mmaction.outputs.data_files import EventsWriter, ResultsWriter, ScoresWriter
from hit_mmaction.outputs.output_writer import OutputWriter, VideoJob
from hit_mmaction.outputs.timeline_page import TimelineWriter
from hit_mmaction.structures.gaps import Gap
from hit_mmaction.structures.results import Event, FrameResult

WRITERS: dict[str, type[OutputWriter]] = {
    "scores": ScoresWriter,
    "csv": ResultsWriter,
    "json": EventsWriter,
    "video": AnnotatedVideoWriter,
    "timeline": TimelineWriter,
    "cvat": CvatWriter,
}

_SAVE_EVERY = 2.0  # seconds, for a source that cannot be read again
_SAVING_SHARE = 0.02  # of the time at most, since saving takes longer as the results grow

_Timed = TypeVar("_Timed", Event, Gap)


def write_outputs(folder: Path, job: VideoJob, *, progress: bool) -> VideoEvents:
    """Run the job's detection to its end, and write each of its formats."""
    count, last = 0, FrameResult(-1, 0.0)
    try:
        with ExitStack() as resources:
            writers = [WRITERS[name](folder, job, resources) for name in job.formats]
            due = [0.0] * len(writers)
            if progress:
                _show_progress(job, resources)
            for last in job.detection:
                count += 1
                for writer in writers:
                    writer.add(last)
                for place, writer in enumerate(writers if job.is_unrepeatable else ()):
                    if (start := time.monotonic()) >= due[place]:
                        writer.save(
                            _summary(job, count, last, "is still being read, or was killed")
                        )
                        took = time.monotonic() - start
                        due[place] = start + max(_SAVE_EVERY, took / _SAVING_SHARE)
    except BaseException as error:
        if job.is_unrepeatable and count:
            # Only our own messages are known to hold no password.
            cause = error if isinstance(error, InputError) else getattr(error, "strerror", None)
            ending = f"broke off ({cause or type(error).__name__})"
            for writer in writers:
                with suppress(Exception):
                    writer.save(_summary(job, count, last, ending))
            if isinstance(error, InputError | OSError):
                kept = f"The results up to {last.time:.1f} s are in {folder}."
                kind = InputError if isinstance(error, InputError) else OSError
                raise kind(f"{str(error).rstrip('.')}. {kept}") from error
        raise
    is_cut_short = job.detection.stopped and not job.detection.reader.is_live
    summary = _summary(job, count, last, "was stopped" if is_cut_short else None)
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
    # `show` refers to the detection, and such a cycle would keep its decoders and their threads.
    resources.callback(setattr, detection, "on_progress", detection.on_progress)
    detection.on_progress = show


def _summary(job: VideoJob, num_frames: int, last: FrameResult, ending: str | None) -> VideoEvents:
    detection = job.detection
    told = [detection.reader.damage, ending and f"{job.name} {ending} at {last.time:.1f} s."]
    events = [_rounded(event, "score") for event in (*detection.events, *detection.ongoing())]
    # The reader runs ahead of the results. At the end, it also knows of frames lost after the last.
    gaps = [gap for gap in list(detection.gaps) if not ending or gap.first_frame <= last.frame]
    return VideoEvents(
        video=job.name,
        size=detection.reader.size,
        num_frames=num_frames,
        dropped_frames=detection.dropped,
        duration=round(last.time + 1 / detection.fps, 4),
        incomplete=valid_text(" ".join(filter(None, told))) or None,
        gaps=[_rounded(gap) for gap in gaps],
        thresholds=dict(job.thresholds),
        min_duration=job.min_duration,
        events=sorted(events, key=lambda event: (event.start, event.track)),
    )


def _rounded(item: _Timed, *more: str) -> _Timed:
    return replace(item, **{key: round(getattr(item, key), 4) for key in ("start", "end", *more)})
