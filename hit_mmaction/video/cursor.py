"""A place in one video, with the frames just behind it."""

import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

import av
import numpy as np

from hit_mmaction.errors import InputError
from hit_mmaction.video.decoder import Decoder
from hit_mmaction.video.folder import DEFAULT_FPS, FrameFolder
from hit_mmaction.video.frames import Converter, Size
from hit_mmaction.video.index import VideoIndex

_MAX_BYTES = 256 << 20  # of decoded pictures, and as much again of converted ones
_SHORT_GAP = 64  # frames that are decoded rather than jumped: the next request may want them
_SEEK_TRIES = 3


class Cursor:
    """Serves requests for frames, keeping what a later, overlapping request may want."""

    converter: Converter

    def __init__(self, path: Path) -> None:
        self._path = path
        self._size: Size | None = None
        self._arrays: dict[int, np.ndarray] = {}

    def read(self, indices: Sequence[int], size: Size | None) -> np.ndarray:
        """``[len(indices), height, width, 3]`` uint8 frames."""
        width, height = size or self.converter.size
        if self._size != (width, height):
            self._size, self._arrays = (width, height), {}
        frames = np.empty((len(indices), height, width, 3), np.uint8)
        if len(indices):
            self._forget_before(indices[0])
        for place, index in enumerate(indices):
            if index not in self._arrays:
                self._convert(index, self._picture(index))
            frames[place] = self._arrays[index]
        return frames

    def _picture(self, index: int) -> av.VideoFrame:
        raise NotImplementedError

    def _forget_before(self, first: int) -> None:
        self._arrays = {index: rgb for index, rgb in self._arrays.items() if index >= first}

    def _convert(self, index: int, picture: av.VideoFrame) -> None:
        rgb = self.converter(picture, self._size)
        if len(self._arrays) * rgb.nbytes > _MAX_BYTES:
            del self._arrays[next(iter(self._arrays))]
        self._arrays[index] = rgb

    def _check_near_end(self, index: int, num_frames: int, fps: float) -> None:
        if index >= num_frames + max(fps, DEFAULT_FPS):
            raise InputError(
                f"{self._path}: frame {index} is past the end ({num_frames} frames can be read). "
                "Check that the video is whole, and that the labels were made for it."
            )


class FolderCursor(Cursor):
    """Reads only the images that are asked for."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._folder = FrameFolder(path)
        self.converter = self._folder.converter

    def _picture(self, index: int) -> av.VideoFrame:
        self._check_near_end(index, len(self._folder), DEFAULT_FPS)
        return self._folder.nearest_picture(min(index, len(self._folder) - 1))


class FileCursor(Cursor):
    """Decodes forward, and seeks for a long jump or a step back."""

    def __init__(self, path: Path, get_index: Callable[[], VideoIndex]) -> None:
        """``get_index`` is called only for a seek, which short clips never need."""
        super().__init__(path)
        self._get_index = get_index
        self._pictures: dict[int, av.VideoFrame] = {}
        self._first_wanted = 0
        self._open()

    def _open(self) -> None:
        # One thread, because a forked process hangs when it frees a decoder that had more.
        self._decoder = Decoder(self._path, threads=1)
        # Left to the garbage collector, hundreds of decoders would stay open.
        self._close = weakref.finalize(self, self._decoder.close)
        self.converter = self._decoder.converter
        self._go_on_from(0, (moment.picture for moment in self._decoder))

    def _go_on_from(self, index: int, pictures: Iterator[av.VideoFrame | None]) -> None:
        self._upcoming = enumerate(_filled(pictures), index)
        self._advance()

    def _forget_before(self, first: int) -> None:
        super()._forget_before(first)
        self._first_wanted = first
        self._pictures = {i: picture for i, picture in self._pictures.items() if i >= first}

    def _picture(self, index: int) -> av.VideoFrame:
        if index in self._pictures:
            return self._pictures[index]
        if not self._position <= index <= self._position + _SHORT_GAP:
            self._approach(index)
        with suppress(StopIteration):
            while self._position < index:
                self._advance()
        self._check_near_end(index, self._position + 1, self._decoder.fps)
        return self._current

    def _advance(self) -> None:
        self._position, self._current = next(self._upcoming)
        if self._position < self._first_wanted:
            return
        picture_bytes = sum(plane.buffer_size for plane in self._current.planes)
        if len(self._pictures) * picture_bytes > _MAX_BYTES:
            # Large pictures are kept small, which costs less than decoding them again.
            oldest = next(iter(self._pictures))
            picture = self._pictures.pop(oldest)
            if oldest not in self._arrays:
                self._convert(oldest, picture)
        self._pictures[self._position] = self._current

    def _approach(self, index: int) -> None:
        """Move to the best place from which to decode up to a frame."""
        if index > _SHORT_GAP:
            video = self._get_index()
            keys = int(np.searchsorted(video.key_frames, index, side="right"))
            nearest = video.key_frames[keys - 1] if keys else 0
            if self._position <= index and nearest <= self._position + _SHORT_GAP:
                return
            numbers = dict(zip(video.key_stamps.tolist(), video.key_frames.tolist(), strict=True))
            # After a seek, DivX's packed B-frames decode wrongly until the next key frame.
            run_up = int(self._decoder.demuxer.stream.codec_context.name == "mpeg4")
            # Some containers land after the place asked for, so earlier places are tried too.
            for stamp in video.key_stamps[:keys][::-1][run_up : run_up + _SEEK_TRIES].tolist():
                if self._seek(stamp, run_up, numbers, index):
                    return
        self._close()
        self._open()

    def _seek(self, stamp: int, run_up: int, numbers: dict[int, int], index: int) -> bool:
        """Seek and pass over ``run_up`` key frames, to one that must not come after ``index``.

        ``numbers`` gives each key frame's number by its timestamp.
        """
        with suppress(av.FFmpegError):
            self._decoder.seek(stamp)
            pictures = (moment.picture for moment in self._decoder)
            # Pictures shown before the key picture may lean on ones that were skipped.
            keys = (picture for picture in pictures if picture and picture.key_frame)
            key = next(islice(keys, run_up, None), None)
            if key is not None and key.pts in numbers and numbers[key.pts] <= index:
                self._go_on_from(numbers[key.pts], chain([key], pictures))
                return True
        return False


def _filled(pictures: Iterator[av.VideoFrame | None]) -> Iterator[av.VideoFrame]:
    """Each lost picture gives way to the last before it, or else to the first."""
    last, waiting = None, 0
    for picture in pictures:
        last, waiting = picture or last, waiting + 1
        if last:
            yield from [last] * waiting
            waiting = 0
