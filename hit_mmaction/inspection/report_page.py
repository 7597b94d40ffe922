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
from hit_mmaction.errors import InputError
from hit_mmaction.evaluation.error_analysis import ErrorAnalysis
from hit_mmaction.evaluation.event_spans import EventFigures, event_figures, spans_of
from hit_mmaction.evaluation.protocols import get_protocol
from hit_mmaction.evaluation.scoring import FRAME_MAP, Evaluation, evaluate
from hit_mmaction.evaluation.selection import Selection
from hit_mmaction.inference.loading import load_model
from hit_mmaction.inspection.config_data import build_dataset
from hit_mmaction.inspection.report_pictures import Person, attention_view, worst_mistakes
from hit_mmaction.inspection.run_folder import Run
from hit_mmaction.runtime.checkpoint_file import read_checkpoint
from hit_mmaction.structures.actions import ActionBoxes
from hit_mmaction.structures.min_scores import choose_thresholds
from hit_mmaction.structures.model_card import ModelCard
from hit_mmaction.visualization.pages import write_page
from hit_mmaction.visualization.pictures import line_chart


@dataclass(frozen=True)
class Scored:
    """A run's test results against its labels."""

    dataset: StretchDataset
    protocol: str
    evaluation: Evaluation
    errors: ErrorAnalysis
    found: ActionBoxes


class _Class(NamedTuple):
    name: str
    labels: int
    ap: float
    other_ap: float | None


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
        test = _figures(scored, compared)
        test["boxes"] = "detected" if "detected" in run.results.name else "labelled"
        test["mistakes"], mistaken = worst_mistakes(scored.errors, test["costs"], scored.dataset)
        test["events"], test["attention"] = _events(run, scored), None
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
    only = rules.tests_action_frames
    evaluation = evaluate(dataset.labels, found, protocol, videos, only_action_frames=only)
    chosen = Selection(dataset.labels, found, rules, videos)
    errors = ErrorAnalysis(chosen, evaluation.matches[FRAME_MAP], rules)
    return Scored(dataset, protocol, evaluation, errors, found)


def _figures(scored: Scored, compared: Scored | None) -> dict[str, Any]:
    ap = scored.evaluation.per_action[FRAME_MAP]
    other_ap = compared.evaluation.per_action[FRAME_MAP] if compared else {}
    names, confusion = scored.errors.truth.action_names, scored.errors.confusion()
    counts = confusion.sum(1)
    shown = np.flatnonzero(counts + confusion.sum(0)[:-1])
    classes = [
        _Class(names[action], counts[action], ap[names[action]], other_ap.get(names[action]))
        for action in np.flatnonzero(counts)
    ]
    costs = scored.errors.costs()
    return dict(
        protocol=scored.protocol,
        videos=len(scored.dataset.footage),
        notes=scored.evaluation.notes,
        metrics=scored.evaluation.metrics,
        other_metrics=compared.evaluation.metrics if compared else {},
        classes=sorted(classes, key=lambda item: item.ap),
        costs=dict(sorted(costs.items(), key=lambda item: -item[1])),
        confused_names=[names[action] for action in shown],
        confusion=confusion[np.ix_(shown, [*shown, -1])].tolist(),
    )


def _events(run: Run, scored: Scored) -> EventFigures | None:
    """At the thresholds that ``hit detect`` would use. AVA's keyframes make no events."""
    if get_protocol(scored.protocol).tubes is None:
        return None
    labels, card = scored.dataset.labels, None
    with suppress(InputError):  # The note on attention tells what is wrong with it.
        card = ModelCard.of(read_checkpoint(run.checkpoint.absolute()), str(run.checkpoint))
    thresholds = choose_thresholds(labels.boxes.action_names, card.thresholds if card else {})
    return event_figures(spans_of(labels, scored.found, list(scored.dataset.footage)), thresholds)


def _charts(runs: list[Run], preferred: str) -> dict[str, Any]:
    logged = [name for name in runs[0].curves if name.endswith(FRAME_MAP)]
    logged.sort(key=lambda name: (preferred not in name, name))
    titles = {"loss": "Training loss", "lr": "Learning rate"}
    for name in logged[:1]:
        boxes, protocol, _ = name.split("/")
        titles[name] = f"Validation frame mAP ({boxes} boxes, {protocol})"
    charts = {}
    for name, title in titles.items():
        if any(curves := [run.curves.get(name, {}) for run in runs]):
            last = [curve[max(curve)] if curve else None for curve in curves]
            charts[title] = dict(address=line_chart(curves), last=last)
    return charts
