"""Read any video from start to end."""

import os
import warnings
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path

import numpy as np

from hit_mmaction.errors import InputError
from hit_mmaction.runtime.cores import usable_cores
from hit_mmaction.structures.gaps import Gap, is_gap
from hit_mmaction.video.arrays import ArrayVideo
from hit_mmaction.video.decoder import Decoder
from hit_mmaction.video.folder import DEFAULT_FPS, FrameFolder
from hit_mmaction.video.frames import Frame, check_rate
from hit_mmaction.video.sources import Source, source_name

Video = Source | Iterable[np.ndarray]

_PLACES_TOLD = 5
_PATIENCE, _HLS_PATIENCE = 1.0, 4.0  # seconds


class VideoReader:
    """The frames of a file, a frame folder, a camera, a stream or arrays, in one pass.

    Attributes:
        name: The source, without any secret.
        size: Width and height in stored pixels, upright. Boxes are in these pixels.
        pixel_aspect: A pixel's width over its height.
        fps: The usual frame rate.
        fps_is_assumed: Whether times follow ``default_fps``, because nothing told the rate.
        num_frames: An estimate, or None where there is none.
        is_live: Whether frames keep coming, whether or not they are read.
        passes_once: Whether the source cannot be read a second time.
        patience: Seconds for which a live source can be kept waiting without loss.
        gaps: The jumps of the clock and the lost frames so far. A step back has no length.
    """

    def __init__(
        self,
        source: Video,
        fps: float | None = None,
        *,
        default_fps: float = DEFAULT_FPS,
        threads: int | None = None,
    ) -> None:
        """Open a source.

        Args:
            source: A path, a URL, a camera, or ``[height, width, 3]`` uint8 RGB arrays.
            fps: The rate of a frame folder, a raw stream or arrays. A video whose frames have
                times of their own keeps them, with a warning if this disagrees.
            default_fps: The rate of a folder or raw stream for which nothing tells one.
            threads: For decoding; by default one for each core. A live source gets one.
        """
        self.name = source_name(source) if isinstance(source, Source | os.PathLike) else "frames"
        self.fps = check_rate(default_fps if fps is None else fps, self.name)
        self.fps_is_assumed = fps is None
        self.num_frames: int | None = None
        self.is_live = self.passes_once = False
        self.patience = 0.0
        self.gaps: list[Gap] = []
        self._last_read, self._ended = (0, 0.0), False
        self._video: FrameFolder | Decoder | ArrayVideo
        if not isinstance(source, Source | os.PathLike):
            if fps is None:
                raise InputError("Frames that are given as arrays need their rate. Give fps.")
            self._video, self.passes_once = ArrayVideo(source, fps), True
        elif os.path.isdir(str(source)):
            self._video = FrameFolder(Path(str(source)), self.fps)
            self.num_frames = len(self._video)
        else:
            self._video = self._open_decoder(source, fps, default_fps, threads or usable_cores())
        self.size = self._video.converter.size
        self.pixel_aspect = self._video.converter.pixel_aspect
        self._frames = self._read()

    def __enter__(self) -> "VideoReader":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[Frame]:
        return self._frames

    def close(self) -> None:
        """Release the source. No other thread may be reading from it."""
        self._frames.close()
        self._release()

    @property
    def damage(self) -> str | None:
        """Sentences on all that was lost so far, or None."""
        video, sentences = self._video, []
        if lost := [gap for gap in self.gaps if gap.cause == "damage"]:
            count = sum(gap.num_frames for gap in lost)
            places = ", ".join(map(_place, lost[:_PLACES_TOLD]))
            more = f" and more, in {len(lost)} places" if len(lost) > _PLACES_TOLD else ""
            frames = "1 frame is" if count == 1 else f"{count} frames are"
            sentences.append(f"{self.name} is damaged, and {frames} lost: {places}{more}.")
        if isinstance(video, FrameFolder) and video.first_fault:
            sentences.append(video.first_fault)
        if isinstance(video, Decoder):
            if video.patched and not video.demuxer.has_clock:
                sentences.append(
                    f"{self.name} has damaged pictures. It has no timestamps to tell whether "
                    "frames vanished there, so later numbers and times may be too low."
                )
            if self._ended and (ending := video.demuxer.ending):
                index, time = self._last_read
                sentences.append(
                    f"{ending} Only the frames up to {index} ({time:.1f} s) were read."
                )
        return " ".join(sentences) or None

    def _open_decoder(
        self, source: Source, fps: float | None, default_fps: float, threads: int
    ) -> Decoder:
        decoder = Decoder(source, fps, default_fps, threads=threads)
        demuxer = decoder.demuxer
        self.fps, self.is_live = decoder.fps, demuxer.is_live
        self.fps_is_assumed &= not (decoder.own_fps or demuxer.has_clock)
        self.passes_once = self.is_live or demuxer.is_pipe
        by_duration = round((demuxer.duration or 0) * decoder.fps)
        self.num_frames = demuxer.stream.frames or by_duration or None
        # Over TCP the sender waits. Frames that are timed as they arrive must not.
        waits = self.name.lower().startswith(("http", "rtmp", "tcp")) and not demuxer.by_arrival
        if self.is_live:
            self.patience = _HLS_PATIENCE if demuxer.format == "hls" else _PATIENCE * waits
        if fps and abs(fps / self.fps - 1) > 0.01:
            warnings.warn(
                f"{self.name} keeps its own clock, of {self.fps:.4g} frames/s. The given rate of "
                f"{fps:g} is only for frame folders and raw streams.",
                stacklevel=3,
            )
        return decoder

    def _read(self) -> Generator[Frame, None, None]:
        period = 1 / self.fps
        lost_from: tuple[int, float] | None = None
        index, before, last_seen, stepped_back = 0, 0.0, 0.0, False
        for index, (time, picture, steps_back) in enumerate(self._video):
            if steps_back or is_gap(time - before, period):
                start = min(before + period, time)
                self._note_loss(lost_from, index, start)
                lost_from = None
                self.gaps.append(Gap("clock", start, time, index, 0))
            before, stepped_back = time, stepped_back or steps_back
            if picture is None:
                lost_from = lost_from or (index, time)
                continue
            self._note_loss(lost_from, index, time)
            lost_from = None
            after_gap = stepped_back or bool(is_gap(time - last_seen, period))
            self._last_read, last_seen, stepped_back = (index, time), time, False
            yield Frame(index, time, picture, self._video.converter, after_gap)
        self._note_loss(lost_from, index + 1, before + period)
        self._ended = True
        self._release()

    def _release(self) -> None:
        if isinstance(self._video, Decoder):
            self._video.close()

    def _note_loss(self, first: tuple[int, float] | None, end_index: int, end: float) -> None:
        if first:
            self.gaps.append(Gap("damage", first[1], end, first[0], end_index - first[0]))


def _place(gap: Gap) -> str:
    if gap.num_frames == 1:
        return f"frame {gap.first_frame} ({gap.start:.1f} s)"
    last = gap.first_frame + gap.num_frames - 1
    return f"frames {gap.first_frame} to {last} ({gap.start:.1f} to {gap.end:.1f} s)"
