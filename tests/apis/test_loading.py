import sys

import numpy as np
import pytest
import torch
from mmaction.registry import TRANSFORMS
from mmaction.structures import ActionDataSample
from mmengine import Config
from mmengine.structures import InstanceData

from hit_mmaction import HITInferencer
from hit_mmaction.datasets.formats.ava import read_label_map
from hit_mmaction.errors import InputError
from hit_mmaction.files import shipped_configs
from hit_mmaction.inference import loading
from hit_mmaction.inference.config_reading import parse_settings
from hit_mmaction.inference.loading import load_model
from hit_mmaction.inference.stock_actions import AVA_ACTIONS
from hit_mmaction.inference.stored_config import build_model
from hit_mmaction.perception.openmmlab import find_published
from hit_mmaction.video.random_access import read_frames

SLOWONLY = "slowonly_kinetics400-pretrained-r50_8xb16-4x16x1-20e_ava21-rgb"
NARROW = {"model.backbone.base_channels": 4}


def changed(checkpoint, tmp_path, change):
    contents = torch.load(checkpoint)
    change(contents["meta"]["hit"], contents["state_dict"])
    torch.save(contents, tmp_path / "changed.pth")
    return tmp_path / "changed.pth"


@pytest.mark.parametrize(
    "backbone",
    [
        dict(type="this.Anything"),
        dict(type="this"),
        dict(type="ColourBackbone", _scope_="this"),
        dict(type="ResNet3d", depth=18, norm_cfg=[dict(type="this.s")]),
        dict(type="FBOHead"),
        dict(type="XCLIP", attn_implementation="somebody/kernel"),
    ],
    ids=str,
)
def test_a_stored_config_imports_and_fetches_nothing(checkpoint, tmp_path, backbone):
    path = changed(checkpoint, tmp_path, lambda card, _: card["model"].update(backbone=backbone))
    with pytest.raises(InputError, match=r"not a registered|may not load|no part of"):
        load_model(path)
    assert "this" not in sys.modules


def test_pretrained_weights_are_not_looked_for(checkpoint, tmp_path):
    start = dict(type="Pretrained", checkpoint=str(tmp_path / "absent.pth"))
    path = changed(checkpoint, tmp_path, lambda card, _: card["model"].update(init_cfg=start))
    network = load_model(path).network
    assert not network.training
    network.init_weights()  # It would raise if the file were still named.


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda _, state: state.popitem(), "left unfilled"),
        (lambda _, state: state.update(extra=torch.ones(1)), "no place"),
        (lambda card, _: card["classes"].pop(), "does not fit"),
        (lambda card, _: card["sampling"].update(speed=2), "does not fit"),
    ],
)
def test_a_checkpoint_must_fit_itself(checkpoint, tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        load_model(changed(checkpoint, tmp_path, change))


def test_config_text_is_read_but_never_run(tmp_path):
    settings = dict(model=dict(a=(1, -2.5), b=[dict(c=None)], d={"not a name": dict(e=True)}))
    assert parse_settings(Config(settings).pretty_text, ("model",), "x") == settings
    call = f"open({str(tmp_path / 'ran')!r}, 'w')"
    assert parse_settings(f"{call}\nmodel = dict(a=1)", ("model",), "x") == dict(model=dict(a=1))
    with pytest.raises(InputError, match="never run"):
        parse_settings(f"model = dict(a={call})", ("model",), "x")
    assert not (tmp_path / "ran").exists()


def saved(config, path):
    torch.manual_seed(0)
    network = build_model(config.to_dict()["model"], "test").eval()
    torch.save(dict(meta=dict(cfg=config.pretty_text), state_dict=network.state_dict()), path)
    return network


@pytest.fixture
def stock_config():
    config = Config.fromfile(find_published("mmaction", SLOWONLY)[0])
    config.merge_from_dict({**NARROW, "model.roi_head.bbox_head.in_channels": 128})
    config.test_dataloader.dataset.pipeline[2].scale = (-1, 160)
    return config


def test_a_stock_detector_scores_as_in_mmaction(data, tmp_path, stock_config):
    network = saved(stock_config, tmp_path / "stock.pth")
    video = data / "videos/test_000.mp4"
    frames = list(HITInferencer(tmp_path / "stock.pth", entities=data, device="cpu")(video))
    # Second 1 is frame 15 of 15 a second, and its clip is 4 frames that are 16/30 s apart.
    clip = torch.from_numpy(read_frames(video, [0, 7, 15, 23])).movedim(3, 0)
    boxes = torch.from_numpy(np.array([person.xyxy for person in frames[15].persons]))
    sample = ActionDataSample(metainfo=dict(img_shape=(160, 288)))
    sample.proposals = InstanceData(bboxes=boxes)
    with torch.no_grad():
        (result,) = network.test_step(dict(inputs=[clip], data_samples=[sample]))
    for frame in frames[8:23]:
        scores = [[person.actions[name] for name in AVA_ACTIONS] for person in frame.persons]
        np.testing.assert_allclose(scores, result.pred_instances.scores[:, 1:], atol=1e-5)
    assert frames[7].persons[0].actions != frames[8].persons[0].actions


def test_bare_weights_need_a_config_and_other_classes_a_label_map(tmp_path, stock_config):
    stock_config.model.roi_head.bbox_head.update(num_classes=7)
    weights, config, labels = (tmp_path / name for name in ("w.pth", "c.py", "map.pbtxt"))
    torch.save(saved(stock_config, weights).state_dict(), weights)
    config.write_text(stock_config.pretty_text)
    labels.write_text('item {\n name: "mop"\n id: 2\n}\n')
    with pytest.raises(InputError, match="--config"):
        load_model(weights)
    with pytest.raises(InputError, match="--label-map"):
        load_model(weights, config=config)
    assert load_model(weights, config=config, label_map=labels).classes == ("", "mop", *[""] * 4)


@pytest.mark.parametrize("backbone", ["slowonly", "slowfast"])
def test_multisports_detectors_count_frames_and_have_no_background(monkeypatch, backbone):
    name = f"{backbone}_kinetics400-pretrained-r50_8xb16-4x16x1-8e_multisports-rgb"
    config = Config.fromfile(find_published("mmaction", name)[0]).to_dict()
    config["model"]["backbone"] = dict(type="mmaction.ResNet3dSlowOnly", depth=18, base_channels=1)
    model = loading._stock(config, None, name)
    assert len(model.classes) == 66
    assert model.classes[::33] == ("aerobic push up", "football shoot")
    # On its own 25 frames/s, every frame is a keyframe, with the clip that MMAction2 cuts for it.
    sampling, times = model.sampling, np.arange(200) / 25
    assert sampling.keyframes(sampling.ticks(times)).all()
    options = dict(config["test_dataloader"]["dataset"]["pipeline"][1])
    theirs = TRANSFORMS.build(options)(
        dict(fps=1, timestamp=101, timestamp_start=1, total_frames=200)
    )
    ticks, _ = sampling.plan(sampling.ticks(times[[100]]), 200)
    assert sampling.frames_at(ticks, times).tolist() == theirs["frame_inds"].tolist()

    for first in (0, 1):
        names = {first + label: f"move {label}" for label in range(66)}
        monkeypatch.setattr(
            "hit_mmaction.datasets.formats.ava.read_label_map", lambda _, names=names: names
        )
        assert loading._stock(config, "map.txt", name).classes == tuple(names.values())


def test_a_detector_of_some_of_ava_s_classes_has_their_names(stock_config):
    stock_config.model.roi_head.bbox_head.update(num_classes=3, topk=1)
    stock_config.test_dataloader.dataset.custom_classes = [11, 14]
    assert loading._stock(stock_config.to_dict(), None, "x").classes == ("sit", "walk")


def test_hits_head_on_a_stock_detector(data, tmp_path):
    config = Config.fromfile(shipped_configs() / "plugins/hit_on_slowonly.py")
    head = {"model.roi_head.in_channels": 128, "model.roi_head.channels": 32}
    config.merge_from_dict({**NARROW, **head})
    saved(config, tmp_path / "plugin.pth")
    frames = list(
        HITInferencer(tmp_path / "plugin.pth", entities=data)(data / "videos/test_000.mp4")
    )
    assert len(frames) == 32 and set(frames[9].persons[0].actions) == set(AVA_ACTIONS)


def test_a_published_name_asks_for_its_weights(monkeypatch, tmp_path, stock_config):
    asked, state = [], saved(stock_config, tmp_path / "stock.pth").state_dict()
    monkeypatch.setattr(loading, "read_checkpoint", lambda url, _: asked.append(url) or state)
    monkeypatch.setattr(Config, "fromfile", lambda _: stock_config)
    model = load_model(SLOWONLY)
    assert asked[0].endswith(f"{SLOWONLY}_20220906-953ef5fe.pth")
    assert model.perception.pose == "none"
    with pytest.raises(InputError, match=f"--model {SLOWONLY}"):
        load_model(SLOWONLY[:-1])


def test_ava_names_are_the_official_ones(shared):
    official = read_label_map(shared / "data/labels/ava_official/ava_action_list_v2.2.pbtxt")
    assert dict(enumerate(AVA_ACTIONS, 1)) == official
