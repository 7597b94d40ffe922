import shutil
from dataclasses import replace

import pytest

from hit_mmaction.datasets.formats.dataset_file import open_dataset, write_dataset
from hit_mmaction.demo.generator import generate
from tests.browsing import browser, chromium  # noqa: F401


@pytest.fixture(scope="session")
def markup():
    return '"><u>{{ 1 }}</u> & 挥手'


@pytest.fixture(scope="session")
def drawn(tmp_path_factory, markup):
    """The demo's figures, with markup as the first class's name."""
    folder = tmp_path_factory.mktemp("drawn")
    generate(folder, {"train": 1, "test": 1})
    stored = open_dataset(folder)
    boxes = stored.labels.boxes
    boxes = replace(boxes, action_names=(markup, *boxes.action_names[1:]))
    write_dataset(folder, replace(stored.labels, boxes=boxes), stored.video_paths)
    return folder


@pytest.fixture
def data(drawn, tmp_path, monkeypatch):
    """A copy to spoil, as ``data`` in the working directory."""
    monkeypatch.chdir(tmp_path)
    return shutil.copytree(drawn, tmp_path / "data")
