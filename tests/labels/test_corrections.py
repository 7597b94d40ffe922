import json
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hit_mmaction.errors import InputError
from hit_mmaction.labels.config_text import config_text

STORED = Path(__file__).parents[1] / "stored" / "corrections_v1.json"


def event(number, verdict, track, action, start, end, *, was=None, minute=0):
    """Times are in frames, of which the videos have 10 a second."""

    def claim(action, start, end):
        return dict(action=action, start=start / 10, end=end / 10)

    return dict(
        claim(action, start, end),
        id=str(number),
        verdict=verdict,
        track=track,
        was=claim(*was or (action, start, end)),
        edited=None if verdict == "unreviewed" and not minute else f"2026-01-01T10:{minute:02}:00Z",
    )


def file(*events, video="yard", results="a", version=1, places=(0, 20, 40)):
    tracks = {n: [[time, x, 0, x + 20, 40] for time in (0, 4)] for n, x in enumerate(places)}
    entry = dict(video=video, results=results, size=[64, 48], fps=10, actions=["wave", "run"])
    videos = [dict(entry, events=events, tracks=tracks)]
    return json.dumps(dict(format="hit-corrections", version=version, videos=videos))


def said(result):
    """By frame, a person's left edge and action."""
    return {(frame, x1, action) for _, frame, _, action, x1, *_ in result.rows}


def during(frames, x1, action):
    return {(frame, x1, action) for frame in frames}


def test_version_1_opens(run_import):
    result = run_import({"a.json": STORED.read_bytes()})
    labels = result.stored.labels
    assert labels.boxes.action_names == ("wave", "run", "坐") and labels.videos["yard"].only_boxed
    assert said(result) == (
        during(range(10, 15), 0, None)
        | during(range(15, 20), 0, "坐")
        | during(range(12, 14), 20, None)
    )
    assert sorted(labels.timed.rows()) == [[0, 1, 45, 50], [0, 2, 15, 20]]
    assert result.covered["yard"] == [*range(10, 20), *range(45, 50)]


EVENT = st.tuples(
    st.sampled_from(["confirmed", "rejected", "unreviewed"]),
    st.integers(0, 1),
    st.sampled_from(["wave", "run"]),
    st.integers(0, 8),
    st.integers(1, 5),
)


@given(st.lists(EVENT, max_size=6))
def test_only_what_was_judged_is_a_label(run_import, drawn):
    rows = [(*row[:4], row[3] + row[4]) for row in [("confirmed", 2, "run", 0, 1), *drawn]]
    events = [event(number, *row) for number, row in enumerate(rows)]
    result = run_import({"a.json": file(*events[::2]), "b.json": file(*events[1::2])})
    expected = set()
    for frame, track in np.ndindex(14, 3):
        here = [(row[0], row[2]) for row in rows if row[1] == track and row[3] <= frame < row[4]]
        done, doubted = ({a for v, a in here if v == kind} for kind in ("confirmed", "unreviewed"))
        if doubted <= done and here:
            expected |= {(frame, 20 * track, action) for action in done or [None]}
    assert said(result) == expected
    assert result.covered["yard"] == sorted({frame for frame, *_ in expected})


@pytest.mark.parametrize("names", ["ab", "ba"])
def test_the_later_edit_counts_in_any_order_of_files(run_import, names):
    old = [event(n, "confirmed", n, "run", 0, 2, minute=1) for n in range(3)]
    new = [
        event(0, "rejected", 0, "run", 0, 2, minute=2),
        event(1, "deleted", 1, "run", 0, 2, minute=2),
    ]
    result = run_import({f"{names[0]}.json": file(*old), f"{names[1]}.json": file(*new)})
    assert said(result) == during([0, 1], 0, None) | during([0, 1], 40, "run")
    assert "The later edit counts" in result.said


def test_a_second_round_overrules_the_first_for_the_same_person(run_import):
    first = file(event(0, "confirmed", 0, "run", 0, 4), event(1, "confirmed", 1, "run", 0, 4))
    second = file(event(0, "confirmed", 0, "wave", 2, 6, minute=5), results="b", places=[21])
    assert said(run_import({"a.json": first, "b.json": second})) == (
        during(range(4), 0, "run") | during([0, 1], 20, "run") | during(range(2, 6), 21, "wave")
    )


def test_a_video_with_only_rejections_teaches_and_an_open_event_is_told(run_import):
    hall = [event(0, "rejected", 0, "run", 0, 4), event(1, "unreviewed", 0, "wave", 2, 9)]
    yard = file(event(0, "confirmed", 0, "run", 0, 1))
    result = run_import({"a.json": yard, "b.json": file(*hall, video="hall")}, test_fraction=0)
    assert result.covered["inside/hall"] == [0, 1] and "Review that one too" in result.said
    assert result.stored.labels.boxed_videos(result.covered) == []


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.json": file(event(0, "rejected", 0, "run", 0, 4))}, "no event is confirmed"),
        ({"a.json": file()}, "no event is confirmed"),
        ({"a.json": file(event(7, "confirmed", 0, "run", 0, 99))}, "entry 7: second 9.9 is past"),
        ({"a.json": file(event(7, "confirmed", 0, "run", 4, 2))}, "ends before it starts"),
        ({"a.json": file(event(7, "maybe", 0, "run", 0, 2))}, r"events\[0\].verdict"),
        ({"a.json": file(version=2)}, "Upgrade"),
        ({"a.json": file()[:-9]}, "not whole JSON"),
        ({"a.json": file(), "b.csv": "video,start,end,action\nyard,0,1,run"}, "Give only one"),
    ],
)
def test_unusable_corrections_are_refused(run_import, files, message):
    with pytest.raises(InputError, match=message):
        run_import(files)


def test_a_corrected_words_model_keeps_its_sigmoids_beside_negatives(run_import):
    labels = run_import({"a.json": file(event(0, "confirmed", 0, "walk", 0, 1))}).stored.labels
    negative = replace(labels.videos["yard"], only_boxed=False)
    names = (*labels.boxes.video_names, "empty")
    videos = labels.videos | {"empty": negative}
    labels = replace(labels, boxes=replace(labels.boxes, video_names=names), videos=videos)
    model = dict(roi_head=dict(classifier=dict(type="PhraseClassifier")))
    text = config_text(labels, "quick", SimpleNamespace(model=model, sampling={}, entities={}))
    assert "softmax_classes=0" in text and "fits_boxes=False" in text
