import gc
import threading
from types import SimpleNamespace

import numpy as np
import pytest
from mmengine.dataset import pseudo_collate

from hit_mmaction import HITInferencer
from hit_mmaction.datasets.frame_datasets import ImportedDataset
from hit_mmaction.datasets.transforms import PackStretch
from hit_mmaction.demo.generator import CLASSES
from hit_mmaction.engine.data import WholeVideos
from hit_mmaction.engine.video_loops import VideoPredictor
from hit_mmaction.errors import InputError
from hit_mmaction.inference import detection as detection_module
from hit_mmaction.inference.frame_results import frame_results
from hit_mmaction.inference.loading import load_model
from hit_mmaction.inference.stretches import Seen, StretchCutter
from hit_mmaction.perception.entity_files import EntityFiles
from hit_mmaction.perception.following import Moment, follow
from hit_mmaction.structures.entities import FrameEntities
from hit_mmaction.video.reader import VideoReader

VIDEO = "videos/test_000.mp4"


def table(frames):
    persons = [person for frame in frames for person in frame.persons]
    return np.array([[person.actions[name] for name in CLASSES] for person in persons])


@pytest.mark.parametrize(
    "sampling",
    [
        dict(stretch=5),  # The last stretch has two frames.
        dict(stretch=12, pass_len=4),
        dict(fps=24, stretch=9, frame_interval=2),
        dict(fps=6, stretch=4),
        dict(step=5, stretch=2),
    ],
    ids=str,
)
def test_scores_are_those_of_the_test_loop(data, make_checkpoint, sampling):
    inferencer = HITInferencer(make_checkpoint(**sampling), entities=data, device="cpu")
    dataset = ImportedDataset(
        data_root=data,
        pipeline=[PackStretch()],
        subset="test",
        max_videos=1,
        boxes=["detected"],
        sampling=vars(inferencer.model.sampling),
        lazy_init=True,
    )
    # A labelled frame is always a keyframe, and detection knows of no labels.
    dataset._is_labelled = lambda _, numbers: np.zeros(len(numbers), bool)
    dataset.full_init()
    predict = VideoPredictor(inferencer.model.network, WholeVideos(dataset))
    tested = [out.pred_instances for item in dataset for out in predict(pseudo_collate([item]))]
    keyframes = np.unique(np.concatenate([part.frames for part in tested]))
    expected = np.concatenate([part.scores for part in tested])

    frames = list(inferencer(data / VIDEO))
    assert [frame.frame for frame in frames] == list(range(32))
    assert expected.std(0).max() > 1e-3
    np.testing.assert_allclose(table(frames[index] for index in keyframes), expected, atol=1e-6)
    for frame in frames:
        nearest = frames[keyframes[np.abs(keyframes - frame.frame).argmin()]]
        assert np.array_equal(table([frame]), table([nearest]))


def run(model, data, change, *, live=False):
    """Results for the video with changed entities, and with no clock to drop frames by."""
    files = EntityFiles(data / "detections.json.gz", data / "keypoints.json.gz")
    with VideoReader(data / VIDEO) as reader:
        view = model.sampling.view(reader.size)
        cutter = StretchCutter(model.sampling, view, live=live)
        seen = (
            (
                cutter.keep(frame) or Moment.of(frame),
                change(frame.index, files.frame("test_000", frame.index)),
            )
            for frame in reader
        )
        return list(frame_results(cutter.cut(seen), model, view, live=live))


@pytest.mark.parametrize("live", [False, True])
def test_only_live_mode_ignores_later_memory(data, checkpoint, live):
    model = load_model(checkpoint, device="cpu")
    whole = run(model, data, lambda _, found: found, live=live)
    cut = run(model, data, lambda at, found: found if at < 13 else FrameEntities(), live=live)
    assert np.allclose(table(whole[:13]), table(cut[:13]), atol=1e-6) == live


def test_stretches_with_nobody_skip_the_backbone(data, checkpoint, monkeypatch):
    model, passes = load_model(checkpoint, device="cpu"), []
    backbone = model.network._run_backbone
    monkeypatch.setattr(model.network, "_run_backbone", lambda x: passes.append(1) or backbone(x))
    assert not any(frame.persons for frame in run(model, data, lambda *_: FrameEntities()))
    assert not passes
    frames = run(model, data, lambda at, found: found if at >= 20 else FrameEntities())
    assert len(passes) == 1
    assert [bool(frame.persons) for frame in frames] == [at >= 20 for at in range(32)]


def test_fifty_people_keep_fifty_tracks(data, checkpoint):
    x, y = np.mgrid[:10, :5].reshape(2, -1) * 28
    crowd = FrameEntities(np.column_stack([x, y, x + 20, y + 26, [0.9] * 50]).astype(np.float32))
    looks = list(follow((Moment(at, at / 15), crowd, {}) for at in range(32)))
    frames = run(load_model(checkpoint, device="cpu"), data, lambda at, _: looks[at][1])
    assert table(frames).shape == (32 * 50, 10)
    assert {person.track for frame in frames for person in frame.persons} == set(range(50))


def test_what_is_held_does_not_grow_with_length(checkpoint):
    model = load_model(checkpoint, device="cpu")
    cutter = StretchCutter(model.sampling, view := model.sampling.view((64, 64)), 5)
    found = FrameEntities(np.float32([[5, 5, 30, 60, 1]]), tracks=np.array([0]))

    def frames():
        for at in range(400):
            image = np.zeros((64, 64, 3), np.uint8)
            frame = SimpleNamespace(index=at, time=at / 15, rgb=lambda _, image=image: image)
            cutter.keep(frame)
            yield Moment(at, at / 15), found

    held = [
        (len(cutter._images), sum(type(item) is Seen for item in gc.get_objects()))
        for result in frame_results(cutter.cut(frames()), model, view)
        if result.frame in (32, 320)
    ]
    assert held[0] == held[1]


def test_a_slow_consumer_of_live_results_loses_frames_and_is_told(data, checkpoint, monkeypatch):
    # Without its pauses, the file is a camera that outruns a detector which waits for its end.
    monkeypatch.setattr(detection_module, "_LIVE_BACKLOG", 2)
    detection = HITInferencer(checkpoint, entities=data, live=True)(data / VIDEO, pictures=True)
    detection._stop.wait = lambda _: None
    ended, keep = threading.Event(), detection._cutter.keep
    detection._cutter.keep = lambda frame: (keep(frame), frame.index == 31 and ended.set())
    detection.on_progress = lambda _: ended.wait()
    with detection, VideoReader(data / VIDEO) as reader:
        results, pictures = list(detection), [frame.rgb() for frame in reader]
        assert len(results) <= 4 and len(results) + detection.dropped == 32
        assert results[-1].frame == 31 and detection.delay > 0
        for result in results:
            assert np.array_equal(detection.picture(result), pictures[result.frame])


def test_leaving_early_ends_the_reading_thread(data, make_checkpoint):
    inferencer = HITInferencer(make_checkpoint(stretch=1), entities=data)
    before = threading.active_count()
    for _ in inferencer(data / VIDEO):
        break
    assert threading.active_count() == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (dict(min_score=50), "0 to 1"),
        (dict(min_duration=float("nan")), "seconds"),
        (dict(detector="rtmdet-s"), "takes the place"),
        (dict(device="tpu"), "device tpu"),
    ],
)
def test_bad_options(data, checkpoint, options, message):
    with pytest.raises(InputError, match=message):
        HITInferencer(checkpoint, entities=data, **options)
