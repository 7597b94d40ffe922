"""Check the bytes of an MPEG transport stream, since FFmpeg passes over most damage in silence."""

from pathlib import Path
from typing import Literal

import numpy as np

_SYNC = 0x47
# A packet's size and where its header starts: plain, on Blu-ray and AVCHD, and with parity bytes.
_LAYOUTS = ((188, 0), (192, 4), (192, 0), (204, 0))
_MAX_BYTES = 16 << 20


def find_fault(path: Path, start: int, end: int, pid: int) -> Literal["garbled", "break"] | None:
    """What is wrong from the packet at byte ``start`` to the one at ``end``, in stream ``pid``.

    Garbled bytes are damage. A break in the count of packets may also be a join of two recordings.
    """
    with path.open("rb") as file:
        file.seek(start)
        data = np.frombuffer(file.read(min(end - start + 8, _MAX_BYTES)), np.uint8)
    for size, offset in _LAYOUTS:
        headers = np.arange(offset, len(data) - 3, size)
        if (end - start) % size == 0 and (data[headers] == _SYNC).all():
            pids = (data[headers + 1].astype(int) & 0x1F) << 8 | data[headers + 2]
            counters = data[headers[pids == pid] + 3] & 0x0F
            return "break" if (np.diff(counters) % 16 > 1).any() else None
    return "garbled"
