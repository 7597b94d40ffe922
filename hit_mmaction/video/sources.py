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
from hit_mmaction.video.urls import openable_url, public_url

_STREAM_URL = re.compile(r"(https?|rtsps?|rtmps?|rtp|srt|tcp|udp)://", re.I)
# Also with a mistyped scheme, or with the one slash that a Path leaves.
# `user:password@host` counts too, so that a URL without its scheme still has its secret hidden.
_ANY_URL = re.compile(r"\s*([a-z][a-z\d+]+:/|[^/\\:]{2,}:[^/\\]*@)", re.I)
_GENERIC_STEMS = {"", "index", "playlist", "master", "manifest", "chunklist"}
_CAMERA = re.compile(r"[0-9]+|/dev/(video[0-9]+|v4l/.+)|video=.+")
_CAMERA_FORMAT = {"darwin": "avfoundation", "win32": "dshow"}.get(sys.platform, "v4l2")
LONGEST_SILENCE = 15.0  # seconds, after which a stream has ended

Source = str | Path | int

# Before PyAV 19, which has no such option, a title that is not UTF-8 would make a file unreadable.
_ANY_METADATA: dict[str, Any] = {"metadata_errors": "ignore"} if av.__version__ < "19" else {}


def is_stream(source: Source) -> bool:
    """Whether this is the URL of a network stream."""
    return _STREAM_URL.match(str(source)) is not None


def is_url(source: Source) -> bool:
    """Whether this is written as a URL, even one that cannot be opened."""
    looks_so = _ANY_URL.match(str(source)) is not None
    return is_stream(source) or (looks_so and not os.path.exists(str(source)))


def is_camera(source: Source) -> bool:
    """Whether this is a camera's number or device. A file or folder of that name comes first."""
    path = Path(str(source))
    return _CAMERA.fullmatch(str(source)) is not None and not (path.is_file() or path.is_dir())


def source_name(source: Source) -> str:
    """What to call a source in messages and outputs: a URL loses whatever may be secret."""
    if is_url(source):
        return public_url(str(source))
    return f"camera {source}" if is_camera(source) else str(source)


def short_name(source: Source) -> str:
    """A name for a folder of results: the last part of ``source_name``, less a file's suffix."""
    if is_url(source):
        host, *parts = public_url(str(source)).partition("://")[2].split("/")
        stem = Path(parts[-1]).stem.strip(". ") if parts else ""
        name = host if stem.lower() in _GENERIC_STEMS else stem
        return re.sub(r"[^\w. -]+", "_", name).strip("._") or "stream"
    path = Path(os.path.abspath(source_name(source)))
    return path.name if path.is_dir() else path.stem


def open_container(source: Source) -> InputContainer:
    """Open a file, a camera or a stream for reading."""
    address, demuxer, timeout = str(source), None, None
    # Opening decodes a little, so the limit on size applies here too.
    options = {"max_pixels": str(2 * MAX_PIXELS)}
    if is_stream(source):
        address, timeout = openable_url(address), LONGEST_SILENCE
        remedy = "Check the address, any password, and that the stream is running."
        # UDP loses packets whenever the network or this machine is busy, and firewalls stop it.
        options["rtsp_flags"] = "prefer_tcp"
    elif is_url(source):
        raise InputError(
            f"{source_name(source)} is no URL that can be read. It must start with rtsp://, "
            "http://, https://, rtmp://, srt://, rtp://, tcp:// or udp://."
        )
    elif is_camera(source):
        demuxer, remedy = _CAMERA_FORMAT, "Check that it is plugged in and not in use."
        if demuxer == "v4l2" and address.isdigit():
            address = f"/dev/video{address}"
        elif demuxer == "dshow" and address.isdigit():
            address = f"video={_directshow_name(int(address))}"
        elif demuxer == "avfoundation":
            options["framerate"] = "30"  # Most cameras refuse FFmpeg's default of 29.97.
    elif Path(address).exists():
        # FFmpeg would take the start of a relative name such as 12:30.mp4 for a protocol.
        address = str(Path(address).absolute())
        remedy = "It is no video, its start is damaged, or it was never finished."
    else:
        raise InputError(f"{source} does not exist. Give a video, a folder, a camera or a URL.")
    try:
        return av.open(
            address,
            mode="r",
            format=demuxer,
            options=options,
            timeout=timeout,
            **_ANY_METADATA,
        )
    except av.FFmpegError as error:
        cause = "no answer" if isinstance(error, av.ExitError) else error.strerror
        if isinstance(error, PermissionError) and not is_stream(source):
            remedy = "Give this user the right to read it."
    # Raised out here, because FFmpeg's error holds the whole URL and would stay as the context.
    raise InputError(f"{source_name(source)} cannot be opened ({cause}). {remedy}")


def _directshow_name(number: int) -> str:
    """Windows opens a camera by a name, which differs even between two of one model."""
    try:
        devices = av.enumerate_input_devices("dshow")
    except av.FFmpegError:
        devices = []
    cameras = [device for device in devices if "video" in device.media_types]
    if number >= len(cameras):
        known = ", ".join(f"{place} is {each.description}" for place, each in enumerate(cameras))
        raise InputError(f"There is no camera {number}. {known or 'None is plugged in'}.")
    return cameras[number].name
