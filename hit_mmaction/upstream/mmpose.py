"""What keeps MMPose, an optional extra, from being imported."""

import importlib
import importlib.util
import sys

from hit_mmaction.errors import InputError


def make_mmpose_importable() -> None:
    """Put pycocotools in the place of xtcocotools, if that is absent or built for NumPy 1."""
    if importlib.util.find_spec("mmpose") is None:
        raise InputError(
            "Poses need MMPose: run `pip install 'hit-mmaction[pose]'`, or add `--pose none`."
        )
    try:
        importlib.import_module("xtcocotools.coco")
    except (ImportError, ValueError):
        for part in ("", ".coco", ".cocoeval", ".mask"):
            sys.modules[f"xtcocotools{part}"] = importlib.import_module(f"pycocotools{part}")
