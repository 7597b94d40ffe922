import pytest

from hit_mmaction.errors import InputError
from hit_mmaction.words.action_list import read_actions
from hit_mmaction.words.everyday import POSTURES, posture_of

WANTED = {"cycling": ["riding a bike", "pedalling"], "Walking a dog": ["walking a dog"]}


@pytest.mark.parametrize(
    "actions",
    [
        "cycling: riding a bike | pedalling, Walking a dog",
        " cycling:Riding  a bike;“Walking a dog”, Cycling: pedalling, walking_a_dog,",
        ["cycling: riding a bike | pedalling", "Walking a dog"],
        {"cycling": ["riding a bike", "pedalling"], "Walking a dog": ""},
    ],
)
def test_typed(actions):
    assert read_actions(actions) == WANTED


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "a.txt",
            "\ufeff# Mine\r\ncycling: riding a bike, pedalling\r\n\r\n- Walking a dog # rare",
        ),
        ("a.csv", "action,phrase\ncycling,riding a bike\nWalking a dog,\ncycling,pedalling\n"),
        ("a.txt", "Mine\nPhrase;Action;x\nriding a bike|pedalling;cycling;1\n;Walking a dog;2\n"),
    ],
)
def test_saved(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert read_actions(str(tmp_path / name)) == WANTED


def test_class_names_are_spoken_and_a_folder_hides_no_word(tmp_path, monkeypatch):
    assert read_actions("brush_hair, WalkingWithDog, sit/stand, None of these: waiting") == {
        "brush_hair": ["brush hair"],
        "WalkingWithDog": ["walking with dog"],
        "sit/stand": ["sit/stand"],
        "none": ["waiting"],
    }
    monkeypatch.chdir(tmp_path)
    (tmp_path / "walking").mkdir()
    assert read_actions("walking") == {"walking": ["walking"]}


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        (" , ", "names no action"),
        ("my actions.txt", "is not a file"),
        ("./lists/mine", "is not a file"),
        ("walking, : running", "has no name"),
        (",".join(f"dance {n}" for n in range(501)), "over 500"),
        (("a.txt", "walking".encode("utf-16")), "not UTF-8"),
        (("a.txt", b"walking\n: running"), "line 2: an action has no name"),
        (("a.csv", b"cycling,riding a bike"), "lacks action"),
        (("a.csv", b"action,description\ncycling,riding a bike"), 'name it "phrase"'),
    ],
)
def test_refused(tmp_path, actions, message):
    if isinstance(actions, tuple):
        (tmp_path / actions[0]).write_bytes(actions[1])
        actions = tmp_path / actions[0]
    with pytest.raises(InputError, match=message):
        read_actions(actions)


def test_another_script_needs_an_english_phrase(recwarn):
    assert read_actions("走る: running") == {"走る": ["running"]} and not recwarn
    with pytest.warns(UserWarning, match="only English"):
        read_actions("走る")


@pytest.mark.parametrize(
    ("usual", "ways"),
    [
        ("standing", ["stand", "a person standing still"]),
        ("walking", ["walk", "someone is walking around.", "walking into the room"]),
        ("sitting", ["seated", "sitting on a chair"]),
        ("sitting down", ["sit down", "sit-down"]),
        ("getting up", ["standing up", "getting up from the floor"]),
        ("falling", ["a fall", "falling down", "person who fell to the ground"]),
        ("lying down", ["lying", "lying on the floor", "laying down on the ground"]),
        (None, ["walking a dog", "standing on one leg", "running a bath", "a person", "sitar"]),
    ],
)
def test_everyday_words(usual, ways):
    places = {posture_of(way) for way in ways}
    assert [place if place is None else POSTURES[place].phrases[0] for place in places] == [usual]
