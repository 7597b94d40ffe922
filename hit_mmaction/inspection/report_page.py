"""Gather what ``hit report`` shows."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from mmengine.logging import MMLogger

from hit_mmaction.datasets.formats.results_csv import read_results
from hit_mmaction.datasets.stretch_dataset import StretchDataset
from hit_mmaction.datasets.timed_truth import time_with_nobody
from hit_mmaction.errors import InputError
from hit_mmaction.evaluation.error_analysis import ErrorAnalysis, Kind
from hit_mmaction.evaluation.event_spans import EVENT_MAP, event_figures, spans_of
from hit_mmaction.evaluation.protocols import get_protocol
from hit_mmaction.evaluation.scoring import FRAME_MAP, Evaluation, evaluate
from hit_mmaction.evaluation.selection import Selection
from hit_mmaction.inference.loading import load_model
from hit_mmaction.inspection.config_data import build_dataset
from hit_mmaction.inspection.mistakes import (
    class_mistakes,
    confused_pairs,
    worst_mistakes,
    wrong_events,
)
from hit_mmaction.inspection.report_pictures import Person, attention_view
from hit_mmaction.inspection.run_folder import Run
from hit_mmaction.runtime.checkpoint_file import read_checkpoint
from hit_mmaction.structures.actions import ActionBoxes, Labels
from hit_mmaction.structures.min_scores import choose_thresholds
from hit_mmaction.structures.model_card import ModelCard
from hit_mmaction.visualization.pages import write_page
from hit_mmaction.visualization.pictures import line_chart


@dataclass(frozen=True)
class Scored:
    """A run's test results against its labels. Where those are only times, no box is scored."""

    dataset: StretchDataset
    protocol: str
    found: ActionBoxes
    evaluation: Evaluation | None = None
    errors: ErrorAnalysis | None = None


class _Class(NamedTuple):
    name: str
    labels: int
    ap: float
    other_ap: float | None
    costs: dict[Kind, float]


def write_report(
    path: Path, run: Run, other: Run | None, person: Person | None, imports: Sequence[str] = ()
) -> list[str]:
    """Write the page, and give the notes on it that say what it lacks."""
    MMLogger.get_current_instance().setLevel("WARNING")
    runs = [run, other] if other else [run]
    notes = [
        f"{each.folder} has no test results. This makes them: {each.test_command}"
        for each in runs
        if not each.results
    ]
    test = None
    if run.results:
        scored = score(run)
        compared = score(other, scored.protocol) if other and other.results else None
        if compared and list(compared.dataset.footage) != list(scored.dataset.footage):
            notes.append("The two runs were tested on different videos.")
        if (
            run.checkpoint.is_file()
            and run.checkpoint.stat().st_mtime > run.results.stat().st_mtime
        ):
            notes.append(f"The model is newer than its results. Test it again: {run.test_command}")
        test = _test(run, scored, compared)
        test["mistakes"] = worst_mistakes(list(test["examples"].values()))
        mistaken = next((each.person for each in test["mistakes"] if each.person), None)
        test["boxes"] = "detected" if "detected" in run.results.name else "labelled"
        try:
            if chosen := person or mistaken:
                model = load_model(run.checkpoint.absolute(), imports=imports)
                test["attention"] = attention_view(model, scored.dataset, chosen)
        except InputError as error:
            if person:
                raise
            notes.append(f"Attention is not shown. {error}")
    names = ["/".join(each.folder.resolve().parts[-2:]) for each in runs]
    charts = _charts(runs, test["protocol"] if test else "act")
    write_page(
        path, "report.html", title=names[0], names=names, notes=notes, charts=charts, test=test
    )
    return notes


def score(run: Run, protocol: str | None = None) -> Scored:
    """Score a run's results, by default under the first protocol that it was tested with."""
    assert run.results
    if not Path(root := run.config.get("data_root", "")).expanduser().exists():
        raise InputError(f"{run.folder} was tested on {root}, which is not there. Add --data DIR.")
    dataset = build_dataset(run.config, "test_dataloader", run.config_file)
    if protocol is None:
        named = run.config["test_evaluator"]["protocols"]
        protocol = named if isinstance(named, str) else named[0]
    rules, videos, found = get_protocol(protocol), list(dataset.footage), read_results(run.results)
    if not dataset.labels.boxed_videos(videos):
        return Scored(dataset, protocol, found)
    only = rules.tests_action_frames
    evaluation = evaluate(dataset.labels, found, protocol, videos, only_action_frames=only)
    chosen = Selection(dataset.labels, found, rules, videos)
    errors = ErrorAnalysis(chosen, evaluation.matches[FRAME_MAP], rules)
    return Scored(dataset, protocol, found, evaluation, errors)


def _test(run: Run, scored: Scored, compared: Scored | None) -> dict[str, Any]:
    """What the page says of the test. Its ``examples`` are by class, the weakest first."""
    dataset = scored.dataset
    labels, videos = dataset.labels, list(dataset.footage)
    test: dict[str, Any] = dict(protocol=scored.protocol, videos=len(videos), notes=[], classes=[])
    test |= dict(metrics={}, other_metrics={}, examples={}, events=None, attention=None)
    test["nobody"] = time_with_nobody(labels, videos, dataset.entity_files, dataset.rules)
    if scored.evaluation and scored.errors:
        test |= _box_figures(
            scored.evaluation, scored.errors, compared.evaluation if compared else None
        )
        examples = class_mistakes(scored.errors, dataset)
        test["examples"] = {each.name: examples[each.name] for each in test["classes"]}
        test["confused"] = confused_pairs(scored.errors, dataset)
    if get_protocol(scored.protocol).tubes is None and not len(labels.timed):
        return test  # AVA's keyframes make no events.
    spans, thresholds = spans_of(labels, scored.found, videos), _thresholds(run, labels)
    test["events"] = events = event_figures(spans, thresholds)
    if not scored.evaluation:
        test["metrics"] = events.mean_aps()
        examples = wrong_events(spans, scored.found, thresholds, dataset)
        weakest = sorted(events.actions, key=lambda name: events.actions[name].count.f1 or 0)
        test["examples"] = {name: examples[name] for name in weakest}
        if compared:
            theirs = compared.dataset
            other = spans_of(theirs.labels, compared.found, list(theirs.footage))
            test["other_metrics"] = event_figures(other, thresholds).mean_aps()
    return test


def _box_figures(
    evaluation: Evaluation, errors: ErrorAnalysis, compared: Evaluation | None
) -> dict[str, Any]:
    ap = evaluation.per_action[FRAME_MAP]
    other_ap = compared.per_action[FRAME_MAP] if compared else {}
    names, confusion = errors.truth.action_names, errors.confusion()
    counts = confusion.sum(1)
    shown = np.flatnonzero(counts + confusion.sum(0)[:-1])
    classes = [
        _Class(names[action], counts[action], ap[names[action]], other_ap.get(names[action]), own)
        for action, own in errors.costs_by_action().items()
    ]
    costs = errors.costs()
    return dict(
        notes=evaluation.notes,
        metrics=evaluation.metrics,
        other_metrics=compared.metrics if compared else {},
        classes=sorted(classes, key=lambda item: item.ap),
        costs=dict(sorted(costs.items(), key=lambda item: -item[1])),
        confused_names=[names[action] for action in shown],
        confusion=confusion[np.ix_(shown, [*shown, -1])].tolist(),
    )


def _thresholds(run: Run, labels: Labels) -> dict[str, float]:
    """Those that ``hit detect`` would use."""
    card = None
    with suppress(InputError):  # The note on attention tells what is wrong with it.
        card = ModelCard.of(read_checkpoint(run.checkpoint.absolute()), str(run.checkpoint))
    return choose_thresholds(labels.boxes.action_names, card.thresholds if card else {})


def _charts(runs: list[Run], preferred: str) -> dict[str, Any]:
    logged = [name for name in runs[0].curves if name.endswith(FRAME_MAP)]
    logged.sort(key=lambda name: (preferred not in name, name))
    titles = {"loss": "Training loss", "lr": "Learning rate"}
    for name in logged[:1]:
        boxes, protocol, _ = name.split("/")
        titles[name] = f"Validation frame mAP ({boxes} boxes, {protocol})"
    titles[f"detected/events/{EVENT_MAP}@0.5"] = "Validation event mAP"
    charts = {}
    for name, title in titles.items():
        if any(curves := [run.curves.get(name, {}) for run in runs]):
            last = [curve[max(curve)] if curve else None for curve in curves]
            charts[title] = dict(address=line_chart(curves), last=last)
    return charts
