"""Messages about trouble that may last for days, without a line for each time it strikes."""

import logging
import math
import time

LOG = logging.getLogger("hit_mmaction.watch")
_REPEAT_AFTER = 60.0  # seconds


class Notice:
    """One kind of trouble, which is told at once and then at most once a minute."""

    def __init__(self) -> None:
        self._told = -math.inf
        self._is_standing = False

    def tell(self, message: str) -> None:
        if (now := time.monotonic()) - self._told >= _REPEAT_AFTER:
            self._told, self._is_standing = now, True
            LOG.warning(message)

    def withdraw(self, message: str) -> None:
        """Say that it is over, if it was told."""
        if self._is_standing:
            self._is_standing = False
            LOG.warning(message)
