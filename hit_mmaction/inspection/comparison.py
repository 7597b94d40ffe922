"""Open the labels and results that ``hit evaluate`` is given, and choose the videos to score."""

from dataclasses import dataclass, field
from pathlib import Path

from hit_mmaction.datasets.formats import ava, results_csv
from hit_mmaction.datasets.formats.events_file import VideoEvents
from hit_mmaction.datasets.opening import OpenedLabels, open_labels
from hit_mmaction.errors import InputError
from hit_mmaction.evaluation.event_spans import EventFigures, event_figures, spans_of
from hit_mmaction.evaluation.protocols import get_protocol
from hit_mmaction.evaluation.scoring import Evaluation, evaluate
from hit_mmaction.outputs.reading_back import find_outputs, is_one_video, read_boxes
from hit_mmaction.structures.actions import ActionBoxes
from hit_mmaction.structures.min_scores import MinScore, choose_thresholds, folded


@dataclass
class Comparison:
    """Results beside their labels.

    Attributes:
        opened: The labels.
        results: The detections.
        protocol: A key of ``PROTOCOLS``.
        videos: Those to score.
        summaries: By video, if the results are a folder of ``hit detect``'s.
        notes: Sentences for the user on what is left out, or is missing.
    """

    opened: OpenedLabels
    results: ActionBoxes
    protocol: str
    videos: list[str]
    summaries: dict[str, VideoEvents] | None = None
    notes: list[str] = field(default_factory=list)

    def mean_ap(self, *, only_action_frames: bool) -> Evaluation:
        """Frame mAP and video mAP."""
        chosen = (self.opened.labels, self.results, self.protocol, self.videos)
        return evaluate(*chosen, only_action_frames=only_action_frames)

    def events(self, min_score: MinScore) -> EventFigures:
        """Events at the run's own thresholds, but for those that ``min_score`` sets."""
        labels = self.opened.labels
        if self.opened.kind == "ava":
            raise InputError(
                f"{self.opened.file} has keyframes, with no events. Leave out --events, or make a "
                "data set of it with `hit import`."
            )
        used = [
            {folded(action): score for action, score in summary.thresholds.items()}
            for summary in (self.summaries or {}).values()
        ]
        own = {
            action: scores[folded(action)]
            for scores in used[:1]
            for action in labels.boxes.action_names
            if folded(action) in scores
        }
        spans = spans_of(labels, self.results, self.videos, self.summaries)
        if any(scores != used[0] for scores in used):
            spans.notes.append("The videos were run with different thresholds. The first's count.")
        return event_figures(spans, choose_thresholds(labels.boxes.action_names, own, min_score))


def open_comparison(
    truth: Path,
    detections: Path,
    *,
    protocol: str | None = None,
    subset: str | None = None,
    split: int | None = None,
    label_map: Path | None = None,
    exclude: Path | None = None,
) -> Comparison:
    """The arguments are the options of ``hit evaluate``."""
    first = 1 if split is None else split
    opened = open_labels(truth, split=first, label_map=label_map, exclude=exclude)
    if opened.kind != "ava" and (label_map or exclude):
        raise InputError(f"--labels and --exclude are for AVA's CSV, not for {opened.file}.")
    if opened.kind != "tubes" and split is not None:
        raise InputError(f"--split is for a *-GT.pkl file, not for {opened.file}.")
    videos = _subset(opened, subset)
    if opened.kind == "ava":
        protocol = protocol or "ava"
        return Comparison(
            opened, _read_ava(truth, detections, protocol, label_map), protocol, videos
        )
    is_multisports = {*get_protocol("multisports").ignored_actions} <= {
        *opened.labels.boxes.action_names
    }
    protocol = protocol or ("multisports" if is_multisports else "act")
    if not detections.is_dir():
        return Comparison(opened, results_csv.read_results(detections), protocol, videos)

    labels, notes = opened.labels, []
    outputs, others = find_outputs(detections, labels)
    if is_one_video(detections) and subset is None:
        videos = list(outputs)
        if videos[0] in labels.subsets.get("train", ()):
            notes.append(f"{videos[0]} is a training video, so expect worse on new ones.")
    others += [name for name in outputs if name not in videos]
    if not (scored := {name: outputs[name] for name in videos if name in outputs}):
        raise InputError(
            f"{detections} has no video of the subset {subset or 'test'}, such as {videos[0]!r}. "
            "Run `hit detect` on those, or choose another --subset."
        )
    summaries = {name: summary for name, (_, summary) in scored.items()}
    for names, fate in (
        (others, "are not scored, being outside the labels or the subset"),
        (
            [name for name in videos if name not in scored],
            "have no results, so all in them is missed",
        ),
        ([name for name in scored if summaries[name].incomplete], "have incomplete results"),
    ):
        if names:
            notes.append(f"Videos that {fate}: {len(names):,}, such as {names[0]!r}.")
    for name, summary in summaries.items():
        count = summary.num_frames + summary.dropped_frames + summary.lost_frames
        if not summary.incomplete and abs(count / labels.videos[name].num_frames - 1) > 0.1:
            raise InputError(
                f"{scored[name][0]} is of a video with {count:,} frames, and the labels' {name} "
                f"has {labels.videos[name].num_frames:,}. Run `hit detect` on the labelled copy."
            )
    return Comparison(opened, read_boxes(scored, labels), protocol, videos, summaries, notes)


def _subset(opened: OpenedLabels, name: str | None) -> list[str]:
    labels = opened.labels
    subsets = {key: names for key, names in labels.subsets.items() if names}
    subsets["all"] = tuple(labels.videos)
    if name is not None and name not in subsets:
        raise InputError(
            f"{opened.file} has no videos in a subset {name!r}. Choose from {', '.join(subsets)}."
        )
    return list(subsets.get(name or "test", labels.videos))


def _read_ava(truth: Path, path: Path, protocol: str, label_map: Path | None) -> ActionBoxes:
    if get_protocol(protocol).extra_pixel:
        raise InputError(
            f"The protocol {protocol} needs pixels, and {truth} is read as AVA's CSV, "
            "which has fractions. Use --protocol ava."
        )
    if not path.is_dir() and not results_csv.is_results_csv(path):
        return ava.read_ava_detections(path, label_map)
    if (
        path.is_dir()
        or (found := results_csv.read_results(path)).xyxy.max(initial=0) > ava.MAX_FRACTION
    ):
        raise InputError(
            f"{path} has boxes in pixels, and {truth} in fractions of the frame. "
            "Give detections as an AVA submission."
        )
    return found
