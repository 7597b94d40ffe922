"""What runs in a worker of Dask's."""

import getpass
import importlib
import os
import pickle
import signal
import tempfile
import threading
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

from distributed import Worker, WorkerPlugin, get_worker
from filelock import BaseFileLock, FileLock, Timeout

from hit_mmaction import __version__
from hit_mmaction.cluster.workers import Task
from hit_mmaction.errors import InputError

_REPORT_EVERY = 1.0  # seconds
# A task sets the folder, the environment and the warnings of its whole process.
_ONE_AT_A_TIME = threading.Lock()

Warned = tuple[str, type[Warning], str, int]


class Abandoned(Exception):
    """The run that gave this task has ended."""


class Job(WorkerPlugin):
    """One run's share of a worker. Dask gives it to those that join later, too.

    Args:
        name: The run's, which no other has.
        load: The pickle of what ``Workers.spread`` takes as that.
        device, imports: As for ``Workers.spread``.
        is_local: Whether the run started the workers itself.
    """

    def __init__(
        self, name: str, load: bytes, device: str | None, imports: Sequence[str], is_local: bool
    ) -> None:
        self.name, self._load, self._device, self._imports = name, load, device, imports
        self._is_local, self._version, self._folder = is_local, __version__, os.getcwd()
        self._settings = {key: os.environ[key] for key in os.environ if key.startswith("HIT_")}
        self._task: Task | None = None
        self._is_over = False

    def setup(self, worker: Worker) -> None:
        if self._is_local:  # Ctrl-C reaches them all, and the run will stop them in good order.
            signal.signal(signal.SIGINT, signal.SIG_IGN)

    def teardown(self, worker: Worker) -> None:
        self._is_over, self._task = True, None

    def do(self, name: str, video: bytes, worker: Worker) -> tuple[Any, list[Warned]]:
        """A video's result, and the warnings that came up."""
        due = 0.0

        def report(share: float) -> None:
            nonlocal due
            if self._is_over:
                raise Abandoned
            if (now := time.monotonic()) >= due:
                due = now + _REPORT_EVERY
                worker.log_event(self.name, (name, share))

        with _ONE_AT_A_TIME, self._as_the_run_is(), warnings.catch_warnings(record=True) as caught:
            task = self._task = self._task or self._loaded()
            result = task(pickle.loads(video), report)
        return result, [(str(at.message), at.category, at.filename, at.lineno) for at in caught]

    def _loaded(self) -> Task:
        if self._version != __version__:
            raise InputError(
                f"A worker has version {__version__} of hit-mmaction, and this machine "
                f"{self._version}. Install the same on all."
            )
        for module in self._imports:
            importlib.import_module(module)
        return pickle.loads(self._load)(own_device(self._device))

    @contextmanager
    def _as_the_run_is(self) -> Iterator[None]:
        """Relative paths and our settings must mean here what they mean to the run."""
        if not os.path.isdir(self._folder):
            raise InputError(
                f"A worker has no folder {self._folder}. All machines must see the same files "
                "under the same paths."
            )
        folder, own = os.getcwd(), {key: os.environ.get(key) for key in self._settings}
        os.chdir(self._folder)
        os.environ.update(self._settings)
        try:
            yield
        finally:
            os.chdir(folder)
            for key, value in own.items():
                if value is None:
                    del os.environ[key]
                else:
                    os.environ[key] = value


def do_video(named: tuple[str, bytes], job: str) -> tuple[Any, list[Warned]]:
    """The task that Dask is given for each video."""
    worker = get_worker()
    plugin = worker.plugins[job]
    assert isinstance(plugin, Job)
    return plugin.do(*named, worker)


def own_device(wanted: str | None) -> str | None:
    """This worker's GPU, unless one device is wanted for all, or there is no choice."""
    if wanted not in (None, "cuda"):
        return wanted
    import torch

    if (gpus := torch.cuda.device_count()) < 2:
        return wanted
    number = _own_place()[0] % gpus
    torch.cuda.set_device(number)  # Libraries would otherwise each take room on the first, too.
    return f"cuda:{number}"


@cache
def _own_place() -> tuple[int, BaseFileLock]:
    return take_place(Path(tempfile.gettempdir(), f"hit-workers-{getpass.getuser()}"))


def take_place(folder: Path) -> tuple[int, BaseFileLock]:
    """The lowest number that no other worker holds, and its lock, which a kill frees."""
    folder.mkdir(exist_ok=True)
    for number in count():
        with suppress(Timeout):
            (lock := FileLock(folder / str(number), thread_local=False)).acquire(blocking=False)
            break
    return number, lock
