"""In a corrected video, only the persons who were judged are trained on and scored."""

from dataclasses import replace

import numpy as np
import pytest

from hit_mmaction.cli.main import main
from hit_mmaction.datasets.formats.corrections_file import (
    Correction,
    VideoCorrections,
    write_corrections,
)
from hit_mmaction.datasets.frame_datasets import ImportedDataset
from hit_mmaction.evaluation.event_spans import event_figures, spans_of
from hit_mmaction.perception.preparation import write_entities
from hit_mmaction.structures.actions import ActionBoxes
from hit_mmaction.structures.entities import FrameEntities
from hit_mmaction.video.writer import VideoWriter

SIZE, FPS, LENGTH = (96, 48), 10, 40
XYXY = np.array([[0, 0, 20, 40], [30, 0, 50, 40], [60, 0, 80, 40]], np.float32)


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    """Track 0 is confirmed in the first second, and track 1 rejected in the third."""
    folder = tmp_path_factory.mktemp("corrected")
    with VideoWriter(folder / "videos/yard.mp4", SIZE, FPS) as writer:
        for _ in range(LENGTH):
            writer.write(np.zeros((*SIZE[::-1], 3), np.uint8))
    events = [
        Correction("run", 0, 1, id="a", verdict="confirmed", track=0),
        Correction("run", 2, 3, id="b", verdict="rejected", track=1),
    ]
    tracks = {n: [(time, *box) for time in (0, 4)] for n, box in enumerate(XYXY.tolist())}
    video = dict(video="yard", results="a", size=SIZE, fps=FPS, actions=["run"], tracks=tracks)
    write_corrections(file := folder / "a.json", [VideoCorrections(**video, events=events)])
    assert main(["import", str(file), f"--videos={folder / 'videos'}", f"--out={folder}"]) == 0
    everyone = FrameEntities(np.column_stack([XYXY, np.ones(3, np.float32)]), tracks=np.arange(3))
    write_entities(folder, {"yard": [everyone] * LENGTH}, SIZE)
    sampling = dict(fps=FPS, clip_len=2, stretch=10, short_side=48)
    return ImportedDataset(data_root=str(folder), pipeline=[], sampling=sampling)


def test_a_rejected_person_is_a_negative_and_the_unreviewed_are_not(dataset):
    taught = set()
    for index in range(len(dataset)):
        (scene,) = dataset.get_data_info(index)["scenes"].values()
        persons = scene.persons.take(scene.persons.trained)
        assert len(scene.persons) == 3 * len(scene.frames)
        taught |= {
            *zip(scene.frames[persons.keyframe], persons.track, *persons.targets.T, strict=True)
        }
    assert taught == {(n, 0, True) for n in range(10)} | {(n, 1, False) for n in range(20, 30)}


@pytest.mark.parametrize(("track", "found", "false"), [(0, 1, 0), (1, 0, 1), (2, 0, 0)])
def test_only_an_event_on_a_reviewed_person_counts(dataset, track, found, false):
    frame, zeros = np.arange(LENGTH), np.zeros(LENGTH, int)
    columns = zeros, frame, zeros + track, XYXY[zeros + track], zeros, zeros + 0.9
    results = replace(ActionBoxes(("yard",), ("run",), *columns), time=frame / FPS)
    figures = event_figures(spans_of(dataset.labels, results, ["yard"]), {"run": 0.5})
    count = figures.actions["run"].count
    assert (count.found, count.false) == (found, false)
