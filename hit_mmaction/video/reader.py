"""Read any video from start to end."""

from collections.abc import Generator, Iterable, Iterator
from pathlib import Path

import numpy as np

from hit_mmaction.errors import InputError
from hit_mmaction.structures.gaps import Gap, is_gap
from hit_mmaction.video.arrays import ArrayVideo
from hit_mmaction.video.decoder import Decoder
from hit_mmaction.video.folder import DEFAULT_FPS, FrameFolder
from hit_mmaction.video.frames import Frame
from hit_mmaction.video.sources import Source, source_name

Video = Source | Iterable[np.ndarray]


class VideoReader:
    """The frames of a video file, a frame folder, a camera or a stream, in one pass.

    Attributes:
        name: The source, without any password.
        size: Width and height as displayed, after rotation.
        fps: The mean frame rate; None for a frame folder.
        num_frames: An estimate, or None where there is none.
        is_live: Whether frames keep coming, whether or not they are read.
        damage: None, or a sentence once a cut-off or corrupt video has ended early.
    """

    def __init__(
        self, source: Video, fps: float | None = None, *, default_fps: float = DEFAULT_FPS
    ) -> None:
        """Open a source. ``fps`` gives a frame folder or arrays their times."""
        self.fps, self.fps_is_assumed = default_fps if fps is None else fps, fps is None
        self.num_frames: int | None = None
        self.is_live = self.passes_once = False
        self.patience = 0.0
        self.gaps: list[Gap] = []
        self.damage: str | None = None
        self._video: FrameFolder | Decoder | ArrayVideo
        self.name = source_name(source) if isinstance(source, Source) else "frames"
        if not isinstance(source, Source):
            self._video, self.passes_once = ArrayVideo(source, self.fps), True
        elif Path(str(source)).is_dir():
            self._video = FrameFolder(Path(str(source)), self.fps)
            self.num_frames = len(self._video)
        else:
            self._video = decoder = Decoder(source, threads=0)
            self.fps, self.is_live, self.fps_is_assumed = decoder.fps, decoder.is_live, False
            self.passes_once = self.is_live or Path(str(source)).is_fifo()
            by_duration = round((decoder.duration or 0) * decoder.fps)
            self.num_frames = decoder.stream.frames or by_duration or None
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
        if isinstance(self._video, Decoder):
            self._video.close()

    def _read(self) -> Generator[Frame, None, None]:
        index, time, last = 0, 0.0, 0.0
        try:
            for index, (time, picture) in enumerate(self._video):
                if after_gap := bool(is_gap(time - last, 1 / self.fps)):
                    self.gaps.append(Gap("clock", last + 1 / self.fps, time, index, 0))
                last = time
                yield Frame(index, time, picture, self._video.converter, after_gap)
        except InputError as error:
            if isinstance(self._video, ArrayVideo):
                raise
            self.damage = f"{error} Only the frames up to {index} ({time:.1f} s) were read."
