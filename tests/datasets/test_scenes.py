import numpy as np
import pytest

from hit_mmaction.datasets.scenes import EntityRules, FrameTruth
from hit_mmaction.structures.entities import FrameEntities

# Against a label at 0 to 100: IoU 0.9, 0.4 and 0.2, and a box that is too unsure.
PERSONS = np.float32([[0, 0, x, 100, s] for x, s in ((90, 0.9), (40, 0.8), (20, 0.7), (99, 0.1))])
TRUTH = FrameTruth.from_rows(np.float32([[0, 0, 100, 100]] * 2), np.array([0, 2]), 3)


def scene(truth, source, objects=(), **rules):
    found = FrameEntities(PERSONS, np.float32(objects).reshape(-1, 5))
    where = dict(size=(300, 100), frames=np.zeros(1), steps=np.zeros(1), windows=np.zeros((1, 2)))
    return EntityRules(**rules).scene(
        "video", **where, entities=[found], num_classes=3, truths=[truth], source=source
    )


def test_detections_are_actors_ignored_or_bystanders_by_their_overlap():
    persons = scene(TRUTH, "detected").persons
    assert persons.targets.tolist() == [[True, False, True], [False] * 3, [False] * 3]
    assert persons.trained.tolist() == [True, False, True]
    assert persons.reported.all()


@pytest.mark.parametrize(("bystanders", "right_edges"), [(True, [100, 20]), (False, [100])])
def test_labelled_boxes_have_bystanders_only_as_context(bystanders, right_edges):
    persons = scene(TRUTH, "labelled", bystanders=bystanders).persons
    assert persons.xyxy[:, 2].tolist() == right_edges
    assert persons.xyxy[persons.reported, 2].tolist() == [100]


@pytest.mark.parametrize("source", ["labelled", "detected"])
def test_an_empty_frame_gives_negatives_and_an_unlabelled_one_does_not(source):
    empty = FrameTruth.from_rows(np.zeros((0, 4)), np.zeros(0, int), 3)
    assert scene(empty, source).persons.trained.tolist() == [True] * 3
    assert scene(None, source).persons.trained.tolist() == [False] * 3


def test_objects_need_both_score_and_overlap_and_the_best_five_stay():
    near = [[x, 0, x + 5, 5, 0.3 + x / 100] for x in range(7)]
    objects = scene(TRUTH, "detected", [*near, [9, 9, 20, 20, 0.2], [200, 0, 210, 9, 0.99]]).objects
    assert objects[:, 0].tolist() == [6, 5, 4, 3, 2]


def test_of_two_boxes_on_one_person_the_surer_counts():
    # The second box has an IoU of 0.44 with the first, and the third 0.22.
    assert scene(None, "detected", max_person_iou=0.4).persons.index.tolist() == [0, 2]
