from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hit_mmaction.errors import InputError
from hit_mmaction.watch.disk_space import DiskSpace
from hit_mmaction.watch.event_log import EventLog, read_records
from hit_mmaction.watch.records import Record

STORED = Path(__file__).parents[1] / "stored/watch_v1.jsonl"


def used(folder):
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


@given(st.lists(st.tuples(st.sampled_from(["clips", "recordings", None]), st.integers(1, 400))))
def test_the_oldest_videos_go_recordings_first_and_never_the_users_files(tmp_path_factory, steps):
    folder = tmp_path_factory.mktemp("out")
    (own := folder / "clips/hall/keep.mp4").parent.mkdir(parents=True)
    own.touch()
    space, written = DiskSpace(folder, 1000), dict(clips=[], recordings=[])
    for second, (kind, size) in enumerate(steps):
        if kind is None:  # a new run
            space = DiskSpace(folder, 1000)
            continue
        clips_before = sum(path.exists() for path in written["clips"])
        path = space.new_path(kind, datetime(2027, 1, 1) + timedelta(seconds=second), "hall")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(bytes(size))
        assert space.grew(path) and path.exists() and own.exists() and used(folder) <= 1000
        kept = {name: [path.exists() for path in paths] for name, paths in written.items()}
        assert all(flags == sorted(flags) for flags in kept.values())
        assert sum(kept["clips"]) == clips_before or not any(kept["recordings"])
        space.finished(path)
        written[kind].append(path)


def test_events_alone_stay_under_the_limit_and_the_newest_are_whole(tmp_path, monkeypatch):
    monkeypatch.setattr("os.fsync", lambda _: None)
    log = EventLog(space := DiskSpace(tmp_path, 50_000), has_webhook=False)
    records = [Record(type="camera_up", camera="hall") for _ in range(600)]
    for record in records:
        log.add(record)
    log.close()
    files = [*space.files("events"), tmp_path / "events.jsonl"]
    kept = [record for file in files for record in read_records(file)]
    assert used(tmp_path) <= 50_000 and len(kept) > 100 and kept == records[-len(kept) :]


def test_version_1_opens_and_a_later_one_is_refused(tmp_path):
    up, start, end, down = read_records(STORED)
    assert (up.type, down.type, start.box) == ("camera_up", "camera_down", (36, 52, 80, 88))
    assert end.time == datetime(2027, 1, 2, 3, 4, 6, 500_000, timezone.utc)
    (tmp_path / "events.jsonl").write_text('{"version": 2}\n')
    with pytest.raises(InputError, match="Upgrade"):
        list(read_records(tmp_path / "events.jsonl"))


def test_a_forgotten_higher_limit_deletes_nothing(tmp_path):
    clip = DiskSpace(tmp_path, 1e12).new_path("clips", datetime.now(timezone.utc), "hall")
    clip.parent.mkdir(parents=True)
    with clip.open("wb") as file:
        file.truncate(200_000_000)
    with pytest.raises(InputError, match="Raise --disk-limit"):
        DiskSpace(tmp_path, 1e6)
    assert clip.exists()
