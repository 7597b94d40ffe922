"""Many videos on workers, long ones that are taken up again, and results that stay small."""

import shutil
from contextlib import nullcontext

import numpy as np
import pytest

from hit_mmaction import HITInferencer
from hit_mmaction.cli.main import main
from hit_mmaction.datasets.formats.results_csv import read_results
from hit_mmaction.models.detector import HITDetector
from hit_mmaction.outputs import data_files, video_pieces
from hit_mmaction.outputs.output_writer import OutputWriter
from hit_mmaction.outputs.writer_table import WRITERS
from hit_mmaction.structures.entities import FrameEntities
from hit_mmaction.video.reader import VideoReader
from hit_mmaction.video.writer import VideoWriter

LENGTH = 160


def written(out):
    files = filter(lambda path: path.is_file(), out.glob("*/[!.]*"))
    return {str(path.relative_to(out)): path.read_bytes() for path in files}


def test_workers_write_what_one_process_does(checkpoint, data, scheduler, tmp_path, capsys):
    (tmp_path / "test_000.mp4").write_text("no video")
    shutil.copytree(data / "videos", tmp_path / "copy")
    videos = [tmp_path / "test_000.mp4", data / "videos/test_000.mp4"]
    videos += [tmp_path / "copy/test_000.mp4", data / "videos/test_001.mp4"]

    def detect(out, *more):
        options = ["--model", checkpoint, "--entities", data, "--out", tmp_path / out, *more]
        return main(["detect", *map(str, [*videos, *options])])

    assert detect("one") == detect("many", "--scheduler", scheduler) == 1
    assert len(written(tmp_path / "one")) >= 15
    assert written(tmp_path / "many") == written(tmp_path / "one")
    assert capsys.readouterr().err.count("1 of 4 videos had a problem") == 2
    detect("many", "--scheduler", scheduler)
    assert capsys.readouterr().out.count("done earlier") == 3
    assert detect("many", "--scheduler", scheduler, "--live") == 1
    assert "would be read live" in capsys.readouterr().err


def test_scores_hold_all_that_a_large_results_csv_would(checkpoint, data, tmp_path, monkeypatch):
    monkeypatch.setattr(data_files, "_MAX_RESULTS_BYTES", 2000)
    monkeypatch.setattr(data_files, "_BLOCK_ROWS", 7)
    inferencer, video = HITInferencer(checkpoint, entities=data), data / "videos/test_000.mp4"
    with pytest.warns(UserWarning, match="--format csv"):
        small = inferencer.write(video, tmp_path / "small", draw=False).folder
    large = inferencer.write(video, tmp_path / "large", draw=False, formats=["csv"]).folder
    assert not (small / "results.csv").exists()

    def rows(path):
        found = read_results(path)
        actions, scores = np.array(found.action_names)[found.action], np.float32(found.score)
        columns = found.frame, found.track, actions, *found.xyxy.T, found.time, scores
        return sorted(zip(*columns, strict=True))

    assert rows(small / "scores.csv.gz") == rows(large / "results.csv") != []
    assert (small / "scores.csv.gz").stat().st_size < (large / "results.csv").stat().st_size / 5


class Walker:
    """In place of a detector: one person who crosses the picture, and one who comes and goes."""

    every, batch_size, looks = 2, 2, 0

    def __init__(self, *_):
        pass

    def find(self, frames, size):
        Walker.looks += len(frames)
        boxes = (
            [[at / 8, 2, at / 8 + 20, 40, 1], *[[50, 5, 62, 46, 0.9]] * (at // 40 % 2)]
            for at in (frame.index for frame in frames)
        )
        return [FrameEntities(np.float32(rows)) for rows in boxes]


@pytest.mark.parametrize("endings", [["kill"], ["stop", "early stop"]])
def test_a_long_video_carries_on_to_the_same_files(checkpoint, tmp_path, monkeypatch, endings):
    class Ender(OutputWriter):
        def add(self, result):
            if result.frame == {"kill": 100, "stop": 80, "early stop": 0}.get(ending):
                if ending == "kill":
                    raise MemoryError
                self.job.detection.stop()

    monkeypatch.setitem(WRITERS, "ender", Ender)
    monkeypatch.setattr("hit_mmaction.perception.perceivers.NetworkPerception", Walker)
    monkeypatch.setattr("hit_mmaction.outputs.annotated_video._UNDRAWN_RESULTS", 0)
    monkeypatch.setattr(
        "hit_mmaction.outputs.annotated_video.draw_result", lambda rgb, *_, **__: rgb
    )
    for module in ("video.frames", "inference.resumed_scoring"):
        monkeypatch.setattr(f"hit_mmaction.{module}.MEMORY_SECONDS", 0.5)
    monkeypatch.setattr(video_pieces, "_PIECE_SECONDS", 2.0)
    passes, pool = [], HITDetector.pool
    monkeypatch.setattr(HITDetector, "pool", lambda *all: passes.append(1) or pool(*all))
    drawn, write_picture = [], VideoWriter.write
    with VideoWriter(video := tmp_path / "long.mp4", (64, 48), 15) as writer:
        for colours in np.random.default_rng(0).integers(256, size=(LENGTH, 3, 4, 3), dtype="u1"):
            writer.write(colours.repeat(16, 0).repeat(16, 1))
    monkeypatch.setattr(VideoWriter, "write", lambda *all: drawn.append(1) or write_picture(*all))
    inferencer = HITInferencer(checkpoint, min_score=0.1)

    def work(out):
        Walker.looks, passes[:], drawn[:] = 0, [], []
        inferencer.write(video, tmp_path / out, formats=["ender"], progress=False)
        return np.array([Walker.looks, len(passes), len(drawn)])

    for ending in endings:
        with pytest.raises(MemoryError) if ending == "kill" else nullcontext():
            work("resumed")
    ending = None
    assert (work("resumed") < 0.85 * work("whole")).all()
    whole, resumed = (tmp_path / out / "long" for out in ("whole", "resumed"))
    assert [*filter(lambda path: path.is_dir(), resumed.parent.iterdir())] == [resumed]
    found, expected = (vars(read_results(each / "scores.csv.gz")) for each in (resumed, whole))
    np.testing.assert_allclose(found.pop("score"), expected.pop("score"), atol=1e-5)
    np.testing.assert_equal(found, expected)
    assert (resumed / "events.json").read_text() == (whole / "events.json").read_text()
    with VideoReader(resumed / "annotated.mp4") as joined, VideoReader(video) as source:
        for frame, original in zip(joined, source, strict=True):
            assert frame.time == pytest.approx(original.time, abs=1e-4)
            assert abs(frame.rgb().astype(int) - original.rgb()).mean() < 12
        assert not joined.damage
