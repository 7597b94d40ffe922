"""Tell files, cameras and streams apart, and open them with FFmpeg."""

import os
import re
import sys
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from hit_mmaction.errors import InputError
from hit_mmaction.video.frames import MAX_PIXELS

_STREAM_URL = re.compile(r"(https?|rtsps?|rtmps?|rtp|srt|tcp|udp)://", re.I)
_CAMERA = re.compile(r"[0-9]+|/dev/(video[0-9]+|v4l/.+)|video=.+")
_CAMERA_FORMAT = {"darwin": "avfoundation", "win32": "dshow"}.get(sys.platform, "v4l2")
_TIMEOUT = 15.0  # seconds of silence from a stream

Source = str | Path | int

# Before PyAV 19, which has no such option, a title that is not UTF-8 would make a file unreadable.
_ANY_METADATA: dict[str, Any] = {"metadata_errors": "ignore"} if av.__version__ < "19" else {}


def is_stream(source: Source) -> bool:
    """Whether this is the URL of a network stream."""
    return _STREAM_URL.match(str(source)) is not None


def is_camera(source: Source) -> bool:
    """Whether this is a camera's number or device. A file or folder of that name comes first."""
    path = Path(str(source))
    return _CAMERA.fullmatch(str(source)) is not None and not (path.is_file() or path.is_dir())


def source_name(source: Source) -> str:
    """What to call a source in messages and outputs: a URL loses its password and query."""
    if is_stream(source):
        return re.sub(r"(?<=://)[^/]*@|\?.*", "", str(source))
    return f"camera {source}" if is_camera(source) else str(source)


def short_name(source: Source) -> str:
    """A name for a folder of results: the last part of ``source_name``, less a file's suffix."""
    path = Path(os.path.abspath(source_name(source)))
    return path.name if path.is_dir() else path.stem


def open_container(source: Source) -> InputContainer:
    """Open a file, a camera or a stream for reading."""
    address, demuxer, timeout = str(source), None, None
    if is_stream(source):
        timeout, remedy = _TIMEOUT, "Check the address, and that the stream is running."
    elif is_camera(source):
        demuxer, remedy = _CAMERA_FORMAT, "Check that it is plugged in and not in use."
        if demuxer == "v4l2" and address.isdigit():
            address = f"/dev/video{address}"
    elif Path(address).exists():
        # FFmpeg would take the start of a relative name such as 12:30.mp4 for a protocol.
        address = str(Path(address).absolute())
        remedy = "It is no video, or its recording or copying was never finished."
    else:
        raise InputError(f"{source} does not exist. Give a video, a folder, a camera or a URL.")
    try:
        # Opening decodes a little, so the limit on size applies here too.
        return av.open(
            address,
            mode="r",
            format=demuxer,
            options={"max_pixels": str(2 * MAX_PIXELS)},
            timeout=timeout,
            **_ANY_METADATA,
        )
    except av.FFmpegError as error:
        name = source_name(source)
        raise InputError(f"{name} cannot be opened ({error.strerror}). {remedy}") from None
