from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from hit_mmaction.datasets.splitting import split_videos


def named(shown):
    return {f"v{number}": actions for number, actions in enumerate(shown)}


@given(st.lists(st.sets(st.integers(0, 5), max_size=3), max_size=80), st.floats(0, 0.99), st.data())
def test_sides_are_disjoint_train_every_class_and_last(shown, fraction, data):
    actions = named(shown)
    earlier = split_videos(named(shown[: data.draw(st.integers(0, len(shown)))]), fraction)
    split = split_videos(actions, fraction, earlier=earlier)
    assert sorted(name for names in split.values() for name in names) == sorted(actions)
    assert set().union(*(actions[name] for name in split["train"])) == set().union(*shown)
    assert all(set(names) <= set(split[subset]) for subset, names in earlier.items())
    assert split_videos(dict(reversed(actions.items())), fraction, earlier=earlier) == split


@given(st.lists(st.integers(0, 7), max_size=60))
def test_a_class_in_two_videos_is_tested(classes):
    actions = named([{action} for action in classes])
    tested = set().union(*(actions[name] for name in split_videos(actions, 0.2)["test"]))
    assert tested == {action for action, count in Counter(classes).items() if count > 1}


def test_shares_are_even_and_val_needs_enough_videos():
    actions = named([{number % 4} for number in range(100)])
    split = split_videos(actions, 0.2)
    for subset, each in (("train", 17), ("val", 3), ("test", 5)):
        assert list(Counter(min(actions[name]) for name in split[subset]).values()) == [each] * 4
    assert "val" not in split_videos(named([{number % 6} for number in range(36)]), 0.2)


def test_a_list_of_test_videos_overrules_the_earlier_split():
    earlier = {"train": ["v0", "v1"], "test": ["v2"]}
    split = split_videos(named([{0}] * 3), 0.2, ["v0"], earlier)
    assert split == {"train": ("v1", "v2"), "test": ("v0",)}
