"""What is stored and sent while cameras are watched."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from hit_mmaction.errors import InputError

RECORD_CHOICES, BLUR_CHOICES = ("clips", "all", "none"), ("bodies", "faces")
Blur = Literal["bodies", "faces"]

_UNITS = dict(k=1e3, m=1e6, g=1e9, t=1e12, ki=2**10, mi=2**20, gi=2**30, ti=2**40)
_LEAST_DISK = 1e6  # bytes


@dataclass(frozen=True, kw_only=True)
class WatchOptions:
    """The options of ``hit watch`` that do not concern the model.

    Attributes:
        out: The folder for events and clips. With None, nothing is stored.
        webhook: A URL to post each record to.
        record: A short clip around each event, all the video besides, or no video.
        blur: What to hide in all video that is stored.
        disk_limit: The most that ``out`` may hold: bytes, or a text such as ``"500MB"``.
    """

    out: str | Path | None = None
    webhook: str | None = field(default=None, repr=False)  # It may hold a token.
    record: Literal["clips", "all", "none"] = "clips"
    blur: Blur | None = None
    disk_limit: str | float = "10GB"

    def __post_init__(self) -> None:
        if self.record not in RECORD_CHOICES:
            raise InputError("--record takes clips, all or none.")
        if self.blur not in (None, *BLUR_CHOICES):
            raise InputError("--blur takes bodies or faces.")
        if not self.disk_bytes >= _LEAST_DISK:
            raise InputError(
                f"--disk-limit is {self.disk_limit}. Give 1MB or more with its unit, such as 10GB."
            )
        if self.webhook is not None and not _is_web_address(self.webhook):
            raise InputError(
                "--webhook is no web address. Give one such as https://example.org/alerts, with "
                "any /, ? or # in its password written as %2F, %3F or %23."
            )

    @property
    def disk_bytes(self) -> float:
        """The limit, or 0 if it cannot be read."""
        if not isinstance(self.disk_limit, str):
            return self.disk_limit
        found = re.fullmatch(r"(\d*\.?\d+)\s*([kmgt]i?)b?", self.disk_limit.strip().lower())
        return float(found[1]) * _UNITS[found[2]] if found else 0


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
