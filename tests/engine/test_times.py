"""From a table of times to events, through the commands that a user runs."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
import torch

from hit_mmaction.cli.main import main
from hit_mmaction.datasets.formats.dataset_file import read_dataset
from hit_mmaction.datasets.formats.results_csv import read_results
from hit_mmaction.datasets.scenes import EntityRules
from hit_mmaction.datasets.timed_truth import TimedTruth
from hit_mmaction.evaluation.metric import HITMetric
from hit_mmaction.perception.entity_files import EntityFiles
from hit_mmaction.perception.preparation import write_entities
from hit_mmaction.structures.entities import FrameEntities
from hit_mmaction.video.writer import VideoWriter

SIZE, FPS, LENGTH = (128, 64), 10, 40
ACTS, ALONE = range(10, 30), 1  # frames, and the video in which the actor has no company
COLOURS = dict(glows=(250, 40, 40), cools=(40, 40, 250))


def boxes_of(number):
    """The actor, and two bystanders of whom one is larger. They change places."""
    lefts, sizes = np.roll([8, 48, 88], number), np.array([(20, 32), (28, 48), (16, 24)])
    corners = np.column_stack([lefts, np.full(3, 8)])
    return np.hstack([corners, corners + sizes])[: 1 if number == ALONE else 3]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """An actor is grey, but for their action's colour. In v9 nobody is found for 1 s of it."""
    folder, entities, rows = tmp_path_factory.mktemp("times"), {}, ["video,start,end,action"]
    for number in range(12):
        name, action, boxes = f"v{number}", [*COLOURS][number % 2], boxes_of(number)
        rows += [f"{name},1,3,{action}"] * (number < 10)
        path = folder / ("videos" if number < 10 else "quiet") / f"{name}.mp4"
        with VideoWriter(path, SIZE, FPS) as writer:
            for frame in range(LENGTH):
                image = np.full((*SIZE[::-1], 3), number, np.uint8)
                for who, (left, top, right, bottom) in enumerate(boxes):
                    acts = not who and frame in ACTS and number < 10
                    image[top:bottom, left:right] = COLOURS[action] if acts else 150
                writer.write(image)
        persons = np.column_stack([boxes, np.ones(len(boxes))]).astype(np.float32)
        entities[name if number < 10 else f"quiet/{name}"] = [
            FrameEntities()
            if number == 9 and frame in ACTS[10:]
            else FrameEntities(persons, tracks=np.arange(len(persons)))
            for frame in range(LENGTH)
        ]
    (folder / "times.csv").write_text("\n".join(rows))
    (folder / "test.txt").write_text("v6\nv7\nv8\nv9\nv11")
    options = dict(videos="videos", negatives="quiet", out="set")
    options = [f"--{key}={folder / path}" for key, path in options.items()]
    options += [f"--test-videos={folder / 'test.txt'}", "--group-by=none"]
    assert main(["import", str(folder / "times.csv"), *options]) == 0
    write_entities(folder / "set", entities, SIZE)
    return folder / "set"


@pytest.fixture(scope="module")
def trained(data, runner_for):
    options = {
        "data_root": str(data),
        "sampling": dict(fps=FPS, clip_len=2, stretch=10, short_side=64),
        "model.roi_head": dict(num_classes=2, memory_reach=2, streams=["rgb"], channels=16),
        "train_cfg.max_iters": 60,
        "train_dataloader.batch_size": 8,
        "test_dataloader.dataset.boxes": ["labelled", "detected"],
        "optim_wrapper.optimizer.lr": 1e-2,
    }
    runner = runner_for("hit_demo.py", options)
    runner.train()
    return runner, runner.test()


def test_training_works_out_who_acts(trained):
    runner, _ = trained
    found = read_results(f"{runner.work_dir}/results_detected.csv.gz")
    for number in (6, 7, 8):
        rows = found.take(
            (found.video == found.video_names.index(f"v{number}")) & (found.score > 0.5)
        )
        assert {found.action_names[action] for action in rows.action} == {[*COLOURS][number % 2]}
        assert (rows.xyxy == boxes_of(number)[0]).all()
        assert len(set(rows.frame.tolist()) ^ set(ACTS)) <= 4


def test_every_command_scores_events_and_no_boxes(trained, data, capsys):
    runner, metrics = trained
    ours = {name: value for name, value in metrics.items() if "map" in name}
    assert set(ours) == {f"detected/events/event_map@{iou}" for iou in (0.3, 0.5)}
    assert ours["detected/events/event_map@0.3"] == 100

    capsys.readouterr()
    assert (
        main(["evaluate", str(data), f"{runner.work_dir}/results_detected.csv.gz", "--json"]) == 0
    )
    scored = json.loads(capsys.readouterr().out)
    assert set(scored) == {"protocol", "events"}
    assert scored["events"]["hours"] == pytest.approx(5 * LENGTH / FPS / 3600)
    assert scored["events"]["event_map@0.5"] == ours["detected/events/event_map@0.5"]

    assert main(["report", runner.work_dir, "--compare", runner.work_dir]) == 0
    with open(f"{runner.work_dir}/report.html", encoding="utf-8") as file:
        page = file.read()
    assert "Event mAP at 0.5" in page and "Frame" not in re.sub(r'"data:[^"]*"', "", page)
    assert "cools</bdi></th><td>4.0</td><td>1.0</td><td>25%</td><td><bdi>v9<" in page


def test_check_counts_the_time_with_nobody(data, tmp_path, capsys):
    assert main(["check", str(data), "--out", str(tmp_path / "sheet.jpg")]) == 0
    printed = capsys.readouterr().out
    assert re.search(r"cools .* 1\.0 s, 10%\nglows .* 0\.0 s, 0%", printed)
    assert (tmp_path / "sheet.jpg").exists()


def test_a_box_in_a_segment_names_a_track(data, tmp_path):
    left, top, right, bottom = boxes_of(0)[2].tolist()
    entries = {
        "span": dict(vid=1, z=[1, 3], av={"1": "glows"}),
        "box": dict(vid=1, z=[2], xy=[2, left + 2, top, right - left, bottom - top]),
    }
    project = dict(attribute={"1": dict(aname="TEMPORAL-SEGMENTS", type=1)}, metadata=entries)
    project |= dict(file={"1": dict(fname="v0.mp4")}, view={"1": dict(fid_list=[1])})
    (tmp_path / "via.json").write_text(json.dumps(project))
    folders = ["--videos", str(data.parent / "videos"), "--out", str(tmp_path)]
    assert main(["import", str(tmp_path / "via.json"), *folders]) == 0
    labels, _ = read_dataset(tmp_path)
    files = EntityFiles(data / "detections.json.gz")
    truth = TimedTruth(labels, "v0", labels.boxes, files, EntityRules())
    for frame in range(LENGTH):
        xyxy, targets, somebody, _ = truth.at(frame)
        assert xyxy.tolist() == [[left, top, right, bottom]] * (frame in ACTS)
        assert targets.all() and not somebody.any()


def test_a_fold_of_negatives_alone_gives_results_and_no_figures(demo_data):
    labels, _ = read_dataset(demo_data)
    quiet = labels.boxes.video_names[0]
    labels = replace(labels, boxes=labels.boxes.take(labels.boxes.video > 0))
    metric = HITMetric(["act"])
    metric.use_labels(labels, [quiet], None, {})
    found = dict(frames=[0], tracks=[0], bboxes=[[0.0, 0, 9, 9]], scores=[[0.9] * 10])
    sample = dict(video_id=quiet, source_size=(9, 9), box_source="detected")
    sample["pred_instances"] = {name: torch.tensor(values) for name, values in found.items()}
    metric.process(None, [sample])
    assert metric.evaluate(1) == {}
    assert len(metric.latest[2]) == 10
