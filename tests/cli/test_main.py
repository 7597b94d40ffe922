import multiprocessing
import signal
import time
import warnings

import pytest

from hit_mmaction.cli import demo
from hit_mmaction.cli import main as main_module
from hit_mmaction.cli.main import main
from hit_mmaction.outputs.signals import finishing_first


@pytest.fixture
def command(monkeypatch):
    """Run a function as a command, with the signals that a terminal's job starts with."""
    before = {n: signal.signal(n, signal.SIG_DFL) for n in (signal.SIGTERM, signal.SIGHUP)}
    before[signal.SIGINT] = signal.signal(signal.SIGINT, signal.default_int_handler)

    def run(work):
        monkeypatch.setattr(demo, "run", lambda _: work() or 0)
        return main(["demo"])

    yield run
    for number, handler in before.items():
        signal.signal(number, handler)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_termination_unwinds_even_if_it_comes_twice(command, number):
    steps = []

    def work():
        try:
            signal.raise_signal(number)
            steps.append("went on")
        finally:
            signal.raise_signal(number)
            steps.append("tidied")

    assert command(work) == 128 + number and steps == ["tidied"]
    assert signal.getsignal(number) == signal.SIG_DFL


@pytest.mark.parametrize(
    ("numbers", "status", "expected"),
    [
        ([signal.SIGINT], 130, ["stop", "end"]),
        ([signal.SIGTERM, signal.SIGHUP], 143, ["stop", "stop", "end"]),
        ([signal.SIGINT, signal.SIGINT], 130, ["stop"]),
    ],
)
def test_only_a_second_ctrl_c_does_not_wait(command, numbers, status, expected):
    steps = []

    def work():
        with finishing_first(lambda: steps.append("stop")):
            for number in numbers:
                signal.raise_signal(number)
            steps.append("end")
        steps.append("next video")

    assert command(work) == status and steps == expected


def test_nohup_is_respected(command):
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    assert command(lambda: signal.raise_signal(signal.SIGHUP)) == 0


def test_a_forked_worker_ends_as_its_pool_expects(command):
    def work():
        worker = multiprocessing.get_context("fork").Process(
            target=signal.raise_signal, args=[signal.SIGTERM]
        )
        worker.start()
        worker.join()
        assert worker.exitcode == -signal.SIGTERM

    assert command(work) == 0


def test_warnings_are_counted(command, capsys):
    def work():
        for text in ["Often."] * 983 + [f"Video {number}." for number in range(30)]:
            warnings.warn(text, stacklevel=1)
        warnings.warn("Once,\nonly.", stacklevel=1)

    assert command(work) == 0
    assert capsys.readouterr().err.splitlines() == [
        "hit: Often. (983 times)",
        *(f"hit: Video {number}." for number in range(9)),
        "hit: More warnings like this one are not shown: Video 8. (21 times)",
        "hit: Once, only.",
    ]


def test_a_long_run_does_not_keep_warnings_to_its_end(command, capsys, monkeypatch):
    def work():
        warnings.warn("Early.", stacklevel=1)
        for _ in range(3000):
            if capsys.readouterr().err.startswith("hit: Early."):
                return 0
            time.sleep(0.01)
        return 1

    monkeypatch.setattr(main_module, "_LONGEST_WAIT", 0)
    assert command(work) == 0 and "Early" not in capsys.readouterr().err
