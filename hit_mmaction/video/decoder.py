"""Decode a file, a camera or a stream, and account for the frames that cannot be."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from fractions import Fraction
from itertools import chain, repeat
from typing import NamedTuple

import av

from hit_mmaction.errors import InputError
from hit_mmaction.video.clock import Clock, Moment, Stamped
from hit_mmaction.video.demuxer import FRAMED_FORMATS, Demuxer
from hit_mmaction.video.folder import DEFAULT_FPS
from hit_mmaction.video.frames import MAX_PIXELS, Converter, check_size
from hit_mmaction.video.sources import Source

MAX_REORDER = 16  # packets between a picture's place in the file and its place on screen
# Other codecs, such as those for screens, may give no picture for a frame that has not changed.
_PICTURE_PER_PACKET = {"h264", "hevc", "mpeg4", "mpeg2video", "vp8", "vp9", "av1", "flv1"}
_FIXED_RATE = {"mpeg1video", "mpeg2video"}
_MAX_PLACEHOLDER_BYTES = 19  # as in FFmpeg's MPEG-4 decoder
_MAX_HEADER_FPS = 1000  # A higher rate is the resolution of a timer.
_MAX_REPLAY_BYTES = 64 << 20
_LONGEST_UNMEASURED_LOSS = 30.0  # seconds. A longer jump needs skipped bytes to match it.


class _Sent(NamedTuple):
    """What is known of a packet that went to the decoder."""

    stamp: int | None
    skipped: int
    is_corrupt: bool


class _Received(NamedTuple):
    """A picture, with the number of its packet in the order of decoding."""

    serial: int
    frame: Stamped


class Decoder:
    """The frames of one source. It decodes the first picture at once, to learn its shape.

    Attributes:
        fps: The usual frame rate.
        own_fps: The rate that the source itself tells, if it does.
        counts_packets: Whether each packet should give a picture.
        patched: How many pictures so far were damaged, and filled in by the decoder.
    """

    def __init__(
        self,
        source: Source,
        fps: float | None = None,
        default_fps: float = DEFAULT_FPS,
        *,
        threads: int,
    ) -> None:
        """Open a source. A raw stream's rate is ``fps``, its header's or ``default_fps``."""
        self.demuxer = demuxer = Demuxer(source)
        self._threads, self.patched, self.counts_packets = threads, 0, True
        self._sent: dict[int, _Sent] = {}
        self._unshown: dict[int, int | None] = {}  # stamps by serial number
        self._start: int | None = None
        self._pictures = self.pictures()
        try:
            codec = demuxer.stream.codec_context
            self._codec_name = codec.codec.canonical_name
            codec.options = {"max_pixels": str(2 * MAX_PIXELS)}  # Decoders count their padding.
            if demuxer.is_live:  # Each further thread would hold back one more frame.
                self._threads = 1
            codec.thread_type, codec.thread_count = "AUTO", self._threads
            self.own_fps = demuxer.usual_rate() if demuxer.has_clock else None
            self.fps = self.own_fps or fps or default_fps
            if not demuxer.has_clock:
                codec.framerate = Fraction(0)  # FFmpeg's 25 would pass for the header's.
                if demuxer.is_live and fps is None and self._codec_name == "mjpeg":
                    demuxer.stamp_on_arrival(self.fps)
            self._first = [self._first_picture()]
            picture = self._first[0].frame.picture
            assert picture is not None
            check_size((picture.width, picture.height), demuxer.name)
            self.converter = Converter(picture, float(demuxer.stream.sample_aspect_ratio or 1))
            self.first_stamp = picture.pts
            self.starts_whole = self._start is None or self._start not in self._unshown.values()
            # Each field of an interlaced picture may have a packet of its own.
            in_fields = picture.interlaced_frame and self._codec_name in ("h264", "mpeg2video")
            self.counts_packets = not in_fields and (
                self._codec_name in _PICTURE_PER_PACKET or codec.codec.intra_only
            )
            if not demuxer.has_clock and 0 < (codec.framerate or 0) < _MAX_HEADER_FPS:
                self.own_fps = float(codec.framerate or 0)
                self.fps = fps or self.own_fps
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """Release the source, the pictures and the threads."""
        self._pictures.close()
        self._first = []
        self.demuxer.close()

    def __iter__(self) -> Iterator[Moment]:
        """Every frame from the current place on, lost ones included."""
        demuxer, first, self._first = self.demuxer, self._first, []
        frames = self._with_lost(chain(first, self._pictures))
        if not demuxer.has_clock:
            yield from (Moment(n / self.fps, frame.picture) for n, frame in enumerate(frames))
            return
        time = 0.0
        for moment in Clock(frames, demuxer.tick, self.fps, demuxer.wrap):
            time = moment.time
            yield moment
        if demuxer.format == "hls":  # Playlists may round the lengths of their segments.
            demuxer.check_end(1.02 * time + 1)

    def seek(self, stamp: int) -> None:
        """Move to a key picture near a timestamp."""
        self._pictures.close()
        self._first, self._sent, self._unshown, self._start = [], {}, {}, None
        self._pictures = self.pictures()
        self.demuxer.seek(stamp)

    def may_show_nothing(self, packet: av.Packet) -> bool:
        """Whether this is one of MPEG-4's uncoded frames, or one of VP8's hidden ones."""
        if self._codec_name == "vp8":
            return not bytes(packet)[0] & 0x10  # show_frame
        return self._codec_name == "mpeg4" and packet.size <= _MAX_PLACEHOLDER_BYTES

    def pictures(self) -> Generator[_Received, None, None]:
        """The pictures from the current place on, each with what is known of damage near it."""
        demuxer = self.demuxer
        codec = demuxer.stream.codec_context
        last_cause, last_error = 0, -MAX_REORDER - 1
        for picture in self._decode_all(codec):
            if picture is None:
                last_error = last_cause + 1
                continue
            # The packet that pushed the picture out is the same whatever the number of threads.
            cause = picture.dts if picture.dts in self._sent else None
            latest = max(self._sent) if cause is None else cause
            serial = picture.pts if picture.pts in self._sent else latest
            assert serial is not None
            self._unshown.pop(serial, None)
            stamp = picture.pts = self._sent[serial].stamp
            if demuxer.format == "avi" and codec.has_b_frames:
                # AVI stores no presentation times, but pictures come out at its packets' pace.
                stamp = None if cause is None else self._sent[cause].stamp
            if picture.is_corrupt:
                self.patched, last_error = self.patched + 1, latest
            since = last_cause - MAX_REORDER
            near = [self._sent[n] for n in range(since, latest + 1) if n in self._sent]
            room = self._room(near, failed=last_error > since, at_key=picture.key_frame)
            for old in range(since - 4 * MAX_REORDER, latest - 5 * MAX_REORDER):
                self._sent.pop(old, None)
            last_cause = max(latest, last_cause)
            yield _Received(serial, Stamped(stamp, picture, room))

    def _decode_all(self, codec: av.VideoCodecContext) -> Iterator[av.VideoFrame | None]:
        """Pictures whose timestamps are their packets' serial numbers, and None for each error."""
        runs: deque[list[av.Packet]] = deque([[]], maxlen=2)  # each from a key packet on
        run_bytes, started = 0, False
        for serial, (packet, skipped) in enumerate(self.demuxer):
            stamp = packet.pts if self.demuxer.has_clock else None
            self._sent[serial] = _Sent(stamp, skipped, packet.is_corrupt)
            # A recording may begin between key pictures, and what precedes the first is no loss.
            started = started or self.demuxer.is_key(packet)
            if started and not packet.is_discard and not self.may_show_nothing(packet):
                self._unshown[serial] = stamp
                self._start = stamp if self._start is None else self._start
            packet.pts = packet.dts = serial
            if packet.is_keyframe and len(runs[-1]) > 2 * MAX_REORDER:
                runs.append([])
                run_bytes = 0
            run_bytes += packet.size
            if self._threads > 1 and run_bytes < _MAX_REPLAY_BYTES:
                runs[-1].append(packet)
            yield from _decode(codec, [packet])
        yield from _decode(codec, [None])
        if runs[-1] and any(n > serial - self._threads for n in self._unshown):
            # An error among the last packets takes the other threads' pictures with it.
            single = av.CodecContext.create(codec.name, "r")
            assert isinstance(single, av.VideoCodecContext)
            single.extradata, single.thread_count = codec.extradata, 1
            single.width, single.height = codec.width, codec.height
            single.options = {"max_pixels": str(2 * MAX_PIXELS)}
            for picture in _decode(single, chain(*runs, [None])):
                if picture is not None and picture.pts in self._unshown:
                    yield picture

    def _room(self, near: list[_Sent], *, failed: bool, at_key: bool) -> float:
        """The most seconds that can be missing among these packets because of damage."""
        kind = self.demuxer.format
        if skipped := sum(sent.skipped for sent in near):
            most_frames = skipped / (188 if kind == "mpegts" else 8)  # by the smallest packet
            return max(most_frames / self.fps, _LONGEST_UNMEASURED_LOSS)
        if kind in FRAMED_FORMATS:
            # Where packets are counted, the ones that failed are known exactly.
            return _LONGEST_UNMEASURED_LOSS * (failed and not self.counts_packets)
        # A program stream flags nothing, but MPEG-1 and MPEG-2 video have a fixed rate.
        is_broken = kind == "mpeg" and self._codec_name in _FIXED_RATE
        is_broken |= any(sent.is_corrupt for sent in near)
        # A stream also breaks where two recordings are joined, and goes on with a key picture. In
        # a playlist, that is more often a segment that could not be fetched.
        is_join = at_key and kind != "hls"
        return _LONGEST_UNMEASURED_LOSS * (failed or (is_broken and not is_join))

    def _with_lost(self, received: Iterable[_Received]) -> Iterator[Stamped]:
        """Put the packets that never gave a picture in their places among those that did."""
        held: list[_Received] = []
        given_up: deque[int] = deque(maxlen=4 * MAX_REORDER)
        newest, last, unshown = 0, None, self._unshown
        for arrival in chain(received, [None]):
            if arrival and arrival.serial not in given_up:
                held.append(arrival)
                newest = max(newest, arrival.serial)
            if last is None and self._start is not None:
                last = self._start - 1
            if not self.counts_packets:
                unshown.clear()
            while held:
                head = held[0]
                missing = [n for n in unshown if _comes_between(n, unshown[n], last, head)]
                if arrival and missing and max(missing) > newest - MAX_REORDER:
                    break  # Its picture may yet come.
                if missing or head.frame.room:  # Damage can upset the decoder's order.
                    late = [r for r in held if _comes_between(r.serial, r.frame.stamp, last, head)]
                    if late and None not in (r.frame.stamp for r in held):
                        held.insert(0, held.pop(held.index(late[0])))
                        continue
                frame = held.pop(0).frame
                if missing and self.demuxer.format not in FRAMED_FORMATS:
                    frame = frame._replace(room=max(frame.room, _LONGEST_UNMEASURED_LOSS))
                given_up.extend(missing)
                for stamp in sorted((unshown.pop(n) for n in missing), key=lambda s: s or 0):
                    yield Stamped(stamp, None, frame.room)
                for stale in [n for n in unshown if n < head.serial - 4 * MAX_REORDER]:
                    del unshown[stale]
                last = last if frame.stamp is None else frame.stamp
                yield frame
        after = [s for s in unshown.values() if s is None or last is None or s > last]
        after.sort(key=lambda stamp: stamp or 0)
        yield from map(Stamped, after)
        yield from self._lost_tail(after[-1] if after else last)

    def _lost_tail(self, last: int | None) -> Iterator[Stamped]:
        """The frames from the stamp ``last`` to the declared end, if the file is all there."""
        demuxer = self.demuxer
        if last is not None and demuxer.duration and demuxer.lost_tail:
            count = round((demuxer.duration - last * demuxer.tick) * self.fps) - 1
            if 0 < count <= demuxer.lost_tail / 8:
                demuxer.ending = None
                yield from repeat(Stamped(None), count)

    def _first_picture(self) -> _Received:
        first = next(self._pictures, None)
        if first is None:
            name, ending = self.demuxer.name, self.demuxer.ending
            raise InputError(ending or f"{name} holds no frame that can be decoded. Copy it again.")
        return first


def _decode(
    codec: av.VideoCodecContext, packets: Iterable[av.Packet | None]
) -> Iterator[av.VideoFrame | None]:
    for packet in packets:
        try:
            pictures: list[av.VideoFrame | None] = [*codec.decode(packet)]
        except av.FFmpegError as error:
            if isinstance(error, MemoryError):
                raise
            pictures = [None]
        yield from pictures


def _comes_between(serial: int, stamp: int | None, last: int | None, shown: _Received) -> bool:
    """Whether a packet's frame belongs after the stamp ``last``, and before this picture."""
    if stamp is not None and last is not None and stamp <= last:
        return False
    if stamp is None or shown.frame.stamp is None:
        return serial < shown.serial
    return stamp < shown.frame.stamp and serial <= shown.serial + MAX_REORDER
