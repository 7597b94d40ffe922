"""Where videos are done, and the one way to have them done there."""

from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

from hit_mmaction.errors import InputError

MAX_WORKERS = 256

Report = Callable[[float], None]
"""Takes the share of a video that is done. It raises if the run has been given up."""

Task = Callable[[Any, Report], Any]
"""Does one video. Doing it a second time, or after a kill, must do no harm."""


@dataclass(frozen=True)
class Workers:
    """Processes on this machine, or a Dask cluster whose machines see the same files as this one.

    Attributes:
        count: How many processes to start.
        scheduler: In place of that, a Dask scheduler's address or its ``--scheduler-file``.
    """

    count: int | None = None
    scheduler: str | None = None

    def spread(
        self,
        load: Callable[[str | None], Task],
        videos: Mapping[str, Any],
        on_progress: Callable[[str, float], None],
        *,
        device: str | None = None,
        imports: Sequence[str] = (),
    ) -> Generator[tuple[str, Any], None, None]:
        """Give each video's name and result once, as it is finished. Close it to stop the workers.

        A video whose worker dies goes to another. If that keeps happening, its result is an
        ``InputError``. Whatever ``load`` or a task raises is raised here, as are their warnings.

        Args:
            load: Each worker calls it once, with its device. It must be picklable.
            videos: By name, what a task takes.
            on_progress: Called with a video's name and the share of it that is done.
            device: For all workers. With None or ``"cuda"``, they spread over a machine's GPUs.
            imports: Modules that a worker must import before it unpickles ``load``.
        """
        from hit_mmaction.cluster.dask_client import spread

        return spread(self, load, videos, on_progress, device, imports)


def choose_workers(count: int | None, scheduler: str | None) -> Workers | None:
    """What the options ask for. None means this process alone."""
    if count is not None and scheduler:
        raise InputError("A scheduler has its own workers. Give it or a number of them, not both.")
    if count is not None and not (isinstance(count, int) and 1 <= count <= MAX_WORKERS):
        raise InputError(f"The number of workers is {count!r}. Give 1 to {MAX_WORKERS}.")
    if not scheduler and count in (None, 1):
        return None
    if not (find_spec("distributed") and find_spec("cryptography")):
        raise InputError("Workers need Dask. Install the package again with its `cluster` extra.")
    return Workers(count, scheduler and str(scheduler))
