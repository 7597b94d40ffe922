"""Labels without boxes. yard and hall have 10 frames a second, so a time is a tenth of a frame."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hit_mmaction.datasets.splitting import split_videos
from hit_mmaction.errors import InputError
from hit_mmaction.labels.config_text import config_text
from hit_mmaction.structures.actions import NO_ACTION

HEADER = "video,start,end,action\n"
WAVE = [("yard", "wave", 12, 25)]


def spans(result):
    labels = result.stored.labels
    names, actions = labels.boxes.video_names, labels.boxes.action_names
    return sorted((names[v], actions[a], *frames) for v, a, *frames in labels.timed.rows())


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "yard.mp4,1.2,2.5,wave",
        "\ufeffMy labels\n\nFile;Start time (s);End time (s);Label\r\nyard;1,2;2,5;wave\r\n;;;",
        "clip\tonset\toffset\tbehaviour\nC:\\films\\yard.avi\t0:01.2\t00:00:02.500\twave",
        "video,begin,duration,event\nyard,1.2 s,0m 1.3s,wave",
        "video,start_ms,end_ms,action\nyard,1200,2500,wave",
        "video,start_frame,end_frame,action,track\nyard,12,24,wave,1",
        "video,first frame,duration (frames),action\nyard,12,13,wave",
        "video,frame_start,frame_end,fps,action\nyard,24,49,20,wave",
        "video,start,end,duration,start_frame,end_frame,action,label\nyard,1.2,2.5,9,1,2,wave,7",
        "from,to,activity\n1.2,2.5,wave",
    ],
)
def test_tables_as_people_save_them(run_import, text):
    result = run_import({"yard.csv": text})
    assert (spans(result), result.rows, result.covered) == (WAVE, [], {"yard": "all"})
    assert "time outside the labelled spans counts as showing none" in result.said


@given(
    st.lists(
        st.tuples(st.integers(0, 48), st.integers(1, 30), st.sampled_from("ab")),
        min_size=1,
        max_size=5,
    )
)
def test_each_frame_has_the_actions_whose_times_hold_it(run_import, drawn):
    wanted = {("yard", action, first, min(first + count, 50)) for first, count, action in drawn}
    text = "".join(f"yard,{first / 10},{stop / 10},{action}\n" for _, action, first, stop in wanted)
    result = run_import({"a.csv": HEADER + text}, labelled_frames="listed")
    assert spans(result) == sorted(wanted)
    frames = sorted({frame for *_, first, stop in wanted for frame in range(first, stop)})
    assert result.covered["yard"] == ("all" if len(frames) == 50 else frames)
    at_once = any(a[1] != b[1] and a[2] <= b[2] < a[3] for a in wanted for b in wanted)
    assert ("softmax_classes=0" in config_text(result.stored.labels, "quick")) == at_once


def test_instants_several_actions_and_videos_in_which_nothing_happens(run_import):
    result = run_import({"a.csv": HEADER + "yard,2,2,clap\nyard,4,5.5,sit|read\nhall,,,\n"})
    assert spans(result) == [
        ("yard", "clap", 15, 25),
        ("yard", "read", 40, 50),
        ("yard", "sit", 40, 50),
    ]
    assert result.covered == {"inside/hall": "all", "yard": "all"}


def test_the_rest_of_a_last_whole_second_is_open(run_import, write_video, tmp_path):
    write_video(tmp_path / "a.mp4", range(0, 2700, 100))
    files = {"a.csv": HEADER + "a,1,2,fall"}
    assert run_import(files, tmp_path).covered == {"a": [*range(20)]}
    assert run_import(files, tmp_path, labelled_frames="all").covered == {"a": "all"}


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("yard,3,2,wave", "ends before it starts"),
        ("yard,12,25,wave", "past the end of yard .* start_frame"),
        ("yard,-1,2,wave", "before the start"),
        ("yard,1,,wave", "end is empty"),
        ("yard,,,wave", "start is empty"),
        ("yard,00:00:01:12,2,wave", "timecode"),
        ("yard,soon,2,wave", '"soon"'),
        ("yard,1,2,Sit", "differ only in case"),
        ("roof,1,2,wave", "no video named"),
    ],
)
def test_bad_rows_are_named(run_import, row, message):
    with pytest.raises(InputError, match=f"line [23]: .*{message}"):
        run_import({"a.csv": f"{HEADER}yard,0,1,sit\n{row}"})


def test_two_versions_of_the_same_times_are_refused(run_import):
    files = {"draft.csv": HEADER + "yard,1,2,wave", "new.csv": HEADER + "yard,1.2,2.5,wave"}
    with pytest.raises(InputError, match=r"draft\.csv, line 2: it and \S+new\.csv, line 2"):
        run_import(files)
    assert len(spans(run_import(files, merge=True))) == 2
    assert spans(run_import(files | {"draft.csv": files["new.csv"]})) == WAVE


def test_negatives_are_trained_on_and_tested_on(run_import, write_video, videos, tmp_path):
    for name in ("quiet/a.mp4", "quiet/yard.mp4", "b.mp4"):
        write_video(tmp_path / name, range(0, 300 + 100 * len(name), 100))
    files = {"a.csv": HEADER + "yard,1.2,2.5,wave\nhall,1,2,wave"}
    alone = run_import(files, negatives=[tmp_path / "b.mp4"], labelled_frames="listed")
    assert "b" in alone.stored.labels.subsets["train"] and alone.covered["b"] == "all"
    result = run_import(files, negatives=[tmp_path / "quiet", videos / "uneven.mp4"])
    negatives, subsets = {"quiet/a", "quiet/yard", "uneven"}, result.stored.labels.subsets
    assert set(result.covered) == negatives | {"yard", "inside/hall"}
    assert negatives & {*subsets["train"]} and negatives & {*subsets["test"]}
    assert result.stored.video_paths["quiet/yard"] == tmp_path / "quiet/yard.mp4"
    for path, message in ((videos / "yard.mp4", "has actions"), (tmp_path / "no", "neither")):
        with pytest.raises(InputError, match=message):
            run_import(files, negatives=[path])


# One observation of yard and then hall, with a time offset of 100 s.
EVENTS = [("A", "wave", 101.2, 102.5), ("B", "wave", 101.2, 102.5), ("A", "sit", 104, 106)]
SOURCE = "player #1:/v/yard.mp4;/inside/hall.mp4|player #2:/v/other.mp4"
PAIRS = sorted(
    (time, subject, action, status)
    for subject, action, *times in EVENTS
    for time, status in zip(times, ("START", "STOP"), strict=True)
)
BORIS = {
    "tabular 7": "Observation id,1\n\nMedia file(s)\n\nPlayer #1,/v/yard.mp4\n"
    "Player #1,hall.mp4\n\nTime offset (s),100\n\n"
    "Time,Media file path,Total length,Subject,Behavior,Status\n"
    + "".join("{},/v/yard.mp4,10,{},{},{}\n".format(*row) for row in PAIRS),
    "tabular 8": "Observation id,Source,Time offset (s),Time,Subject,Behavior,Behavior type\n"
    + "".join("1,{},100,{},{},{},{}\n".format(SOURCE, *row) for row in PAIRS),
    "aggregated 8": "Observation id\tSource\tTime offset (s)\tSubject\tBehavior\tStart (s)\t"
    "Stop (s)\tDuration (s)\tBehavior type\n"
    + "".join("1\t{}\t100\t{}\t{}\t{}\t{}\tNA\tSTATE\n".format(SOURCE, *row) for row in EVENTS),
}


@pytest.mark.parametrize("layout", BORIS)
def test_boris_counts_time_through_its_playlist(run_import, layout):
    assert spans(run_import({"a.csv": BORIS[layout]})) == [
        ("inside/hall", "sit", 0, 10),
        ("yard", "sit", 40, 50),
        *WAVE * 2,
    ]


def test_boris_7_aggregated_must_name_all_its_videos(run_import):
    def text(total):
        return (
            "Observation id,Media file,Total length,Behavior,Behavior type,Start (s),Stop (s)\n"
            f"1,hall.mp4,{total},clap,POINT,7,7\n1,yard.mp4,{total},wave,STATE,1.2,2.5"
        )

    assert spans(run_import({"a.csv": text(10)})) == [("inside/hall", "clap", 15, 25), *WAVE]
    with pytest.raises(InputError, match="lasts 30 s, and the videos that it names 10"):
        run_import({"a.csv": text(30)})


def test_an_unpaired_boris_event_is_named(run_import):
    with pytest.raises(InputError, match="line 6: 'sit' never stops"):
        run_import({"a.csv": BORIS["tabular 8"].rstrip().rpartition("\n")[0]})


def test_real_exports_of_times(run_import, write_video, shared, tmp_path):
    folder = shared / "data/labels"
    write_video(tmp_path / "e3v813a-20210610T122758-123309_reencode.mp4", range(0, 311_000, 500))
    write_video(tmp_path / "opossum_snow_short.mp4", range(0, 1000, 20))
    found = spans(run_import({"a.csv": (folder / "boris_events.csv").read_bytes()}, tmp_path))
    assert (len(found), found[0][1:]) == (8, ("interact", 5, 11))
    timeline = (folder / "label_studio_timeline.json").read_bytes()  # at half the video's rate
    found = spans(run_import({"a.json": timeline}, tmp_path))
    assert [span[1:] for span in found] == [("Car", 0, 20), ("croquet_ball", 8, 30)]


def test_vias_csv_of_segments(run_import):
    text = (
        "# Exported using VGG Image Annotator (http://www.robots.ox.ac.uk/~vgg/software/via)\n"
        "# CSV_HEADER = metadata_id,file_list,temporal_segment_start,temporal_segment_end,"
        "metadata\n"
        '"1_a","[""yard.mp4""]",1.2,2.5,"{""TEMPORAL-SEGMENTS"":""wave""}"\n'
        '"1_b","[""yard.mp4""]",2,undefined,"{}"'
    )
    assert spans(run_import({"a.csv": text})) == WAVE


TIMELINE = {"ranges": [{"start": 13, "end": 25}], "timelinelabels": ["wave"]}
UPLOAD = "/data/upload/3/0a1b2c3d-yard.mp4"


def task(*values, video=UPLOAD, **data):
    result = [{"id": str(number), "value": value} for number, value in enumerate(values)]
    return {"id": 7, "data": {"video": video, **data}, "annotations": [{"result": result}]}


def key(frame, x, enabled=True, **more):
    return dict(frame=frame, x=x, y=25, width=25, height=50, enabled=enabled, **more)


@pytest.mark.parametrize(
    "content",
    [
        [task(TIMELINE), task(video="hall.mp4") | {"annotations": []}],
        [task(TIMELINE, video="/data/local-files/?d=films/yard.mp4")],
        [
            task(
                TIMELINE | {"ranges": [{"start": 25, "end": 50}]},
                video="s3://a/yard.mp4?k=1",
                fps=20,
            )
        ],
        [task({"start": 1.2, "end": 2.5, "labels": ["wave"]})],
        [{"video": UPLOAD, "id": 7, "videoLabels": [TIMELINE], "annotation_id": 1}],
        {"result": [{"value": TIMELINE}], "task": {"data": {"url": UPLOAD}}},
    ],
)
def test_label_studios_timelines(run_import, content):
    result = run_import({"a.json": json.dumps(content)})
    assert (spans(result), result.covered) == (WAVE, {"yard": "all"})


def test_label_studio_counts_by_time_where_frames_come_unevenly(run_import):
    content = [task(TIMELINE | {"ranges": [{"start": 4, "end": 5}]}, video="uneven.mp4", fps=5)]
    assert spans(run_import({"a.json": json.dumps(content)})) == [("uneven", "wave", 3, 5)]


def test_negatives_do_not_pass_for_videos_to_validate_on():
    shown = {f"quiet{n}": {NO_ACTION} for n in range(30)} | {f"fall{n}": {0} for n in range(5)}
    assert "val" not in split_videos(shown, 0.2)


def test_label_studios_unknown_rate_is_said(run_import):
    files = {"a.json": json.dumps([task(TIMELINE)])}
    assert "the default 24" in run_import(files).said
    assert spans(run_import(files, labels_fps=24)) == [("yard", "wave", 5, 10)]


def test_label_studios_tracks_move_pause_and_last(run_import):
    sequence = [key(1, 0), key(3, 50, False), key(49, 25, time=4.9)]
    track = {"sequence": sequence, "framesCount": 52, "labels": ["wave"]}  # The sound is longer.
    result = run_import({"a.json": json.dumps([task(track)])})
    places = ((0, 0), (1, 16), (2, 32), (48, 16), (49, 16))
    assert result.rows == [("yard", frame, 0, "wave", x, 12, x + 16, 36) for frame, x in places]
    assert (spans(result), result.covered) == ([], {"yard": "all"})

    turned = {"sequence": [key(1, 50, False, rotation=90)], "labels": ["wave"]}
    (row,) = run_import({"a.json": json.dumps([task(turned)])}).rows
    np.testing.assert_allclose(row[4:], (32 - 24, 12, 32, 12 + 16))


def test_a_track_under_a_timeline_gets_its_action(run_import):
    person = {"sequence": [key(1, 0, time=0.1)], "framesCount": 50, "labels": ["Person"]}
    result = run_import({"a.json": json.dumps([task(person, TIMELINE)])})
    assert [row[3] for row in result.rows] == [None] * 12 + ["wave"] * 13 + [None] * 25
    assert not spans(result)
