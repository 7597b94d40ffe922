"""Frame mAP, video mAP and event mAP as an MMEngine metric."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from mmengine.evaluator import BaseMetric
from mmengine.logging import print_log
from mmengine.registry import METRICS

from hit_mmaction.datasets.formats.ava import write_ava_detections
from hit_mmaction.datasets.formats.results_csv import write_results
from hit_mmaction.errors import InputError
from hit_mmaction.evaluation.event_spans import event_figures, spans_of
from hit_mmaction.evaluation.protocols import get_protocol
from hit_mmaction.evaluation.scoring import evaluate
from hit_mmaction.structures.actions import MIN_SCORE, NO_TRACK, ActionBoxes, Labels

RESULTS_NAME = "results_{source}.csv.gz"
SUBMISSION_NAME = "ava_{source}.csv"


@METRICS.register_module()
class HITMetric(BaseMetric):
    """Gives figures in percent, with names such as ``detected/yowo/frame_map@0.5``.

    Videos that are labelled with times have no boxes to score. They give
    ``detected/events/event_map@0.5``.

    Testing also leaves each kind of box's results in the run's folder, for ``hit evaluate``.

    Args:
        protocols: Names of the protocols to score by.

    Attributes:
        latest: The truth, the videos and the detections of the latest evaluation.
    """

    default_prefix = ""

    def __init__(self, protocols: Sequence[str]) -> None:
        super().__init__()
        self.protocols = [protocols] if isinstance(protocols, str) else list(protocols)
        for name in self.protocols:
            get_protocol(name)
        self.latest: tuple[Labels, Sequence[str], ActionBoxes] | None = None
        self._labels: Labels | None = None

    def use_labels(
        self,
        labels: Labels,
        videos: Sequence[str],
        folder: str | None,
        times: Mapping[str, tuple[np.ndarray, np.ndarray]],
    ) -> None:
        """Take the truth, the videos to score, and where to write results, from the loop.

        ``times`` has each video's rising keyframes and their seconds, where they are known.
        """
        self._times = times
        self._labels, self._videos, self._folder = labels, videos, folder
        self._video_numbers = {name: number for number, name in enumerate(labels.videos)}

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        if self._labels is None:
            raise InputError("HITMetric needs the loops HITValLoop and HITTestLoop.")
        for sample in data_samples:
            found = {name: values.numpy() for name, values in sample["pred_instances"].items()}
            person, action = np.nonzero(found["scores"] >= MIN_SCORE)
            size = self._labels.videos[sample["video_id"]].size
            to_label_units = np.tile(np.divide(size, sample["source_size"]), 2)
            frames, tracks = found["frames"][person], found["tracks"][person]
            clock = self._times.get(sample["video_id"])
            # A track is known beyond its stretch only if it comes from the entity files.
            is_tracked = sample["box_source"] == "detected" and "ava" not in self.protocols
            rows = dict(
                video=np.full(len(person), self._video_numbers[sample["video_id"]], np.int32),
                frame=frames,
                track=tracks if is_tracked and clock else np.full(len(person), NO_TRACK),
                xyxy=(found["bboxes"][person] * to_label_units).astype(np.float32),
                action=action,
                score=found["scores"][person, action],
            )
            if clock:
                rows["time"] = np.interp(frames, *clock).round(3)
            self.results.append((sample["box_source"], rows))

    def compute_metrics(self, results: list[tuple[str, dict]]) -> dict[str, float]:
        labels = self._labels
        assert labels is not None
        metrics = {}
        columns: dict[str, dict[str, float]] = {}
        for source in sorted({source for source, _ in results}, reverse=True):
            parts = [rows for name, rows in results if name == source]
            joined = {name: np.concatenate([rows[name] for rows in parts]) for name in parts[0]}
            found = ActionBoxes(labels.boxes.video_names, labels.boxes.action_names, **joined)
            # One order, whichever workers and ranks the videos went to.
            found = found.take(np.lexsort((found.frame, found.video)))
            self._write(source, found)
            for protocol, figures in self._figures(labels, source, found):
                for name, value in figures.items():
                    metrics[f"{source}/{protocol}/{name}"] = value
                    columns.setdefault(name, {})[f"{source} boxes, {protocol}"] = value
            self.latest = labels, self._videos, found
        table = pd.DataFrame(columns).to_string(float_format="%.2f")
        table = table if columns else "none, as they have no labelled action."
        print_log(f"mAP on {len(self._videos)} videos, by boxes and protocol:\n{table}", "current")
        return metrics

    def _figures(
        self, labels: Labels, source: str, found: ActionBoxes
    ) -> Iterator[tuple[str, dict[str, float]]]:
        for protocol in self.protocols if labels.boxed_videos(self._videos) else ():
            only = get_protocol(protocol).tests_action_frames
            result = evaluate(labels, found, protocol, self._videos, only_action_frames=only)
            yield protocol, result.metrics
        if len(labels.timed) and source == "detected":
            any_score = dict.fromkeys(labels.boxes.action_names, 0.0)
            yield (
                "events",
                event_figures(spans_of(labels, found, self._videos), any_score).mean_aps(),
            )

    def _write(self, source: str, found: ActionBoxes) -> None:
        if self._folder is None:
            return
        if "ava" in self.protocols:
            write_ava_detections(Path(self._folder, SUBMISSION_NAME.format(source=source)), found)
        named = np.array(list(map(bool, found.action_names)))[found.action]
        write_results(Path(self._folder, RESULTS_NAME.format(source=source)), found.take(named))
