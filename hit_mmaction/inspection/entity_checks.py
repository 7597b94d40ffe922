"""Whether the entity files belong to the videos, and how well they cover the labelled persons."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from hit_mmaction.datasets.box_style import fit_boxes
from hit_mmaction.datasets.entity_mismatch import entity_mismatch
from hit_mmaction.datasets.scenes import FrameTruth
from hit_mmaction.datasets.timed_truth import time_with_nobody
from hit_mmaction.errors import InputError
from hit_mmaction.inspection.labelled_data import LabelledData
from hit_mmaction.labels.readers.label_rows import quoted
from hit_mmaction.perception.entity_files import EntityFiles
from hit_mmaction.structures.boxes import pairwise_iou
from hit_mmaction.structures.entities import FrameEntities
from hit_mmaction.structures.grouping import first_rows, frame_keys, keys_of
from hit_mmaction.structures.problems import Place, Problem, Severity
from hit_mmaction.structures.scene import Scene

_FRAMES_A_CLASS = 200
_SPANS_A_CLASS = 24
_MOST_WITH_NOBODY = 0.2  # of an action's time, to pass
_FOUND_IOU, _NEAR_IOU = 0.5, 0.2
# The least shares that pass: the mean over classes, and any one class's.
_LEAST_DETECTED, _LEAST_POSED = (0.8, 0.6), (0.7, 0.4)


@dataclass(frozen=True)
class Sample:
    """A labelled frame as training sees it, in the pixels of ``size``.

    Attributes:
        video: Its name.
        number: What the labels call the frame.
        action: The class for which it was chosen.
        size: Width and height.
        scene: The ``N`` labelled persons first, then bystanders.
        detected: ``[D, 5]`` xyxy and score of the persons that the detector is sure of.
        overlap: ``[N]`` each labelled person's best IoU with them.
    """

    video: str
    number: int
    action: int
    size: tuple[int, int]
    scene: Scene
    detected: np.ndarray
    overlap: np.ndarray


def check_entities(data: LabelledData) -> tuple[EntityFiles | None, list[Problem]]:
    """The entity files, if they can be opened, and how they fail to fit the videos."""
    try:
        files = EntityFiles(data.detections, data.keypoints)
    except InputError as error:
        return None, [Problem(None, str(error))]
    place, problems = Place(str(data.detections)), []
    known, made = set(files.videos), data.detections.stat().st_mtime
    if absent := [video for video in data.paths if video not in known]:
        problems.append(Problem(place, f"it lacks {quoted(absent)}. Run `hit prepare` again."))
    for video in filter(known.__contains__, data.paths):
        labelled = data.labels.videos[video]
        numbers = labelled.labelled_frames
        frames = data.frames(video, np.arange(labelled.num_frames) if numbers is None else numbers)
        if misfit := entity_mismatch(files, video, labelled.size, frames, data.times(video)):
            problems.append(Problem(place, f"it {misfit}", video=video))
    newer = [video for video, path in data.paths.items() if path.stat().st_mtime > made]
    # Files from elsewhere were copied here, so their times say nothing.
    if newer and files.perception:
        message = f"it is older than {quoted(newer)}. If they changed, run `hit prepare` again."
        problems.append(Problem(place, message, Severity.WARNING))
    return files, problems


def sample_frames(data: LabelledData, files: EntityFiles | None) -> list[Sample]:
    """Labelled frames of readable videos, spread evenly over each class's boxes and times."""
    boxes = data.labels.boxes
    boxes = boxes.take(np.argsort(frame_keys(boxes), kind="stable"))
    keys = frame_keys(boxes)
    readable = np.array([name in data.paths for name in boxes.video_names])
    usable, timed = readable[boxes.video], data.labels.timed.take(readable[data.labels.timed.video])
    usable &= (
        boxes.frame < np.array([v.num_frames for v in data.labels.videos.values()])[boxes.video]
    )
    known = set(files.videos if files else ())
    rules, samples = data.rules, []
    if files and data.fits_boxes and not files.actors:
        train = data.labels.subsets.get("train", ())
        rules = replace(rules, box_fit=fit_boxes(data.labels, train, files, rules.min_person_score))
    for action in range(len(boxes.action_names)):
        rows = np.flatnonzero(usable & (boxes.action == action))
        rows = rows[first_rows(keys[rows])]
        count = min(len(rows), _FRAMES_A_CLASS)
        rows = rows[np.arange(count) * len(rows) // max(count, 1)]
        spans = timed.take(timed.action == action)
        spans = spans.take(slice(None, None, len(spans) // _SPANS_A_CLASS + 1))
        videos = np.append(boxes.video[rows], spans.video)
        numbers = np.append(boxes.frame[rows], (spans.first + spans.stop - 1) // 2)
        for index, number, key in np.column_stack(
            [videos, numbers, keys_of(videos, numbers)]
        ).tolist():
            video = boxes.video_names[index]
            size = drawn_at = data.labels.videos[video].size
            entities = FrameEntities()
            if files and video in known:
                size, entities = files.size(video), data.entities(files, video, number)
            part = slice(*keys.searchsorted([key, key + 1]))
            xyxy = boxes.xyxy[part] * np.tile(np.divide(size, drawn_at), 2)
            truth = FrameTruth.from_rows(xyxy, boxes.action[part], len(boxes.action_names))
            scene = rules.scene(
                video,
                size=size,
                frames=np.array([number]),
                steps=np.zeros(1, int),
                windows=np.array([[0, 1]]),
                entities=[entities],
                num_classes=len(boxes.action_names),
                truths=[truth],
                source="labelled",
            )
            detected = rules.in_label_style(entities, size).persons
            detected = detected[detected[:, 4] >= rules.min_person_score]
            overlap = pairwise_iou(truth.xyxy, detected[:, :4]).max(1, initial=0)
            samples.append(Sample(video, number, action, size, scene, detected, overlap))
    return samples


def check_coverage(data: LabelledData, samples: list[Sample]) -> tuple[pd.DataFrame, list[Problem]]:
    """For each class, the shares of its persons that are detected, nearly so, and given a pose."""
    rows = []
    for sample in samples:
        persons = sample.scene.persons
        name = data.labels.boxes.action_names[sample.action] or str(sample.action + 1)
        for row in np.flatnonzero(persons.targets[:, sample.action]):
            iou, posed = sample.overlap[row], persons.keypoints[row, :, 2].any()
            rows.append((name, iou >= _FOUND_IOU, _NEAR_IOU <= iou < _FOUND_IOU, posed))
    if not rows:
        return pd.DataFrame(), []
    columns = ["class", "detected", "poor box", "pose"]
    table = pd.DataFrame(rows, columns=columns).groupby("class", sort=False).mean()

    advice = "Try `hit prepare` with a larger --detector, or lower entities.min_person_score."
    if (near := table["poor box"].mean()) > (1 - table["detected"].mean()) / 2:
        advice = (
            f"Another {near:.0%} have a box with IoU below {_FOUND_IOU}: see on the sheet whether "
            "the labels are drawn more loosely than the detector's boxes."
        )
    problems = _few(
        table["detected"], _LEAST_DETECTED, data.detections, "are detected, which caps mAP", advice
    )
    if data.keypoints is None:
        return table.drop(columns="pose"), problems
    advice = "Try `hit prepare` with a larger --pose."
    return table, problems + _few(
        table["pose"], _LEAST_POSED, data.keypoints, "have a pose", advice
    )


def check_times(data: LabelledData, files: EntityFiles) -> tuple[pd.DataFrame, list[Problem]]:
    """For each class with times, the labelled time in which nobody was found."""
    videos = filter(set(files.videos).__contains__, data.paths)
    if not (times := time_with_nobody(data.labels, videos, files, data.rules)):
        return pd.DataFrame(), []
    cells = {name: f"{t.nobody:.1f} s, {t.nobody / t.seconds:.0%}" for name, t in times.items()}
    problems = [
        Problem(
            Place(str(data.detections)),
            f"nobody was found in {time.nobody:.1f} of the {time.seconds:.1f} s of {name!r}, most "
            f"of all in {time.worst_video}. That time can be neither learnt nor found. Check the "
            "times, or try `hit prepare` with a larger --detector.",
            Severity.WARNING,
        )
        for name, time in times.items()
        if time.nobody > _MOST_WITH_NOBODY * time.seconds
    ]
    return pd.DataFrame({"nobody found": cells}), problems


def _few(
    shares: pd.Series, least: tuple[float, float], file: Path, what: str, advice: str
) -> list[Problem]:
    poor = shares[shares < least[1]].sort_values()
    if shares.mean() >= least[0] and poor.empty:
        return []
    fewest = f" Fewest are in {quoted(list(poor.index))}." * (not poor.empty)
    message = f"{shares.mean():.0%} of the labelled persons {what}.{fewest} {advice}"
    return [Problem(Place(str(file)), message, Severity.WARNING)]
