"""Follow one camera for ever, through its losses and stalls."""

import os
import random
import threading
import time
import traceback
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import torch

from hit_mmaction.errors import InputError
from hit_mmaction.inference.detection import Detection
from hit_mmaction.structures.results import FrameResult
from hit_mmaction.video.frames import Frame
from hit_mmaction.video.live import Turns
from hit_mmaction.video.sources import is_camera, is_stream, source_name
from hit_mmaction.watch.alerts import Alerts
from hit_mmaction.watch.cameras import Camera
from hit_mmaction.watch.clips import ClipRecorder
from hit_mmaction.watch.disk_space import DiskSpace
from hit_mmaction.watch.notices import LOG
from hit_mmaction.watch.options import WatchOptions
from hit_mmaction.watch.pace import Arrivals, Load
from hit_mmaction.watch.records import Record

_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 10.0  # seconds between two tries to connect
_STEADY = 30.0  # seconds of a connection after which the pauses start short again


@dataclass
class CameraStatus:
    """How a camera has fared since watching began.

    Attributes:
        is_up: Whether results come from it.
        frames: How many were decoded.
        results: How many of those have a result. The others are waiting, or were dropped.
        dropped: How many were left out to keep up.
        problem: Why it was last lost, unless it has come back.
        is_finished: Whether it was a file, which has ended.
    """

    is_up: bool = False
    frames: int = 0
    results: int = 0
    dropped: int = 0
    problem: str | None = None
    is_finished: bool = False


@dataclass(frozen=True)
class Shared:
    """What all cameras have in common. ``detect`` opens one in live mode."""

    detect: Callable[[Camera], Detection]
    thresholds: Mapping[str, float]
    options: WatchOptions
    space: DiskSpace | None
    publish: Callable[[Record], None]
    stopping: threading.Event
    turns: Turns
    load: Load


class CameraRun:
    """``run`` follows the camera in the calling thread, and other threads may end it."""

    def __init__(self, camera: Camera, shared: Shared) -> None:
        self.camera, self.status, self._shared = camera, CameraStatus(), shared
        self._lock = threading.Lock()
        self._connection: tuple[Detection, Alerts, ClipRecorder | None] | None = None
        self._next_track, self._threads = 0, torch.get_num_threads()

    def run(self) -> None:
        """Return when watching stops, or a file has ended."""
        # A thread's first torch call copies the count that was last set anywhere, which may be
        # temporary. So make that call now, and then set our own.
        torch.get_num_threads()
        torch.set_num_threads(self._threads)
        pause, stopping = _FIRST_PAUSE, self._shared.stopping
        while not stopping.is_set():
            began = time.monotonic()
            try:
                problem = self._follow()
            except Exception as error:  # One camera's trouble must not end its watch, or others'.
                problem = _explained(error)
            if stopping.is_set():
                break
            self.end_events(problem and "The camera was lost.")
            self._note_loss(problem)
            if not problem or not self._may_return():
                self.status.is_finished = True
                return
            pause = _FIRST_PAUSE if time.monotonic() - began > _STEADY else pause
            # Cameras that were lost together should not all come knocking together.
            stopping.wait(pause * random.uniform(0.8, 1))
            pause = min(2 * pause, _LONGEST_PAUSE)
        self.end_events("Watching was stopped.")

    def stop_reading(self) -> None:
        """The frames that were read still get their results."""
        if connection := self._connection:
            connection[0].stop()

    def end_events(self, reason: str | None) -> None:
        """Close the connection's events and clips, even if its thread is waiting for a frame."""
        with self._lock:
            if self._connection:
                (_, alerts, recorder), self._connection = self._connection, None
                self._publish(alerts.finish(reason))
                self._next_track = alerts.next_track
                if recorder:
                    recorder.close()

    def _follow(self) -> str | None:
        """Read one connection to its end, and say what broke it. A file just ends."""
        shared, name, dropped = self._shared, self.camera.name, self.status.dropped
        with shared.detect(self.camera) as detection:
            reader, recorder = detection.reader, None
            arrivals = Arrivals(shared.load, reader.patience)
            clock = arrivals.time_of_day

            def see(frame: Frame) -> None:
                self.status.frames += 1
                arrivals.came(frame)
                if recorder:
                    recorder.see(frame)

            detection.turns, detection.on_frame = shared.turns, see
            detection.on_progress = arrivals.taken_up
            with self._lock:
                if shared.stopping.is_set():
                    return None
                if shared.space and shared.options.record != "none":
                    recorder = ClipRecorder(name, reader, shared.space, shared.options, clock)
                alerts = Alerts(
                    name, detection, shared.thresholds, clock, recorder, self._next_track
                )
                self._connection = detection, alerts, recorder
            for result in detection:
                self.status.dropped = dropped + detection.dropped
                self._take(result)
        is_download = str(self.camera.source).lower().startswith("http") and not reader.is_live
        if is_download or not self._may_return():
            return reader.damage
        return reader.damage or f"{reader.name} has ended."

    def _take(self, result: FrameResult) -> None:
        with self._lock:
            if not self._connection:
                return
            _, alerts, recorder = self._connection
            if not self.status.is_up:
                self.status.is_up, self.status.problem = True, None
                self._shared.publish(Record(type="camera_up", camera=self.camera.name))
            self.status.results += 1
            self._publish(alerts.add(result))
            if recorder:
                recorder.note(result)

    def _publish(self, records: Iterable[Record]) -> None:
        for record in records:
            self._shared.publish(record)

    def _note_loss(self, problem: str | None) -> None:
        """A camera that stays down is told of once, however often it is tried."""
        status, name = self.status, self.camera.name
        if problem and not status.problem:
            self._shared.publish(Record(type="camera_down", camera=name, reason=problem))
        if problem and problem != status.problem:
            LOG.warning(f"{name} is down: {problem}")
        status.is_up, status.problem = False, problem

    def _may_return(self) -> bool:
        source = self.camera.source
        return is_stream(source) or is_camera(source) or Path(source_name(source)).is_fifo()


def _explained(error: Exception) -> str:
    """Only our own messages are known to hold no password."""
    if isinstance(error, InputError):
        return os.fsencode(str(error)).decode(errors="replace")
    place = traceback.extract_tb(error.__traceback__)[-1]
    cause = getattr(error, "strerror", None) or type(error).__name__
    return f"Watching it failed ({cause}, in {Path(place.filename).name}, line {place.lineno})."
