import numpy as np
import pytest

from hit_mmaction.datasets.formats.events_file import VideoEvents
from hit_mmaction.datasets.formats.results_csv import write_results
from hit_mmaction.structures.actions import ActionBoxes, LabelledVideo, Labels
from hit_mmaction.structures.results import Event
from tools.label_reviewer import review


def boxes(frame, track):
    xyxy, zeros = 50 * track[:, None] + np.array([0.0, 0, 40, 90]), 0 * frame
    columns = zeros, frame, track, xyxy, zeros, zeros + 0.9, frame / 10
    return ActionBoxes(("v",), ("run", "wave"), *columns)


def test_it_judges_the_least_certain_by_the_labels(tmp_path):
    """Of three people, the first runs from second 1 to second 3."""
    labels = Labels(
        boxes(np.arange(10, 30), np.zeros(20, int)), {"v": LabelledVideo(40, (320, 240))}
    )
    write_results(tmp_path / "results.csv", boxes(*np.divmod(np.arange(120), 3)))
    said = [(0, "wave", 0.6), (0, "run", 0.99), (1, "run", 0.55), (2, "run", 0.7)]
    summary = VideoEvents(
        **dict(video="v", size=(320, 240), num_frames=40, dropped_frames=0, duration=4),
        **dict(incomplete=None, thresholds=dict(run=0.5, wave=0.5), min_duration=0),
        events=[Event(track, action, 0, 4, score, 0, 39) for track, action, score in said],
    )

    def after(count):
        (entry,) = review({"v": (tmp_path, summary)}, labels, count)
        return [(e.track, e.verdict, e.action, e.start, e.end) for e in entry.events]

    trimmed = (0, "confirmed", "run", 1, pytest.approx(3))
    assert after(2) == [(1, "rejected", "run", 0, 4), trimmed, (0, "unreviewed", "run", 0, 4)]
    assert after(3) == [(1, "rejected", "run", 0, 4), trimmed, trimmed]
