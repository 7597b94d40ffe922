import json

from hit_mmaction.cli.main import main
from hit_mmaction.video.random_access import probe


def test_the_demo_reaches_90_and_annotates_unseen_videos(tmp_path, capsys):
    assert main(["demo", "--out", str(tmp_path)]) == 0
    (line,) = [line for line in capsys.readouterr().out.splitlines() if "frame mAP" in line]
    assert float(line.split()[0]) >= 90
    assert len(probe(tmp_path / "annotated/object/annotated.mp4").times) == 32
    events = json.loads((tmp_path / "annotated/object/events.json").read_text())["events"]
    assert [event["action"] for event in events] == ["flies a red balloon"]


def test_the_demo_leaves_other_folders_alone(tmp_path, capsys):
    (tmp_path / "notes.txt").write_text("mine")
    assert main(["demo", "--out", str(tmp_path)]) == 1
    assert "not the demo's" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
