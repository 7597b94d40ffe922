import json

import av
import numpy as np
import pytest
from PIL import Image

from hit_mmaction.datasets.ava_dataset import AVAStretchDataset

SECONDS = 8


@pytest.mark.parametrize("keyframes_only", [False, True])
@pytest.mark.parametrize(("frames_rate", "prepared_rate"), [(30, 25), (30, 30), (25, 25)])
def test_either_copy_may_have_been_prepared(tmp_path, frames_rate, prepared_rate, keyframes_only):
    """The video has 25 frames a second. Each detection's left side is its second."""
    (tmp_path / "videos_15min").mkdir()
    with av.open(tmp_path / "videos_15min/film.mkv", "w") as container:
        stream = container.add_stream("libx264", 25, width=32, height=32)
        for _ in range(25 * SECONDS):
            container.mux(
                stream.encode(av.VideoFrame.from_ndarray(np.zeros((32, 32), "u1"), "gray"))
            )
        container.mux(stream.encode())
    (folder := tmp_path / "rawframes/film").mkdir(parents=True)
    for number in range(frames_rate * SECONDS):
        Image.new("RGB", (32, 32)).save(folder / f"img_{number + 1:05}.jpg")
    frames = range(0, prepared_rate * SECONDS, prepared_rate if keyframes_only else 1)
    coco = dict(
        images=[dict(id=n, file_name=f"film/{n + 1:05}.jpg", width=32, height=32) for n in frames],
        annotations=[
            dict(image_id=n, category_id=1, bbox=[n / prepared_rate, 0, 9, 9], score=1)
            for n in frames
        ],
        categories=[dict(id=1, name="person")],
    )
    (tmp_path / "boxes.json").write_text(json.dumps(coco))
    (tmp_path / "map.txt").write_text("1: sit")
    (tmp_path / "a.csv").write_text("".join(f"film,{s},0,0,1,1,1,0\n" for s in (902, 903, 904)))

    dataset = AVAStretchDataset(
        data_root=str(tmp_path),
        ann_file="a.csv",
        label_file="map.txt",
        detections="boxes.json",
        keypoints=None,
        pipeline=[],
        sampling=dict(fps=30, step=30, stretch=8),
    )
    footage = dataset.footage["film"]
    np.testing.assert_allclose(footage.times[footage.keyframes], [2, 3, 4], atol=1e-3)
    found = [dataset.read_entities("film", frame, 0).persons[0, 0] for frame in footage.keyframes]
    assert found == [2, 3, 4]
