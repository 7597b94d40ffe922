import json
import re
import zlib
from pathlib import Path

import mmaction
import numpy as np
import pytest
import torch
import torchvision
import yaml
from mmengine import Config, DefaultScope

from hit_mmaction.cli.main import main
from hit_mmaction.errors import InputError
from hit_mmaction.files import shipped_configs
from hit_mmaction.models.backbones import k700, weights
from hit_mmaction.models.backbones.weights import load_backbone

BASES = shipped_configs() / "_base_"
STOCK = Path(mmaction.__file__).parent / ".mim"


def settings(name):
    return Config.fromfile(BASES / f"{name}.py").model


def build(config, scope="mmdet"):
    """Build as the runner would, but skip torch's random start, which takes most of the time."""
    from mmengine.registry import MODELS

    with DefaultScope.overwrite_default_scope(scope), torch.device("meta"):
        network = MODELS.build(config)
    network.to_empty(device="cpu")
    for index, value in enumerate(network.state_dict().values()):
        value.fill_(index)
    network.eval()  # MMAction2's ResNets return None from this.
    return network


def backbone(name="slowfast_r50", depth=None, **slow):
    config = settings(name).backbone
    config.slow_pathway.update(slow)
    if depth:
        config.slow_pathway.depth = config.fast_pathway.depth = depth
    return build(config)


def cleared(network):
    for value in network.state_dict().values():
        value.zero_()
    return network


@pytest.fixture
def load(monkeypatch):
    """``load_backbone`` on a checkpoint in memory, which spares writing hundreds of megabytes."""

    def load(network, checkpoint):
        with monkeypatch.context() as patch:
            patch.setattr(weights, "read_checkpoint", lambda *_: checkpoint)
            load_backbone(network, "given.pth")
        return network

    return load


def assert_same(first, second):
    pairs = zip(first.state_dict().values(), second.state_dict().values(), strict=True)
    assert all(torch.equal(*pair) for pair in pairs)


@pytest.mark.parametrize("name", ["slowfast_r50", "slowfast_r101"])
def test_each_default_url_belongs_to_a_recognizer_that_loads_whole(load, name):
    ours = settings(name)
    zoo = yaml.safe_load((STOCK / "configs/recognition/slowfast/metafile.yml").read_text())
    # The metafile's date for R101 is not that of the published file, so the hash decides.
    name_and_hash = tuple(re.split(r"_\d{8}-", ours.init_cfg.checkpoint))
    (entry,) = [
        model
        for model in zoo["Models"]
        if tuple(re.split(r"_\d{8}-", model["Weights"])) == name_and_hash
    ]
    assert "_20220818-" in ours.init_cfg.checkpoint
    theirs = Config.fromfile(STOCK / entry["Config"]).model
    recognizer = build(theirs, "mmaction")
    network = load(cleared(backbone(name)), {"state_dict": recognizer.state_dict()})
    assert_same(network, recognizer.backbone)
    assert ours.data_preprocessor.items() <= theirs.data_preprocessor.items()


def test_an_ava_detector_supplies_the_same_network(load):
    name = "slowfast_kinetics400-pretrained-r50_8xb8-8x8x1-20e_ava21-rgb.py"
    detector = build(Config.fromfile(STOCK / "configs/detection/slowfast" / name).model, "mmaction")
    network = load(cleared(backbone()), {"state_dict": detector.state_dict()})
    assert_same(network, detector.backbone)
    assert str(network) == str(detector.backbone)


@pytest.mark.parametrize("prefix", ["", "module.", "module.backbone."])
def test_bare_state_dicts_load_from_a_file(tmp_path, prefix):
    source, target = torch.nn.Conv3d(2, 2, 1), torch.nn.Conv3d(2, 2, 1)
    torch.save(source.state_dict(prefix=prefix), tmp_path / "bare.pth")
    load_backbone(target, str(tmp_path / "bare.pth"))
    assert_same(target, source)


@pytest.mark.parametrize(
    ("given", "wanted", "message"),
    [
        (dict(depth=34), {}, r"no place in it: slow_path.layer1.2.*depths differ"),
        ({}, dict(depth=34), r"left unfilled: slow_path.layer1.2.*depths differ"),
        (dict(lateral_norm=True), {}, "lateral_norm=True"),
        (dict(fusion_kernel=5), {}, r"\[16, 8, 5, 1, 1\] in the file.*fusion_kernel=5"),
        (dict(name="slowfast_k700_r50"), {}, "slowfast_k700_r50.py"),
        ({}, dict(name="slowfast_k700_r50"), "hit convert.*slowfast_r50.py"),
    ],
)
def test_a_misfit_names_its_cause_and_changes_nothing(load, given, wanted, message):
    network = cleared(backbone(**{"depth": 18, **wanted}))
    with pytest.raises(InputError, match=f"(?s)given.pth does not fit.*{message}"):
        load(network, backbone(**{"depth": 18, **given}).state_dict())
    assert not any(value.any() for value in network.state_dict().values())


def test_a_failed_download_offers_imagenet_of_the_same_depth(monkeypatch):
    def fail(_source, remedy):
        raise InputError(remedy)

    monkeypatch.setattr(weights, "read_checkpoint", fail)
    with pytest.raises(InputError, match=r"(?s)checkpoint=FILE.*=timm/resnet18.a1_in1k"):
        load_backbone(backbone(depth=18), "anything")


def image_resnet(depth):
    torch.manual_seed(0)
    network = getattr(torchvision.models, f"resnet{depth}")().eval()
    for name, value in network.state_dict().items():
        if value.ndim == 1:
            value.uniform_(*((0.5, 1) if name.endswith(("weight", "var")) else (-0.2, 0.2)))
    return network


@pytest.mark.parametrize(("depth", "slow_only"), [(18, False), (50, False), (18, True)])
@torch.no_grad()
def test_the_inflated_slow_pathway_is_the_2d_network_on_every_frame(load, depth, slow_only):
    flat = image_resnet(depth)
    clip = torch.randn(1, 3, 8, 32, 48)
    if slow_only:
        network = build(dict(type="mmaction.ResNet3dSlowOnly", depth=depth))
        frames, features = clip, load(network, flat.state_dict())(clip)
    else:
        config = settings("slowfast_r50").backbone
        for pathway in (config.slow_pathway, config.fast_pathway):
            pathway.update(depth=depth, spatial_strides=(1, 2, 2, 2))
        frames, features = clip[:, :, ::4], load(build(config), flat.state_dict())(clip)[0]
    expected = torch.nn.Sequential(*list(flat.children())[:-2])(frames[0].transpose(0, 1))
    torch.testing.assert_close(features[0].transpose(0, 1), expected, atol=1e-3, rtol=1e-3)


def test_the_fast_pathway_starts_well_scaled_repeatable_and_trainable(load):
    state = image_resnet(18).state_dict()
    network = load(backbone(depth=18), state).train()
    assert_same(network, load(cleared(backbone(depth=18)), state))
    clip = torch.nn.functional.interpolate(torch.randn(1, 3, 4, 8, 8), (8, 48, 48))
    optimizer = torch.optim.SGD(network.parameters(), lr=1e-4)
    # The first step lifts the lateral inputs off zero, and the second reaches the laterals.
    for _ in range(2):
        optimizer.zero_grad()
        slow, fast = network(clip)
        (slow.mean() + fast.mean()).backward()
        optimizer.step()
    assert 0.3 < fast.square().mean().sqrt() < 3
    assert all(
        parameter.grad.any() for parameter in network.parameters() if parameter.requires_grad
    )


def test_an_image_network_of_another_depth_is_refused(load):
    with pytest.raises(InputError, match="depths differ"):
        load(backbone(depth=34), image_resnet(18).state_dict())


@pytest.fixture(scope="module")
def alphaction(shared):
    """The reference's weights, rebuilt from their names."""
    shapes = json.loads((shared / "reference/k700_backbone_shapes.json").read_text())
    state = {}
    for name, shape in shapes.items():
        z = np.random.RandomState(zlib.crc32(name.encode())).standard_normal(shape)
        z = torch.from_numpy(z).float()
        if z.ndim == 5:
            state[name] = z / z[0].numel() ** 0.5
        else:
            state[name] = 1 + 0.1 * z.abs() if name.endswith(("weight", "var")) else 0.1 * z
    return state


@torch.no_grad()
def test_converted_weights_give_the_reference_features(shared, alphaction, tmp_path, capsys):
    state = {f"module.{name}": value for name, value in alphaction.items()}
    torch.save({"model": state | {"fc.bias": torch.zeros(700)}}, tmp_path / "zoo.pth")
    assert main(["convert", str(tmp_path / "zoo.pth"), str(tmp_path / "out.pth")]) == 0
    assert "fc.bias" in capsys.readouterr().out
    network = backbone("slowfast_k700_r50")
    assert isinstance(network, k700.K700SlowFast)
    load_backbone(network, str(tmp_path / "out.pth"))
    clip = np.random.RandomState(0).standard_normal((1, 3, 32, 64, 80))
    reference = np.load(shared / "reference/k700_backbone.npz")
    for name, features in zip(("slow", "fast"), network(torch.tensor(clip).float()), strict=True):
        np.testing.assert_allclose(features[0].mean(1), reference[name], atol=1e-4, rtol=1e-4)


def test_depth_101_converts(alphaction, tmp_path, capsys):
    state = dict(alphaction)
    for name in [name for name in state if "res_nl3.res_5" in name]:
        state |= {name.replace("res_5", f"res_{block}"): state[name] for block in range(6, 23)}
    torch.save(state, tmp_path / "zoo.pth")
    assert main(["convert", str(tmp_path / "zoo.pth"), str(tmp_path / "out.pth")]) == 0
    assert "slowfast_k700_r101.py" in capsys.readouterr().out
    network = backbone("slowfast_k700_r101")
    load_backbone(network, str(tmp_path / "out.pth"))
    last = network.slow_path.layer3[22].conv2.conv.weight
    assert torch.equal(last, state["slow.res_nl3.res_22.btnk.conv2.conv.weight"])


@pytest.mark.parametrize(
    ("key", "output", "message"),
    [
        ("slow.conv1.weight", "out.pth", "left unfilled"),
        ("backbone.slow_path.conv1.conv.weight", "out.pth", "need no conversion"),
        ("slow.conv1.weight", "in.pth", "another name"),
        ("slow.conv1.weight", "out.safetensors", "ends in .pth"),
    ],
)
def test_convert_writes_nothing_from_the_wrong_file(tmp_path, capsys, key, output, message):
    torch.save({key: torch.zeros(64, 3, 1, 7, 7)}, tmp_path / "in.pth")
    assert main(["convert", str(tmp_path / "in.pth"), str(tmp_path / output)]) == 1
    assert message in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["in.pth"]


@pytest.mark.parametrize("name", ["slowfast_r50", "slowfast_k700_r50"])
def test_unconverted_and_newer_files_are_refused(load, name):
    network = backbone(name, depth=18)
    with pytest.raises(InputError, match=r"hit convert given.pth OUT"):
        load(network, {"model": {"backbone.slow.conv1.weight": torch.zeros(1)}})
    with pytest.raises(InputError, match=r"version 2 .* Upgrade"):
        load(network, {"hit_convert_version": 2, "state_dict": network.state_dict()})
