"""Read any video from start to end."""

from collections.abc import Generator, Iterator
from pathlib import Path

from hit_mmaction.errors import InputError
from hit_mmaction.video.decoder import Decoder
from hit_mmaction.video.folder import DEFAULT_FPS, FrameFolder
from hit_mmaction.video.frames import Frame
from hit_mmaction.video.sources import Source, source_name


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

    def __init__(self, source: Source, fps: float = DEFAULT_FPS) -> None:
        """Open a source. ``fps`` gives a frame folder its times; other sources have their own."""
        self.name = source_name(source)
        self.fps: float | None = None
        self.num_frames: int | None = None
        self.is_live = False
        self.damage: str | None = None
        self._video: FrameFolder | Decoder
        if Path(str(source)).is_dir():
            self._video = FrameFolder(Path(str(source)), fps)
            self.num_frames = len(self._video)
        else:
            self._video = decoder = Decoder(source, threads=0)
            self.fps, self.is_live = decoder.fps, decoder.is_live
            by_duration = round((decoder.duration or 0) * decoder.fps)
            self.num_frames = decoder.stream.frames or by_duration or None
        self.size = self._video.converter.size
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
        index, time = 0, 0.0
        try:
            for index, (time, picture) in enumerate(self._video):
                yield Frame(index, time, picture, self._video.converter)
        except InputError as error:
            self.damage = f"{error} Only the frames up to {index} ({time:.1f} s) were read."
