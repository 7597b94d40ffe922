"""Each repair beside the failure that calls for it. Each side runs once, in its own process."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

# With no GPU in sight, every machine meets the same faults.
ENVIRONMENT = {**os.environ, "CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1"}


def outcomes(folder, side):
    script = Path(__file__).with_name("scenarios.py")
    subprocess.run([sys.executable, script, folder, side], env=ENVIRONMENT, check=True)
    return json.loads((folder / "outcomes.json").read_text())


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    return outcomes(tmp_path_factory.mktemp("bare"), "bare")


@pytest.fixture(scope="module")
def repaired(tmp_path_factory):
    return outcomes(tmp_path_factory.mktemp("repaired"), "repaired")


@pytest.mark.parametrize(
    ("scenario", "failure", "result"),
    [
        ("import_models", "localizers.drn", True),
        ("mmcv_ops", "mmcv._ext", "RoIAlign"),
        ("ava_class_without_truth", "no attribute 'NAN'", "nan"),
        # Frames 0 to 4 and 2 to 6, whose spans MMAction2 counts as 2 shared out of 6.
        ("tube_iou", "TypeError", pytest.approx(2 / 6)),
        ("killed_save", "iter_1.pth can not be found", 1),
        ("empty_last_checkpoint", "FileNotFoundError", 10),
        ("moved_folder", "FileNotFoundError", 2),
    ],
)
def test_a_crash_becomes_the_right_result(bare, repaired, scenario, failure, result):
    assert failure in bare[scenario]
    assert repaired[scenario] == result


@pytest.mark.parametrize(
    "scenario", ["plain_training", "deleted_last_checkpoint", "mmcv_compiler", "code_in_file"]
)
def test_what_worked_is_unchanged(bare, repaired, scenario):
    assert repaired[scenario] == bare[scenario]
    assert "Error" not in str(bare[scenario])


@pytest.mark.parametrize("scenario", ["code_at_url", "code_in_meta"])
def test_code_in_a_checkpoint_is_never_run(bare, repaired, scenario):
    assert bare[scenario] == "ran"
    assert repaired[scenario] == repaired["code_in_file"] == "did not run"


def test_a_resumed_run_ends_where_an_unbroken_one_does(bare, repaired):
    assert "HistoryBuffer" in bare["resume"]
    assert repaired["resume"] == bare["plain_training"][0]


def test_a_failed_save_names_its_cause_and_keeps_the_last_checkpoint(bare, repaired):
    assert bare["failed_save"] == ["File too large", ["iter_2.pth"]]
    assert repaired["failed_save"] == ["File too large", ["iter_1.pth"]]


def test_the_first_checkpoint_counts_before_last_checkpoint_names_it(bare, repaired):
    assert bare["stopped_before_first_last_checkpoint"] == 0
    assert repaired["stopped_before_first_last_checkpoint"] == 1


def test_lost_checkpoints_are_no_silent_fresh_start(repaired):
    assert "iter_1.pth can not be found" in repaired["deleted_checkpoints"]


def test_amp_trains_and_resumes_on_a_cpu(bare, repaired):
    assert "only available training on gpu" in bare["amp"]
    dtype, weights = repaired["amp"]
    assert dtype == "torch.bfloat16"
    assert weights == pytest.approx(bare["plain_training"][0], rel=0.02)


def test_multimodal_models_need_an_older_transformers(bare, repaired):
    assert "transformers" in bare["multimodal"]
    assert repaired["import_models"] is True


def test_the_launcher_and_ddp_fail_on_the_bare_stack(bare):
    """``test_distributed.py`` has the repaired side."""
    assert any(word in bare["launcher"].lower() for word in ("nvidia", "cuda"))
    assert "device_ids" in bare["ddp"]


def test_a_missing_libgl_gives_the_command_that_mends_it(tmp_path):
    (tmp_path / "cv2.py").write_text("raise ImportError('libGL.so.1: cannot open shared object')")
    code = "from hit_mmaction.upstream import apply_repairs; apply_repairs()"
    run = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert "libGL.so.1" in run.stderr
    assert run.stderr.endswith("--force-reinstall --no-deps opencv-contrib-python-headless\n")
