"""A long video that is encoded in pieces, so that a stopped run need not encode those again."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import av
import numpy as np

from hit_mmaction.files import atomic_path
from hit_mmaction.runtime.journal import Journal
from hit_mmaction.structures.results import FrameResult
from hit_mmaction.video.writer import VideoWriter

_PIECE_SECONDS = 60.0


class VideoInPieces:
    """A context manager. Finished pieces wait in the journal's folder, and are joined at the end.

    Args:
        path: The whole video.
        new_writer: Gives the writer of a file.
        journal: With None, there is only one piece.
    """

    def __init__(
        self, path: Path, new_writer: Callable[[Path], VideoWriter], journal: Journal | None
    ) -> None:
        self._path, self._new_writer, self._journal = path, new_writer, journal
        self._writer: VideoWriter | None = None  # of the latest piece, unless that was kept
        self._pieces: list[tuple[float, Path]] = []  # each one's first second, and where it is kept

    def __enter__(self) -> "VideoInPieces":
        return self

    def __exit__(self, kind: type[BaseException] | None, error: Any, traceback: Any) -> None:
        if self._writer:
            self._writer.__exit__(kind, error, traceback)
            self._pieces[-1] = self._pieces[-1][0], self._path
        if not error and any(file != self._path for _, file in self._pieces):
            _join(self._pieces, self._path)

    def needs(self, result: FrameResult) -> bool:
        """Go on to the next frame, and say whether its picture must be written."""
        if not self._pieces or self._is_due(result):
            if self._writer:
                self._writer.close()
                self._path.replace(self._pieces[-1][1])
            kept = self._journal.folder / f"{result.frame}.mp4" if self._journal else None
            self._pieces.append((result.time if self._pieces else 0.0, kept or self._path))
            self._writer = None if kept and kept.exists() else self._new_writer(self._path)
        return self._writer is not None

    def write(self, rgb: np.ndarray, time: float) -> None:
        """Add the picture that is needed, at its second of the whole video."""
        assert self._writer
        self._writer.write(rgb, time - self._pieces[-1][0])

    def _is_due(self, result: FrameResult) -> bool:
        if not self._journal or (self._journal.is_frozen and self._writer):
            return False
        # Only a writer knows how to fill a gap that is too long for one frame.
        return result.time - self._pieces[-1][0] >= _PIECE_SECONDS and not result.after_gap


def _join(pieces: Sequence[tuple[float, Path]], path: Path) -> None:
    """Copy the pieces' packets into one file, without encoding them again."""
    layout = {"movflags": "+faststart"}
    with (
        atomic_path(path.absolute()) as partial,
        av.open(str(partial), "w", "mp4", container_options=layout) as whole,
    ):
        for start, file in pieces:
            with av.open(str(file.absolute())) as piece:
                if not whole.streams:
                    stream = whole.add_stream_from_template(piece.streams.video[0])
                for packet in piece.demux(video=0):
                    if packet.pts is not None:
                        packet.pts = packet.dts = packet.pts + round(start / packet.time_base)
                        packet.stream = stream
                        whole.mux(packet)
