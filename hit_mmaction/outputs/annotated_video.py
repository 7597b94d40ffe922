"""``annotated.mp4``: the video, with who does what drawn on it."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from hit_mmaction.outputs.output_folder import VIDEO
from hit_mmaction.outputs.output_writer import OutputWriter, VideoJob
from hit_mmaction.outputs.video_pieces import VideoInPieces
from hit_mmaction.structures.results import FrameResult
from hit_mmaction.video.writer import VideoWriter
from hit_mmaction.visualization.overlay import draw_result

# Results come a stretch at a time, and wait to be drawn while the next is computed.
_UNDRAWN_RESULTS = 128
_UNDRAWN_LIVE_RESULTS = 30  # These hold their pictures.


class AnnotatedVideoWriter(OutputWriter):
    """Decodes, draws and encodes in another thread."""

    def __init__(self, folder: Path, job: VideoJob, resources: ExitStack) -> None:
        super().__init__(folder, job, resources)
        reader = job.detection.reader
        self._pixel_aspect = reader.pixel_aspect
        new_writer = partial(
            VideoWriter,
            size=reader.size,
            fps=reader.fps,
            pixel_aspect=reader.pixel_aspect,
            growing=job.is_unrepeatable,
        )
        video = VideoInPieces(folder / VIDEO, new_writer, job.journal)
        self._video = resources.enter_context(video)
        self._pending: deque[Future[None]] = deque()
        self._painter = ThreadPoolExecutor(1)
        resources.callback(self._painter.shutdown, cancel_futures=True)
        resources.push(self._catch_up)

    def add(self, result: FrameResult) -> None:
        self._pending.append(self._painter.submit(self._draw, result))
        are_held = self.job.detection.live or self.job.is_unrepeatable
        most = _UNDRAWN_LIVE_RESULTS if are_held else _UNDRAWN_RESULTS
        while self._pending and (self._pending[0].done() or len(self._pending) > most):
            self._pending.popleft().result()

    def _draw(self, result: FrameResult) -> None:
        if not self._video.needs(result):
            return
        job, rgb = self.job, self.job.detection.picture(result)
        drawn = draw_result(
            rgb, result, job.thresholds, details=job.details, pixel_aspect=self._pixel_aspect
        )
        self._video.write(drawn, result.time)

    def _catch_up(self, error: type[BaseException] | None, *_: object) -> None:
        if not error or self.job.is_unrepeatable:
            with suppress(*[Exception] * bool(error)):  # The first error is the one to tell.
                while self._pending:
                    self._pending.popleft().result()
