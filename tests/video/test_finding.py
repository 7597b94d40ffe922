import pytest

from hit_mmaction.video.finding import find_video, list_videos, name_inside


def test_finding_and_listing(tmp_path):
    videos = ["a.b.MoV", "run/v[1].2.avi", "run/v[1].mp4"]
    for name in [*videos, "run/v[1].jpg", "run/._v.mp4", ".git/x.mp4", "walk/x/1.png", "n.txt"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "run/loop").symlink_to(tmp_path)
    expected = [tmp_path / name for name in [*videos, "walk/x"]]
    names = ["a.b", "run/v[1].2", "run/v[1].mp4", "walk/x"]
    assert [find_video(tmp_path, name) for name in names] == expected
    assert [name_inside(tmp_path, path) for path in expected[::3]] == ["a.b", "walk/x"]
    assert {find_video(tmp_path, name) for name in ("a", "n", "run/v", "no/where")} == {None}
    others = ["rtsp://camera.invalid/1", tmp_path / "missing.mp4"]
    assert list_videos([tmp_path, expected[0], *others]) == expected + others


def test_recorders_files_and_links_are_found_and_others_are_named(tmp_path):
    (tmp_path / "day").mkdir()
    videos = ["a.264", "b.DAV", "c.gif", "d.mjpeg", "day/e.mp4"]
    for name in [*videos, "labels.csv", "x.rec", "day/y"]:
        (tmp_path / name).touch()
    (tmp_path / "link.mp4").symlink_to("day/e.mp4")
    (tmp_path / "today").symlink_to("day")
    with pytest.warns(UserWarning, match=r"passed over day/y, today/y, x\.rec, as") as told:
        found = list_videos([tmp_path])
    assert {*found} == {tmp_path / name for name in [*videos, "link.mp4", "today/e.mp4"]}
    assert len(told) == 1
