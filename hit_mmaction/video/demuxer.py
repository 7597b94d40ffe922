"""A source's video packets, and what its container tells about them."""

import errno
import time
from bisect import bisect_left
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.format import Flags
from av.stream import Disposition

from hit_mmaction.errors import InputError
from hit_mmaction.video.frames import check_size
from hit_mmaction.video.sources import (
    LONGEST_SILENCE,
    Source,
    is_camera,
    is_stream,
    open_container,
    source_name,
)
from hit_mmaction.video.transport_stream import find_fault

# In these, a packet is a frame. In MPEG streams it may be half of one, or have no time.
FRAMED_FORMATS = {"mov", "matroska", "avi", "flv"}
# Other containers' durations are FFmpeg's guess.
_DECLARE_DURATION = {"mov", "matroska", "flv", "asf", "hls"}
_DURATION_SLACK = 0.5  # seconds
# The most bytes that lie between two packets: for each packet, and now and then besides.
_OVERHEAD = {"matroska": (16, 32), "flv": (20, 0), "avi": (9, 0)}
_AVI_CHUNK_HEADER = 8  # bytes
_RATE_PACKETS, _RATE_BYTES = 64, 16 << 20  # the most that is read ahead to measure the rate
_MAX_ERRORS_IN_A_ROW = 1000
_SHORTEST_WAIT = 0.005  # seconds. A packet that comes sooner was already there.


class Demuxed(NamedTuple):
    """A video packet, and how many bytes before it belong to no packet."""

    packet: av.Packet
    skipped: int


class Demuxer:
    """The video stream of one source.

    Attributes:
        tick: Seconds in one unit of its timestamps.
        wrap: The timestamp at which they start again from 0, if there is one.
        has_clock: Whether frames have times of their own, unlike in a raw stream.
        duration: Seconds that the container declares, or None.
        ending: None, or a sentence once the packets have ended before they should have.
        lost_tail: Once they have, the bytes that damage kept from being read.
    """

    def __init__(self, source: Source) -> None:
        self.name, self._is_remote = source_name(source), is_stream(source)
        self._container = container = open_container(source)
        self._unread: deque[Demuxed] = deque()
        self._packets = self._read()
        self.ending: str | None = None
        self.lost_tail = 0
        try:
            self.stream = self._video_stream()
        except BaseException:
            container.close()
            raise
        self.format = container.format.name.split(",")[0]
        self.tick = float(self.stream.time_base or 1)
        is_mpeg = self.format in ("mpegts", "mpeg", "hls") and round(1 / self.tick) == 90000
        self.wrap = 1 << 33 if is_mpeg else 1 << 32 if self.format == "flv" else None
        is_images = self.format in ("mpjpeg", "image2") or self.format.endswith("_pipe")
        self.has_clock = not (is_images or Flags.no_timestamps in Flags(container.format.flags))
        self.duration = self._declared_duration()
        self.is_live = is_camera(source) or self._is_endless(source)
        self.is_pipe = not is_stream(source) and Path(str(source)).is_fifo()
        self._file = None if self._is_remote or self.is_pipe else Path(str(source)).absolute()
        self._previous: tuple[int, int] | None = None  # a packet's position and timestamp
        self._shortest_step = np.inf
        self.by_arrival, self._waiting_period = False, 0.0

    def close(self) -> None:
        """Release the source."""
        self._packets.close()
        self._unread.clear()
        self._container.close()
        vars(self).pop("stream", None)  # A decoder's threads last for as long as its stream.

    def __iter__(self) -> Iterator[Demuxed]:
        """The packets from the current place on."""
        while self._unread:
            yield self._unread.popleft()
        for packet in self._packets:  # noqa: UP028 (`yield from` would close them with this loop)
            yield packet

    def seek(self, stamp: int) -> None:
        """Move to a key picture near a timestamp."""
        self._packets.close()
        self._unread.clear()
        self._packets, self.ending, self._previous = self._read(), None, None
        self.lost_tail = 0
        self._container.seek(stamp, stream=self.stream)

    def stamp_on_arrival(self, fps: float) -> None:
        """Time a live source that has no clock. Packets that were already waiting get ``fps``."""
        self.has_clock = self.by_arrival = True
        self.tick, self._waiting_period = 1e-6, 1 / fps

    def usual_rate(self) -> float | None:
        """Frames a second. A declared rate is checked, since a gap lowers it and headers lie."""
        stream = self.stream
        declared = [float(rate) for rate in (stream.average_rate, stream.guessed_rate) if rate]
        if not self.is_live and (measured := self._measured_rate()):
            if self.format == "mov" and declared and declared[0] > measured:
                return declared[0]  # The true mean, of a video that starts slowly.
            return next((rate for rate in declared if abs(rate / measured - 1) < 0.02), measured)
        return declared[0] if declared else None

    def is_key(self, packet: av.Packet) -> bool:
        """Whether decoding should be able to begin here. Damage takes a packet's own flag away."""
        entries = self.stream.index_entries
        if packet.is_keyframe or not len(entries) or self.format not in FRAMED_FORMATS:
            return packet.is_keyframe
        return entries[0].is_keyframe and entries[0].timestamp in (packet.dts, packet.pts)

    def check_end(self, end: float) -> None:
        """Note it if the video reached only so many seconds, and should have been longer."""
        if self.duration and self.duration - end > _DURATION_SLACK and not self.ending:
            self.ending = (
                f"{self.name} is cut off or damaged before its declared end at "
                f"{self.duration:.1f} s."
            )

    def _measured_rate(self) -> float | None:
        size = 0
        for demuxed in self._packets:
            self._unread.append(demuxed)
            size += demuxed.packet.size
            if len(self._unread) >= _RATE_PACKETS or size > _RATE_BYTES:
                break
        stamps = [packet.pts for packet, _ in self._unread if packet.pts is not None]
        steps = np.diff(np.unique(stamps))
        if len(steps) < 2 or len(steps) < len(self._unread) - 2:
            return None
        usual = np.sort(steps)[(len(steps) - 1) // 2]
        return float(1 / (steps[np.abs(steps / usual - 1) < 0.5].mean() * self.tick))

    def _read(self) -> Generator[Demuxed, None, None]:
        end, last_is_short, shift, largest = 0.0, False, 0, 0
        each, besides = _OVERHEAD.get(self.format, (0, 0))
        next_position: int | None = None
        with closing(self._all_packets()) as packets:
            for packet in packets:
                is_video, skipped = packet.stream_index == self.stream.index, 0
                if is_video and each and packet.pos is not None:
                    if next_position is not None:
                        skipped = max(packet.pos - next_position - besides, 0)
                    next_position = packet.pos
                if next_position is not None:
                    next_position += packet.size + each
                if is_video and self.format == "mpegts":
                    skipped = self._check_transport(packet)
                if is_video and self.format == "avi" and packet.dts is not None:
                    # FFmpeg counts the chunks that it finds, so it falls behind after damage.
                    before, shift = shift, self._avi_shift(packet, shift) if skipped else shift
                    skipped *= shift != before
                    # Its guess at the time of showing would depend on where reading began.
                    packet.pts = packet.dts = packet.dts + shift
                # Sound may outlast the pictures, so every stream counts towards the duration.
                if packet.pts is not None and packet.time_base:
                    length = (packet.duration or 0) * (2 if is_video else 1)
                    end = max(end, (packet.pts + length) * float(packet.time_base))
                last_is_short, largest = packet.is_corrupt, max(largest, packet.size)
                if is_video:
                    yield Demuxed(packet, skipped)
        if self.format != "hls":  # A playlist's timestamps start anywhere, and may start again.
            self.check_end(end)
        if self.ending and self._file and self.format == "matroska" and next_position:
            # A file that was cut off ends within its next packet.
            tail = (self._container.size or 0) - next_position
            self.lost_tail = tail if tail > 2 * largest else 0
        # In MPEG streams, the flag also marks the place where two recordings were joined.
        if last_is_short and not self.ending and self.format not in ("mpegts", "hls"):
            self.ending = f"{self.name} is cut off."

    def _all_packets(self) -> Generator[av.Packet, None, None]:
        """Every stream's packets, going on past whatever cannot be parsed."""
        errors, stamp, origin = 0, 0.0, None
        while True:
            try:
                asked = time.monotonic()
                for packet in self._container.demux():
                    if not packet.size:
                        continue
                    if self.by_arrival:
                        now = time.monotonic()
                        if origin is None and now - asked > _SHORTEST_WAIT:
                            origin = now - stamp - self._waiting_period
                        stamp = stamp + self._waiting_period if origin is None else now - origin
                        packet.pts = round(stamp / self.tick)
                    errors, waited = 0, time.monotonic() - asked
                    yield packet
                    # FFmpeg hands over its last packet at the timeout, and would then wait again.
                    if self._is_remote and waited >= LONGEST_SILENCE:
                        self.ending = f"{self.name} cannot be read further (it fell silent)."
                        return
                    asked = time.monotonic()
                return
            except IndexError:  # PyAV's, at the end, if damage has made up further streams.
                return
            except av.FFmpegError as error:
                errors += 1
                if not isinstance(error, av.InvalidDataError) or errors > _MAX_ERRORS_IN_A_ROW:
                    cause = "it fell silent" if isinstance(error, av.ExitError) else error.strerror
                    if self._is_remote and error.errno == errno.EIO:
                        cause = "the connection was closed"
                    self.ending = f"{self.name} cannot be read further ({cause})."
                    return

    def _check_transport(self, packet: av.Packet) -> int:
        """Where time jumps in a file, flag a break, and count the bytes that are garbled."""
        if self._file is None or packet.pos is None or packet.dts is None:
            return 0
        previous, self._previous = self._previous, (packet.pos, packet.dts)
        if not previous or packet.pos <= previous[0] or packet.dts <= previous[1]:
            return 0
        step, shortest = packet.dts - previous[1], self._shortest_step
        self._shortest_step = min(shortest, step)
        if shortest <= step <= 1.5 * shortest:
            return 0
        fault = find_fault(self._file, previous[0], packet.pos, self.stream.id)
        packet.is_corrupt |= fault == "break"
        return packet.pos - previous[0] if fault == "garbled" else 0

    def _avi_shift(self, packet: av.Packet, otherwise: int) -> int:
        """How far a packet's timestamp is behind the one in the file's index."""
        entries, position = self.stream.index_entries, (packet.pos or 0) - _AVI_CHUNK_HEADER
        place = bisect_left(entries, position, key=lambda entry: entry.pos)
        if place < len(entries) and entries[place].pos == position:
            return entries[place].timestamp - (packet.dts or 0)
        return otherwise

    def _video_stream(self) -> av.VideoStream:
        streams = [
            stream
            for stream in self._container.streams.video
            if not stream.disposition & Disposition.attached_pic
        ]
        # FFmpeg offers to play text files.
        if not streams or self._container.format.name == "tty":
            raise InputError(f"{self.name} holds no video. Give a file with pictures in it.")
        codec = streams[0].codec_context
        if codec is None:
            raise InputError(f"{self.name} uses an unknown codec. Convert it to H.264 first.")
        check_size((codec.width, codec.height), self.name)
        return streams[0]

    def _declared_duration(self) -> float | None:
        if self.format == "avi":  # FFmpeg shortens the duration of a cut-off AVI, not its count.
            return self.stream.frames * self.tick or None
        if self.format in _DECLARE_DURATION and self._container.duration:
            return self._container.duration / av.time_base
        return None

    def _is_endless(self, source: Source) -> bool:
        if self.format == "hls":  # Only a playlist that is finished has a duration.
            return self.duration is None
        if not is_stream(source):
            return False
        if str(source).lower().startswith("http"):
            if (self._container.size or 0) > 0 and self.format != "mpjpeg":
                return False
            if self.format == "mov" and not self.stream.frames:
                self.duration = None  # It is only that of the first fragments.
        return self.duration is None
