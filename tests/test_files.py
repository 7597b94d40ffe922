import errno

import pytest

from hit_mmaction.errors import InputError
from hit_mmaction.files import atomic_path, digest, exclusive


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
