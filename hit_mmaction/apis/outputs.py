"""Run the inferencer on one video, and write everything that ``hit detect`` gives."""

from pathlib import Path
from typing import Any

from hit_mmaction.apis.inferencer import HITInferencer, Outputs
from hit_mmaction.video.reader import Video


def detect_to_folder(
    inferencer: HITInferencer, video: Video, out: str | Path, **options: Any
) -> Outputs:
    """The same as ``inferencer.write(video, out, **options)``."""
    return inferencer.write(video, out, **options)
