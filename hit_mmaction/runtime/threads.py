"""Torch's threads. They wait for each other after every layer, so one too many slows them all."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from hit_mmaction.runtime.cores import FreeCores, usable_cores

_free_cores = FreeCores()
_callers: set[object] = set()  # one for each call in progress, in any thread


def respect_cpu_limit() -> None:
    """Use no more threads than a container has cores."""
    if (cores := usable_cores(most=torch.get_num_threads())) < torch.get_num_threads():
        torch.set_num_threads(cores)


@contextmanager
def on_free_cores() -> Iterator[None]:
    """Meanwhile, use only the cores that other processes leave free, shared with other callers."""
    usual = torch.get_num_threads()
    _callers.add(caller := object())
    share = max(min(_free_cores(), usual) // len(_callers), 1)
    try:
        if share < usual:
            torch.set_num_threads(share)
        yield
    finally:
        _callers.discard(caller)
        if share < usual:
            torch.set_num_threads(usual)
