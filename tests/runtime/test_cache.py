import errno
import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as st_numpy

from hit_mmaction.errors import InputError
from hit_mmaction.runtime import cache
from hit_mmaction.runtime.cache import CacheEntry, pack_arrays, unpack_arrays

CONTENT = bytes(range(1, 97))  # 100 bytes with its checksum


@pytest.fixture(autouse=True)
def _empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HIT_CACHE", str(tmp_path))


@given(st.integers(0, 95), st.integers(0, 100))
def test_an_entry_that_is_cut_or_zeroed_anywhere_is_made_again(start, zeros):
    (entry := CacheEntry("features", "key")).write(CONTENT)
    whole = entry.path.read_bytes()
    damaged = whole[:start] + bytes(zeros)
    entry.path.write_bytes(damaged + whole[len(damaged) :] * (zeros % 2))
    assert entry.read() is None
    assert entry.get(lambda: CONTENT) == CONTENT == entry.read()


def test_a_folder_that_cannot_be_made_only_costs_time(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("HIT_CACHE", str(tmp_path / "file/cache"))
    with pytest.warns(UserWarning, match="Nothing more can be kept"):
        assert CacheEntry("entities", 1).get(lambda: CONTENT) == CONTENT


@pytest.mark.parametrize("code", [errno.EROFS, errno.ENOSPC])
def test_a_read_only_or_full_folder_still_gives_what_it_has(monkeypatch, code):
    def refuse(*_, **__):
        raise OSError(code, os.strerror(code))

    CacheEntry("features", "old").write(CONTENT)
    for name in ("os.utime", "os.open", "pathlib.Path.replace"):
        monkeypatch.setattr(name, refuse)
    assert CacheEntry("features", "old").get(pytest.fail) == CONTENT
    with pytest.warns(UserWarning, match=os.strerror(code)):
        assert CacheEntry("features", "new").get(lambda: b"new") == b"new"


def test_the_least_recently_used_go_and_the_folder_is_rarely_scanned(tmp_path, monkeypatch):
    monkeypatch.setenv("HIT_CACHE_GB", "0.00001")  # 100 entries
    scans, evict = [], cache._evict
    monkeypatch.setattr(cache, "_evict", lambda *a: scans.append(a) or evict(*a))
    (tmp_path / "weights").mkdir()
    (mine := tmp_path / "weights/mine.pth").touch()
    os.utime(mine, (0, 0))
    entries = [CacheEntry(("features", "weights")[number % 2], number) for number in range(150)]
    for number, entry in enumerate(entries):
        entry.write(CONTENT)
        os.utime(entry.path, (number, number))
        assert entries[0].read() == CONTENT
        assert sum(entry.path.exists() for entry in entries) <= 100
    kept = [entry.path.exists() for entry in entries[1:]]
    assert kept == sorted(kept) and sum(kept) >= 89 and mine.exists()
    assert len(scans) <= 6
    assert not CacheEntry("graphs", "too large").write(bytes(10_001))


def test_a_damaged_total_is_counted_again(tmp_path):
    CacheEntry("features", 1).write(CONTENT)
    (tally := Path(tmp_path, ".hit-bytes")).write_bytes(bytes(3))
    CacheEntry("features", 2).write(CONTENT)
    assert tally.read_text() == "200"


@pytest.mark.parametrize("limit", ["20GB", "-1", "nan"])
def test_a_limit_that_is_no_size_is_refused(monkeypatch, limit):
    monkeypatch.setenv("HIT_CACHE_GB", limit)
    with pytest.raises(InputError, match="HIT_CACHE_GB"):
        CacheEntry("features", 1).write(CONTENT)


@given(
    st.lists(
        st_numpy.arrays(
            st.sampled_from(["u1", "f2", "i8"]), st_numpy.array_shapes(min_dims=0, min_side=0)
        )
    )
)
def test_arrays_come_back_as_they_were(arrays):
    unpacked = unpack_arrays(memoryview(pack_arrays(*(array.T for array in arrays))))
    for found, array in zip(unpacked, arrays, strict=True):
        np.testing.assert_array_equal(found, array.T, strict=True)
        assert found.flags.aligned
