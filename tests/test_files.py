import errno

import numpy as np
import pytest

from hit_mmaction.errors import InputError
from hit_mmaction.files import atomic_folder, atomic_path, digest, exclusive, is_whole_archive


def test_a_lock_refuses_a_second_taker_until_it_is_left(tmp_path):
    with exclusive(lock := tmp_path / "lock", "busy"):
        with pytest.raises(InputError, match="busy"), exclusive(lock, "busy"):
            pass
        assert lock.exists()
    with exclusive(lock, "busy", nestable=True), exclusive(lock, "busy", nestable=True):
        pass


def test_digests_stay_the_same_since_they_name_stored_files():
    assert digest("yard", (1, None)) == "be5a4229ec1dafd5040075db"


def test_a_full_disk_names_the_file_and_leaves_the_old_one(tmp_path):
    path = tmp_path / "kept.txt"
    path.write_text("old")
    with pytest.raises(OSError, match=r"No space.*kept\.txt"), atomic_path(path) as partial:
        partial.write_text("ne")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(path, "old")]


def test_a_folder_gets_a_whole_set_of_files_or_none_and_keeps_the_user_s(tmp_path):
    def write(*names, fail=False):
        with atomic_folder(tmp_path / "out", replaces=("a", "b", "c")) as stage:
            for name in names:
                (stage / name).touch()
            assert not fail

    write("a", "b", "mine")
    with pytest.raises(AssertionError):
        write("c", fail=True)
    assert {path.name for path in tmp_path.rglob("*")} == {"out", "a", "b", "mine"}
    write("a", "c")
    assert {path.name for path in tmp_path.rglob("*")} == {"out", "a", "c", "mine"}


def test_an_archive_that_is_absent_cut_or_partly_zeroed_is_not_whole(tmp_path):
    path = tmp_path / "part.npz"
    assert not is_whole_archive(path)
    np.savez(path, rows=np.arange(500))
    assert is_whole_archive(path)
    whole = path.read_bytes()
    for damaged in (b"", whole[:-9], bytes(len(whole)), whole[:999] + bytes(99) + whole[1098:]):
        path.write_bytes(damaged)
        assert not is_whole_archive(path)
