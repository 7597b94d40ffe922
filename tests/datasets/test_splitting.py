from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hit_mmaction.datasets.splitting import deal_folds, split_videos, with_validation
from hit_mmaction.datasets.video_groups import groups_of
from hit_mmaction.structures.actions import ActionBoxes, LabelledVideo, Labels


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


def labels_of(actions, classes=("walk", "wave", "sit")):
    """From each video's one action."""
    rows = np.arange(len(actions))
    boxes = ActionBoxes(
        tuple(actions), classes, rows, rows * 0, rows, np.ones((len(rows), 4)),
        np.array([*actions.values()]), np.ones(len(rows)),
    )  # fmt: skip
    return Labels(
        boxes, dict.fromkeys(actions, LabelledVideo(1, (1, 1))), {"train": tuple(actions)}
    )


@pytest.mark.parametrize(
    "form",
    [
        "Biking/v_Biking_g{group:02}_c{clip:02}",
        "s{group}_Fall_{clip}",
        "subject{group:02}_take{clip}",
        "Subject {group}/ADL/{clip:02}",
        "S00{clip}C001P00{group}R001A043_rgb",
        "run/film{group}_run_f_cm_np1_ba_med_{clip}",
        "match{group}-Scene-00{clip}",
        "fall-0{group}-cam{clip}",
        "0wR5jVB-WP{group}_00041{clip}_00042{clip}",
    ],
)
def test_names_tell_groups(form):
    truth = {form.format(group=g, clip=c): g for g in range(1, 5) for c in range(1, 4)}
    groups = groups_of(labels_of(dict.fromkeys(truth, 0)))
    assert len(set(groups.values())) == len({(groups[n], truth[n]) for n in truth}) == 4


@pytest.mark.parametrize(
    "form",
    [
        *("{n:03}", "clip_{n}", "video ({n})", "IMG_{n:04}", "{action}_{n}", "{action}_clip{n}"),
        *("{action}ing_part{n}", "yard_c{n:02}", "VID_20240101_1200{n:02}", "cats2_{n}", "s1_{n}"),
    ],
)
def test_numbered_names_are_no_groups(form):
    names = {form.format(n=n, action=("walk", "wave")[n % 2]): n % 2 for n in range(12)}
    assert len(set(groups_of(labels_of(names)).values())) == 12


@given(
    st.lists(st.tuples(st.integers(0, 9), st.integers(0, 3)), min_size=1, max_size=90), st.data()
)
def test_groups_stay_whole_and_seen_ones_are_never_held_out(videos, data):
    actions = named([{action} for _, action in videos])
    groups = named([str(group) for group, _ in videos])
    first = dict([*actions.items()][: data.draw(st.integers(0, len(videos)))])
    seen = data.draw(st.sets(st.sampled_from(sorted(actions)), max_size=2))
    earlier = split_videos(first, 0.2, groups=groups)
    split = split_videos(actions, 0.2, None, earlier, groups, seen)
    sides = {(groups[name], side) for side, names in split.items() for name in names}
    assert len(sides) == len(set(groups.values()))
    assert not {(groups[name], "test") for name in seen} & sides


def test_folds_and_validation_have_whole_groups_and_even_classes():
    labels = labels_of({f"v_{g}_c{c}": g % 3 for g in range(30) for c in range(4)})
    folds = deal_folds(labels, 5)
    assert sorted(name for fold in folds for name in fold) == sorted(labels.videos)
    for fold in [*folds, with_validation(labels, 0.2)["val"]]:
        clips = Counter(int(name.split("_")[1]) for name in fold)
        assert set(clips.values()) == {4}
        assert Counter(group % 3 for group in clips) == {0: 2, 1: 2, 2: 2}
