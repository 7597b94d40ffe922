"""MMAction2's AVA data sets, whose proposals are a pickle that users download."""

from pathlib import Path
from typing import Any

from mmaction.datasets import ava_dataset
from mmengine.fileio import get_local_path, load

from hit_mmaction.safe_pickle import load_pickle


def read_proposals_as_data() -> None:
    """Refuse a proposals file that holds code. Plain ``pickle`` would run it."""

    def load_proposals(name: str) -> Any:
        if Path(name).suffix not in (".pkl", ".pickle"):
            return load(name)
        with get_local_path(name) as path:
            return load_pickle(path)

    ava_dataset.load = load_proposals
