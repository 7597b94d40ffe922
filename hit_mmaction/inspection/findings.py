"""All of ``hit check``: problems, coverage and the sheet of sample frames."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from hit_mmaction.datasets.opening import open_labels
from hit_mmaction.errors import InputError
from hit_mmaction.inspection.entity_checks import (
    Sample,
    check_coverage,
    check_entities,
    check_times,
    sample_frames,
)
from hit_mmaction.inspection.labelled_data import LabelledData, inspect_labels
from hit_mmaction.labels.summary import summarize
from hit_mmaction.perception.settings import NO_POSE
from hit_mmaction.structures.keypoints import hand_boxes
from hit_mmaction.structures.problems import Problem
from hit_mmaction.structures.results import FrameResult, PersonResult
from hit_mmaction.structures.view import View
from hit_mmaction.video.frames import display_size
from hit_mmaction.video.random_access import probe, read_frames
from hit_mmaction.visualization.sheet import Tile, tile_size

_TILES = 24


@dataclass
class Findings:
    """A summary of each label file, every problem, and pictures of sample frames."""

    summaries: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    tiles: list[Tile] = field(default_factory=list)


def check(target: Path) -> Findings:
    """Check a data set's folder, or the data of a config."""
    findings = Findings()
    if target.is_dir():
        parts = [inspect_labels(open_labels(target))]
    elif target.is_file() and target.suffix == ".py":
        from hit_mmaction.inspection.config_data import open_config

        parts, findings.problems = open_config(target)
    else:
        raise InputError(f"{target} is neither a data set's folder nor a config.")
    for data in parts:
        files, problems = check_entities(data)
        findings.problems += data.problems + problems
        samples, coverage = sample_frames(data, files), pd.DataFrame()
        known = set(files.videos if files else ())
        if prepared := [sample for sample in samples if sample.video in known]:
            if files and (files.perception or {}).get("pose") == NO_POSE:
                data = replace(data, keypoints=None)  # Poses were not asked for.
            coverage, problems = check_coverage(data, prepared)
            findings.problems += problems
        times, problems = check_times(data, files) if files else (pd.DataFrame(), [])
        findings.problems += problems
        more = coverage.map("{:.0%}".format).join(times, how="outer")
        findings.summaries.append(summarize(data.labels, more))
        for sample in _varied(samples, _TILES // len(parts)):
            try:
                findings.tiles.append(_tile(data, sample))
            except (InputError, OSError) as error:
                findings.problems.append(Problem(None, str(error)))
    return findings


def _varied(samples: list[Sample], count: int) -> Iterator[Sample]:
    """Samples lie in order of class and video, so even steps show as many of both as they can."""
    count = min(count, len(samples))
    return (samples[(2 * step + 1) * len(samples) // (2 * count)] for step in range(count))


def _tile(data: LabelledData, sample: Sample) -> Tile:
    path, names = data.paths[sample.video], data.labels.boxes.action_names
    info = probe(path)
    size = tile_size(display_size(info.size, info.pixel_aspect))
    frame = int(data.frames(sample.video, np.array(sample.number)))
    view = View.resizing(sample.size, size)
    scene = sample.scene.seen_through(view)
    persons = scene.persons.take(scene.persons.index < 0)
    hands, has_hands = hand_boxes(persons.keypoints, persons.xyxy)
    results = tuple(
        PersonResult(
            track=row + 1,
            xyxy=persons.xyxy[row],
            score=1.0,
            actions={names[action]: 1.0 for action in np.flatnonzero(persons.targets[row])},
            keypoints=persons.keypoints[row],
            hand_xyxy=hands[row] if has_hands[row] else None,
        )
        for row in range(len(persons))
    )
    found = np.concatenate([view.boxes(sample.detected[:, :4]), scene.objects])
    caption = f"{sample.number}: {sample.video}"
    if sample.video in data.labels.timed_videos:
        caption += f", {names[sample.action]}"
    return Tile(read_frames(path, [frame], size)[0], FrameResult(frame, 0, results, found), caption)
