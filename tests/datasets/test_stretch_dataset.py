"""Samples against their own pixels: the demo's balloon and hands are drawn in known colours."""

import pickle
import re

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hit_mmaction.plugin  # noqa: F401
from hit_mmaction.datasets.frame_datasets import ImportedDataset, TubeDataset
from hit_mmaction.datasets.stock_pipeline import WithEntities
from hit_mmaction.structures.keypoints import WRISTS
from hit_mmaction.video.random_access import read_frames

BALLOON, BALL = "train_000", "train_002"  # red, and yellow


def centre_of(colour, image):
    return np.argwhere(np.abs(image.astype(int) - colour).max(-1) < 60).mean(0)[::-1] + 0.5


def check_alignment(video, image, scene):
    actor = scene.persons.keypoints[0]
    if video == BALL:
        assert np.abs(centre_of((255, 255, 0), image) - actor[WRISTS, :2].mean(0)).max() < 2
        # The left shoulder stays on the picture's right, flipped or not, as it would on a person.
        assert actor[5, 0] > actor[6, 0]
    else:
        (box,), balloon = scene.objects, centre_of((255, 0, 0), image)
        assert (box[:2] < balloon).all()
        assert (balloon < box[2:]).all()
        assert np.abs(box[::2] - balloon[0]).min() < 20


@pytest.fixture(scope="module")
def augmented(demo_data):
    return ImportedDataset(
        data_root=demo_data,
        sampling=dict(fps=15, clip_len=8, stretch=1, short_side=200),
        pipeline=[
            dict(type="RandomView", max_zoom=1.05),
            dict(type="DecodeStretch"),
            dict(type="PackStretch"),
        ],
    )


@given(st.integers(0, 1000), st.sampled_from([BALLOON, BALL]))
def test_entities_follow_resize_crop_and_flip(augmented, seed, video):
    np.random.seed(seed)
    sample = augmented[[item["video_id"] for item in augmented.data_list].index(video)]
    image = sample["inputs"][:, 4].permute(1, 2, 0).numpy()
    check_alignment(video, image, sample["data_samples"].scenes["labelled"])


@given(st.integers(0, 1000), st.sampled_from([BALLOON, BALL]))
def test_entities_follow_mmaction_s_own_transforms_in_any_order(demo_data, seed, video):
    np.random.seed(seed)
    steps = [
        dict(type="mmaction.Flip"),
        dict(type="mmaction.RandomRescale", scale_range=(190, 200)),
    ]
    steps = [steps[at] for at in np.random.permutation(2)]
    steps.append(dict(type="mmaction.CenterCrop", crop_size=(330, 186)))
    transform = WithEntities(
        [*steps, dict(type="mmaction.PackActionInputs")],
        demo_data / "detections.json.gz",
        demo_data / "keypoints.json.gz",
    )
    # Frames stored at twice the size that the entity files refer to.
    image = cv2.resize(read_frames(demo_data / f"videos/{video}.mp4", [15])[0], None, fx=2, fy=2)
    sample = transform(
        dict(
            dict.fromkeys(("img_shape", "original_shape"), image.shape[:2]),
            imgs=[image],
            modality="RGB",
            video_id=video,
            fps=15,
            timestamp=901,
            timestamp_start=900,
            gt_bboxes=np.zeros((0, 4)),
            gt_labels=np.zeros((0, 11)),
        )
    )
    check_alignment(video, sample["inputs"][0].numpy(), sample["data_samples"].scenes["detected"])


def test_jitter_stays_within_the_paper_s_bounds(demo_data):
    dataset = ImportedDataset(data_root=demo_data, pipeline=[dict(type="JitterPersons")])
    margins = np.concatenate([dataset[at]["margins"]["labelled"] for at in range(10)])
    np.testing.assert_allclose(margins.max(0), [0.2, 0.1, 0.2, 0.1], atol=0.01)
    np.testing.assert_allclose(margins.min(0), [-0.1, -0.05, -0.1, -0.05], atol=0.01)


def test_a_data_set_reaches_spawned_workers_whole(augmented):
    copy = pickle.loads(pickle.dumps(augmented))
    assert copy.get_data_info(3)["clip"].identity() == augmented.get_data_info(3)["clip"].identity()


@pytest.mark.parametrize("subset", ["train", "test"])
def test_real_jhmdb_reads_the_clips_that_are_shorter_than_their_labels(shared, subset):
    dataset = TubeDataset(
        data_root=shared / "data/jhmdb", ann_file="JHMDB-GT.pkl", pipeline=[], subset=subset
    )
    for index, item in enumerate(dataset.data_list):
        footage = dataset.footage[item["video_id"]]
        if not dataset.entity_files.covered(item["video_id"], footage.keyframes).all():
            clip = dataset[index]["clip"]
            assert len(clip.read()) == len(clip.frames) >= len(footage.keyframes) + 31


def test_real_jhmdb_holds_out_whole_footage_from_the_training_list_only(shared):
    def videos(subset):
        root = shared / "data/jhmdb"
        dataset = TubeDataset(
            data_root=root, ann_file="JHMDB-GT.pkl", pipeline=[], subset=subset, holdout=0.2
        )
        return set(dataset.footage)

    def sources(names):
        return {re.split(r"_[a-z]_[a-z]{2}_np", name)[0] for name in names}

    train, val, test = map(videos, ("train", "val", "test"))
    assert (len(train | val), len(test), len(train | val | test)) == (660, 268, 928)
    assert sources(train).isdisjoint(sources(val))
    assert len({name.split("/")[0] for name in val}) == 21
