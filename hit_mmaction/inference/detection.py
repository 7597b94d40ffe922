"""One run of a model over one video."""

import copy
import threading
import time
import warnings
import weakref
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from hit_mmaction.errors import InputError
from hit_mmaction.inference.frame_results import frame_results
from hit_mmaction.inference.loading import ActionModel
from hit_mmaction.inference.stretches import StretchCutter
from hit_mmaction.perception.finders import Perception
from hit_mmaction.perception.looking import perceive
from hit_mmaction.perception.replay import journalled
from hit_mmaction.runtime.journal import Journal
from hit_mmaction.structures.gaps import Gap
from hit_mmaction.structures.results import Event, FrameResult
from hit_mmaction.structures.zones import Zone, ZoneMap
from hit_mmaction.tubes.events import EventFinder
from hit_mmaction.video.frames import Frame
from hit_mmaction.video.live import ReadAhead, ReadInTurns, Turns
from hit_mmaction.video.reader import Video, VideoReader

_SAME_DROP = 1.0  # seconds; drops this near are listed as one, or a slow day would list millions
_GAPS_KEPT = 100
_READ_AHEAD = 4  # frames
_LIVE_BACKLOG = 15  # frames that wait out a backbone pass before the oldest is dropped


class DamagedVideo(UserWarning):
    """A video was cut off or corrupt, so some of its frames have no results."""


class Detection:
    """Iterate over it once for each frame's ``FrameResult``. ``HITInferencer`` makes it.

    Attributes:
        reader: The video, with its ``size``, ``num_frames`` and, in the end, any ``damage``.
        fps: Its mean frame rate.
        live: Whether it runs in live mode.
        delay: In live mode, the most seconds by which a result trails its frame, before computing.
        lag: In live mode, the seconds by which the latest result did trail it.
        events: Those that are over so far; all of them once the iteration has ended.
        on_progress: Called with the number of frames taken up so far. Their results come later.
        on_frame: Called with each frame as it is read, in the reading thread.
        turns: Set it before iterating, in live mode, to share the models with other threads.
        zones: Which zone each person is in.
        dropped: How many frames were left out to keep up.
        stopped: Whether ``stop`` ended it early.
    """

    def __init__(
        self,
        video: Video,
        model: ActionModel,
        perception: Perception,
        thresholds: Mapping[str, float],
        *,
        min_duration: float,
        live: bool | None,
        fps: float | None,
        pictures: bool,
        zones: Sequence[Zone] = (),
        journal: Journal | None = None,
    ) -> None:
        self.reader = reader = VideoReader(
            video, fps, default_fps=model.sampling.fps, threads=1 if live else None
        )
        self.fps = reader.fps
        self.live = reader.is_live if live is None else live
        self._video, self._model, self._journal = video, model, journal
        self._perception = journalled(perception, journal)
        self._view = model.sampling.view(reader.size, reader.pixel_aspect)
        reach = getattr(model.network.roi_head, "movement_reach", 0)
        self._cutter = StretchCutter(model.sampling, self._view, reach, live=self.live)
        self._finder = EventFinder(thresholds, 1 / self.fps, min_duration)
        self.delay = self._cutter.delay if self.live else None
        self.lag = 0.0
        self.events: list[Event] = []
        self.on_progress: Callable[[int], None] = lambda _: None
        self.on_frame: Callable[[Frame], None] = lambda _: None
        self.turns: Turns | None = None
        self.zones = ZoneMap(zones, reader.size, reader.name)
        self.dropped = 0
        self.stopped = False
        self._drops: list[Gap] = []
        self._stop = threading.Event()
        # A file's pictures are decoded again, since their results may come many seconds later.
        self._keeps_pictures = pictures and self.reader.passes_once
        self._kept: deque[Frame] = deque()
        self._second_reader: VideoReader | None = None
        # Weakly, so that a loop that is left early frees the camera at once.
        self._iterations: weakref.WeakSet[Generator] = weakref.WeakSet()

    def __enter__(self) -> "Detection":
        return self

    def __exit__(self, *_: object) -> None:
        for results in self._iterations:
            results.close()
        for reader in filter(None, (self.reader, self._second_reader)):
            reader.close()

    def __iter__(self) -> Iterator[FrameResult]:
        self._iterations.add(results := self._results())
        return results

    def _results(self) -> Generator[FrameResult, None, None]:
        self._start = time.monotonic()
        with self.reader, self._read_ahead() as ahead:
            perceived = perceive(
                self._counted(ahead), self._perception, self.reader.size, live=self.live
            )
            stretches = self._cutter.cut(
                (moment, self.zones.hiding_ignored(found)) for moment, found in perceived
            )
            for result in frame_results(
                stretches, self._model, self._view, live=self.live, journal=self._journal
            ):
                self.events += map(self.zones.tagged, self._finder.add(result))
                self.zones.note(result)
                self.dropped, self.lag = ahead.dropped, time.monotonic() - self._start - result.time
                yield result
        self.events += map(self.zones.tagged, self._finder.finish())
        self.events.sort(key=lambda event: (event.start, event.track))
        if self.reader.damage:
            warnings.warn(self.reader.damage, DamagedVideo, stacklevel=2)

    @property
    def gaps(self) -> list[Gap]:
        """The time so far that has no results, by its start."""
        return sorted([*self.reader.gaps, *self._drops], key=lambda gap: gap.start)

    def ongoing(self) -> list[Event]:
        """The further events that there would be if the video ended now."""
        return [*map(self.zones.tagged, copy.deepcopy(self._finder).finish())]

    def take_events(self) -> list[Event]:
        """Empty ``events`` and forget old gaps, so that a run of days needs no more memory."""
        events, self.events = self.events, []
        del self.reader.gaps[:-_GAPS_KEPT], self._drops[:-_GAPS_KEPT]
        return events

    def stop(self) -> None:
        """Read no further, from any thread. The frames read so far still get their results."""
        if self._journal:
            self._journal.freeze()
        self._stop.set()

    def picture(self, result: FrameResult) -> np.ndarray:
        """A result's ``[height, width, 3]`` RGB frame. Ask for results in order, each once."""
        if self.reader.passes_once:
            if not self._kept:
                raise ValueError("A live source's pictures are kept only with pictures=True.")
            frames: Iterable[Frame] = iter(self._kept.popleft, None)
        else:
            frames = self._second_reader = self._second_reader or VideoReader(self._video)
        for frame in frames:
            if frame.index == result.frame:
                return frame.rgb()
        raise InputError(f"{self.reader.name} changed while it was being read. Run it again.")

    def _read_ahead(self) -> ReadAhead:
        depth, patience = _LIVE_BACKLOG if self.live else _READ_AHEAD, self.reader.patience
        if self.turns:
            return ReadInTurns(self._read(), depth, self.turns, patience)
        return ReadAhead(self._read(), depth, drop=self.live, patience=patience)

    def _read(self) -> Iterator[Frame]:
        for frame in self.reader:
            if self.reader.is_live:  # It began before we did, and its first frames come at once.
                self._start = min(self._start, time.monotonic() - frame.time)
            elif self.live:  # A file plays at its own speed.
                if frame.after_gap:
                    self._start = time.monotonic() - frame.time
                self._stop.wait(self._start + frame.time - time.monotonic())
            if frame.index and self._stop.is_set():
                self.stopped = True
                return
            self._cutter.keep(frame)
            self.on_frame(frame)
            yield frame

    def _note_drop(self, gap: Gap) -> None:
        if any(
            lost.first_frame == gap.first_frame and lost.num_frames
            for lost in self.reader.gaps[-3:]
        ):
            return
        if self._drops and gap.start - (last := self._drops[-1]).end < _SAME_DROP:
            self._drops.pop()
            gap = replace(last, end=gap.end, num_frames=last.num_frames + gap.num_frames)
        self._drops.append(gap)

    def _counted(self, frames: Iterable[Frame]) -> Iterator[Frame]:
        number, time = 0, 0.0  # of the frame that is due
        for frame in frames:
            if self.live and frame.index > number:
                self._note_drop(Gap("dropped", time, frame.time, number, frame.index - number))
            number, time = frame.index + 1, frame.time + 1 / self.fps
            self.on_progress(frame.index + 1)
            if self._keeps_pictures:
                self._kept.append(frame)
            yield frame
