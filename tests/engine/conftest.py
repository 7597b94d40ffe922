"""Small benchmarks in their real layouts, made of the demo's videos."""

import gzip
import json
import pickle
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest

import hit_mmaction.plugin  # noqa: F401
from hit_mmaction.datasets.formats.dataset_file import read_dataset
from hit_mmaction.datasets.formats.tube_pickle import write_tube_pickle
from hit_mmaction.demo.generator import FPS, NUM_FRAMES, SIZE
from hit_mmaction.video.random_access import read_frames

VIDEOS = dict(
    train=("train_000", "train_003", "train_006"), test=("test_000", "test_001", "test_007")
)


def write_frames(video, folder, name, repeat=1):
    folder.mkdir(parents=True)
    frames = read_frames(video, range(NUM_FRAMES)).repeat(repeat, 0)
    for number, frame in enumerate(frames, 1):
        cv2.imwrite(str(folder / name.format(number)), frame[..., ::-1])


@pytest.fixture(scope="session")
def tube_benchmark(demo_data, tmp_path_factory):
    """Makes a folder with a pickle of so many classes, and its videos as files or as frames."""

    def make(pickle_name, num_classes, folder, frame_name=None):
        root, (labels, paths) = tmp_path_factory.mktemp("tubes"), read_dataset(demo_data)
        boxes = replace(labels.boxes, action_names=tuple(f"class{n}" for n in range(num_classes)))
        write_tube_pickle(root / pickle_name, replace(labels, boxes=boxes, subsets=VIDEOS))
        for name in ("detections.json.gz", "keypoints.json.gz"):
            shutil.copy(demo_data / name, root)
        (root / folder).mkdir(exist_ok=True)
        for video in (*VIDEOS["train"], *VIDEOS["test"]):
            if frame_name:
                write_frames(paths[video], root / folder / video, frame_name)
            else:
                shutil.copy(paths[video], root / folder)
        return root

    return make


@pytest.fixture(scope="session")
def ava(demo_data, tmp_path_factory):
    """``data/ava`` as MMAction2 lays it out. Seconds 901 and 902 of each video are labelled."""
    root = tmp_path_factory.mktemp("ava") / "data/ava"
    notes, (labels, paths) = root / "annotations", read_dataset(demo_data)
    notes.mkdir(parents=True)
    repeat = 2 * 30 // FPS  # half speed, at 30 frames/s
    for name in ("detections.json.gz", "keypoints.json.gz"):
        coco = json.loads(gzip.decompress((demo_data / name).read_bytes()))
        for image in coco["images"]:
            video, frame = image["file_name"][:-4].split("/")
            index = (int(frame) - 1) * repeat
            image["file_name"] = f"{video}/img_{index + index % 30 // 28 * 2 + 1:05d}.jpg"
        (root / name).write_bytes(gzip.compress(json.dumps(coco).encode()))

    def label_map(numbers):
        return "".join(f'item {{\n  name: "action {n}"\n  id: {n}\n}}\n' for n in numbers)

    (notes / "ava_action_list_v2.2.pbtxt").write_text(label_map(range(1, 81)))
    for name in ("v2.2_for_activitynet_2019", "v2.1_for_activitynet_2018"):
        scored = [n for n in range(1, 81) if n % 4 != 3]
        (notes / f"ava_action_list_{name}.pbtxt").write_text(label_map(scored))
    for subset, part in (("train", "train"), ("test", "val")):
        rows, proposals = [], {}
        for number, video in enumerate(VIDEOS[subset]):
            write_frames(paths[video], root / "rawframes" / video, "img_{:05d}.jpg", repeat)
            box = labels.boxes.xyxy[labels.boxes.video == [*paths].index(video)][5] / (SIZE * 2)
            corners = ",".join(f"{value:.3f}" for value in box)
            for second in (901, 902):
                rows += [f"{video},{second:04d},{corners},{n},0\n" for n in (1 + number, 20)]
                proposals[f"{video},{second:04d}"] = np.array([[*box, 0.95], [0, 0, 0.1, 0.1, 0.3]])
        (notes / f"ava_dense_proposals_{part}.FAIR.recall_93.9.pkl").write_bytes(
            pickle.dumps(proposals)
        )
        for version in ("v2.1", "v2.2"):
            (notes / f"ava_{part}_{version}.csv").write_text("".join(rows))
            (notes / f"ava_{part}_excluded_timestamps_{version}.csv").write_text(f"{video},0902\n")
    return root


@pytest.fixture(scope="session")
def small():
    """Options that shrink a paper config to run in a moment, with no download."""
    narrow = dict(depth=50, stage_blocks=(1, 1, 1, 1), zero_init_residual=False)
    return {
        "model.init_cfg": None,
        "model.backbone.slow_pathway": dict(narrow, base_channels=8),
        "model.backbone.fast_pathway": dict(narrow, base_channels=1),
        "model.roi_head": dict(in_channels=288, channels=16, classifier=dict(hidden_channels=16)),
        "sampling.short_side": 48,
        "train_cfg.max_iters": 4,
        "train_dataloader.num_workers": 0,
        "test_dataloader.num_workers": 0,
    }
