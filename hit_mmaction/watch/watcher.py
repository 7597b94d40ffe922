"""Watch several cameras with one copy of the models, and hand each record to all who want it."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from hit_mmaction.files import exclusive
from hit_mmaction.inference.detection import Detection
from hit_mmaction.video.live import Turns
from hit_mmaction.watch.backlog import Backlog
from hit_mmaction.watch.camera_run import CameraRun, CameraStatus, Shared
from hit_mmaction.watch.cameras import Camera
from hit_mmaction.watch.disk_space import DiskSpace
from hit_mmaction.watch.event_log import EventLog
from hit_mmaction.watch.options import WatchOptions
from hit_mmaction.watch.pace import Load
from hit_mmaction.watch.records import Record
from hit_mmaction.watch.webhook import Webhook

_POLL = 0.1  # seconds
_CLOSING_TIME = 2.0  # seconds for which a camera that has fallen silent is waited for


class Watcher:
    """Cameras that are being watched. ``HITInferencer.watch`` makes it, and it starts at once.

    Iterate over it for each ``Record`` as it happens. Cameras, storage and the webhook never wait
    for that loop. It ends after ``stop``, or when all sources were files and have ended. Leaving
    the loop or a ``with`` block stops the watch.
    """

    def __init__(
        self,
        cameras: Sequence[Camera],
        detect: Callable[[Camera], Detection],
        thresholds: Mapping[str, float],
        options: WatchOptions,
        turns: Turns,
    ) -> None:
        self._cameras, self._detect, self._thresholds = cameras, detect, thresholds
        self._options, self._turns, self._runs = options, turns, list[CameraRun]()
        self._records = Backlog("The program that reads the records")
        self._receivers: list[Callable[[Record], None]] = [self._records.put]
        self._publishing, self._stopping = threading.Lock(), threading.Event()
        self._is_asked_to_stop = False
        started: Future[None] = Future()
        self._thread = threading.Thread(target=self._supervise, args=[started], daemon=True)
        self._thread.start()
        started.result()

    def __enter__(self) -> "Watcher":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[Record]:
        with self:
            yield from self._records

    @property
    def status(self) -> dict[str, CameraStatus]:
        """How each camera has fared so far, by its name."""
        return {run.camera.name: replace(run.status) for run in self._runs}

    def stop(self) -> None:
        """From any thread or a signal handler. Events that are going on still get their ends."""
        self._is_asked_to_stop = True

    def close(self) -> None:
        """Stop, and wait until all files are finished."""
        self.stop()
        self._thread.join()

    def _supervise(self, started: Future[None]) -> None:
        """One thread opens and closes everything, since a file lock belongs to its thread."""
        with closing(self._records), ExitStack() as resources:
            try:
                space = self._open_receivers(resources)
            except Exception as error:
                resources.close()
                started.set_exception(error)
                return
            common = (self._detect, self._thresholds, self._options, space, self._publish)
            shared = Shared(*common, self._stopping, self._turns, Load())
            self._runs = [CameraRun(camera, shared) for camera in self._cameras]
            threads = [
                threading.Thread(target=run.run, name=run.camera.name, daemon=True)
                for run in self._runs
            ]
            for thread in threads:
                thread.start()
            started.set_result(None)
            while not self._is_asked_to_stop and any(thread.is_alive() for thread in threads):
                time.sleep(_POLL)
            self._wind_down(threads)

    def _open_receivers(self, resources: ExitStack) -> DiskSpace | None:
        options, space, log = self._options, None, None
        if options.out is not None:
            (out := Path(options.out).expanduser().absolute()).mkdir(parents=True, exist_ok=True)
            refusal = f"Another `hit watch` is writing to {out}. Choose another --out."
            resources.enter_context(exclusive(out / ".hit-watch.lock", refusal))
            space = DiskSpace(out, options.disk_bytes)
            log = EventLog(space, has_webhook=bool(options.webhook))
            resources.callback(log.close)
            self._receivers.append(log.add)
        if options.webhook:
            webhook = Webhook(options.webhook, log.mark_delivered if log else lambda _: None)
            resources.callback(webhook.close)
            self._receivers.append(webhook.send)
            for record in log.unsent if log else ():
                webhook.send(record)
        for record in log.unended if log else ():
            self._publish(record)
        return space

    def _publish(self, record: Record) -> None:
        with self._publishing:  # All receivers get the same order.
            for receive in self._receivers:
                receive(record)

    def _wind_down(self, threads: list[threading.Thread]) -> None:
        self._stopping.set()
        for run in self._runs:
            run.stop_reading()
        deadline = time.monotonic() + _CLOSING_TIME
        for thread in threads:
            thread.join(max(deadline - time.monotonic(), 0))
        # This waits for the cameras that still compute. Any others are stuck on a silent stream.
        with ExitStack() as taken:
            for _ in range(self._turns.at_once):
                taken.enter_context(self._turns.take())
            for run in self._runs:
                run.end_events("Watching was stopped.")
