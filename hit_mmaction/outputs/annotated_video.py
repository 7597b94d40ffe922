"""``annotated.mp4``: the video, with who does what drawn on it."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from hit_mmaction.outputs.output_folder import VIDEO
from hit_mmaction.outputs.output_writer import OutputWriter, VideoJob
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
        video = VideoWriter(folder / VIDEO, job.detection.reader.size, job.detection.fps)
        self._video = resources.enter_context(video)
        self._pending: deque[Future[None]] = deque()
        self._painter = ThreadPoolExecutor(1)
        resources.callback(self._painter.shutdown, cancel_futures=True)
        resources.push(self._catch_up)

    def add(self, result: FrameResult) -> None:
        self._pending.append(self._painter.submit(self._draw, result))
        most = _UNDRAWN_LIVE_RESULTS if self.job.detection.live else _UNDRAWN_RESULTS
        while self._pending and (self._pending[0].done() or len(self._pending) > most):
            self._pending.popleft().result()

    def _draw(self, result: FrameResult) -> None:
        rgb = self.job.detection.picture(result)
        drawn = draw_result(rgb, result, self.job.thresholds, details=self.job.details)
        self._video.write(drawn, result.time)

    def _catch_up(self, error: type[BaseException] | None, *_: object) -> None:
        while self._pending and not error:
            self._pending.popleft().result()
