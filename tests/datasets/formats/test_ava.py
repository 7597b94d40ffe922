import pytest

from hit_mmaction.datasets.formats import ava
from hit_mmaction.errors import InputError


@pytest.mark.parametrize(
    ("name", "count", "first"),
    [
        ("ava_official/ava_action_list_v2.2.pbtxt", 80, "bend/bow (at the waist)"),
        (
            "ava_official/ava_action_list_v2.2_for_activitynet_2019.pbtxt",
            60,
            "bend/bow (at the waist)",
        ),
        ("ava_custom/action_list.pbtxt", 7, "指指点点"),
    ],
)
def test_real_label_maps(shared, name, count, first):
    names = ava.read_label_map(shared / "data/labels" / name)
    assert (len(names), names[1]) == (count, first)


@pytest.mark.parametrize(
    "text", ["", 'item { name: "a" }', 'item { name: "a" id: 1', 'item { name: "a" id: 1 }' * 2]
)
def test_bad_label_maps(tmp_path, text):
    (tmp_path / "map").write_text(text)
    with pytest.raises(InputError, match="block"):
        ava.read_label_map(tmp_path / "map")


def test_empty_and_excluded_keyframes(tmp_path):
    (tmp_path / "a.csv").write_text(
        "-a,0904\n-a,0902,0,0,.5,.5,3,7\n-a,902.0,0,0,.5,.5,1,7\n-a,903,0,0,1,1,1,0\nb,5\n"
    )
    (tmp_path / "out.csv").write_text("-a,0903\n")
    labels = ava.read_ava_labels(tmp_path / "a.csv", {1: "sit"}, tmp_path / "out.csv")
    assert labels.videos["-a"].labelled_frames.tolist() == [902, 904]
    assert labels.boxes.video_names == tuple(labels.videos) == ("-a", "b")
    assert labels.boxes.action_names == ("sit", "", "")
    assert (labels.boxes.action.tolist(), labels.boxes.track.tolist()) == ([2, 0], [7, 7])


@pytest.mark.parametrize("text", ["", "-a,0902,0.1,0.2,0.5,0.75,12,0.25\n"])
def test_a_submission_is_written_as_it_was_read(tmp_path, text):
    (tmp_path / "a.csv").write_text(text)
    ava.write_ava_detections(tmp_path / "b.csv", ava.read_ava_detections(tmp_path / "a.csv"))
    assert (tmp_path / "b.csv").read_text() == text


@pytest.mark.parametrize(
    ("row", "message"),
    [("a,1,5,5,90,90,1,0", "from 0 to 1"), ("a,1,0,0,1,1,0,0", "from 1"), ("a,1,0,0", "x2 is")],
)
def test_bad_rows(tmp_path, row, message):
    (tmp_path / "a.csv").write_text(f"a,1\n{row}\n")
    with pytest.raises(InputError, match=f"line 2: .*{message}"):
        ava.read_ava_labels(tmp_path / "a.csv")
