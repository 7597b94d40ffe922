import importlib
import os
import shutil
import sys

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from mmengine import Config

from hit_mmaction.cli.main import main
from hit_mmaction.datasets.formats.dataset_file import open_dataset
from hit_mmaction.files import digest
from hit_mmaction.labels import config_file
from hit_mmaction.labels.config_text import _literal
from hit_mmaction.labels.starting_model import default_perception

HEADER = "video,frame,x1,y1,x2,y2,action\n"
CSV = HEADER + "yard,1,1,2,30,40,wave\nhall,2,1,2,30,40,wave\n"


@pytest.fixture
def hit_import(tmp_path, videos, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(csv, *options):
        (tmp_path / "a.csv").write_text(csv)
        return main(["import", "a.csv", "--videos", str(videos), "--out", "set", *options])

    return run


def load(path="set/config.py"):
    return Config.fromfile(path, import_custom_modules=False)


def test_the_config_follows_its_folder(hit_import, tmp_path):
    assert hit_import(CSV) == 0
    shutil.move("set", "Ann's set")
    os.chdir(tmp_path.parent)
    config = load(tmp_path / "Ann's set/config.py")
    assert config.data_root == str(tmp_path / "Ann's set")
    assert config.work_dir.startswith(config.data_root)
    assert (config.classes, config.sampling.fps, config.model.frozen) == (["wave"], 10, True)
    assert config.model.roi_head.num_classes == config.model.roi_head.classifier.softmax_classes
    assert config.test_dataloader.dataset.subset == "test"


def test_several_actions_at_once_take_sigmoids(hit_import):
    hit_import(CSV + "hall,2,1,2,30,40,sit\n", "--recipe", "paper")
    config = load()
    assert config.model.roi_head.classifier.softmax_classes == 0
    assert "SlowFast" in config.model.backbone.type
    assert config.train_dataloader.dataset.type == "ImportedDataset"


@pytest.mark.parametrize(
    ("gpu", "needed", "frozen"), [(True, 1, False), (False, 1, True), (True, 3600, True)]
)
def test_the_papers_recipe_needs_a_gpu_and_data(hit_import, monkeypatch, gpu, needed, frozen):
    monkeypatch.setattr(config_file, "_has_gpu", lambda: gpu)
    monkeypatch.setattr(config_file, "PAPER_RECIPE_SECONDS", needed)
    hit_import(CSV)
    assert load().model.get("frozen", False) == frozen


@example(["{{ fileDirname }}", "{{$HOME:x}}", "{{{_base_.a}}}", "\\{{", 'it\'s "so" ' * 20])
@given(st.lists(st.text(), min_size=1))
def test_any_name_stays_text(tmp_path_factory, names):
    path = tmp_path_factory.mktemp("config") / "config.py"
    path.write_text(f"classes = {_literal(names)}", "utf-8")
    assert load(path).classes == names


def test_only_unedited_files_are_refreshed(hit_import, tmp_path, capsys):
    hit_import(CSV)
    recipe, config = tmp_path / "set/_base_/quick_recipe.py", tmp_path / "set/config.py"
    recipe.write_text(recipe.read_text() + "mine = 1\n")
    hit_import(CSV.replace("wave", "sit"))
    assert (load().classes, load().mine) == (["sit"], 1)
    config.write_text(edited := config.read_text().replace("fps=10", "fps=5"))
    hit_import(CSV, "--recipe", "paper")
    assert config.read_text() == edited
    assert "--recipe and --from have no effect" in capsys.readouterr().out


def test_fine_tuning_takes_the_cards_model(hit_import, tmp_path, capsys):
    import torch

    head = dict(num_classes=80, classifier=dict(softmax_classes=14, no_action=False))
    model = dict(frozen=True, backbone=dict(type="ColourBackbone", kernel=(1, 7)), roi_head=head)
    card = dict(version=1, model=model, classes=["a"], sampling=dict(fps=15), entities={})
    card["perception"] = dict(detector="paper")
    torch.save(dict(meta=dict(hit=card), state_dict=dict(w=torch.ones(1))), "old.pth")
    assert hit_import(CSV, "--from", "old.pth") == 0
    config = load()
    assert config.model == {
        **model,
        "roi_head": dict(num_classes=1, classifier=dict(softmax_classes=1, no_action=True)),
    }
    assert (config.sampling.fps, config.entities) == (15, {})
    assert torch.load(config.load_from)["state_dict"]["w"] == 1
    assert default_perception(tmp_path / "set").detector == "paper"

    model["backbone"]["type"] = "builtins.print"
    torch.save(dict(meta=dict(hit=card), state_dict={}), "other.pth")
    assert hit_import(CSV, "--from", "other.pth") == 1
    assert "not a registered model class" in capsys.readouterr().err
    torch.save(dict(w=torch.ones(1)), "other.pth")
    assert hit_import(CSV, "--from", "other.pth") == 1
    assert "not a trained HIT model" in capsys.readouterr().err


def test_the_config_imports_a_file_of_ones_own_after_a_move(hit_import, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    (tmp_path / "my_parts.py").write_text("ANSWER = 7")
    assert hit_import(CSV, "--import", "my_parts.py") == 0
    (tmp_path / "my_parts.py").unlink()
    shutil.move("set", "moved")
    name = load("moved/config.py").custom_imports.imports[-1]
    assert importlib.import_module(name).ANSWER == 7


def test_fine_tuning_neither_mirrors_nor_tests_on_what_the_model_knows(
    hit_import, tmp_path, capsys
):
    import torch

    model = dict(frozen=True, close_ups=dict(size=9, second_look=True), roi_head={})
    card = dict(version=2, model=model, classes=["a"], sampling={}, entities={})
    hit_import(CSV)
    (tested,) = open_dataset("set").labels.subsets["test"]
    card["trained_on"] = [digest(tested, 50)[:12]]
    torch.save(dict(meta=dict(hit=card), state_dict={}), "old.pth")
    assert hit_import(CSV, "--from", "old.pth") == 0
    assert open_dataset("set").labels.subsets["train"] == (tested,)
    assert load().model.close_ups == dict(size=9, second_look=False)
    (tmp_path / "test.txt").write_text(tested)
    assert hit_import(CSV, "--from", "old.pth", "--test-videos", "test.txt") == 1
    assert "line 1: the model to fine-tune knows" in capsys.readouterr().err


def test_a_new_release_s_recipe_does_not_replace_that_of_a_trained_run(hit_import, tmp_path):
    hit_import(CSV)
    recipe = tmp_path / "set/_base_/quick_recipe.py"
    current, earlier = recipe.read_text(), config_file._sealed("earlier = True\n")
    for trained, expected in ((False, current), (True, earlier)):
        recipe.write_text(earlier)
        (tmp_path / "set/run").mkdir(exist_ok=True)
        (tmp_path / "set/run" / ("model.pth" if trained else "log")).touch()
        assert hit_import(CSV) == 0
        assert recipe.read_text() == expected
