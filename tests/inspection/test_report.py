import json
import re
import shutil

import numpy as np
import pytest
from mmengine import Config
from mmengine.runner import Runner

from hit_mmaction.cli.main import main
from hit_mmaction.datasets.formats.results_csv import read_results
from hit_mmaction.files import shipped_configs
from hit_mmaction.inference.loading import load_model
from hit_mmaction.inspection.attention import attend
from hit_mmaction.inspection.report_page import score
from hit_mmaction.inspection.run_folder import read_curves, read_run


@pytest.fixture(scope="module")
def run(drawn, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    config = Config.fromfile(shipped_configs() / "hit_demo.py")
    config.update(data_root=str(drawn), work_dir=str(folder), log_level="ERROR")
    config.train_cfg.max_iters = 4
    config.model.roi_head.memory_reach = 6
    config.custom_hooks[1].test_final = True
    Runner.from_cfg(config).train()
    return folder


def test_the_page_shows_the_logged_score_and_keeps_names_as_text(run, markup):
    assert main(["report", str(run), "--compare", str(run)]) == 0
    page = (run / "report.html").read_text("utf-8")
    (scores,) = run.glob("*/*.json")
    logged = json.loads(scores.read_text())["detected/act/frame_map@0.5"]
    assert f"<b>{logged:.1f}</b>" in page
    sections = ["classes", "costs", "events", "training", "confusion", "mistakes", "attention"]
    assert re.findall(r'<section id="(\w+)"', page) == sections
    assert "Validation" not in page
    assert markup not in page and "&lt;u&gt;{{ 1 }}" in page
    assert not re.search(r'(src|href)="(?!data:)', page)


def test_the_page_has_the_event_tables_of_hit_evaluate(run, drawn, capsys):
    own = load_model(run / "model.pth").thresholds
    options = [f"--min-score={action}={score}" for action, score in own.items()]
    main(["evaluate", str(drawn), str(run / "results_detected.csv.gz"), "--events", *options])
    printed = capsys.readouterr().out.partition("Events in")[2]
    main(["report", str(run)])
    section = (run / "report.html").read_text("utf-8").partition('id="events"')[2]
    cells = re.findall(r"<td>(.*?)</td>", section.partition("</section>")[0])
    words = iter(printed.split())
    assert len(cells) > 200 and all(word in words for word in " ".join(cells).split())


def test_attention_comes_from_the_pass_that_was_tested(run):
    dataset = score(read_run(run)).dataset
    seen = attend(load_model(run / "model.pth").network, dataset, "test_006", 17)
    results = read_results(run / "results_detected.csv.gz")
    rows = (results.video == results.video_names.index("test_006")) & (results.frame == 17)
    assert seen.scores[seen.scores >= 0.001] == pytest.approx(results.score[rows], abs=1e-5)
    assert seen.moments.tolist() == list(range(11, 24))
    for kind in ("person", "hand", "memory"):
        np.testing.assert_allclose(seen.weights[kind].sum(1), 1, atol=1e-5)


@pytest.mark.parametrize(
    ("person", "expected"),
    [("yard:3", "not a test video"), ("test_000:99", "from 0 to"), ("test_000:3:7", "no person 7")],
)
def test_a_person_who_is_not_there(run, person, expected, capsys):
    assert main(["report", str(run), "--person", person]) == 1
    assert expected in capsys.readouterr().err


def test_an_untested_run_and_a_config_with_code(run, tmp_path, capsys):
    copy = shutil.copytree(run, tmp_path / "run", ignore=shutil.ignore_patterns("results*"))
    assert main(["report", str(copy)]) == 0
    assert "mim test mmaction2" in capsys.readouterr().err
    assert "Training loss" in (copy / "report.html").read_text("utf-8")
    (config,) = copy.glob("*/vis_data/config.py")
    config.write_text(f"data_root = open({str(tmp_path / 'ran')!r}, 'w')")
    assert main(["report", str(copy)]) == 1
    assert not (tmp_path / "ran").exists()


def test_a_resumed_run_replaces_what_it_repeats(tmp_path):
    logs = [tmp_path / name for name in "abc"]
    for log, steps, loss in zip(logs, ([10, 20, 30], [20]), (1, 2), strict=False):
        lines = (json.dumps({"step": step, "loss": loss}) + "\n" for step in steps)
        log.write_text("".join(lines) + '{"cut of')
    assert read_curves(logs)["loss"] == {10: 1, 20: 2}
