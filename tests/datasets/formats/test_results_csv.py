import csv
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from hit_mmaction.datasets.formats.results_csv import (
    person_header,
    person_rows,
    read_results,
    write_results,
)
from hit_mmaction.datasets.formats.spreadsheet import create_csv
from hit_mmaction.errors import InputError
from hit_mmaction.structures.actions import NO_TRACK, ActionBoxes
from hit_mmaction.structures.results import FrameResult, PersonResult

BOXES = ActionBoxes(
    video_names=('=1+1,"é"', "007"),
    action_names=("-run", "None"),
    video=np.array([0, 1]),
    frame=np.array([0, 7]),
    track=np.array([3, NO_TRACK]),
    xyxy=np.array([[1, 2, 3.25, 4], [5, 6, 7, 8]], np.float32),
    action=np.array([0, 1]),
    score=np.array([1 / 3, 1e-7], np.float32),
)


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz"])
def test_rows_come_back(tmp_path, name):
    timed = replace(BOXES, time=BOXES.frame / 25)
    write_results(tmp_path / name, timed)
    read = vars(read_results(tmp_path / name))
    np.testing.assert_equal(read | {"score": read["score"].astype(np.float32)}, vars(timed))


def test_names_stay_text(tmp_path):
    write_results(tmp_path / "a.csv", BOXES)
    row = (tmp_path / "a.csv").read_text("utf-8").splitlines()[1]
    assert row.startswith("\"'=1+1") and ",'-run," in row


def test_no_rows(tmp_path):
    write_results(tmp_path / "a.csv", BOXES.take(slice(0)))
    assert read_results(tmp_path / "a.csv").xyxy.shape == (0, 4)


def test_a_newer_header_is_refused(tmp_path):
    (tmp_path / "a.csv").write_text("video,frame,track,x1,y1,x2,y2,action,score,angle\n")
    with pytest.raises(InputError, match=r"unknown column angle.*newer version"):
        read_results(tmp_path / "a.csv")


@given(
    st.lists(
        st.text(min_size=1, max_size=6).filter(str.isprintable), min_size=1, max_size=3, unique=True
    )
)
@example(["Walk", "walk", "time", "score", "a  b ", 'x,"y"', "=1"])
def test_any_action_names_a_column(tmp_path_factory, actions):
    scores = {action: 1 / (3 + place) for place, action in enumerate(actions)}
    persons = [PersonResult(4, BOXES.xyxy[0], 1, own) for own in (scores, {actions[0]: 1e-4})]
    with create_csv(path := tmp_path_factory.mktemp("scores") / "scores.csv.gz") as file:
        rows = person_rows("=yard", FrameResult(7, 0.28, tuple(persons)), actions)
        csv.writer(file).writerows([person_header(actions), *rows])
    found = read_results(path)
    assert (found.video_names, found.action_names) == (("=yard",), tuple(actions))
    np.testing.assert_array_equal(np.float32(found.score), np.float32([*scores.values()]))
    assert {*found.frame, *found.track, *found.time} == {7, 4, 0.28}
