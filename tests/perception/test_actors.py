"""The actor head, in a painted world: a red figure acts, and a blue one stands by.

The stand-in for DETR boxes both tightly and prefers the blue one. Labels are twice as wide.
"""

import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import cv2
import msgspec
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from hit_mmaction import HITInferencer
from hit_mmaction.cli.main import main
from hit_mmaction.datasets.formats.tube_pickle import write_tube_pickle
from hit_mmaction.datasets.frame_datasets import TubeDataset
from hit_mmaction.errors import InputError
from hit_mmaction.inference.fine_tuning import read_start
from hit_mmaction.inference.loading import load_model
from hit_mmaction.labels.starting_model import keep_start, starting_head
from hit_mmaction.perception import huggingface_detector, preparation
from hit_mmaction.perception.actors import learning
from hit_mmaction.perception.actors.calibration import HeldOut, calibrate, judge
from hit_mmaction.perception.actors.head import FILE_NAME, ActorHead, stored_head, video_key
from hit_mmaction.perception.actors.lessons import Lessons, folds_as_before
from hit_mmaction.perception.actors.merging import ALIEN, Calibration, Candidates, merge
from hit_mmaction.perception.actors.network import ActorMaps, actor_loss
from hit_mmaction.perception.entity_files import EntityFiles, entity_paths
from hit_mmaction.perception.huggingface_detector import HuggingFaceDetector
from hit_mmaction.perception.looking import perceive
from hit_mmaction.perception.presence import whole_persons
from hit_mmaction.perception.settings import PerceptionSettings
from hit_mmaction.structures.actions import ActionBoxes, LabelledVideo, Labels
from hit_mmaction.structures.boxes import box_iou, pairwise_iou
from hit_mmaction.structures.entities import FrameEntities
from hit_mmaction.video.reader import VideoReader

SIZE, LENGTH = (96, 64), 36
TRAIN, TEST, STRANGE = tuple("abcdefgh"), "test", "strange"
RED, BLUE = 0, 2
LOOSER = np.float32([-7, -2, 7, 2])


def figures(video, frame):
    """The red figure's box and the blue one's. Which is on the left depends on the video."""
    seed = sum(map(ord, video))
    left, right = 10 + frame // 3 + seed % 5, 70 - frame // 4 - seed % 7
    top = 6 + (3 * seed + frame // 2) % 24
    boxes = np.array([[left, top, left + 12, top + 24], [right, 18, right + 12, 42]])
    return boxes if seed % 2 else boxes[::-1]


def make_labels(videos, subsets, frames=range(LENGTH), labelled_frames=None, length=LENGTH):
    video, frame = np.array([(v, f) for v in range(len(videos)) for f in frames]).T
    xyxy = np.array([figures(videos[v], f)[0] for v, f in zip(video, frame, strict=True)]) + LOOSER
    zeros = np.zeros(len(frame), int)
    boxes = ActionBoxes(videos, ("wave",), video, frame, zeros, xyxy, zeros, zeros + 1.0)
    about = LabelledVideo(length, SIZE, labelled_frames)
    return Labels(boxes, dict.fromkeys(videos, about), subsets)


def painted_detr(self, images):
    PASSES.append(len(images))
    outputs = []
    for image in images:
        logits, boxes = torch.tensor([[0.0, -9, 9]] * 3), torch.full((3, 4), 0.5)
        for row, (colour, logit) in enumerate([(RED, 2), (BLUE, 4)]):
            x, y, width, height = cv2.boundingRect(np.uint8(image[..., colour] > 128))
            logits[row] = torch.tensor([-9, logit, 0])
            boxes[row] = torch.tensor([x + width / 2, y + height / 2, width, height])
            boxes[row] /= torch.tensor(image.shape[1::-1] * 2)
        pixels = torch.from_numpy(image).permute(2, 0, 1) / 255
        maps = (torch.nn.functional.avg_pool2d(pixels, cell).permute(1, 2, 0) for cell in (8, 16))
        outputs.append((logits, boxes, *maps))
    return tuple(map(torch.stack, zip(*outputs, strict=True)))


PASSES = []


@pytest.fixture(scope="module")
def hit(tiny_detr):
    options = ["--detector", tiny_detr, "--pose", "none", "--short-side", 64]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(HuggingFaceDetector, "_run", painted_detr)
        patch.setattr(learning, "_LEAST_STEPS", 70)
        patch.setattr(learning, "_PROJECTION_FRAMES", 8)
        patch.setattr("hit_mmaction.perception.actors.lessons.NUM_FOLDS", 2)
        yield lambda *arguments: main(["prepare", *map(str, (*options, *arguments))])


@pytest.fixture(scope="module")
def prepared(tmp_path_factory, hit):
    folder = tmp_path_factory.mktemp("painted")
    for video in (*TRAIN, TEST, STRANGE):
        (folder / "Frames" / video).mkdir(parents=True)
        for frame in range(LENGTH):
            image = np.zeros((*SIZE[::-1], 3), np.uint8)
            image[..., 1] = 255 * (video == STRANGE)
            for colour, (x1, y1, x2, y2) in zip((RED, BLUE), figures(video, frame), strict=True):
                image[y1:y2, x1:x2, colour] = 255
            cv2.imwrite(str(folder / "Frames" / video / f"{frame + 1:05d}.png"), image[..., ::-1])
    labels = make_labels((*TRAIN, TEST, STRANGE), dict(train=TRAIN, test=(TEST, STRANGE)))
    write_tube_pickle(folder / "PAINTED-GT.pkl", labels)
    PASSES.clear()
    assert hit(folder) == 0
    (folder / "passes").write_text(str(sum(PASSES)))
    return folder


@pytest.fixture
def dataset(prepared, tmp_path):
    return shutil.copytree(prepared, tmp_path / "copy")


def assert_actor_is_found(found, video, frame):
    red, blue = figures(video, frame)
    persons = found.persons[:, 4] >= 0.5
    boxes, actorness = found.persons[persons, :4], found.actorness[persons]
    assert len(boxes) == 2
    actor, bystander = np.argsort(-actorness)
    assert box_iou(red, red + LOOSER) < 0.4 < 0.6 < box_iou(boxes[actor], red + LOOSER)
    assert box_iou(boxes[bystander], blue) > 0.9
    assert actorness[bystander] < 0.2 < 0.6 < actorness[actor]


def test_it_learns_who_acts_and_how_their_box_is_drawn(prepared):
    files = EntityFiles(*entity_paths(prepared))
    assert files.actors == stored_head(prepared).digest
    for video in (TEST, TRAIN[0]):
        for frame in (9, 18, 30):
            assert_actor_is_found(files.frame(video, frame), video, frame)


def test_a_strange_scene_keeps_the_detectors_persons(prepared):
    found = EntityFiles(*entity_paths(prepared)).frame(STRANGE, 6)
    assert found.actorness.tolist() == [1, 1]
    assert pairwise_iou(figures(STRANGE, 6), found.persons[:, :4]).max(1).min() > 0.9


def test_learning_and_perception_see_the_same_motion(prepared):
    def noted(frames, _):
        looks.update({f.index: f.look_before and f.look_before.index for f in frames})
        assert not any(f.look_before and f.look_before.look_before for f in frames)
        return [FrameEntities() for _ in frames]

    looks, lessons = {}, Lessons(make_labels(TRAIN, {}), [TRAIN])
    with VideoReader(prepared / "Frames/a") as reader:
        list(perceive(reader, SimpleNamespace(every=6, batch_size=4, find=noted), SIZE))
    assert looks == {0: None, 6: 0, 12: 6, 18: 12, 24: 18, 30: 24, 35: 30}
    with VideoReader(prepared / "Frames/a") as reader:
        chosen = lessons.at_looks("a", [5, 20], reader, 6)
        assert {frame.index: frame.look_before.index for frame in chosen} == {6: 0, 24: 18}


def test_learning_and_perception_share_their_looks(prepared):
    looks = len({*range(0, LENGTH, 6), LENGTH - 1}) * (len(TRAIN) + 2)
    assert int((prepared / "passes").read_text()) == looks + 8  # and those for the projection


def test_only_training_labels_and_settings_cause_learning_anew(dataset, hit, monkeypatch):
    calls = []
    nothing = learning.Learnt(None, "", {})
    monkeypatch.setattr(preparation, "learn_actors", lambda *_: calls.append(1) or nothing)
    labels = make_labels((*TRAIN, TEST, STRANGE), dict(train=TRAIN, test=(TEST, STRANGE)))
    for row, count in ((-1, 0), (0, 1)):  # a test video's box, and then a training video's
        labels.boxes.xyxy[row] += 1
        write_tube_pickle(dataset / "PAINTED-GT.pkl", labels)
        assert hit(dataset) == 0
        assert len(calls) == count
        assert (dataset / FILE_NAME).exists() == (count == 0)


def test_given_entity_files_keep_their_objects_and_poses(dataset, hit, tmp_path, capsys):
    cup, joints = np.float32([[1, 2, 9, 8, 0.5]]), np.full((1, 17, 3), 0.5, np.float32)

    def plain(video):
        for frame in range(LENGTH):
            boxes = np.float32(figures(video, frame))
            yield FrameEntities(np.column_stack([boxes, [0.9, 0.9]]), cup, boxes[:1], joints)

    videos = (*TRAIN, TEST, STRANGE)
    preparation.write_entities(tmp_path / "given", {v: plain(v) for v in videos}, SIZE)
    assert hit(dataset, "--entities", tmp_path / "given", "--actors", dataset) == 0
    found = EntityFiles(*entity_paths(dataset)).frame(TEST, 15)
    assert_actor_is_found(found, TEST, 15)
    np.testing.assert_array_equal(found.objects, cup)
    np.testing.assert_array_equal(found.keypoints, joints)
    np.testing.assert_allclose(found.pose_boxes[0], found.persons[found.actorness.argmax(), :4])

    assert hit(dataset, "--entities", dataset) == 1
    assert "would be replaced" in capsys.readouterr().err


def test_without_the_head_or_enough_labels_the_detector_is_plain(dataset, hit, capsys):
    assert hit(dataset, "--no-actors") == 0
    plain = (dataset / "detections.json.gz").read_bytes()
    assert not (dataset / FILE_NAME).exists()
    assert EntityFiles(*entity_paths(dataset)).frame(TEST, 18).actorness.tolist() == [1, 1]
    few = make_labels((*TRAIN, TEST, STRANGE), dict(train=TRAIN[:2], test=(TEST,)))
    write_tube_pickle(dataset / "PAINTED-GT.pkl", few)
    assert hit(dataset) == 0
    assert "not learnt" in capsys.readouterr().out
    assert (dataset / "detections.json.gz").read_bytes() == plain


def test_the_head_travels_with_the_model(prepared, hit, demo_data, runner_for, tmp_path):
    head, data = stored_head(prepared), shutil.copytree(demo_data, tmp_path / "data")
    head.card.novelty = (1e6, 2e6)  # It then speaks in the demo's scenes too.
    head.save(tmp_path / FILE_NAME)
    assert hit(data, "--entities", demo_data, "--actors", tmp_path, "--every", 16) == 0
    options = {
        "data_root": str(data),
        "model.roi_head": dict(streams=[], classifier=dict(hidden_channels=8)),
        "train_cfg.max_iters": 1,
        "train_dataloader.dataset.fits_boxes": True,
        "val_dataloader.dataset.max_videos": 1,
    }
    runner = runner_for("hit_demo.py", options)
    runner.train()
    checkpoint, export = f"{runner.work_dir}/model.pth", tmp_path / "export"
    assert main(["export", checkpoint, str(export)]) == 0
    assert load_model(export).actors.digest == head.digest
    assert load_model(checkpoint).rules.box_fit is None
    keep_start(tmp_path, read_start(checkpoint))
    assert starting_head(tmp_path).digest == head.digest

    def boxes(entities, **options):
        frames = HITInferencer(checkpoint, entities=entities, **options)(video)
        return [np.round(person.xyxy, 1).tolist() for frame in frames for person in frame.persons]

    video = data / "videos/test_000.mp4"
    assert boxes(demo_data) == boxes(data) != boxes(demo_data, actors=False)
    (export / FILE_NAME).unlink()
    with pytest.raises(InputError, match=r"actor head .* is missing"):
        load_model(export)


def test_another_split_is_not_tested_with_this_head(dataset):
    labels = make_labels((*TRAIN, TEST, STRANGE), dict(train=(TEST,), test=TRAIN))
    write_tube_pickle(dataset / "OTHER.pkl", labels)
    with pytest.raises(InputError, match="learnt from test videos"):
        TubeDataset(data_root=str(dataset), ann_file="OTHER.pkl", pipeline=[], subset="test")


def test_damaged_and_newer_heads_are_refused(prepared):
    head = stored_head(prepared)
    tensors = head.to_tensors()
    assert ActorHead.from_tensors(tensors, "x").digest == head.digest
    for name in ("header", "networks.1.out.bias"):
        with pytest.raises(InputError, match="damaged"):
            ActorHead.from_tensors({**tensors, name: tensors[name][:-1]}, "x")
    head.card.version += 1
    with pytest.raises(InputError, match=r"[Uu]pgrade"):
        ActorHead.from_tensors(head.to_tensors(), "x")


def test_features_are_detrs_own(tiny_detr, make_video, tmp_path, monkeypatch):
    monkeypatch.setattr(HuggingFaceDetector, "_run", REAL_RUN)
    with VideoReader(make_video(tmp_path, 1)) as reader:
        frames = list(reader)
    detector = HuggingFaceDetector(PerceptionSettings(str(tiny_detr), short_side=96), "cpu")
    (features,) = detector.features(frames, reader.size)
    processor, model = huggingface_detector._load(str(tiny_detr))
    inputs = processor(images=frames[0].rgb((128, 96)), do_resize=False, return_tensors="pt")
    with torch.no_grad():
        encoded = model(**inputs).encoder_last_hidden_state
        ((stage, _),) = model.model.backbone(inputs.pixel_values, inputs.pixel_mask)
    for found, expected in ((features.fine, stage[0].permute(1, 2, 0)), (features.coarse, encoded)):
        assert (found.flatten() - expected.flatten()).norm() < 0.05 * expected.norm()


REAL_RUN = HuggingFaceDetector._run


def test_unlabelled_frames_are_never_chosen():
    labels = make_labels(("a", "b"), {}, (10, 50), np.array([10, 30, 50]), length=90)
    shown, empty = Lessons(labels, [("a",)]).choose(99, 99)
    assert (sorted(shown), empty) == ([("a", 10), ("a", 50)], [("a", 30)])


def test_a_long_video_does_not_crowd_out_short_ones():
    labels = make_labels(("a", "b"), {}, range(3000), length=3000)
    boxes = labels.boxes
    labels = replace(labels, boxes=boxes.take((boxes.video == 0) | (boxes.frame < 30)))
    shown, _ = Lessons(labels, [("a",), ("b",)]).choose(25, 0)
    long = sorted(frame for video, frame in shown if video == "a")
    assert len(long) == 20
    assert np.diff([0, *long, 3000]).max() < 2 * 3000 / 20


def test_fine_tuning_holds_out_what_the_earlier_networks_did(prepared):
    start = stored_head(prepared)
    fold = start.card.folds[video_key("a")]
    folds = [("new",), ("a", "more of a")][:: 1 if fold == 0 else -1]
    groups = {"a": "a", "more of a": "a", "new": "new"}
    assert {*folds_as_before(folds, groups, start)[fold]} == {*groups}


def test_learning_goes_on_from_a_head_without_motion(monkeypatch):
    start = stored_head(Path(__file__).parents[1] / "stored/actors_v1.pth")
    head = ActorHead(msgspec.structs.replace(start.card, version=2))
    monkeypatch.setattr(learning, "train_network", lambda *_: None)
    monkeypatch.setattr(learning.Scenes, "fit", lambda *_: None)
    learning._train(head, [], np.zeros(0, int), start, "cpu")
    assert torch.equal(head.networks[0].out.weight, start.networks[0].out.weight)
    assert not head.networks[0].motion.weight.any()


def test_an_actor_who_is_yet_to_begin_is_no_negative():
    actor, acting = (torch.zeros(1, 4, 4, requires_grad=True) for _ in range(2))
    maps = ActorMaps(actor, acting, torch.zeros(1, 4, 4, 4))
    actor_loss(maps, torch.zeros(1, 1, 5), torch.tensor([[[0, 0, 0.5, 1]]])).backward()
    assert (actor.grad[..., :2] == 0).all() and (actor.grad[..., 2:] > 0).all()
    assert (acting.grad > 0).all()


def random_candidates(random, count):
    corners = random.uniform(0, 0.7, (2, count, 2))
    detected, drawn = np.concatenate([corners, corners + random.uniform(0.05, 0.3, 2)], 2)
    score = random.uniform(0.25, 1, count) * (random.random(count) < 0.7)
    score *= whole_persons(np.column_stack([detected, score]))
    return Candidates(detected, drawn, score, *random.random((2, count)))


@given(st.integers(0, 2**32), st.integers(0, 8))
@settings(max_examples=40, derandomize=True, deadline=None)
def test_no_trust_changes_nothing_and_nobody_gets_two_boxes(seed, count):
    random = np.random.default_rng(seed)
    found = random_candidates(random, count)
    calibration = Calibration(*map(tuple, random.normal(size=(2, 6))), 0.5, 1.0)
    persons, actorness, _ = merge(found, calibration, ALIEN)
    plain = np.column_stack([found.detected, found.score])[found.score > 0]
    np.testing.assert_array_equal(persons, plain[whole_persons(plain)])
    assert (actorness == 1).all()
    persons, actorness, _ = merge(found, calibration, 1)
    assert (np.triu(pairwise_iou(persons[:, :4], persons[:, :4]), 1) <= 0.65).all()
    assert ((actorness >= 0) & (actorness <= 1)).all()


def test_in_a_strange_scene_the_likeliest_actor_counts_in_full():
    boxes = np.array([[0.1, 0.1, 0.3, 0.9], [0.6, 0.1, 0.8, 0.9], [0.4, 0.4, 0.5, 0.6]])
    doubtful = np.array([0.2, 0.1, 0.6])
    found = Candidates(boxes, boxes, np.array([0.99, 0.99, 0]), doubtful, doubtful)
    calibration = Calibration(*[(0, 1, 0, 0, 0, 0)] * 2, 0.8, 1.0)  # The chances are the scores.
    assert merge(found, calibration, 1).actorness == pytest.approx(doubtful / 0.8)
    # Whom only the head sees is dropped, and the second is halfway from 0.1 / 0.2 to 1.
    assert merge(found, calibration, 1.2).actorness == pytest.approx([1, 0.75])


def test_a_head_that_knows_nothing_is_not_used_where_everybody_is_labelled():
    random, frames = np.random.default_rng(0), []
    for number in range(120):
        found = random_candidates(random, 3)
        labelled = np.column_stack([found.detected, np.ones(3)])[found.score > 0]
        frames.append(HeldOut(found, labelled, number // 10))
    calibration = calibrate(frames)
    assert calibration.box_share == 0
    assert not judge(frames, calibration).helps
