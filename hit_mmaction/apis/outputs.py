"""Run the inferencer on one video, and write everything that ``hit detect`` gives."""

import os
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from hit_mmaction.apis.inferencer import HITInferencer
from hit_mmaction.datasets.formats.cvat_export import cvat_label_spec, write_cvat
from hit_mmaction.datasets.formats.events_file import VideoEvents, read_events, write_events
from hit_mmaction.datasets.formats.results_csv import results_writer
from hit_mmaction.files import digest, fingerprint
from hit_mmaction.inference.detection import Detection
from hit_mmaction.outputs import output_folder as names
from hit_mmaction.outputs.cvat_tubes import TubeCollector
from hit_mmaction.outputs.output_folder import OutputFolder, locked
from hit_mmaction.outputs.signals import finishing_first
from hit_mmaction.structures.actions import MIN_SCORE, ActionBoxes
from hit_mmaction.structures.results import FrameResult
from hit_mmaction.video.sources import Source, is_camera, is_stream, source_name
from hit_mmaction.video.writer import VideoWriter
from hit_mmaction.visualization.overlay import draw_result
from hit_mmaction.visualization.timeline import write_timeline

# Results come a stretch at a time, and wait to be drawn while the next is computed.
_UNDRAWN_RESULTS = 128
_UNDRAWN_LIVE_RESULTS = 30  # These hold their pictures.


class Outputs(NamedTuple):
    """A video's folder, what its ``events.json`` holds, and whether an earlier run made them."""

    folder: Path
    summary: VideoEvents
    reused: bool


def detect_to_folder(
    inferencer: HITInferencer,
    video: Source,
    out: str | Path,
    *,
    name: str | None = None,
    draw: bool = True,
    details: bool = False,
    cvat: bool = False,
    progress: bool = True,
) -> Outputs:
    """Write ``results.csv``, ``events.json``, ``annotated.mp4`` and ``timeline.html``.

    They go in a folder of their own inside ``out``, and appear together. A video that is finished
    there with the same model and options is not done again. Ctrl-C ends the video where it is,
    writes the files, and only then raises ``KeyboardInterrupt``.

    Args:
        inferencer: The model and its options.
        video: A file, a folder of frames, a camera's number or a stream's URL.
        out: The run's folder.
        name: What to call the video; by default its file's name without the suffix.
        draw: Whether to write the video.
        details: Whether to draw skeletons, hands and objects on it.
        cvat: Whether to add ``cvat.xml`` and ``cvat_labels.json``.
        progress: Whether to show progress and the time left.
    """
    path = Path(os.path.abspath(source_name(video)))
    name = _valid_text(name or (path.name if path.is_dir() else path.stem))
    # A camera or a stream never gives the same video twice, so each run gets a new folder.
    is_stored = not (is_camera(video) or is_stream(video) or path.is_fifo())
    source = digest(str(path.resolve())) if is_stored else uuid.uuid4().hex
    recipe = digest(fingerprint(path), inferencer.identity, name, draw, details, cvat)
    files = [names.RESULTS, names.EVENTS, names.PAGE]
    files += [names.VIDEO] * draw + [names.CVAT, names.CVAT_LABELS] * cvat
    with locked(Path(out)):
        folder = OutputFolder(Path(out), name, source)
        if folder.holds(recipe, files):
            return Outputs(folder.path, read_events(folder.path / names.EVENTS), reused=True)
        with inferencer(video, pictures=draw) as detection, finishing_first(detection.stop):
            tubes = TubeCollector() if cvat else None
            with folder.staging() as stage:
                with ExitStack() as stack:
                    sinks = [stack.enter_context(_rows(stage / names.RESULTS, name))]
                    if draw:
                        drawing = _drawing(stage, detection, inferencer.thresholds, details)
                        sinks.append(stack.enter_context(drawing))
                    sinks += [tubes.add] if tubes else []
                    summary = _run(inferencer, detection, sinks, name, progress)
                write_events(stage / names.EVENTS, summary)
                write_timeline(
                    stage / names.PAGE,
                    title=name,
                    video_file=stage / names.VIDEO if draw else None,
                    duration=summary.duration,
                    events=summary.events,
                )
                if tubes:
                    _write_cvat(stage, tubes, summary, detection, _valid_text(path.name))
            if not detection.stopped:
                folder.mark_finished(recipe)
    return Outputs(folder.path, summary, reused=False)


def _run(
    inferencer: HITInferencer,
    detection: Detection,
    sinks: list[Callable[[FrameResult], None]],
    name: str,
    progress: bool,
) -> VideoEvents:
    """Give each result to each sink."""
    reader, count, last_time = detection.reader, 0, 0.0
    label = (
        f"{name} (live: {detection.delay:.1f} s late, plus computing)" if detection.live else name
    )
    bar = tqdm(desc=label, total=reader.num_frames, unit="frame", smoothing=0, disable=not progress)

    def show(frames_read: int) -> None:
        if detection.live:
            bar.set_postfix_str(f"{detection.lag:.1f} s late, {detection.dropped} dropped", False)
        bar.update(frames_read - bar.n)

    detection.on_progress = show
    with bar:
        for result in detection:
            count, last_time = count + 1, result.time
            for sink in sinks:
                sink(result)
    incomplete = reader.damage and _valid_text(reader.damage)
    if detection.stopped and not reader.is_live:
        incomplete = f"{name} was stopped at {last_time:.1f} s."
    events = [
        replace(event, **{key: round(getattr(event, key), 4) for key in ("start", "end", "score")})
        for event in detection.events
    ]
    return VideoEvents(
        video=name,
        size=reader.size,
        num_frames=count,
        dropped_frames=detection.dropped,
        duration=round(last_time + 1 / detection.fps, 4),
        incomplete=incomplete,
        thresholds=inferencer.thresholds,
        min_duration=inferencer.min_duration,
        events=events,
    )


@contextmanager
def _rows(path: Path, name: str) -> Iterator[Callable[[FrameResult], None]]:
    def add(result: FrameResult) -> None:
        rows = [
            (person.track, person.xyxy, action, score)
            for person in result.persons
            for action, score in person.actions.items()
            if score >= MIN_SCORE
        ]
        if rows:
            track, xyxy, actions, score = zip(*rows, strict=True)
            zeros = np.zeros(len(rows), int)
            columns = (zeros, zeros + result.frame, track, xyxy, range(len(rows)), score)
            write(ActionBoxes((name,), actions, *map(np.array, columns)), zeros + result.time)

    with results_writer(path, timed=True) as write:
        yield add


@contextmanager
def _drawing(
    folder: Path, detection: Detection, thresholds: Mapping[str, float], details: bool
) -> Iterator[Callable[[FrameResult], None]]:
    """Decode, draw and encode in another thread."""
    pending: deque[Future[None]] = deque()
    most = _UNDRAWN_LIVE_RESULTS if detection.live else _UNDRAWN_RESULTS

    def draw(result: FrameResult) -> None:
        picture = draw_result(detection.picture(result), result, thresholds, details=details)
        writer.write(picture, result.time)

    def add(result: FrameResult) -> None:
        pending.append(painter.submit(draw, result))
        while pending and (pending[0].done() or len(pending) > most):
            pending.popleft().result()

    with VideoWriter(folder / names.VIDEO, detection.reader.size, detection.fps) as writer:
        painter = ThreadPoolExecutor(1)
        try:
            yield add
            for job in pending:
                job.result()
        finally:
            painter.shutdown(cancel_futures=True)


def _write_cvat(
    folder: Path, tubes: TubeCollector, summary: VideoEvents, detection: Detection, file_name: str
) -> None:
    actions, num_frames = list(summary.thresholds), summary.num_frames + summary.dropped_frames
    if detection.stopped:
        num_frames = max(num_frames, detection.reader.num_frames or 0)
    boxes = tubes.tubes(summary.video, actions, summary.events)
    write_cvat(
        folder / names.CVAT, boxes, source=file_name, num_frames=num_frames, size=summary.size
    )
    (folder / names.CVAT_LABELS).write_text(cvat_label_spec(actions), encoding="utf-8")


def _valid_text(text: str) -> str:
    """A file's name need not be valid Unicode, but what we write must."""
    return os.fsencode(text).decode(errors="replace")
