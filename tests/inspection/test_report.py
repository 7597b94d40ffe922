import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from mmengine import Config
from mmengine.runner import Runner

from hit_mmaction.cli.main import main
from hit_mmaction.datasets.formats.dataset_file import open_dataset, write_dataset
from hit_mmaction.datasets.formats.results_csv import read_results, write_results
from hit_mmaction.files import shipped_configs
from hit_mmaction.inference.loading import load_model
from hit_mmaction.inspection.attention import attend
from hit_mmaction.inspection.report_page import score
from hit_mmaction.inspection.report_pictures import peaks_of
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
    sections = ["costs", "classes", "events", "training", "confusion", "mistakes", "attention"]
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


def test_only_moments_that_stand_out_are_peaks():
    assert peaks_of(np.full(53, 1 / 53) + np.linspace(0, 1e-3, 53)) == peaks_of(np.zeros(0)) == []
    assert peaks_of(np.array([0.3, 0.05, 0.05, 0.2, 0.25, 0.05, 0.05, 0.05])) == [0, 4]


def with_80_classes(drawn, run, folder, *, seed):
    """A copy of the run, with results that put each label in its place and take some for the next.

    Class 0 is always taken for class 1.
    """
    stored, names = open_dataset(drawn), tuple(f"action number {n}" for n in range(80))
    boxes = stored.labels.boxes
    boxes = replace(boxes, action_names=names, action=np.arange(len(boxes)) % 80)
    data = shutil.copytree(drawn, folder / "data")
    write_dataset(data, replace(stored.labels, boxes=boxes), stored.video_paths)
    copy = shutil.copytree(run, folder / "run", ignore=shutil.ignore_patterns("*.pth"))
    is_wrong = (boxes.action == 0) | (np.random.default_rng(seed).random(len(boxes)) < 0.05)
    found = replace(boxes, action=(boxes.action + is_wrong) % 80, score=0.9 - 0.2 * is_wrong)
    write_results(copy / "results_detected.csv.gz", found)
    return copy, data


def test_a_report_of_80_classes_and_two_runs_leads_to_examples(browser, drawn, run, tmp_path):
    (ours, data), (theirs, _) = (
        with_80_classes(drawn, run, tmp_path / n, seed=int(n)) for n in "01"
    )
    assert main(["report", str(ours), "--compare", str(theirs), "--data", str(data)]) == 0
    browser.open(ours / "report.html")
    header, weakest, *others = browser.each("#classes tr", "[...each.cells].map(c => c.innerText)")
    assert (len(others), weakest[0]) == (79, "action number 0")
    assert dict(zip(header, weakest, strict=True))["Wrong class"] == "100.0"
    assert len({row[header.index("Gain")] for row in others}) > 2
    assert "action number 0" in browser.text("#mistakes figure")

    for selector in ("#classes button", "#confusion td > button"):
        browser.click(selector)
        assert "Wrong class action number 1 70% action number 0" in browser.text(":popover-open")
        label, model = (
            browser.places(f":popover-open .mark.{role}") for role in ("truth", "model")
        )
        assert any(0.5 < model[0]["x"] - each["x"] < 4 for each in label)
        browser.click(":popover-open > button")
    browser.open(ours / "report.html", phone=True)
    assert browser.fits_its_width()
