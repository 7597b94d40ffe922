import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hit_mmaction.runtime.journal import open_journal


def arrays(number):
    return [np.full((number, 2), number, np.float32), np.array([True, False])]


def run(place, keys, recipe="recipe", *, frozen=False):
    """Give the keys that had to be computed."""
    computed = []
    with open_journal(place, recipe) as journal:
        log = journal.log("log")
        journal.is_frozen = frozen
        for key in keys:
            if (stored := log.replay([key])) is None:
                computed.append(key)
                log.record([key], arrays(key))
            else:
                for found, expected in zip(stored, arrays(key), strict=True):
                    np.testing.assert_array_equal(found, expected, strict=True)
    return computed


@given(st.floats(0, 1, exclude_max=True), st.booleans())
def test_damage_costs_only_what_comes_after_it(tmp_path_factory, share, is_cut):
    run(place := tmp_path_factory.mktemp("journal"), range(9))
    (file,) = place.glob("*/log")
    content = bytearray(file.read_bytes())
    content[at := int(share * len(content))] ^= 1
    file.write_bytes(content[:at] if is_cut else content)
    again = run(place, range(9))
    assert again == [*range(again[0], 9)] and again[0] >= int(share * 9)
    assert run(place, range(9)) == []


def test_other_work_replaces_the_rest_unless_it_is_frozen(tmp_path):
    run(tmp_path, [1, 2, 3])
    assert run(tmp_path, [1, 5, 3], frozen=True) == [5, 3] and run(tmp_path, [1, 2, 3]) == []
    assert run(tmp_path, [1, 5, 3]) == [5, 3] and run(tmp_path, [1, 5, 3, 4]) == [4]
    assert run(tmp_path, [1], "another") == [1] and len([*tmp_path.iterdir()]) == 1
