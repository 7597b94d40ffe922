import tempfile
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

import av
import numpy as np
import pytest

from hit_mmaction.datasets.formats.dataset_file import open_dataset
from hit_mmaction.labels.checks import describe_problems
from hit_mmaction.labels.importer import import_labels
from hit_mmaction.labels.options import ImportOptions


def _write_video(path, milliseconds, size=(64, 48)):
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = np.random.default_rng(list(path.name.encode())).integers(0, 255, (*size[::-1], 3))
    frame = av.VideoFrame.from_ndarray(pixels.astype(np.uint8)).reformat(format="yuv420p")
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", options={"preset": "ultrafast"})
        stream.width, stream.height = size
        stream.codec_context.time_base = frame.time_base = Fraction(1, 1000)
        for frame.pts in milliseconds:
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


@pytest.fixture(scope="session")
def write_video():
    """Writes a video whose frames come at the given milliseconds."""
    return _write_video


@pytest.fixture(scope="session")
def videos(tmp_path_factory):
    """yard and hall have 50 frames at 10 a second; uneven has 6 at no fixed rate."""
    folder = tmp_path_factory.mktemp("videos")
    _write_video(folder / "yard.mp4", range(0, 5000, 100))
    _write_video(folder / "inside/hall.mp4", range(0, 5000, 100))
    _write_video(folder / "uneven.mp4", [0, 40, 80, 500, 900, 1000])
    return folder


@pytest.fixture(scope="session")
def run_import(videos):
    """Imports files given by name and content, and gives what was stored and said."""

    def run(files, videos=videos, **options):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            for file, content in files.items():
                data = content.encode() if isinstance(content, str) else content
                (folder / file).write_bytes(data)
            _, problems = import_labels([folder], videos, folder / "set", ImportOptions(**options))
            stored = open_dataset(folder / "set")
        boxes = stored.labels.boxes
        actions = [*boxes.action_names, None]
        columns = (boxes.video, boxes.frame, boxes.track, boxes.action, boxes.xyxy)
        rows = [
            (boxes.video_names[video], frame, track, actions[action], *xyxy)
            for video, frame, track, action, xyxy in zip(
                *(c.tolist() for c in columns), strict=True
            )
        ]
        covered = {
            name: "all" if video.labelled_frames is None else video.labelled_frames.tolist()
            for name, video in stored.labels.videos.items()
        }
        said = describe_problems(problems)
        return SimpleNamespace(rows=rows, covered=covered, said=said, stored=stored)

    return run
