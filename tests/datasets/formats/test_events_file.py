from pathlib import Path

import pytest

from hit_mmaction.datasets.formats.events_file import read_events, write_events
from hit_mmaction.errors import InputError
from hit_mmaction.structures.results import Event

STORED = Path(__file__).parents[2] / "stored/events_v1.json"


def test_version_1_opens_and_survives_a_rewrite(tmp_path):
    stored = read_events(STORED)
    assert stored.events == [Event(0, "flies a red balloon", 0, 2.1333, 0.9525, 0, 31)]
    write_events(tmp_path / "events.json", stored)
    assert read_events(tmp_path / "events.json") == stored


@pytest.mark.parametrize(
    ("text", "message"),
    [('{"version": 2}', "Upgrade"), ("{}", "damaged"), (STORED.read_text()[:200], "damaged")],
)
def test_newer_and_damaged_files_are_refused(tmp_path, text, message):
    (tmp_path / "events.json").write_text(text)
    with pytest.raises(InputError, match=message):
        read_events(tmp_path / "events.json")
