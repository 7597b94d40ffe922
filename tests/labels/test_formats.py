"""Formats are told apart by content, and one can be added from outside the package."""

import json

import pytest

from hit_mmaction.errors import InputError
from hit_mmaction.labels import label_files
from hit_mmaction.labels.label_files import LABEL_FORMATS, LabelFormat
from hit_mmaction.labels.readers.label_rows import LabelFile, MomentUnit, Row, VideoRows, json_keys
from hit_mmaction.structures.problems import Place

CSV = "video,frame,x1,y1,x2,y2,action\nyard,5,1,2,30,40,wave"


def test_a_format_of_ones_own(run_import, monkeypatch):
    def read(path, options):
        content = json.loads(path.read_text())
        rows = [Row(1, time, tuple(box), action) for time, box, action in content["sightings"]]
        video = VideoRows(Place(str(path)), (content["film"],), MomentUnit.SECONDS, rows)
        return LabelFile(str(path), [video])

    files = {"a.json": '{"film": "yard", "sightings": [[0.5, [1, 2, 30, 40], "wave"]]}'}
    with pytest.raises(InputError, match="in no format that is known"):
        run_import(files)
    mine = LabelFormat("a list of sightings", lambda path: "sightings" in json_keys(path), read)
    monkeypatch.setattr(label_files, "LABEL_FORMATS", [*LABEL_FORMATS, mine])
    assert run_import(files).rows == run_import({"a.csv": CSV}).rows


@pytest.mark.parametrize("name", ["a.json", "a.xml", "a.txt", "labels"])
def test_the_suffix_does_not_matter(run_import, name):
    others = {"notes.txt": "Drawn in May", "model.pth": b"\x80\xff", "list.txt": "yard\nhall"}
    assert run_import({name: CSV} | others).rows == [("yard", 5, -1, "wave", 1, 2, 30, 40)]


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ('{"images": [], "annotations": []}', "a COCO file"),
        ('{"_via_img_metadata": {}}', "a VIA 2 project"),
        ('{"behaviors_conf": {}}', "a BORIS project"),
    ],
)
def test_formats_that_are_not_read_are_named(run_import, content, named):
    with pytest.raises(InputError, match=f"a.json is {named}"):
        run_import({"a.json": content})
