"""When each frame of a file is shown, and where decoding can begin."""

from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np

from hit_mmaction.errors import InputError
from hit_mmaction.video.decoder import Clock, Decoder
from hit_mmaction.video.frames import Size

# In these, a packet is a frame. In MPEG streams it may be half of one, or have no time.
_FRAMED_FORMATS = {"mov", "matroska", "avi", "flv"}
# In others, such as .mpg, the timestamps after a seek are guesses.
_SEEKABLE_FORMATS = {*_FRAMED_FORMATS, "mpegts"}
_MAX_PLACEHOLDER_BYTES = 19  # as in FFmpeg's MPEG-4 decoder


@dataclass(frozen=True)
class VideoIndex:
    """A file's frames, numbered as reading from the start numbers them.

    Attributes:
        size: Width and height as displayed.
        times: ``[num_frames]`` seconds from the first frame.
        key_frames: ``[K]`` rising numbers of the frames that a seek can reach; there may be none.
        key_stamps: ``[K]`` their presentation timestamps.
    """

    size: Size
    pixel_aspect: float
    fps: float
    times: np.ndarray
    key_frames: np.ndarray
    key_stamps: np.ndarray


def build_index(path: Path) -> VideoIndex:
    """Index a file from its packets, or by decoding it where they do not tell its frames."""
    with closing(Decoder(path, threads=1)) as decoder:
        size = decoder.converter.size
        frames = _frames_from_packets(decoder)
    if not frames:
        with closing(Decoder(path, threads=0)) as decoder, suppress(InputError):
            for time, picture in decoder:
                frames.append((time, picture.pts if picture.key_frame else None))
    keys = [(number, stamp) for number, (_, stamp) in enumerate(frames) if stamp is not None]
    stamps_restart = (np.diff([stamp for _, stamp in keys]) <= 0).any()  # as in joined recordings
    if stamps_restart or decoder.format not in _SEEKABLE_FORMATS:
        keys = []
    key_frames, key_stamps = np.array(keys, np.int64).reshape(-1, 2).T
    return VideoIndex(
        size,
        decoder.converter.pixel_aspect,
        decoder.fps,
        np.array([time for time, _ in frames]),
        key_frames,
        key_stamps,
    )


def _frames_from_packets(decoder: Decoder) -> list[tuple[float, int | None]]:
    """Each frame's time and, for a key frame, its timestamp. Empty where packets cannot tell."""
    first, codec = decoder.first.pts, decoder.stream.codec_context
    reordered_avi = decoder.format == "avi" and codec.has_b_frames
    if first is None or reordered_avi or decoder.format not in _FRAMED_FORMATS:
        return []
    is_key: dict[int, bool] = {}
    try:
        decoder.seek(first)
        for packet in decoder.packets():
            if packet.pts is None or packet.pts in is_key or _may_show_nothing(packet, codec.name):
                return []
            if packet.pts >= first and not packet.is_discard:
                is_key[packet.pts] = packet.is_keyframe
    except av.FFmpegError:
        return []
    if decoder.cut_off or first not in is_key:
        return []
    clock = Clock(decoder.tick, decoder.fps)
    return [(clock(stamp), stamp if is_key[stamp] else None) for stamp in sorted(is_key)]


def _may_show_nothing(packet: av.Packet, codec: str) -> bool:
    """Whether this is one of MPEG-4's uncoded frames, or one of VP8's hidden ones."""
    if codec == "vp8":
        return not bytes(packet)[0] & 0x10  # show_frame
    return codec == "mpeg4" and packet.size <= _MAX_PLACEHOLDER_BYTES
