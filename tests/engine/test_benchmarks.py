"""Each shipped config, through training and testing on data in its benchmark's layout."""

import gzip
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from mmengine import Config

from hit_mmaction.cli.main import main
from hit_mmaction.datasets.formats.ava import read_ava_detections
from hit_mmaction.errors import InputError
from hit_mmaction.files import shipped_configs
from hit_mmaction.inference.loading import load_model


def hit_evaluate(capsys, *arguments):
    capsys.readouterr()
    assert main(["evaluate", *map(str, arguments), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


@pytest.mark.parametrize(
    ("config", "layout", "protocol"),
    [
        ("r50_jhmdb", ("JHMDB-GT.pkl", 21, "Frames", "{:05d}.png"), "act"),
        ("r50_ucf24", ("UCF101v2-GT.pkl", 24, "rgb-images", "{:05d}.jpg"), "act"),
        ("r101_multisports", ("trainval/multisports_GT.pkl", 66, "trainval"), "multisports"),
    ],
)
def test_tube_benchmarks(tube_benchmark, runner_for, small, capsys, config, layout, protocol):
    root = tube_benchmark(*layout)
    runner = runner_for(f"hit_slowfast_{config}.py", {**small, "data_root": str(root)})
    model = runner.train()
    assert model.backbone.slow_path.conv1.bn.running_var.eq(1).all()
    assert len(model.roi_head.bank) == 3 * 32

    metrics = runner.test()
    for source in ("labelled", "detected"):
        results = Path(runner.work_dir, f"results_{source}.csv.gz")
        scored = hit_evaluate(capsys, root / layout[0], results, "--protocol", protocol)
        for name in ("frame_map@0.5", "video_map@0.2"):
            assert metrics[f"{source}/{protocol}/{name}"] == pytest.approx(scored[name], abs=0.01)
        assert scored["frame_map@0.5"] > 0


def test_ava_scores_its_short_list_of_classes(ava, runner_for, small, capsys):
    runner = runner_for("hit_slowfast_r101_ava22.py", {**small, "data_root": str(ava)})
    runner.train()
    assert runner.message_hub.get_scalar("train/loss_sigmoid").current() > 0
    metrics, notes = runner.test(), ava / "annotations"
    submission = Path(runner.work_dir, "ava_detected.csv")
    scored = hit_evaluate(
        capsys,
        *(notes / "ava_val_v2.2.csv", submission, "--protocol", "ava"),
        *("--labels", notes / "ava_action_list_v2.2_for_activitynet_2019.pbtxt"),
        *("--exclude", notes / "ava_val_excluded_timestamps_v2.2.csv"),
    )
    assert metrics["detected/ava/frame_map@0.5"] == pytest.approx(scored["frame_map@0.5"])
    # Label 3 is trained but is not on the list. Everybody does 20, and every proposal is right.
    ap = scored["per_action"]["frame_map@0.5"]
    assert (set(ap), ap["action 20"]) == ({"action 1", "action 2", "action 20"}, 100)
    found = read_ava_detections(submission)
    first = (found.video == 0) & (found.frame == 901) & (found.action < 14)
    assert found.score[first].sum() == pytest.approx(0.95, abs=0.01)


def test_the_paper_s_learning_rates(tube_benchmark, runner_for, small):
    root = tube_benchmark("JHMDB-GT.pkl", 21, "videos")
    options = {"data_root": str(root), "optim_wrapper.paramwise_cfg.pose_encoder_lr_mult": 0.5}
    runner = runner_for("hit_slowfast_r50_jhmdb.py", {**small, **options})
    groups = runner.build_optim_wrapper(runner.optim_wrapper).optimizer.param_groups
    rates = {id(weights): group["lr"] for group in groups for weights in group["params"]}
    named = {name: rates.get(id(weights)) for name, weights in runner.model.named_parameters()}
    assert named["backbone.slow_path.conv1.conv.weight"] == pytest.approx(2e-4)
    assert named["backbone.slow_path.conv1.bn.weight"] is None
    assert named["roi_head.classifier.logits.bias"] == pytest.approx(4e-4)
    assert named["roi_head.pose_encoder.embed.weight"] == pytest.approx(1e-4)
    assert named["roi_head.interaction.fusion.query.weight"] == pytest.approx(2e-3)
    assert named["roi_head.interaction.fusion.norm.bias"] == pytest.approx(4e-3)


@pytest.mark.parametrize(
    ("absent", "message"),
    [
        ("JHMDB-GT.pkl", "labels are expected in .*JHMDB-GT.pkl. Get it as .*data_root=FOLDER"),
        ("videos/train_003.mp4", "train_003 is expected as a video file .* Frames.*Get it as"),
        ("detections.json.gz", "detections.json.gz does not exist.*hit prepare"),
        ("keypoints.json.gz", "keypoints.json.gz does not exist.*hit prepare"),
    ],
)
def test_nothing_trains_without_its_files(tube_benchmark, runner_for, small, absent, message):
    root = tube_benchmark("JHMDB-GT.pkl", 21, "videos")
    (root / absent).unlink()
    with pytest.raises(InputError, match=message):
        runner_for("hit_slowfast_r50_jhmdb.py", {**small, "data_root": str(root)}).train()


NARROW = dict(stage_blocks=(1, 1, 1, 1), zero_init_residual=False, base_channels=8)
SMALL_FRAMES = {
    "RandomRescale": dict(scale_range=(48, 56)),
    "RandomCrop": dict(size=48),
    "Resize": dict(scale=(-1, 48)),
}
STOCK_BACKBONES = {
    "slowonly": (dict(NARROW, pretrained=None), 256),
    "slowfast": (dict(slow_pathway=NARROW, fast_pathway=dict(NARROW, base_channels=1)), 288),
    "videomae": (dict(depth=1, embed_dims=24, num_heads=2), 24),
}


@pytest.mark.parametrize("name", STOCK_BACKBONES)
def test_the_head_on_a_stock_config_uses_objects_and_poses(
    ava, runner_for, monkeypatch, tmp_path, name
):
    path = f"plugins/hit_on_{name}.py"
    assert len((shipped_configs() / path).read_text().splitlines()) < 15
    stock = Config.fromfile(shipped_configs() / path)
    assert stock.model.type == "FastRCNN"

    shutil.copytree(ava, tmp_path / "data/ava")
    monkeypatch.chdir(tmp_path)
    backbone, channels = STOCK_BACKBONES[name]
    notes, options = "data/ava/annotations", {}
    for loader, part in (("train", "train"), ("val", "val"), ("test", "val")):
        dataset = stock[f"{loader}_dataloader"].dataset
        # VideoMAE's config adds Kinetics to AVA, and tells them apart by the length of an id.
        dataset.type = "AVADataset"
        dataset.ann_file = f"{notes}/ava_{part}_v2.2.csv"
        dataset.proposal_file = f"{notes}/ava_dense_proposals_{part}.FAIR.recall_93.9.pkl"
        dataset.update(exclude_file=None, data_prefix=dict(img="data/ava/rawframes"))
        dataset.label_file = f"{notes}/ava_action_list_v2.2_for_activitynet_2019.pbtxt"
        for step in dataset.pipeline[0].transforms:
            step.update(SMALL_FRAMES.get(step.type, {}))
        loading = dict(dataset=dataset, batch_size=3, num_workers=0, persistent_workers=False)
        options[f"{loader}_dataloader"] = loading
    options |= {
        "model": dict(
            init_cfg=None, backbone=backbone, roi_head=dict(in_channels=channels, channels=16)
        ),
        "train_cfg": dict(max_epochs=2, val_interval=2),
        "randomness": dict(seed=0),
        "param_scheduler": None,
        "optim_wrapper": dict(_delete_=True, optimizer=dict(type="Adam", lr=0.003)),
    }
    hooks = [dict(type="HITMemoryHook"), dict(type="HITCheckpointHook")]
    runner = runner_for(path, {**options, "custom_hooks": hooks})
    runner.train()
    weights, final = f"{runner.work_dir}/epoch_2.pth", Path(runner.work_dir, "model.pth")
    assert b"data/ava" not in final.read_bytes()
    assert load_model(final).sampling == load_model(weights).sampling

    def scores():
        tested = runner_for(path, {**options, "load_from": weights})
        assert tested.test()["detected/ava/frame_map@0.5"] > 0
        found = read_ava_detections(Path(tested.work_dir, "ava_detected.csv"))
        return found.score[found.action == 19]

    before = scores()
    for file in ("detections.json.gz", "keypoints.json.gz"):
        coco = json.loads(gzip.decompress((ava / file).read_bytes()))
        Path("data/ava", file).write_bytes(
            gzip.compress(json.dumps({**coco, "annotations": []}).encode())
        )
        after = scores()
        assert np.abs(after - before).max() > 1e-6, file
        before = after
    assert torch.load(weights)["hit_memory"]["videos"].keys() == {
        "train_000",
        "train_003",
        "train_006",
    }


@pytest.mark.parametrize(
    ("file", "number", "message"),
    [
        ("detections.json.gz", lambda frame: frame + 1000, "lacks 22 labelled frames"),
        ("detections.json.gz", lambda frame: frame if frame < 30 else 2 * frame, "far more frames"),
        ("keypoints.json.gz", None, "keypoints file beside it does not"),
    ],
)
def test_entity_files_of_other_frames_are_refused(
    tube_benchmark, runner_for, small, file, number, message
):
    root = tube_benchmark("JHMDB-GT.pkl", 21, "videos")
    coco = json.loads(gzip.decompress((root / file).read_bytes()))
    for image in coco["images"][:32]:
        video, frame = image["file_name"][:-4].split("/")
        image["file_name"] = f"{video}/{number(int(frame))}.jpg" if number else f"other/{frame}.jpg"
    (root / file).write_bytes(gzip.compress(json.dumps(coco).encode()))
    with pytest.raises(InputError, match=message):
        runner_for("hit_slowfast_r50_jhmdb.py", {**small, "data_root": str(root)}).train()
