"""Start or join a Dask cluster, and gather what its workers make of some videos."""

import logging
import os
import pickle
import uuid
import warnings
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import dask.config
from distributed import Client, KilledWorker, LocalCluster, as_completed

from hit_mmaction.cluster.dask_worker import Job, do_video
from hit_mmaction.cluster.workers import Task, Workers
from hit_mmaction.errors import InputError
from hit_mmaction.runtime.cores import usable_cores

_THREAD_SETTINGS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
_LOCAL_SETTINGS = {
    # No dashboard, and no other page either.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # A worker is given a video only when it is free, so the last ones are shared out evenly.
    "distributed.scheduler.worker-saturation": 1.0,
    # A worker that is busy with a network may answer late. One that dies is noticed at once.
    "distributed.scheduler.worker-ttl": None,
    "distributed.worker.profile.enabled": False,
    "distributed.worker.daemon": False,
}


def spread(
    workers: Workers,
    load: Callable[[str | None], Task],
    videos: Mapping[str, Any],
    on_progress: Callable[[str, float], None],
    device: str | None,
    imports: Sequence[str],
) -> Generator[tuple[str, Any], None, None]:
    """See ``Workers.spread``."""
    if not videos:
        return
    job = Job(f"hit-{uuid.uuid4().hex}", pickle.dumps(load), device, imports, not workers.scheduler)
    with ExitStack() as stack:
        if workers.scheduler:
            client = stack.enter_context(_joined(workers.scheduler))
        else:
            client = stack.enter_context(local_cluster(min(workers.count or 1, len(videos))))
        client.register_plugin(job)
        stack.callback(_withdraw, client, job.name)
        client.subscribe_topic(job.name, lambda event: on_progress(*event[1]))
        # As pickles, which Dask does not take apart and a worker opens only after its imports.
        named = [(name, pickle.dumps(video)) for name, video in videos.items()]
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")  # It is sent only once.
            futures = client.map(do_video, named, job=job.name, key=job.name, pure=False)
        del named
        names = {future.key: name for future, name in zip(futures, videos, strict=True)}
        for future in as_completed(futures, loop=client.loop):
            try:
                result, warned = future.result()
            except KilledWorker as error:
                result, warned = _kept_dying(error.allowed_failures + 1), []
            except CancelledError:
                raise InputError(
                    "The scheduler was lost, or cancelled the work. Run the command again, and it "
                    "carries on."
                ) from None
            future.release()  # Or Dask would do it again if the worker that has its result died.
            for warning in warned:
                warnings.warn_explicit(*warning)
            on_progress(names[future.key], 1)
            yield names[future.key], result


@contextmanager
def local_cluster(count: int) -> Iterator[Client]:
    """Workers that share this machine's cores, and that only this process can reach.

    Whoever reaches a Dask cluster can run code in it. So it listens on loopback alone, and asks for
    certificates that are made for this one run.
    """
    share = str(max(usable_cores(most=os.cpu_count() or 1) // count, 1))
    threads = {name: os.environ.get(name, share) for name in _THREAD_SETTINGS}
    environment = dict(os.environ)
    try:
        with (
            dask.config.set({**_LOCAL_SETTINGS, "distributed.nanny.pre-spawn-environ": threads}),
            LocalCluster(
                n_workers=count,
                threads_per_worker=1,
                host="127.0.0.1",
                security=True,
                memory_limit=0,  # Dask would pause a worker for ever over its models' memory.
                silence_logs=logging.CRITICAL,
                dashboard_address=None,
                scheduler_kwargs=dict(dashboard_address="127.0.0.1:0"),
            ) as cluster,
            Client(cluster, set_as_default=False) as client,
        ):
            yield client
    finally:  # Dask sets its workers' variables in this process.
        for name in os.environ.keys() - environment.keys():
            del os.environ[name]
        os.environ.update(environment)


def _joined(scheduler: str) -> Client:
    is_file = os.path.isfile(scheduler)
    try:
        if not is_file and ":" not in scheduler:
            raise ValueError("it is neither a file nor HOST:PORT")
        where = dict(scheduler_file=scheduler) if is_file else dict(address=scheduler)
        client = Client(**where, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"The scheduler {scheduler} cannot be reached ({error}). Start it with "
            "`dask scheduler`, and give its address or its --scheduler-file."
        ) from None
    if not client.nthreads():
        warnings.warn(f"{scheduler} has no workers yet. The run waits for them.", stacklevel=1)
    return client


def _withdraw(client: Client, job: str) -> None:
    """Have the workers drop their models, and any video that they are still at."""
    with suppress(OSError):  # The scheduler may be gone.
        if client.status == "running":
            client.unregister_worker_plugin(job)


def _kept_dying(times: int) -> InputError:
    return InputError(
        f"Its worker died {times} times, perhaps for lack of memory. Use fewer workers, or do this "
        "video without any."
    )
