from types import SimpleNamespace

import pytest
import torch

from hit_mmaction.runtime import cores, threads


@pytest.fixture(autouse=True)
def _four_threads():
    usual = torch.get_num_threads()
    torch.set_num_threads(4)
    yield
    torch.set_num_threads(usual)


@pytest.mark.parametrize(("idle", "own", "expected"), [(0, 1.8, 1), (4, 2, 3), (14, 2, 4)])
def test_threads_follow_what_others_leave_free(idle, own, expected, monkeypatch):
    now = [0]  # The second reading is two seconds after the first.
    clock = SimpleNamespace(monotonic=lambda: 2 * now[0], process_time=lambda: own * now[0])
    monkeypatch.setattr(cores, "time", clock)
    monkeypatch.setattr(cores.psutil, "cpu_times", lambda: SimpleNamespace(idle=idle * now[0]))
    monkeypatch.setattr(threads, "_free_cores", cores.FreeCores())
    now[0] = 1
    with threads.on_free_cores():
        assert torch.get_num_threads() == expected
    assert torch.get_num_threads() == 4


def test_calls_at_the_same_time_share_the_cores(monkeypatch):
    monkeypatch.setattr(threads, "_free_cores", lambda: 4)
    with threads.on_free_cores(), threads.on_free_cores():
        assert torch.get_num_threads() == 2
    with threads.on_free_cores():
        assert torch.get_num_threads() == 4


def test_a_containers_limit_holds_for_torch(tmp_path, monkeypatch):
    (tmp_path / "cpu.max").write_text("100000 100000")
    monkeypatch.setattr(threads, "usable_cores", lambda most: cores.usable_cores(tmp_path, most))
    threads.respect_cpu_limit()
    assert torch.get_num_threads() == 1
