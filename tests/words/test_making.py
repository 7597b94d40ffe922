import json

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from tokenizers import Tokenizer

from hit_mmaction import HITInferencer, make_model
from hit_mmaction.cli.main import main
from hit_mmaction.errors import InputError
from hit_mmaction.words.xclip_source import XCLIPSource

COLOURS = dict(red=(220, 30, 30), amber=(220, 110, 30), blue=(30, 30, 220))


@pytest.fixture(scope="module")
def clips(tmp_path_factory, write_clip):
    root = tmp_path_factory.mktemp("clips")
    for name, colour in COLOURS.items():
        write_clip(root / f"{name}.mp4", colour, seed=9)
        for seed in range(2 * (name != "blue")):
            write_clip(root / "examples" / f"{name}_light" / f"{seed}.mp4", colour, seed)
    return root


def table(inferencer, video):
    frames = [frame.persons[0].actions for frame in inferencer(video)]
    return np.array([[row[name] for name in inferencer.model.classes] for row in frames])


def test_both_encoders_equal_transformers(xclip):
    from transformers import XCLIPModel

    theirs, clip = XCLIPModel.from_pretrained(xclip).eval(), torch.randn(2, 3, 8, 32, 32)
    texts = ["rowing", "walking a dog", "sewing"]
    tokenizer = Tokenizer.from_file(str(xclip / "tokenizer.json"))
    with torch.no_grad():
        ours = make_model("rowing", xclip=xclip, device="cpu").network.backbone(clip)[3]
        video = theirs.get_video_features(clip.transpose(1, 2)).pooler_output
        ids = [torch.tensor([tokenizer.encode(text).ids]) for text in texts]
        words = torch.cat([theirs.get_text_features(row).pooler_output for row in ids])
    torch.testing.assert_close(ours.flatten(1), F.normalize(video))
    torch.testing.assert_close(XCLIPSource(xclip).embed(texts), F.normalize(words))


@pytest.mark.parametrize("live", [False, True])
def test_examples_alone_give_events_and_are_encoded_once(xclip, clips, looks, live):
    inferencer = HITInferencer(examples=clips / "examples", xclip=xclip, live=live)
    for colour, expected in dict(red=["red_light"], amber=["amber_light"], blue=[]).items():
        list(detection := inferencer(clips / f"{colour}.mp4"))
        assert [event.action for event in detection.events] == expected
    looks.clear()
    make_model(examples=clips / "examples", xclip=xclip)
    assert not looks


def test_detect_is_done_again_for_other_words_only(xclip, clips, looks, tmp_path, capsys):
    command = ["detect", f"{clips}/red.mp4", f"--xclip={xclip}", f"--out={tmp_path}", "--actions"]
    for words, reused in (["rowing"], 0), (["rowing"], 1), (["rowing", "--actions=a: sewing"], 0):
        assert main([*command, *words]) == 0
        assert ("done earlier" in capsys.readouterr().out) == reused
    assert [*json.loads((tmp_path / "red/events.json").read_text())["thresholds"]] == [
        "rowing",
        "a",
    ]
    assert (tmp_path / "red/timeline.html").exists() and (tmp_path / "red/annotated.mp4").exists()


def test_a_saved_model_and_its_export_score_alike_without_x_clip(xclip, clips, looks, tmp_path):
    words = "Red Light: a red lamp, amber light, walking, sit/stand, none: waiting"
    made = HITInferencer(actions=words, examples=clips / "examples", xclip=xclip)
    assert made.model.classes == ("Red Light", "amber light", "walking", "sit/stand")
    options = [f"--actions={words}", f"--examples={clips}/examples", f"--xclip={xclip}"]
    assert main(["make", f"{tmp_path}/model.pth", *options]) == 0
    assert main(["make", f"{tmp_path}/model.pth", *options]) == 1
    assert main(["export", f"{tmp_path}/model.pth", f"{tmp_path}/graphs"]) == 0
    stored = torch.load(tmp_path / "model.pth")
    assert "xclip" not in repr(stored["meta"]) and not any(
        "text" in n for n in stored["state_dict"]
    )
    expected = table(made, clips / "red.mp4")
    assert expected[:, 0].min() > 0.5 > expected[:, 1].max()
    for name in ("model.pth", "graphs"):
        found = table(HITInferencer(tmp_path / name), clips / "red.mp4")
        np.testing.assert_allclose(found, expected, atol=0.03)  # It may run in bfloat16.


def test_it_trains_further_from_where_it_stands(xclip, clips, looks, write_clip, tmp_path):
    from mmengine import Config
    from mmengine.runner import Runner

    rows = ["video,frame,x1,y1,x2,y2,action"]
    for name, colour in COLOURS.items():
        for seed in range(20, 24):
            write_clip(tmp_path / f"videos/{name}{seed}.mp4", colour, seed)
            rows += [f"{name}{seed}.mp4,{n},24,6,38,42,{name} light" for n in range(15)]
    (tmp_path / "labels.csv").write_text("\n".join(rows))
    start, mine = f"{tmp_path}/start.pth", f"{tmp_path}/mine"
    assert main(["make", start, f"--examples={clips}/examples", f"--xclip={xclip}"]) == 0
    given = [f"{tmp_path}/labels.csv", f"--videos={tmp_path}/videos", f"--from={start}"]
    assert main(["import", *given, f"--out={mine}"]) == 0
    assert main(["prepare", mine, "--no-actors"]) == 0

    def best_after(iterations, rate):
        config = Config.fromfile(f"{mine}/config.py")
        options = {"train_cfg.max_iters": iterations, "optim_wrapper.optimizer.lr": rate}
        config.merge_from_dict(dict(options, log_level="ERROR", randomness=dict(seed=0)))
        config.custom_hooks[-1] = dict(type="HITCheckpointHook")
        config.__dict__["_format_python_code"] = False
        Runner.from_cfg(config).train()
        inferencer = HITInferencer(f"{mine}/run/model.pth")
        means = [table(inferencer, clips / f"{name}.mp4").mean(0) for name in COLOURS]
        return [
            inferencer.model.classes[row.argmax()] if row.max() > 0.5 else None for row in means
        ]

    assert best_after(1, 0.0) == ["red light", "amber light", None]
    assert best_after(30, 0.01) == ["red light", "amber light", "blue light"]


def test_trials_are_averaged_and_a_set_keeps_to_its_own_videos(xclip, demo_data, runner_for):
    from hit_mmaction.datasets.formats.dataset_file import read_dataset
    from hit_mmaction.demo.generator import FPS

    names = read_dataset(demo_data)[0].boxes.action_names
    sizes = XCLIPSource(xclip).vision_options
    options = {
        "data_root": str(demo_data),
        "load_from": str(xclip),
        "sampling.fps": FPS,
        "model.backbone": sizes,
        "model.close_ups.size": 32,
        "model.roi_head": dict(in_channels=64, featmap_stride=16, num_classes=len(names)),
        "test_dataloader.dataset": dict(type="ImportedDataset", ann_file="labels.json"),
        "test_cfg": dict(examples=1, class_sets=[names[:1], names[1:]]),
    }
    runner = runner_for("words/jhmdb_names.py", options)
    metric, figures = runner.test_evaluator.metrics[0], []
    compute = metric.compute_metrics

    def noting(results):
        figures.append((compute(results), set(metric.latest[1])))
        return figures[-1][0]

    metric.compute_metrics = noting
    key, means = "detected/yowo/frame_map@0.5", runner.test()
    (first, its_videos), (second, other_videos) = figures
    assert its_videos and other_videos - its_videos and first[key] > 0
    assert means[key] == pytest.approx((first[key] + second[key]) / 2)


def test_bad_examples_and_options_are_named(xclip, clips, looks, write_clip, tmp_path):
    def refused(message, *actions, **options):
        with pytest.raises(InputError, match=message):
            make_model(*actions, **{"xclip": xclip, "examples": tmp_path, **options})

    refused("is not a folder", examples=tmp_path / "absent")
    refused("holds no examples")
    refused("in no action's folder", examples=clips)
    refused("Name an action", "none: waiting", examples=None)
    refused("too long a phrase", "rowing " * 30, examples=None)
    refused(r"has no config\.json", "rowing", examples=None, xclip=clips)
    dark = write_clip(tmp_path / "waving/dark.mp4", (0, 0, 0))
    refused(r"Nobody was found in the example .*dark\.mp4")
    write_clip(dark, COLOURS["red"], seconds=61)
    refused("over 60 s")
    (tmp_path / "bowing").mkdir()
    refused("bowing holds no video")
    with pytest.raises(InputError, match="has its own actions"):
        HITInferencer("model.pth", actions="rowing")
    with pytest.warns(UserWarning, match="does not name 'amber_light'"):
        make_model("red light", clips / "examples", xclip=xclip)
