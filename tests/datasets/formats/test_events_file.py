from pathlib import Path

import pytest

from hit_mmaction.datasets.formats.events_file import read_events, write_events
from hit_mmaction.errors import InputError
from hit_mmaction.structures.gaps import Gap
from hit_mmaction.structures.results import Event

STORED = Path(__file__).parents[2] / "stored/events_v1.json"


def test_version_1_opens_and_survives_a_rewrite(tmp_path):
    stored = read_events(STORED)
    assert stored.events == [Event(0, "flies a red balloon", 0, 2.1333, 0.9525, 0, 31)]
    write_events(tmp_path / "events.json", stored)
    assert read_events(tmp_path / "events.json") == stored
    assert stored.gaps == [] and '"version": 3' in (tmp_path / "events.json").read_text()


def test_version_2_opens():
    stored = read_events(STORED.with_name("events_v2.json"))
    assert stored.gaps == [Gap("damage", 0.4, 0.4667, 6, 1), Gap("clock", 1.0667, 3601.0667, 16, 0)]
    assert stored.lost_frames == 1 and stored.events[0].last_frame == 15


def test_version_3_opens():
    stored = read_events(STORED.with_name("events_v3.json"))
    assert stored.events[0].zone == "by the door"


@pytest.mark.parametrize(
    ("text", "message"),
    [('{"version": 4}', "Upgrade"), ("{}", "damaged"), (STORED.read_text()[:200], "damaged")],
)
def test_newer_and_damaged_files_are_refused(tmp_path, text, message):
    (tmp_path / "events.json").write_text(text)
    with pytest.raises(InputError, match=message):
        read_events(tmp_path / "events.json")
