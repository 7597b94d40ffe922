"""What ``mim test`` publishes is what users get from ``hit detect``."""

import json

import pytest

from hit_mmaction.cli.main import main
from hit_mmaction.datasets.formats.dataset_file import read_dataset
from hit_mmaction.datasets.formats.events_file import read_events
from hit_mmaction.datasets.formats.results_csv import read_results
from hit_mmaction.tubes.cutting import CutRules
from hit_mmaction.tubes.trimming import track_spans


def test_detect_and_evaluate_give_the_figures_of_mim_test(demo_data, runner_for, tmp_path, capsys):
    options = {
        "data_root": str(demo_data),
        "sampling": dict(stretch=12, pass_len=4),  # The last of three stretches is short.
        "model.close_ups": dict(size=48),
        "model.roi_head.movement_reach": 6,
        "train_cfg.max_iters": 25,
    }
    runner = runner_for("hit_demo.py", options)
    runner.train()
    tested = runner.test()

    labels, paths = read_dataset(demo_data)
    videos = [str(paths[name]) for name in labels.subsets["test"]]
    model = ["--model", f"{runner.work_dir}/model.pth", "--entities", str(demo_data)]
    assert main(["detect", *videos, *model, "--out", str(tmp_path), "--no-video"]) == 0
    capsys.readouterr()
    assert main(["evaluate", str(demo_data), str(tmp_path), "--protocol", "act", "--json"]) == 0
    scored = json.loads(capsys.readouterr().out)
    for figure in ("frame_map@0.5", "video_map@0.2", "video_map@0.5", "video_map@0.5:0.95"):
        assert 10 < scored[figure] < 99  # A half-trained model's figures show any difference.
        assert scored[figure] == pytest.approx(tested[f"detected/act/{figure}"], abs=0.05)

    for name in labels.subsets["test"]:
        rows, stored = (
            read_results(tmp_path / name / "results.csv"),
            read_events(tmp_path / name / "events.json"),
        )
        tubes = {
            (action, span.first_frame, span.last_frame)
            for _, span in track_spans(rows, CutRules())
            if span.peak >= stored.thresholds[action := rows.action_names[span.action]]
        }
        assert {
            (event.action, event.first_frame, event.last_frame) for event in stored.events
        } == tubes
