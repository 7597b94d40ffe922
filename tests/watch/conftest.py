import pytest

from tests.watch.stand_ins import LYING, STANDING, film


@pytest.fixture(autouse=True)
def _no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture(scope="session")
def fall(tmp_path_factory):
    """Three seconds, in the second of which somebody lies."""
    boxes = [STANDING] * 10 + [LYING] * 10 + [STANDING] * 10
    return film(tmp_path_factory.mktemp("videos") / "fall.mp4", boxes)
