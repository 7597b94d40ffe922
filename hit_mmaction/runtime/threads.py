"""Torch's threads. They wait for each other after every layer, so one too many slows them all."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from hit_mmaction.runtime.cores import FreeCores, usable_cores

_free_cores = FreeCores()


def respect_cpu_limit() -> None:
    """Use no more threads than a container has cores."""
    if (cores := usable_cores(most=torch.get_num_threads())) < torch.get_num_threads():
        torch.set_num_threads(cores)


@contextmanager
def on_free_cores() -> Iterator[None]:
    """Meanwhile, use no more threads than other processes have left cores free."""
    usual, free = torch.get_num_threads(), _free_cores()
    if free >= usual:
        yield
        return
    torch.set_num_threads(free)
    try:
        yield
    finally:
        torch.set_num_threads(usual)
