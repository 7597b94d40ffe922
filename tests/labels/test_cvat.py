import io
import json
import zipfile
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hit_mmaction.datasets.formats.cvat_export import cvat_label_spec, write_cvat
from hit_mmaction.errors import InputError
from hit_mmaction.labels.options import ImportOptions
from hit_mmaction.labels.readers import cvat_xml
from hit_mmaction.labels.readers.cvat import read_cvat
from hit_mmaction.structures.actions import NO_TRACK, ActionBoxes

BOX = (1, 2, 30, 40)


def box(frame, outside=0, x=1, **attributes):
    inner = "".join(f'<attribute name="{k}">{v}</attribute>' for k, v in attributes.items())
    corners = f'xtl="{x}" ytl="2" xbr="30" ybr="40"'
    return f'<box frame="{frame}" outside="{outside}" {corners}>{inner}</box>'


def track(label, *boxes, id=0, task=0):
    return f'<track id="{id}" label="{label}" task_id="{task}">{"".join(boxes)}</track>\n'


def labels(name, **kinds):
    inner = "".join(
        f"<attribute><name>{key}</name><input_type>{kind}</input_type></attribute>"
        for key, kind in kinds.items()
    )
    return f"<labels><label><name>{name}</name><attributes>{inner}</attributes></label></labels>"


def export(*tracks, task="<size>50</size>", meta=None):
    meta = meta or f"<task>{task}</task><source>yard.avi</source>"
    return f"<annotations><meta>{meta}</meta>\n{''.join(tracks)}</annotations>"


def zipped(text):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("../annotations.xml", text)
    return content.getvalue()


WAVE = track("wave", box(3), box(4), box(5, outside=1))


@pytest.mark.parametrize("files", [{"a.xml": export(WAVE)}, {"a.zip": zipped(export(WAVE))}])
def test_labels_as_actions_cover_every_frame(run_import, files):
    result = run_import(files)
    assert result.rows == [("yard", 3, 0, "wave", *BOX), ("yard", 4, 0, "wave", *BOX)]
    assert result.covered == {"yard": "all"}
    assert result.stored.places[0].spot == 2


def test_a_select_holds_the_action_and_objects_are_left_out(run_import):
    person = track("person", box(0, pose="sit"), box(1, pose="__undefined__"))
    task = "<size>50</size>" + labels("person", pose="select")
    result = run_import({"a.xml": export(person, track("ball", box(0), id=1), task=task)})
    assert [row[3] for row in result.rows] == ["sit", None]
    assert "'ball' are taken for objects" in result.said


def test_checkboxes_give_several_actions(run_import):
    person = track("person", box(0, sit="true", talk="true"), box(1, sit="false", talk="false"))
    task = "<size>50</size>" + labels("person", sit="checkbox", talk="checkbox")
    rows = run_import({"a.xml": export(person, task=task)}).rows
    assert [(row[1], row[3]) for row in rows] == [(0, "sit"), (0, "talk"), (1, None)]


def test_two_selects_need_an_answer(run_import):
    task = "<size>50</size>" + labels("person", pose="select", age="radio")
    files = {"a.xml": export(track("person", box(0, pose="sit", age="old")), task=task)}
    with pytest.raises(InputError, match="--actions-from"):
        run_import(files)
    assert run_import(files, actions_from=["pose"]).rows[0][3] == "sit"


def test_a_job_covers_its_range_by_its_step_and_gaps_are_filled(run_import):
    job = (
        "<job><size>4</size><start_frame>10</start_frame><frame_filter>step=5</frame_filter></job>"
    )
    result = run_import({"hall.xml": export(track("wave", box(10), box(20, x=5)), meta=job)})
    assert result.covered == {"inside/hall": [10, 15, 20, 25]}
    assert [(row[1], row[4]) for row in result.rows] == [(10, 1), (15, 3), (20, 5)]


def test_lone_shapes_leave_other_frames_unlabelled(run_import):
    shapes = [track("wave", box(n), box(n + 1, outside=1), id=n) for n in (0, 20, 40)]
    assert run_import({"a.xml": export(*shapes)}).covered == {"yard": [0, 20, 40]}


def test_a_project_offsets_frames_within_each_subset(run_import):
    tasks = (
        "<task><id>1</id><name>yard</name><size>10</size><subset>a</subset>"
        "<start_frame>4</start_frame><frame_filter>step=2</frame_filter></task>"
        "<task><id>2</id><name>hall.mp4</name><size>50</size><subset>a</subset></task>"
        "<task><id>3</id><name>uneven</name><size>6</size><subset>b</subset></task>"
    )
    tracks = [track("wave", box(frame), task=n) for n, frame in ((1, 6), (2, 24 + 7), (3, 5))]
    rows = run_import({"a.xml": export(*tracks, meta=f"<project><tasks>{tasks}</tasks></project>")})
    assert [row[:2] for row in rows.rows] == [("inside/hall", 7), ("uneven", 5), ("yard", 6)]


def test_boxes_drawn_on_a_larger_copy_are_scaled(run_import):
    task = "<size>50</size><original_size><width>128</width><height>96</height></original_size>"
    assert run_import({"a.xml": export(WAVE, task=task)}).rows[0][4:] == (0.5, 1, 15, 20)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('<!DOCTYPE a [<!ENTITY e "wave">]>' + export(track("&e;", box(0))), "DOCTYPE"),
        (export('<image id="0"/>'), "CVAT for images"),
        (export(WAVE)[:-20], "line 2"),
        (export(track("wave", box(0, x="nan"))), "not a usable number"),
        (export(track("wave", box(60))), "frame 60 is not one of its task's"),
        (export(track("a", box(0), box(10**8)), task="<size>999999999</size>"), "limit"),
        (export("<a>" * 100), "nested"),
        (export(track("person", box(0))), "no box or time has an action"),
    ],
)
def test_bad_exports_are_refused(run_import, text, message):
    with pytest.raises(InputError, match=message):
        run_import({"a.xml": text})


def test_a_zip_is_measured_before_it_is_inflated(run_import, monkeypatch):
    monkeypatch.setattr(cvat_xml, "MAX_XML_BYTES", 1000)
    with pytest.raises(InputError, match="limit is 1,000 bytes"):
        run_import({"a.zip": zipped(export(" " * 2000))})


def action_boxes(names, rows):
    """From rows of frame, track, action and the box's left side."""
    frame, tracks, action, left = np.array(rows, int).reshape(-1, 4).T
    xyxy = np.tile(np.float32(BOX), (len(rows), 1))
    xyxy[:, 0] = left / 4
    return ActionBoxes(
        ("yard",), tuple(names), frame * 0, frame, tracks, xyxy, action, frame * 0 + 1
    )


@given(
    names=st.lists(
        st.text('ab <&>"\n=坐', min_size=1).map(str.strip).filter(bool)
        | st.sampled_from(["action", "none", "person"]),
        min_size=3,
        max_size=3,
        unique_by=lambda name: "".join(name.split()),
    ),
    cells=st.sets(
        st.tuples(st.integers(0, 49), st.sampled_from([2, 7]), st.integers(0, 2)), min_size=1
    ),
)
def test_an_export_comes_back_as_the_same_tubes(run_import, tmp_path_factory, names, cells):
    path = tmp_path_factory.mktemp("export") / "a.xml"
    boxes = action_boxes(names, [(frame, n, action, frame + n) for frame, n, action in cells])
    write_cvat(path, boxes, source="yard.mp4", num_frames=50, size=(64, 48))
    rows = run_import({"a.xml": path.read_bytes()}).rows
    expected = [("yard", f, n, names[a], (f + n) / 4, *BOX[1:]) for f, n, a in cells]
    assert sorted(rows) == sorted(expected)


def test_an_export_follows_the_rules_of_cvats_importer(tmp_path):
    rows = [(0, 1, 0, 4), (0, 1, 1, 8), (2, 1, 0, 4), (1, NO_TRACK, -1, 4)]
    names = ["a\0b", "sit"]
    write_cvat(
        tmp_path / "a.xml", action_boxes(names, rows), source="y", num_frames=3, size=(64, 48)
    )
    tracks = ElementTree.parse(tmp_path / "a.xml").findall("track")
    assert [[b.get("frame") + "*" * int(b.get("outside")) for b in t] for t in tracks] == [
        ["0", "1*", "2"],
        ["0", "1*"],
        ["1", "2*"],
    ]
    assert all(b.get("keyframe") == "1" for t in tracks for b in t)
    (label,) = json.loads(cvat_label_spec(names))
    assert {t.get("label") for t in tracks} == {label["name"]}
    # What holds for a whole track is read from its last box.
    fixed = {item["name"] for item in label["attributes"] if not item["mutable"]}
    assert [{a.get("name") for a in t[-1]} & fixed for t in tracks] == [
        {"person_id", "a\ufffdb"},
        {"person_id", "sit"},
        {"person_id"},
    ]


def test_a_wrong_event_goes_with_one_edit(run_import, write_video, tmp_path):
    frames = np.arange(600)
    action = np.select([(frames >= 100) & (frames < 400), frames >= 500], [0, 1], -1)
    boxes = action_boxes(["fall", "sit"], [(f, 7, action[f], 0) for f in frames])
    tremble = np.random.default_rng(0).normal(0, 0.2, (600, 4))
    boxes.xyxy[:] = [12, 4, 32, 44] + 10 * np.sin(frames / 60)[:, None] * [1, 0, 1, 0] + tremble
    write_video(tmp_path / "yard.mp4", range(0, 24_000, 40))
    path = tmp_path / "a.xml"
    write_cvat(path, boxes, source="yard", num_frames=600, size=(64, 48), tolerance=0.05)
    root = ElementTree.parse(path).getroot()
    assert len(root.findall("track/box")) < 60
    (event,) = [t for t in root.iter("track") if t.find("box/attribute[@name='fall']") is not None]
    for checkbox in event.findall("box/attribute[@name='fall']"):
        checkbox.text = "false"

    rows = run_import({"a.xml": ElementTree.tostring(root)}, tmp_path).rows
    assert [row[1:4] for row in rows] == [(f, 7, "sit" if f >= 500 else None) for f in frames]
    sides = np.tile(boxes.xyxy[:, 2:] - boxes.xyxy[:, :2], 2)
    assert (abs([row[4:] for row in rows] - boxes.xyxy) <= 0.05 * sides + 0.01).all()


def test_a_checkbox_holds_until_it_is_set_again(run_import):
    person = track("person", box(0, sit="true"), box(2, talk="true"), box(3, sit="false"))
    rows = run_import({"a.xml": export(person)}).rows
    assert [(row[1], row[3]) for row in rows] == [
        *((0, "sit"), (1, "sit"), (2, "sit"), (2, "talk"), (3, "talk"))
    ]


def test_a_box_on_its_side_swaps_width_and_height(run_import):
    lying = box(0, x=20).replace("<box", '<box rotation="90"')  # 10 wide, 38 high, about (25, 21)
    (row,) = run_import({"a.xml": export(track("fall", lying))}).rows
    assert row[4:] == pytest.approx((6, 16, 44, 26))


def test_a_task_of_stills_needs_their_rate(run_import):
    files = {"a.xml": export(WAVE, task="<size>5</size><mode>annotation</mode>")}
    with pytest.raises(InputError, match="count stills"):
        run_import(files)
    result = run_import(files, labels_fps=1)
    assert ([row[1] for row in result.rows], result.covered) == (
        [30, 40],
        {"yard": [0, 10, 20, 30, 40]},
    )


def test_a_task_of_a_copy_at_another_rate(run_import):
    """yard lasts 5 s at 10 frames a second, so 150 frames are 30 a second, and 25 may be 5."""
    second = track("wave", box(30), box(60, x=4), box(61, outside=1))
    result = run_import({"a.xml": export(second, task="<size>150</size>")})
    assert [row[1:3] for row in result.rows] == [(frame, 0) for frame in range(10, 21)]
    np.testing.assert_allclose([row[4] for row in result.rows], np.linspace(1, 4, 11), 1e-6)
    for size, message in ((25, "at 5 frames a second"), (90, "another copy")):
        with pytest.raises(InputError, match=message):
            run_import({"a.xml": export(WAVE, task=f"<size>{size}</size>")})


def test_jobs_that_overlap_give_each_person_once(run_import):
    def job(start, x):
        meta = f"<job><size>25</size><start_frame>{start}</start_frame></job><source>yard</source>"
        return export(track("wave", box(start, x=x), box(start + 24, x=x)), meta=meta)

    rows = run_import({"a.xml": job(0, 1), "b.xml": job(20, 2)}).rows
    assert [row[1] for row in rows] == [*range(45)]


def test_a_real_export(shared):
    path = shared / "data/labels/cvat_video.xml"
    (video,) = read_cvat(path, ImportOptions()).videos
    drawn = {
        (
            t.get("id"),
            int(b.get("frame")),
            tuple(float(b.get(k)) for k in ("xtl", "ytl", "xbr", "ybr")),
        )
        for t in ElementTree.parse(path).iter("track")
        for b in t
        if b.get("outside") == "0"
    }
    assert drawn <= {(row.track, row.moment, row.xyxy) for row in video.rows}
    assert (video.frames, video.size) == (range(10575), (1920, 1080))
    assert video.names[0] == "F18006_2_202009140900.avi"
