"""Real worker processes on loopback, with tasks that need no model."""

import importlib
import os
import socket
import subprocess
import sys
from contextlib import suppress

import dask.config
import psutil
import pytest
import torch

from hit_mmaction.cluster import dask_worker
from hit_mmaction.cluster.workers import Workers, choose_workers
from hit_mmaction.errors import InputError

TASKS = """
import os, pathlib, warnings
from hit_mmaction.errors import InputError

def load(device):
    return task

def refuse(device):
    raise InputError("no model")

def task(video, report):
    report(0.5)
    with open(video, "a+") as notes:
        notes.seek(0)
        if video == "deadly" or (video == "unlucky" and not notes.read()):
            print("killed", file=notes, flush=True)
            os.kill(os.getpid(), 9)
        print("done", file=notes)
    warnings.warn(f"odd {video}")
    return os.getpid(), os.environ["HIT_CACHE"]
"""


@pytest.fixture
def tasks(tmp_path, monkeypatch):
    (tmp_path / "own_tasks.py").write_text(TASKS)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    return importlib.import_module("own_tasks")


def listening():
    addresses = set()
    for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            sockets = process.net_connections()
            addresses |= {each.laddr for each in sockets if each.status == psutil.CONN_LISTEN}
    return addresses


def test_a_killed_workers_video_is_done_by_another_once(tasks, tmp_path):
    names, shares = ["a", "unlucky", "b", "c", "d"], []
    environment, before = dict(os.environ), listening()
    spread = Workers(2).spread(
        tasks.load, {name: name for name in names}, lambda *at: shares.append(at), device="cpu"
    )
    with pytest.warns(UserWarning, match="odd") as warned:
        results = [next(spread)]
        opened = listening() - before
        results += spread
    assert opened and {address.ip for address in opened} == {"127.0.0.1"}
    assert sorted(name for name, _ in results) == sorted(names)
    notes = {name: (tmp_path / name).read_text().split() for name in names}
    assert notes == {**{name: ["done"] for name in names}, "unlucky": ["killed", "done"]}
    assert {f"odd {name}" for name in names} <= {str(each.message) for each in warned}
    assert {cache for _, (_, cache) in results} == {os.environ["HIT_CACHE"]}
    assert not any(psutil.pid_exists(process) for _, (process, _) in results)
    assert ("a", 0.5) in shares and os.environ == environment


def test_a_video_that_kills_every_worker_is_given_up(tasks):
    with dask.config.set({"distributed.scheduler.allowed-failures": 0}):
        found = dict(Workers(2).spread(tasks.load, {"it": "deadly"}, print, device="cpu"))
    assert isinstance(found["it"], InputError) and "worker died" in str(found["it"])


def test_a_model_that_cannot_load_ends_the_run(tasks, scheduler):
    with pytest.raises(InputError, match="no model"):
        list(Workers(scheduler=scheduler).spread(tasks.refuse, {"a": "a"}, print))


def test_bad_choices_are_refused(tasks):
    assert choose_workers(None, None) is choose_workers(1, None) is None
    for count, scheduler in [(0, None), (-2, None), ("two", None), (2, "127.0.0.1:1")]:
        with pytest.raises(InputError, match="workers"):
            choose_workers(count, scheduler)

    with socket.socket() as closed, dask.config.set({"distributed.comm.timeouts.connect": "0.1s"}):
        closed.bind(("127.0.0.1", 0))
        for scheduler in ("absent.json", f"127.0.0.1:{closed.getsockname()[1]}"):
            with pytest.raises(InputError, match="cannot be reached"):
                list(Workers(scheduler=scheduler).spread(tasks.load, {"a": "a"}, print))


def test_workers_take_the_gpus_in_turn_and_a_dead_ones_is_free(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    monkeypatch.setattr(torch.cuda, "set_device", lambda number: None)
    held = []
    take = lambda: held.append(dask_worker.take_place(tmp_path)) or held[-1]  # noqa: E731
    monkeypatch.setattr(dask_worker, "_own_place", take)
    dying = f"import filelock, os; (it := filelock.FileLock({str(tmp_path / '0')!r})).acquire()"
    subprocess.run([sys.executable, "-c", f"{dying}; os._exit(1)"])
    devices = [dask_worker.own_device(wanted) for wanted in (None, "cuda", None, None, "cuda:2")]
    assert devices == ["cuda:0", "cuda:1", "cuda:2", "cuda:0", "cuda:2"]
