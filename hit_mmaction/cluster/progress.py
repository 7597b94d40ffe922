"""One progress bar for many videos, of which several may be under way."""

import threading
from collections.abc import Mapping

from tqdm import tqdm


class VideoBar:
    """A context manager. Any thread may call it.

    Args:
        sizes: By name, how much work each video is.
        unit: What that work is counted in.
        title: What stands before the bar.
        shown: False hides it.
    """

    def __init__(
        self, sizes: Mapping[str, int], unit: str = "videos", title: str = "", *, shown: bool = True
    ) -> None:
        count = "{n:.1f}" if unit == "videos" else "{n:.0f}"
        layout = f"{{l_bar}}{{bar}}| {count}/{{total}} {unit} [{{elapsed}}, {{remaining}} left]"
        total = sum(sizes.values())
        self._bar = tqdm(
            desc=title,
            total=total,
            bar_format=layout,
            smoothing=0,
            mininterval=1,
            disable=not shown,
        )
        self._sizes, self._shares = sizes, dict.fromkeys(sizes, 0.0)
        self._lock = threading.Lock()

    def __enter__(self) -> "VideoBar":
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.close()

    def show(self, name: str, share: float) -> None:
        """Take the share of a video that is done. One that is begun again does not set it back."""
        with self._lock:
            if (gain := min(share, 1) - self._shares[name]) > 0:
                self._shares[name] += gain
                self._bar.update(min(gain * self._sizes[name], self._bar.total - self._bar.n))
