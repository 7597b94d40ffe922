import json
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from hit_mmaction.errors import InputError

HEADER = "video,frame,x1,y1,x2,y2,action\n"
MAP = 'item { name: "sit" id: 1 } item { name: "wave" id: 2 }'


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "yard,5,16,12,32,36,wave",
        "video,time,x,y,w,h,label\nyard.mp4,0.5,0.25,0.25,0.25,0.5,wave",
        "clip,timestamp,cx,cy,width,height,class\nC:\\films\\yard.avi,0:00.52,24,24,16,24,wave",
        "\ufeffMy labels\n\nVideo;Time;X min;Y min;X max;Y max;Action\r\n;;\r\n"
        "yard;0,5;16;12;32,0;36;wave",
    ],
)
def test_forms_of_a_plain_csv_agree(run_import, text):
    result = run_import({"a.csv": text})
    assert result.rows == [("yard", 5, -1, "wave", 16, 12, 32, 36)]
    assert result.covered == {"yard": [5]}


def test_times_find_the_nearest_frame_at_a_varying_rate(run_import):
    rows = "".join(f"uneven,{time},1,2,30,40,wave\n" for time in (0.04, 0.3, 0.93))
    assert run_import({"a.csv": HEADER.replace("frame", "time") + rows}).covered == {
        "uneven": [1, 3, 4]
    }


def test_which_frames_a_plain_csv_covers(run_import):
    dense = HEADER + "".join(f"yard,{n},1,2,30,40,wave\n" for n in range(10, 30))
    assert run_import({"a.csv": dense}).covered["yard"] == "all"
    assert run_import({"a.csv": dense}, labelled_frames="listed").covered["yard"] == [
        *range(10, 30)
    ]
    assert run_import({"a.csv": dense + "yard,30"}).covered["yard"] == [*range(10, 31)]


def test_several_actions_bystanders_and_named_tracks(run_import):
    text = f"track,{HEADER}b,yard,1,1,2,30,40,sit|wave\na,yard,1,5,2,30,40,\n"
    rows = run_import({"a.csv": text}, first_frame=1).rows
    assert [row[1:4] for row in rows] == [(0, 0, None), (0, 1, "sit"), (0, 1, "wave")]


def test_every_problem_is_listed_at_once(run_import):
    rows = [
        "roof,1,1,2,30,40,wave",
        "yard,912,1,2,30,40,wave",
        "yard,1,30,2,1,40,wave",
        "yard,2,100,2,130,40,wave",
        "hall,2,1,2,30,40,Wave",
        *(f"uneven,0,{n / 10},2,30,40,wave" for n in range(201)),
    ]
    with pytest.raises(InputError) as caught:
        run_import({"a.csv": HEADER + "\n".join(rows), "b.json": "{"})
    for expected in (
        "line 2: there is no video named 'roof'",
        "line 3: frame 912 is past the end of yard",
        "line 4: the box (30, 2, 1, 40) in frame 1 of yard is inside out",
        "line 5: the box (100, 2, 130, 40) in frame 2 of yard is mostly or wholly outside",
        "differ only in case",
        "more than 200 persons",
        "b.json is not whole JSON",
    ):
        assert expected in str(caught.value)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("yard,0.5,1,2,30,40,wave", 'line 2: .* name them "time"'),
        ("yard,1,1,2,30,40,wave\nyard,2,.1,.2,.3,.4,wave", "mixes"),
        ("yard,1,,,,,wave", "line 2: x1 is empty"),
        ("../yard/x,1,1,2,30,40,wave", "no video named"),
    ],
)
def test_doubtful_rows_are_refused(run_import, rows, message):
    with pytest.raises(InputError, match=message):
        run_import({"a.csv": HEADER + rows})


def test_repairs_are_reported(run_import):
    rows = "1,yard,1,1,2,70,40,wave\n" * 2 + "1,yard,1,5,2,30,40,wave\n"
    result = run_import({"a.csv": f"track,{HEADER}{rows}"})
    assert [(row[2], row[6]) for row in result.rows] == [(-1, 64), (-1, 30)]
    for expected in ("is cut there", "repeated", "one track has two boxes", "no test video shows"):
        assert expected in result.said


@pytest.mark.parametrize(("start", "options"), [(0, {}), (900, {}), (60, {"start_second": 60})])
def test_ava_from_any_second(run_import, start, options):
    text = f"yard,{start + 2},.25,.25,.5,.75,2,3\nyard,{start + 3}\nyard,{start + 4},0,0,1,1,9,4"
    result = run_import({"a.csv": text, "map.pbtxt": MAP}, **options)
    assert result.rows == [
        ("yard", 20, 3, "wave", 16, 12, 32, 36),
        ("yard", 40, 4, None, 0, 0, 64, 48),
    ]
    assert result.covered == {"yard": [20, 30, 40]}
    assert "label map lacks (9)" in result.said


def test_ava_asks_whether_a_long_video_was_cut(run_import, write_video, tmp_path):
    write_video(tmp_path / "film.mp4", range(0, 1_000_000, 2000))
    files = {"a.csv": "film,902,0,0,1,1,1,0", "map.pbtxt": MAP}
    with pytest.raises(InputError, match="--start-second 0"):
        run_import(files, tmp_path)
    assert run_import(files, tmp_path, start_second=0).covered == {"film": [451]}


def test_ava_needs_one_label_map(run_import):
    with pytest.raises(InputError, match="--label-map"):
        run_import({"a.csv": "yard,2,0,0,1,1,1,0", "a.pbtxt": MAP, "b.pbtxt": MAP})


def test_via_boxes_are_on_the_frame_that_the_player_showed(run_import):
    project = {
        "attribute": {"1": {"aname": "do", "type": 2, "options": {"0": "sit", "1": "wave"}}},
        "file": {"7": {"fname": "uneven.mp4"}},
        "view": {"1": {"fid_list": [7]}},
        "metadata": {
            "a": {"vid": 1, "z": [0.45], "xy": [2, 1, 2, 29, 38], "av": {"1": "0,1"}},
            "b": {"vid": "1", "z": [0.9], "xy": [2, 1, 2, 29, 38], "av": {}},
            "span": {"vid": "1", "z": [0, 1], "xy": [], "av": {}},
        },
    }
    result = run_import({"a.json": json.dumps(project)})
    assert result.rows == [
        ("uneven", frame, -1, action, 1, 2, 30, 40)
        for frame, action in ((2, "sit"), (2, "wave"), (4, None))
    ]
    assert result.covered == {"uneven": [2, 4]}
    assert "entry span: 1 entries are time spans" in result.said


def via(*entries):
    """A project from entries of a file's name, times, box and action."""
    project = {"attribute": {"1": {"aname": "action", "type": 1}}}
    project |= {"file": {}, "view": {}, "metadata": {}}
    for key, (name, times, box, action) in enumerate(entries):
        project["file"][key], project["view"][key] = {"fname": name}, {"fid_list": [key]}
        xy, av = [2, *box] if box else [], {"1": action} if action else {}
        project["metadata"][key] = {"vid": key, "z": times, "xy": xy, "av": av}
    return json.dumps(project)


def test_numeric_names_stay_names(run_import, write_video, tmp_path):
    for name in ("001", "002"):
        write_video(tmp_path / f"{name}.mp4", range(0, 500, 100))
    for second in ("002", "2"):  # A spreadsheet drops the zeros.
        rows = run_import(
            {"a.csv": f"{HEADER}001,0,1,2,30,40,01\n{second},0,1,2,30,40,1.10"}, tmp_path
        ).rows
        assert [(row[0], row[3]) for row in rows] == [("001", "01"), ("002", "1.10")]


def test_one_name_in_two_unicode_forms_is_one_class(run_import):
    text = f"{HEADER}yard,1,1,2,30,40,cafe\u0301\nhall,1,1,2,30,40,caf\u00e9"
    assert run_import({"a.csv": text}).stored.labels.boxes.action_names == ("caf\u00e9",)


@pytest.mark.parametrize("start", [0, 900])
@pytest.mark.parametrize(
    "header", ["", "video_id,frame_timestamp,x1,y1,x2,y2,action_id,person_id\n"]
)
def test_ava_with_a_header_and_mmaction2s_label_map(run_import, header, start):
    text = f"{header}yard,{start + 1},0,0,1,1,1,0\nyard,{start + 2},0,0,1,1,2,0"
    rows = run_import({"a.csv": text, "label_map.txt": "1: walk\r\n2: wave: high\r\n"}).rows
    assert [row[1:4] for row in rows] == [(10, 0, "walk"), (20, 0, "wave: high")]


@pytest.mark.parametrize(
    ("column", "cells", "options"),
    [("fps", (30, 30), {}), ("time", (1, 3), {}), ("note", "ab", {"labels_fps": 30})],
)
def test_frames_of_a_copy_at_another_rate(run_import, column, cells, options):
    text = f"{column},{HEADER}{cells[0]},yard,30,1,2,30,40,wave\n{cells[1]},yard,90,1,2,30,40,wave"
    assert run_import({"a.csv": text}, **options).covered == {"yard": [10, 30]}


def test_frames_between_those_of_a_slower_copy_are_not_labelled(run_import):
    text = HEADER + "".join(f"yard,{n},1,2,30,40,wave\n" for n in range(12))
    covered = run_import({"a.csv": text}, labels_fps=5).covered["yard"]
    assert covered[:25] == [*range(0, 50, 2)]


def test_stills_need_their_rate_unless_their_numbers_tell_it(run_import):
    def stills(*numbers):
        return {"a.json": via(*((f"yard_{n:06}.jpg", [], (1, 2, 9, 9), "wave") for n in numbers))}

    assert run_import(stills(10, 30)).covered == {"yard": [10, 30]}
    for numbers in ((61, 91), (1, 2, 3)):
        with pytest.raises(InputError, match="--labels-fps"):
            run_import(stills(*numbers))
    assert run_import(stills(61, 91), labels_fps=30).covered == {"yard": [20, 30]}
    assert run_import(stills(3, 17), labels_fps="video").covered == {"yard": [3, 17]}


def test_a_frame_folder_has_no_rate_until_it_is_given(run_import, tmp_path):
    (tmp_path / "yard").mkdir()
    for number in range(1, 31):
        Image.new("RGB", (64, 48)).save(tmp_path / f"yard/img_{number:05}.png")
    timed = {"a.csv": HEADER.replace("frame", "time") + "yard,0.5,1,2,30,40,wave"}
    with pytest.raises(InputError, match="--fps"):
        run_import(timed, tmp_path)
    result = run_import(timed, tmp_path, fps=10)
    assert (result.covered, result.stored.labels.videos["yard"].times[10]) == ({"yard": [5]}, 1)
    result = run_import({"a.json": via(("yard/img_00007.png", [], (1, 2, 9, 9), "wave"))}, tmp_path)
    assert result.covered == {"yard": [6]}
    assert "is taken to have 30 frames a second" in result.said


@pytest.mark.parametrize(
    ("aspect", "box"), [(Fraction(2), (10, 10, 30, 40)), (Fraction(1, 2), (20, 5, 60, 20))]
)
def test_via_boxes_are_drawn_on_square_pixels(run_import, tmp_path, aspect, box):
    with av.open(tmp_path / "yard.mp4", "w") as container:
        stream = container.add_stream("libx264", 10, width=64, height=48)
        stream.codec_context.sample_aspect_ratio = aspect
        container.mux(stream.encode(av.VideoFrame.from_ndarray(np.zeros((48, 64, 3), np.uint8))))
        container.mux(stream.encode())
    files = {"a.json": via(("yard.mp4", [0], (20, 10, 40, 30), "wave"))}
    assert run_import(files, tmp_path).rows[0][4:] == box


def test_a_box_in_a_via_time_segment_gets_its_action(run_import):
    project = via(("yard.mp4", [0, 2], None, "wave"), ("yard.mp4", [1], (1, 2, 9, 9), None))
    result = run_import({"a.json": project})
    assert result.rows == [("yard", 10, -1, "wave", 1, 2, 10, 11)]
    assert (result.stored.labels.timed.rows(), result.covered) == ([[0, 0, 0, 20]], {"yard": "all"})


@pytest.mark.parametrize("correction", ["yard,1,2,2,30,40,sit", "yard,1,1,2,30,40,wave"])
def test_two_versions_of_the_same_labels_are_refused(run_import, correction):
    files = {"draft.csv": HEADER + "yard,1,1,2,30,40,sit", "new.csv": HEADER + correction}
    with pytest.raises(InputError, match=r"draft\.csv: it and \S+new\.csv label the same frames"):
        run_import(files)
    assert len(run_import(files, merge=True).rows) == 2


def test_a_warning_of_many_videos_is_given_once(run_import, write_video, tmp_path):
    for number in range(12):
        write_video(tmp_path / f"v{number}.mp4", [0, 100])
    rows = "".join(
        f"v{n},{frame},1,2,{70 + n},40,wave\n" for n in range(12) for frame in {0, n % 2}
    )
    (line,) = [
        x for x in run_import({"a.csv": HEADER + rows}, tmp_path).said.splitlines() if "edge" in x
    ]
    assert "11 more like this" in line


def test_a_real_via_project(run_import, write_video, shared, tmp_path):
    write_video(tmp_path / "1j20qq1JyX4.mp4", range(0, 5000, 33), (600, 480))
    result = run_import({"a.json": (shared / "data/labels/via3.json").read_bytes()}, tmp_path)
    assert result.covered == {"1j20qq1JyX4": [60, 90, 120, 150]}
    assert len(result.rows) == 11
    assert {row[3] for row in result.rows if row[1] == 90} == {"playPhone", "stand"}


def test_a_real_ava_set(run_import, write_video, shared, tmp_path):
    files = {path.name: path.read_bytes() for path in (shared / "data/labels/ava_custom").iterdir()}
    lines = [
        line.split(",") for line in (files["train.csv"] + files["val.csv"]).decode().splitlines()
    ]
    for name in {line[0] for line in lines}:
        write_video(tmp_path / f"{name}.mp4", range(0, 60_000, 500))
    rows = run_import(files, tmp_path).rows
    assert sorted(row[:2] for row in rows) == sorted((line[0], 2 * int(line[1])) for line in lines)
