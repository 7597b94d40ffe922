"""Decode a file, a camera or a stream into pictures with times."""

import itertools
from collections.abc import Generator, Iterator

import av
from av.stream import Disposition

from hit_mmaction.errors import InputError
from hit_mmaction.video.folder import DEFAULT_FPS
from hit_mmaction.video.frames import MAX_PIXELS, Converter, check_size
from hit_mmaction.video.sources import Source, is_camera, is_stream, open_container, source_name

# Other containers' durations are FFmpeg's guess.
_DECLARE_DURATION = {"mov", "matroska", "flv", "asf"}
_DURATION_SLACK = 0.5  # seconds


class Clock:
    """Turns timestamps into seconds from the first one, which always increase."""

    def __init__(self, tick: float, fps: float) -> None:
        self._tick, self._period = tick, 1 / fps
        self._origin: tuple[int, float] | None = None
        self._last = -self._period

    def __call__(self, stamp: int | None) -> float:
        time = self._last + self._period
        if stamp is not None:
            if self._origin is None or self._seconds(stamp, *self._origin) < self._last - 1:
                self._origin = (stamp, time)  # Joined recordings each start their own count.
            time = max(self._seconds(stamp, *self._origin), self._last + 1e-4)
        self._last = time
        return time

    def _seconds(self, stamp: int, origin_stamp: int, origin_time: float) -> float:
        return origin_time + (stamp - origin_stamp) * self._tick


class Decoder:
    """The video stream of one source. It decodes the first picture at once, to learn its shape.

    Attributes:
        duration: Seconds that the container declares, or None.
        cut_off: Whether the packets ended before they should have.
    """

    def __init__(self, source: Source, *, threads: int) -> None:
        """Open a source, to decode it with so many threads; 0 is one for each core."""
        self.name = source_name(source)
        self._container = open_container(source)
        self._pictures = self.pictures()
        try:
            self.stream = self._video_stream(threads)
            self.fps = float(self.stream.average_rate or self.stream.guessed_rate or DEFAULT_FPS)
            self.tick = float(self.stream.time_base or 1)
            self.format = self._container.format.name.split(",")[0]
            self.duration = self._declared_duration()
            self.is_live = is_camera(source) or (is_stream(source) and self.duration is None)
            self.cut_off = False
            self.first = self._first_picture()
            self.converter = Converter(self.first, float(self.stream.sample_aspect_ratio or 1))
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """Release the source."""
        self._pictures.close()
        self._container.close()

    def __iter__(self) -> Iterator[tuple[float, av.VideoFrame]]:
        """Each picture from the first on, with its time in seconds. Damage raises InputError."""
        clock = Clock(self.tick, self.fps)
        for picture in itertools.chain([self.first], self._pictures):
            # AVI stores no presentation times, but pictures leave the decoder at its packets' pace.
            yield clock(picture.dts if self.format == "avi" else picture.pts), picture

    def seek(self, stamp: int) -> None:
        """Move to a key picture near a timestamp."""
        self._container.seek(stamp, stream=self.stream)

    def packets(self) -> Iterator[av.Packet]:
        """The video's packets from the current place on."""
        end, last_is_short = 0.0, False
        # Sound may outlast the pictures, so every stream counts towards the declared duration.
        for packet in self._container.demux():
            if not packet.size:
                continue
            if self.format == "avi":
                packet.pts = packet.dts  # FFmpeg's guess would depend on where reading began.
            if packet.pts is not None and packet.time_base:
                end = max(end, (packet.pts + (packet.duration or 0)) * float(packet.time_base))
            last_is_short = packet.is_corrupt
            if packet.stream_index == self.stream.index:
                yield packet
        missing = (self.duration or 0) - end
        self.cut_off = last_is_short or missing > max(_DURATION_SLACK, 2 / self.fps)

    def pictures(self) -> Generator[av.VideoFrame, None, None]:
        """The pictures from the current place on. Damage raises InputError."""
        started = False
        try:
            for packet in itertools.chain(self.packets(), [None]):
                try:
                    pictures = self.stream.codec_context.decode(packet)
                except av.InvalidDataError:
                    # A recording may begin between key pictures, and a stream may lose packets.
                    if started and not self.is_live:
                        raise
                    continue
                started = started or bool(pictures)
                yield from pictures
        except av.FFmpegError as error:
            raise InputError(f"{self.name} cannot be read further ({error.strerror}).") from None
        if self.cut_off:
            expected = f" before its declared end at {self.duration:.1f} s" if self.duration else ""
            raise InputError(f"{self.name} is cut off{expected}.")

    def _video_stream(self, threads: int) -> av.VideoStream:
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
        codec.options = {"max_pixels": str(2 * MAX_PIXELS)}  # Decoders count their padding.
        codec.thread_type, codec.thread_count = "AUTO", threads
        return streams[0]

    def _declared_duration(self) -> float | None:
        if self.format == "avi":  # FFmpeg shortens the duration of a cut-off AVI, not its count.
            return self.stream.frames * self.tick or None
        if self.format in _DECLARE_DURATION and self._container.duration:
            return self._container.duration / av.time_base
        return None

    def _first_picture(self) -> av.VideoFrame:
        first = next(self._pictures, None)
        if first is None:
            raise InputError(f"{self.name} holds no frame that can be decoded. Copy it again.")
        check_size((first.width, first.height), self.name)
        return first
