"""What training and testing left in a run's folder. All of it is read as data."""

import json
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import hit_mmaction.plugin  # noqa: F401
from hit_mmaction.datasets.formats.dataset_file import FILE_NAME
from hit_mmaction.engine.checkpoint_hook import FINAL_NAME
from hit_mmaction.engine.data import SHARED_SETTINGS
from hit_mmaction.errors import InputError
from hit_mmaction.evaluation.metric import RESULTS_NAME
from hit_mmaction.inference.config_reading import parse_settings

_SETTINGS = (*SHARED_SETTINGS, "test_dataloader", "test_evaluator", "load_from")

Curve = dict[float, float]  # by iteration


@dataclass(frozen=True)
class Run:
    """A folder with one subfolder, named by the time, for each start of training or testing.

    Attributes:
        folder: It.
        config_file: The config as the latest start dumped it.
        config: What that says of the test data.
        curves: Each logged value.
        results: The latest test's detections, if there was one.
        checkpoint: The weights behind them, as far as the folder tells.
    """

    folder: Path
    config_file: Path
    config: dict[str, Any]
    curves: dict[str, Curve]
    results: Path | None
    checkpoint: Path

    @property
    def test_command(self) -> str:
        config = next(iter(sorted(self.folder.glob("*.py"))), self.config_file)
        words = ["mim", "test", "mmaction2", config, "--checkpoint", self.folder / FINAL_NAME]
        return shlex.join(map(str, [*words, "--work-dir", self.folder]))


def read_run(folder: Path, data_root: Path | None = None) -> Run:
    """Read a run. ``data_root`` says where its data has moved to."""
    if (folder / FILE_NAME).is_file():
        folder /= "run"
    if not (starts := sorted(folder.glob("*/vis_data/config.py"))):
        raise InputError(f"{folder} is not a run's folder. Give the work_dir of `mim train`.")
    latest = starts[-1]
    try:
        config = parse_settings(latest.read_text("utf-8", "replace"), _SETTINGS, str(latest))
    except InputError:
        raise InputError(f"{latest} is not plain data, and is never run. Test again.") from None
    # An imported data set holds its run, and they move together.
    if not Path(config.get("data_root", "")).exists() and (folder / ".." / FILE_NAME).is_file():
        config["data_root"] = str(folder.resolve().parent)
    if data_root:
        config["data_root"] = str(data_root)

    files = (folder / RESULTS_NAME.format(source=boxes) for boxes in ("detected", "labelled"))
    loaded = Path(config.get("load_from") or folder / FINAL_NAME)
    only_tested = not latest.with_name("scalars.json").exists() and loaded.is_file()
    return Run(
        folder,
        latest,
        config,
        read_curves([start.with_name("scalars.json") for start in starts]),
        next(filter(Path.is_file, files), None),
        loaded if only_tested else folder / FINAL_NAME,
    )


def read_curves(logs: list[Path]) -> dict[str, Curve]:
    """Join logs in order. Each replaces what earlier ones had from its first iteration on."""
    records: list[dict[str, Any]] = []
    for log in filter(Path.is_file, logs):
        new = []
        # What follows the last line's end was cut off by a kill, or is being written.
        for number, line in enumerate(log.read_bytes().split(b"\n")[:-1], 1):
            try:
                new.append({name: float(value) for name, value in json.loads(line).items()})
                new[-1]["step"] = int(new[-1]["step"])
            except (ValueError, TypeError, KeyError, AttributeError) as error:
                raise InputError(f"{log}, line {number} is damaged. Delete it.") from error
        if steps := [record["step"] for record in new if "loss" in record]:
            records = [record for record in records if record["step"] < steps[0]]
        records += new
    curves: dict[str, Curve] = {}
    for record in records:
        for name, value in record.items():
            curves.setdefault(name, {})[record["step"]] = value
    return curves
