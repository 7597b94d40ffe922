"""Let Docker, systemd and a closed terminal stop a run as Ctrl-C does, with its files whole."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]


class Terminated(KeyboardInterrupt):
    """SIGTERM or SIGHUP, whose number is ``args[0]``."""


class _Interrupt:
    """A handler that raises ``Terminated``."""

    def __init__(self) -> None:
        self._process = os.getpid()

    def __call__(self, number: int, _: FrameType | None) -> None:
        if os.getpid() != self._process:  # A forked worker, whose pool ends it this way.
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
        # `timeout` and a closing terminal signal twice, which must not cut the tidying short.
        if not isinstance(sys.exc_info()[1], KeyboardInterrupt):
            raise Terminated(number)


@contextmanager
def interrupting_on_termination() -> Iterator[None]:
    """Turn the signals that would end the process at once into ``Terminated``."""
    with _handling(_Interrupt(), lambda handler: handler == signal.SIG_DFL):
        yield


@contextmanager
def finishing_first(stop: Callable[[], None]) -> Iterator[None]:
    """Call ``stop`` at a signal, which takes effect only after the block. A second Ctrl-C does not
    wait. Signals that the program ignores or handles by itself are left to it.
    """
    received: list[int] = []

    def put_off(number: int, _: FrameType | None) -> None:
        if received and number == signal.SIGINT:
            raise KeyboardInterrupt
        received.append(number)
        stop()

    def ends_the_run(handler: object) -> bool:
        is_standard = handler in (signal.SIG_DFL, signal.default_int_handler)
        return is_standard or isinstance(handler, _Interrupt)

    try:
        with _handling(put_off, ends_the_run):
            yield
    except Exception:
        # Whoever carries on after this error, as a batch does, must still stop.
        if received:
            signal.raise_signal(received[0])
        raise
    if received:
        signal.raise_signal(received[0])


@contextmanager
def _handling(handler: Callable, replaces: Callable[[object], bool]) -> Iterator[None]:
    is_main = threading.current_thread() is threading.main_thread()
    numbers = [number for number in _SIGNALS if is_main and replaces(signal.getsignal(number))]
    before = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)
