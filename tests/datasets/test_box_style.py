from dataclasses import replace

import numpy as np
import pytest

from hit_mmaction.datasets.box_style import fit_boxes, fitted
from hit_mmaction.datasets.formats.dataset_file import read_dataset
from hit_mmaction.datasets.formats.tube_pickle import read_tube_pickle
from hit_mmaction.perception.entity_files import EntityFiles
from hit_mmaction.structures.boxes import grow_boxes, pairwise_iou


@pytest.mark.parametrize("margins", [(0, 0, 0, 0), (0.3, 0.1, 0.1, 0)])
def test_it_learns_a_style_from_the_training_videos_alone(demo_data, margins):
    labels, files = read_dataset(demo_data)[0], EntityFiles(demo_data / "detections.json.gz")
    exact = labels.boxes.xyxy
    training = np.isin(
        np.array(labels.boxes.video_names)[labels.boxes.video], labels.subsets["train"]
    )
    drawn = np.where(training[:, None], grow_boxes(exact, margins), exact + 9)
    labels = replace(labels, boxes=replace(labels.boxes, xyxy=drawn))
    fit = fit_boxes(labels, labels.subsets["train"], files, 0.5)
    expected = grow_boxes(exact[~training], margins).clip(0, (288, 160) * 2)
    np.testing.assert_allclose(fitted(exact[~training], fit, (288, 160)), expected, atol=0.6)


def test_with_no_examples_boxes_stay(demo_data):
    fit = fit_boxes(
        read_dataset(demo_data)[0], [], EntityFiles(demo_data / "detections.json.gz"), 0.5
    )
    boxes = np.float32([[3, 4, 50, 90]])
    np.testing.assert_allclose(fitted(boxes, fit, (288, 160)), boxes)


def test_it_raises_recall_on_other_real_videos(shared):
    labels = read_tube_pickle(shared / "data/ucf/UCF101v2-GT.pkl")
    files, videos = EntityFiles(shared / "data/ucf/detections.json.gz"), labels.subsets["train"]
    fit, boxes, hits = fit_boxes(labels, videos[::2], files, 0.5), labels.boxes, []
    for row in range(0, len(boxes), 9):
        if (video := boxes.video_names[boxes.video[row]]) in videos[1::2]:
            found = files.frame(video, boxes.frame[row]).persons[:, :4]
            both = (found, fitted(found, fit, files.size(video)))
            hits.append([(pairwise_iou(boxes.xyxy[[row]], part) >= 0.5).any() for part in both])
    before, after = np.mean(hits, 0)
    assert after > before + 0.15
