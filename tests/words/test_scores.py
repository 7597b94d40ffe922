"""The arithmetic, with texts and persons whose likeness is chosen here."""

import math
import re

import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st

from hit_mmaction.files import digest
from hit_mmaction.models.movement import CHANNELS
from hit_mmaction.models.roi_head import HITRoIHead
from hit_mmaction.words.action_list import read_actions
from hit_mmaction.words.teaching import teach

WIDTH, PATHWAY = 2048, 4


def direction(word):
    """Any two are nearly at right angles."""
    seed = int(digest(re.sub("^(.*a person|someone is) ", "", word))[:8], 16)
    return F.normalize(torch.randn(WIDTH, generator=torch.Generator().manual_seed(seed)), dim=0)


class Source:
    def __init__(self):
        self.vision_options = dict(mit_hidden_size=WIDTH)

    def embed(self, texts):
        """As with X-CLIP, all texts are much alike."""
        return F.normalize(torch.stack([direction("text") + 0.15 * direction(t) for t in texts]))

    def embed_kinetics(self, templates):
        return self.embed([f"action {number}" for number in range(50)])[:, None]


def person(size=1.0, **mix):
    embedding = F.normalize(sum(share * direction(word) for word, share in mix.items()), dim=0)
    return torch.cat(
        [torch.zeros(3 * PATHWAY), embedding, torch.zeros(CHANNELS + 7), torch.tensor([size])]
    )


def scores(persons, actions=None, examples=None, classes=None):
    phrases = read_actions(actions) if actions else {}
    shown = {name: torch.stack(rows) for name, rows in (examples or {}).items()}
    classes = classes or [name for name in {**phrases, **shown} if name != "none"]
    head = HITRoIHead(
        3 * PATHWAY + WIDTH, len(classes), streams=(), movement_reach=40, posture=True
    )
    head.name_classes(classes)
    teach(head, Source(), phrases, shown, dict(hidden_channels=2))
    with torch.no_grad():
        return head.classifier.probabilities(head.classifier(torch.stack(persons)))


def test_one_action_alone_can_be_absent_and_others_do_not_change_its_score():
    persons = [person(rowing=1), person(rowing=1, scene=1), person(sewing=1)]
    alone = scores(persons, "rowing")[:, 0]
    assert alone[0] > 0.95 and alone[1] > 0.5 and alone[2] < 0.25
    among = scores(persons, "singing, rowing, sewing, walking")
    torch.testing.assert_close(among[:2, 1], alone[:2], atol=0.01, rtol=0)
    assert (among > 0.5).tolist() == [[0, 1, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0]]


def test_any_phrase_of_a_name_finds_it():
    persons = [person(rowing=1), person(sailing=1), person(sewing=1)]
    assert (scores(persons, "boats: rowing | sailing")[:, 0] > 0.5).tolist() == [True, True, False]


def test_a_phrase_of_none_takes_what_fits_it_better():
    both = [person(rowing=1, sailing=1.1), person(rowing=1.1, sailing=1)]
    assert (scores(both, "rowing") > 0.5).all()
    assert (scores(both, "rowing, none: sailing")[:, 0] > 0.5).tolist() == [False, True]


def test_someone_in_the_background_ranks_lower_but_can_have_an_event():
    near, far, farthest = scores([person(size, rowing=1) for size in (1, 0.5, 0.05)], "rowing")
    assert near > 0.99 and 0.5 < far < 0.8 and far == farthest


def test_of_weak_matches_the_one_that_nothing_else_explains_ranks_first():
    persons = [person(rowing=1, scene=3), person(rowing=1.2, sewing=1.5, scene=3)]
    plain, explained = scores(persons, "rowing, sewing")[:, 0]
    assert explained < plain / 2 and plain < 0.5
    plain, explained = scores(persons, "rowing")[:, 0]
    assert plain < explained < 0.5


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.lists(st.floats(0, 2), min_size=3, max_size=3))
def test_more_actions_never_raise_a_score(shares):
    someone = [person(scene=1, **dict(zip(("rowing", "sewing", "walking"), shares, strict=True)))]
    among = scores(someone, "rowing, walking, sewing, lying")[0]
    assert among[0] <= scores(someone, "rowing") + 1e-4
    assert among[1] <= scores(someone, "walking") + 1e-4


def test_a_rider_is_in_no_posture():
    persons = [person(scene=1), person(skateboarding=1)]
    persons = [row.index_fill(0, torch.tensor([len(row) - 8, len(row) - 3]), 1) for row in persons]
    assert (scores(persons, "walking")[:, 0] > 0.5).tolist() == [True, False]


def test_classes_meet_actions_by_name():
    found = scores([person(rowing=1)], "rowing, sewing", classes=["new", "Sewing", "ROWING"])
    assert (found > 0.5).tolist() == [[False, False, True]] and found[0, 0] < math.exp(-10)


def test_examples_from_one_room_tell_actions_from_each_other_and_from_anything_else():
    def in_room(action, take):
        return person(room=1.3, **{action: 1, f"take {take}": 0.4})

    examples = {action: [in_room(action, action + n) for n in "12"] for action in ("a", "b")}
    persons = [in_room("a", 3), in_room("b", 4), in_room("c", 5), person(street=1)]
    assert (scores(persons, None, examples) > 0.5).tolist() == [[1, 0], [0, 1], [0, 0], [0, 0]]
    one = {"a": examples["a"]}
    assert (scores(persons, None, one)[:, 0] > 0.5).tolist() == [True, False, False, False]


def test_examples_add_to_words_and_examples_of_none_take_away():
    odd, usual = person(odd=1), person(rowing=1)
    assert (scores([odd, usual], "rowing", {"rowing": [odd]}) > 0.5).all()
    mistaken = person(rowing=1, gym=1)
    found = scores([mistaken, usual, person(rowing=1, lake=1)], "rowing", {"none": [mistaken]})
    assert (found[:, 0] > 0.5).tolist() == [False, True, True]
