"""Short videos around a camera's events."""

import math
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np

from hit_mmaction.structures.results import FrameResult
from hit_mmaction.video.frames import Frame, display_size
from hit_mmaction.video.reader import VideoReader
from hit_mmaction.video.writer import VideoWriter
from hit_mmaction.watch.blurring import hide, places_to_hide
from hit_mmaction.watch.disk_space import DiskSpace, Kind
from hit_mmaction.watch.notices import Notice
from hit_mmaction.watch.options import WatchOptions

MARGIN = 5.0  # seconds before an event and after it
LONGEST_CLIP = 30.0  # seconds
_RECORDING = 60.0  # seconds in each file of `--record all`
_LONGER_SIDE, _MOST_FPS = 640, 10
_LATE_START = 3.0  # seconds by which a start is allowed to precede the frame that reveals it
_MOST_KEPT = 60  # seconds of pictures, should the machine or the disk stall
_BLUR_REACH = 1.0  # seconds to each side of a picture in which people's boxes count for it
_MOST_BEHIND = 2.5  # seconds, in which somebody can come and go between two looks


class _Shot(NamedTuple):
    time: float
    jpeg: np.ndarray


class _Sighting(NamedTuple):
    """A result, and the time by which the detector had looked again after it."""

    result: FrameResult
    settled: float


@dataclass(eq=False)
class Clip:
    """A file for the pictures from ``start`` to ``end``, in seconds of the video.

    Attributes:
        name: Its path inside the output folder.
        num_ongoing: How many of its events have not ended. They keep it going until ``latest``.
        written: The time of the last picture in it.
    """

    name: str
    start: float
    end: float
    latest: float
    num_ongoing: int = 0
    written: float = -math.inf
    first: float = 0.0
    writer: VideoWriter | None = None

    @property
    def until(self) -> float:
        return self.latest if self.num_ongoing else min(self.end, self.latest)


class ClipRecorder:
    """Keeps the last seconds of one connection as small JPEGs, and writes clips in a thread.

    Args:
        camera: Its name.
        reader: Its video.
        space: Where clips go.
        options: What to record and to blur.
        clock: Gives the time of day for a second of the video.
    """

    def __init__(
        self,
        camera: str,
        reader: VideoReader,
        space: DiskSpace,
        options: WatchOptions,
        clock: Callable[[float], datetime],
    ) -> None:
        self._camera, self._space, self._options, self._clock = camera, space, options, clock
        shown = np.array(display_size(reader.size, reader.pixel_aspect))
        width, height = np.ceil(shown * min(_LONGER_SIDE / shown.max(), 1) / 2).astype(int) * 2
        self._size, self._fps = (int(width), int(height)), min(reader.fps, _MOST_FPS)
        self._scale = np.tile(np.divide(self._size, reader.size), 2)
        self._everywhere = np.array([[0, 0, 1, 1]], np.float32) * max(reader.size)
        self._shots: deque[_Shot] = deque(maxlen=_MOST_KEPT * _MOST_FPS)
        self._sightings: deque[_Sighting] = deque(maxlen=math.ceil(_MOST_KEPT * reader.fps))
        self._clips: list[Clip] = []
        self._read = self._known = self._recorded = -1.0  # how far each has come, in seconds
        self._lock, self._news = threading.Lock(), threading.Event()
        self._is_closed, self._trouble = False, Notice()
        self._thread = threading.Thread(target=self._run, name=f"clips of {camera}", daemon=True)
        self._thread.start()

    def see(self, frame: Frame) -> None:
        """Take each frame as it is read."""
        before, self._read = self._read, frame.time
        if math.floor(frame.time * _MOST_FPS + 0.1) > math.floor(before * _MOST_FPS + 0.1):
            # The channels come back in the order in which they went in.
            shot = _Shot(frame.time, cv2.imencode(".jpg", frame.rgb(self._size))[1])
            with self._lock:
                self._shots.append(shot)

    def note(self, result: FrameResult) -> None:
        """Take each result, after the starts and ends that it brings."""
        with self._lock:
            self._known = result.time
            if self._options.blur:
                if self._read - result.time > _MOST_BEHIND:
                    result = replace(result, bystanders=self._everywhere)
                self._sightings.append(_Sighting(result, self._read))
            if self._options.record == "all" and result.time > self._recorded:
                start = math.nextafter(self._recorded, math.inf)
                self._recorded = result.time + _RECORDING
                self._begin("recordings", start, self._recorded, result.time).end = math.inf
        self._news.set()

    def event_starts(self, time: float) -> Clip:
        """The clip that will show it. Events that are close together share one."""
        with self._lock:
            time = max(time, self._known - _LATE_START)  # Older pictures are gone.
            shared = (
                clip
                for clip in self._clips
                if clip.name.startswith("clips") and clip.start <= time <= clip.latest - MARGIN
            )
            start = time - MARGIN
            clip = next(shared, None) or self._begin("clips", start, start + LONGEST_CLIP, time)
            clip.num_ongoing += 1
            return clip

    def event_ends(self, clip: Clip, time: float) -> None:
        with self._lock:
            clip.num_ongoing, clip.end = clip.num_ongoing - 1, max(clip.end, time + MARGIN)

    def close(self) -> None:
        """Finish the clips with the pictures that have results."""
        self._is_closed = True
        self._news.set()
        self._thread.join()

    def _begin(self, kind: Kind, start: float, latest: float, named_after: float) -> Clip:
        path = self._space.new_path(kind, self._clock(named_after), self._camera)
        name = path.relative_to(self._space.folder).as_posix()
        self._clips.append(Clip(name, start, start, latest))
        return self._clips[-1]

    def _run(self) -> None:
        is_last = False
        while not is_last:
            self._news.wait()
            self._news.clear()
            is_last = self._is_closed
            with self._lock:
                clips, shots, seen = [*self._clips], [*self._shots], [*self._sightings]
                known = self._known
            for clip in clips:
                self._continue(clip, shots, seen, known, is_last=is_last)
            self._forget(known)

    def _continue(
        self, clip: Clip, shots: list[_Shot], seen: list[_Sighting], known: float, *, is_last: bool
    ) -> None:
        """Add the pictures that are ready, and close the clip if they were its last."""
        path, has_room = self._space.folder / clip.name, True
        try:
            for shot in shots:
                if shot.time < clip.start or shot.time <= clip.written:
                    continue
                if shot.time > min(clip.until, known) or not has_room:
                    break
                if seen and shot.time < seen[0].result.time:
                    continue  # After a long stall of the disk, nobody knows whom to blur in it.
                near = _results_near(shot.time, seen, None if is_last else known)
                if self._options.blur and near is None:
                    return
                self._write(clip, path, shot, near or [])
                has_room = self._space.grew(path)
        except (OSError, av.FFmpegError) as error:
            self._trouble.tell(f"{path} is cut short ({error.strerror}). Alerts go on.")
            is_last = True
        if not has_room:
            self._trouble.tell(f"{path} is cut short, as --disk-limit is too small. Raise it.")
        with self._lock:
            if not (is_last or not has_room or known > clip.until):
                return
            self._clips.remove(clip)
        if clip.writer:
            with suppress(OSError, av.FFmpegError):  # What was written still plays.
                clip.writer.close()
            clip.writer = None
            self._space.finished(path)

    def _write(self, clip: Clip, path: Path, shot: _Shot, near: list[FrameResult]) -> None:
        image = cv2.imdecode(shot.jpeg, cv2.IMREAD_COLOR)
        assert image is not None
        if self._options.blur:
            hide(image, places_to_hide(near, self._options.blur) * self._scale)
        if clip.writer is None:
            path.parent.mkdir(parents=True, exist_ok=True)
            clip.writer = VideoWriter(path, self._size, self._fps, growing=True, thrifty=True)
            clip.first = shot.time
        clip.writer.write(image, shot.time - clip.first)
        clip.written = shot.time

    def _forget(self, known: float) -> None:
        with self._lock:
            needed = [max(clip.start, clip.written) for clip in self._clips]
            oldest = min([known - _LATE_START - MARGIN, *needed])
            while self._shots and self._shots[0].time < oldest:
                self._shots.popleft()
            while self._sightings and self._sightings[0].result.time < oldest - _BLUR_REACH:
                self._sightings.popleft()


def _results_near(
    time: float, seen: list[_Sighting], known: float | None
) -> list[FrameResult] | None:
    """Those that show where people may be at a time, or None if more are due after ``known``.

    A result holds the boxes of the detector's last look, so someone who has just come in or moved
    on shows only in a later one.
    """
    later = [sighting for sighting in seen if sighting.result.time >= time - _BLUR_REACH]
    settled = next((each.settled for each in later if each.result.time >= time), time)
    end = max(time + _BLUR_REACH, settled)
    if known is not None and known < end:
        return None
    return [sighting.result for sighting in later if sighting.result.time <= end]
