"""When each frame of a file is shown, and where decoding can begin."""

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np

from hit_mmaction.runtime.cores import usable_cores
from hit_mmaction.structures.gaps import is_gap
from hit_mmaction.video.clock import Clock, Stamped
from hit_mmaction.video.decoder import MAX_REORDER, Decoder
from hit_mmaction.video.demuxer import FRAMED_FORMATS
from hit_mmaction.video.frames import Size

# In others, such as .mpg, the timestamps after a seek are guesses.
_SEEKABLE_FORMATS = {*FRAMED_FORMATS, "mpegts"}


@dataclass(frozen=True)
class VideoIndex:
    """A file's frames, numbered as reading from the start numbers them.

    Attributes:
        size: Width and height in stored pixels, upright.
        pixel_aspect: A pixel's width over its height.
        fps: The rate that the file tells, if it does.
        has_clock: Whether ``times`` are the file's own, unlike in a raw stream.
        times: ``[num_frames]`` seconds from the first frame.
        key_frames: ``[K]`` rising numbers of the frames that a seek can reach; there may be none.
        key_stamps: ``[K]`` their presentation timestamps.
    """

    size: Size
    pixel_aspect: float
    fps: float | None
    has_clock: bool
    times: np.ndarray
    key_frames: np.ndarray
    key_stamps: np.ndarray


def build_index(path: Path) -> VideoIndex:
    """Index a file from its packets, or by decoding it where they do not tell its frames."""
    with closing(Decoder(path, threads=1)) as decoder:
        frames = _frames_from_packets(decoder)
    if not frames:
        with closing(Decoder(path, threads=usable_cores())) as decoder:
            for time, picture, _ in decoder:
                frames.append((time, picture.pts if picture and picture.key_frame else None))
    keys = [(number, stamp) for number, (_, stamp) in enumerate(frames) if stamp is not None]
    stamps_restart = (np.diff([stamp for _, stamp in keys]) <= 0).any()  # as in joined recordings
    if stamps_restart or decoder.demuxer.format not in _SEEKABLE_FORMATS:
        keys = []
    return VideoIndex(
        decoder.converter.size,
        decoder.converter.pixel_aspect,
        decoder.own_fps,
        decoder.demuxer.has_clock,
        np.array([time for time, _ in frames]),
        *np.array(keys, np.int64).reshape(-1, 2).T,
    )


def _frames_from_packets(decoder: Decoder) -> list[tuple[float, int | None]]:
    """Each frame's time and, for a key frame, its timestamp. Empty where packets cannot tell."""
    demuxer, first = decoder.demuxer, decoder.first_stamp
    reorders = demuxer.stream.codec_context.has_b_frames
    is_framed = demuxer.format in FRAMED_FORMATS and not (reorders and demuxer.format == "avi")
    if first is None or not (is_framed and decoder.counts_packets and decoder.starts_whole):
        return []
    is_key: dict[int, bool] = {}
    skips = []
    try:
        demuxer.seek(first)
    except av.FFmpegError:
        return []
    for packet, skipped in demuxer:
        if packet.pts is None or packet.pts in is_key or decoder.may_show_nothing(packet):
            return []
        if packet.pts >= first and not packet.is_discard:
            is_key[packet.pts] = packet.is_keyframe
        elif len(is_key) > MAX_REORDER and not packet.is_discard:
            return []
        if skipped:
            skips.append(len(is_key))
    if demuxer.ending or first not in is_key:
        return []
    stored = np.array(list(is_key))
    order = np.argsort(stored)
    steps = np.diff(stored[order]) * demuxer.tick
    # Frames may have been lost with the skipped bytes, and only decoding tells a wild timestamp.
    jumps = np.flatnonzero(steps > 1.5 / decoder.fps)
    if any((np.abs(jumps - skip) <= 3 * MAX_REORDER).any() for skip in skips):
        return []
    moved = np.abs(order - np.arange(len(order))).max()
    crossed = np.maximum.accumulate(order)[:-1] > np.arange(len(steps))
    if moved > MAX_REORDER * reorders or (crossed & is_gap(steps, 1 / decoder.fps)).any():
        return []
    stamps = stored[order].tolist()
    clock = Clock(map(Stamped, stamps), demuxer.tick, decoder.fps, demuxer.wrap)
    return [(time, s if is_key[s] else None) for s, (time, _, _) in zip(stamps, clock, strict=True)]
