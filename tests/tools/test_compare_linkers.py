import numpy as np

from hit_mmaction.structures.actions import ActionBoxes, LabelledVideo, Labels
from tools.compare_linkers import compare


def test_only_our_linker_survives_missed_frames():
    frame, zeros = np.arange(60), np.zeros(60, int)
    xyxy = frame[:, None] + np.array([0.0, 0, 40, 90])
    truth = ActionBoxes(("v",), ("run",), zeros, frame, zeros, xyxy, zeros, zeros + 1.0)
    labels = Labels(truth, {"v": LabelledVideo(60, (320, 240))}, {"test": ("v",)})
    whole = compare(labels, truth, "act", [0.5])["video_map@0.5:0.95"]
    assert whole["ours"] == whole["MMAction2, defaults"] == 100
    broken = compare(labels, truth.take(frame % 21 != 20), "act", [0.5])["video_map@0.5"]
    assert (broken["ours"], broken["MMAction2, best"]) == (100, 0)
