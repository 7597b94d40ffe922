"""The libraries' real code on weights made here, against each library's own inference."""

import importlib
import importlib.util
import shutil

import numpy as np
import pytest
import requests
import torch
from mmengine import Config, DefaultScope

from hit_mmaction.errors import InputError
from hit_mmaction.perception.huggingface_detector import HuggingFaceDetector, _fold_frozen_norms
from hit_mmaction.perception.mmdet_detector import MMDetDetector
from hit_mmaction.perception.networks import NetworkPerception
from hit_mmaction.perception.openmmlab import find_published
from hit_mmaction.perception.settings import ModelFiles, PerceptionSettings, choose_perception
from hit_mmaction.structures.boxes import pairwise_iou
from hit_mmaction.upstream import apply_repairs
from hit_mmaction.upstream.mmpose import make_mmpose_importable
from hit_mmaction.video.reader import VideoReader

SIZE = (64, 48)


@pytest.fixture
def frames(make_video, tmp_path):
    return list(VideoReader(make_video(tmp_path / "video", 2)))


def vary_norms(model):
    for name, value in model.state_dict().items():
        if name.endswith(("running_mean", "running_var")):
            value += torch.rand_like(value) / 10


def save_weights(scope, config, path, **meta):
    apply_repairs()
    torch.manual_seed(0)
    with DefaultScope.overwrite_default_scope(scope):
        model = importlib.import_module(f"{scope}.registry").MODELS.build(config.model)
    for module in model.modules():
        if isinstance(module, torch.nn.Conv2d):  # The default lets the image fade to nothing.
            torch.nn.init.kaiming_normal_(module.weight, a=0.5)
    vary_norms(model)
    torch.save({"state_dict": model.state_dict(), "meta": meta}, path)
    return path


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("rtmdet-t", {}),
        (
            "paper",
            {
                "model.backbone.depth": 18,
                "model.neck.in_channels": [64, 128, 256, 512],
                "model.roi_head.bbox_head.fc_out_channels": 16,
                "model.test_cfg.rpn.max_per_img": 10,
                "model.test_cfg.rcnn.score_thr": 0.0,
            },
        ),
    ],
)
def test_mmdetection_equals_its_own_inference(name, changes, frames, tmp_path):
    config = Config.fromfile(find_published("mmdet", name)[0])
    config.merge_from_dict({"model.test_cfg.nms_pre": 20, **changes})
    for step in config.test_dataloader.dataset.pipeline:
        step.update(
            {"Resize": {"scale": (128, 128)}, "Pad": {"size": (128, 128)}}.get(step.type, {})
        )
    config.dump(tmp_path / "config.py")
    classes = ["cup", "person", *map(str, range(78))]
    weights = save_weights("mmdet", config, tmp_path / "w.pth", dataset_meta={"classes": classes})
    scope = DefaultScope.get_current_instance()
    detector = MMDetDetector("local:config.py", ModelFiles(tmp_path / "config.py", weights), "cpu")
    with torch.no_grad():
        found = detector(frames, SIZE)
    assert detector.class_names[1] == "person"
    after = DefaultScope.get_current_instance()
    assert (after and after.scope_name) == (scope and scope.scope_name)

    from mmdet.apis import inference_detector, init_detector

    with DefaultScope.overwrite_default_scope("mmdet"):
        model = init_detector(config, str(weights), palette="random", device="cpu")
        for frame, rows in zip(frames, found, strict=True):
            image = frame.rgb((128, 96))[..., ::-1].copy()
            expected = inference_detector(model, image).pred_instances[:5]
            assert len(expected) == 5
            np.testing.assert_allclose(rows[:5, :4], expected.bboxes / 2, atol=0.05)
            np.testing.assert_allclose(rows[:5, 4], expected.scores, atol=1e-4)


def test_mmpose_equals_its_own_inference(tiny_detr, frames, tmp_path):
    if importlib.util.find_spec("mmpose") is None:
        pytest.skip("needs the pose extra")
    make_mmpose_importable()
    settings = PerceptionSettings(str(tiny_detr), "rtmpose-s", short_side=64)
    config = Config.fromfile(find_published("mmpose", settings.pose)[0])
    weights = save_weights("mmpose", config, tmp_path / "w.pth")
    (found,) = NetworkPerception(settings, ModelFiles(pose_weights=weights), "cpu").find(
        frames[:1], SIZE
    )

    from mmpose.apis import inference_topdown, init_model

    config.model.test_cfg.flip_test = False
    with DefaultScope.overwrite_default_scope("mmpose"), pytest.warns(UserWarning):
        model = init_model(config, str(weights), "cpu")
        expected = inference_topdown(model, frames[0].rgb()[..., ::-1].copy(), found.persons[:, :4])
    assert len(found.persons) == len(expected) > 0
    for joints, pose in zip(found.keypoints, expected, strict=True):
        np.testing.assert_allclose(joints[:, :2], pose.pred_instances.keypoints[0], atol=1e-3)
    with pytest.raises(InputError, match="does not hold the weights of rtmdet-t"):
        MMDetDetector("rtmdet-t", ModelFiles(detector_weights=weights), "cpu")


def test_hugging_face_equals_its_own_inference(tiny_detr, frames):
    from transformers import AutoImageProcessor, AutoModelForObjectDetection

    settings = PerceptionSettings(str(tiny_detr), "none", short_side=96)
    processor = AutoImageProcessor.from_pretrained(tiny_detr)
    inputs = processor(images=frames[0].rgb((128, 96)), do_resize=False, return_tensors="pt")
    with torch.no_grad():
        outputs = AutoModelForObjectDetection.from_pretrained(tiny_detr)(**inputs)
    (expected,) = processor.post_process_object_detection(outputs, 0.25, [(48, 64)])
    rows, _ = HuggingFaceDetector(settings, "cpu")(frames, SIZE)
    np.testing.assert_allclose(rows[:, :4], expected["boxes"], atol=1)

    persons = NetworkPerception(settings, device="cpu").find(frames, SIZE)[0].persons
    assert 0 < len(persons) < len(rows)
    assert np.triu(pairwise_iou(persons[:, :4], persons[:, :4]), 1).max() <= 0.65


def test_folding_a_timm_resnet_changes_nothing():
    import timm
    from transformers.models.detr.modeling_detr import replace_batch_norm

    model = timm.create_model("resnet50", layers=(1, 1, 1, 1), zero_init_last=False).eval()
    vary_norms(model)
    with torch.no_grad():
        replace_batch_norm(model)
        expected = model(pixels := torch.rand(1, 3, 32, 32))
        _fold_frozen_norms(model)
        torch.testing.assert_close(model(pixels), expected)
    assert not any("running_var" in name for name in model.state_dict())


def test_stored_names_never_run_a_file(tiny_detr, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = shutil.copytree(tiny_detr, tmp_path / "custom")
    for place in (tmp_path, folder):
        (place / "own.py").write_text("open('ran', 'w')")
    (folder / "config.json").write_text(
        '{"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}'
    )
    for name in ("own.py", "local:own.py", "custom"):
        with pytest.raises(InputError):
            NetworkPerception(PerceptionSettings.from_dict({"detector": name, "pose": "none"}))
    assert not (tmp_path / "ran").exists()


def test_what_is_missing_is_named_with_its_remedy(monkeypatch):
    def offline(*_, **__):
        raise requests.ConnectionError

    monkeypatch.setattr(requests, "get", offline)
    with pytest.raises(InputError, match=r"(?s)rtmdet_s_\S+\.pth.*--detector-weights"):
        NetworkPerception(PerceptionSettings("rtmdet-s"))
    monkeypatch.setattr(importlib.util, "find_spec", lambda _: None)
    with pytest.raises(InputError, match=r"hit-mmaction\[pose\]"):
        NetworkPerception(PerceptionSettings(pose="rtmpose-s"))


def test_the_defaults_need_no_extra_and_a_stored_model_keeps_its_own(tmp_path):
    def chosen(defaults, **options):
        settings, _ = choose_perception(defaults, **options)
        return settings.detector, settings.pose

    assert chosen(PerceptionSettings()) == ("facebook/detr-resnet-50", "none")
    stored = PerceptionSettings.from_dict(dict(detector="rtmdet-m", pose="rtmpose-l"))
    assert chosen(stored) == ("rtmdet-m", "rtmpose-l")
    (file := tmp_path / "w.pth").touch()
    weights = dict(detector_weights=file, pose_weights=file)
    assert chosen(PerceptionSettings(), **weights) == ("rtmdet-s", "rtmpose-s")
    assert chosen(stored, **weights) == ("rtmdet-m", "rtmpose-l")


@pytest.mark.parametrize("name", ["rtmpose-t", "RTMPose-s", "rtmpose-m", "rtmpose-l"])
def test_pose_models_have_short_names(name):
    if importlib.util.find_spec("mmpose") is None:
        pytest.skip("needs the pose extra")
    make_mmpose_importable()
    config, _ = find_published("mmpose", name)
    assert config.name.startswith(f"{name.lower()}_8xb256-420e_body8")
