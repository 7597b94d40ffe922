"""Measure what correcting a model's events gains over words alone, on a benchmark of tubes.

A model is made from words and run on the training videos. The labels then stand in for a reviewer
of its events. Their corrections go through a corrections file, `hit import --from` and training,
and each model is scored on the test videos. What is finished in --out is not done again.
"""

import argparse
import shutil
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

from label_reviewer import review
from mmengine import Config
from mmengine.runner import Runner
from tabulate import tabulate

import hit_mmaction.plugin  # noqa: F401
from hit_mmaction import HITInferencer, make_model, save_model
from hit_mmaction.cli.main import main as hit
from hit_mmaction.datasets.formats.corrections_file import VideoCorrections, write_corrections
from hit_mmaction.datasets.formats.events_file import VideoEvents
from hit_mmaction.datasets.opening import OpenedLabels, open_labels
from hit_mmaction.evaluation.intervals import resampled_maps, with_interval
from hit_mmaction.inspection.comparison import Comparison, open_comparison
from hit_mmaction.perception.entity_files import FILE_NAMES, EntityFiles, entity_paths


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("data", type=Path, help="the benchmark's folder")
    add("--actions", required=True, help="as for hit detect, with the benchmark's class names")
    add("--out", required=True, type=Path)
    add("--counts", nargs="+", type=int, default=[30, 100], help="default: %(default)s")
    add("--entities", type=Path, help="from `hit prepare --no-actors` (default: in the data)")
    add("--fps", type=float, help="the rate at which the model samples videos")
    add("--test-step", type=int, default=1, metavar="N", help="score every Nth test video")
    add("--seed", type=int, default=0)
    args = parser.parse_args()
    args.entities = args.entities or args.data
    if EntityFiles(*entity_paths(args.entities, None)).actors:
        parser.error("an actor head knows all the labels. Run `hit prepare` with --no-actors.")

    opened = open_labels(args.data)
    labels, words = opened.labels, words_model(args)
    train = [name for name in labels.videos if name not in labels.subsets["test"]]
    outputs = detect(words, opened, train, args.entities, args.out / "train")
    models = {"words alone": words}
    for count in args.counts:
        corrections = review(outputs, labels, count)
        print(f"{count} corrections in {len(corrections)} videos: {verdicts(corrections)}")
        folder = args.out / f"corrected_{count}_seed_{args.seed}"
        models[f"{count} corrections"] = trained(words, corrections, opened, folder, args)

    first, rows, test = None, [], list(labels.subsets["test"][:: args.test_step])
    for name, model in models.items():
        results = model.with_suffix(".test")
        detect(model, opened, test, args.entities, results)
        compared = replace(open_comparison(args.data, results), videos=test)
        maps = resampled_maps(labels, compared.results, "act", test)
        rows.append(
            {"": name} | {key: with_interval(maps[key]) for key in maps} | figures(compared)
        )
        if first:
            rows.append(
                {"": "  gain"} | {key: with_interval(maps[key] - first[key]) for key in maps}
            )
        first = first or maps
    print(tabulate(rows, "keys", "github"))


def figures(compared: Comparison) -> dict[str, object]:
    """Those that depend less on how tight a box is, which corrections do not teach."""
    events = compared.events(None)
    counts = [action.count for action in events.actions.values()]
    means = compared.mean_ap(only_action_frames=False).metrics | events.mean_aps()
    return {name: f"{means[name]:.1f}" for name in ("video_map@0.2", "event_map@0.3")} | {
        "found": f"{sum(c.found for c in counts)} of {sum(c.labelled for c in counts)}",
        "false": sum(count.false for count in counts),
        "repeats": sum(count.repeats for count in counts),
    }


def words_model(args: argparse.Namespace) -> Path:
    if not (path := args.out / "words.pth").exists():
        model = make_model(args.actions)
        assert model.card
        model.card.sampling["fps"] = args.fps or model.card.sampling["fps"]
        save_model(model, path)
    return path


def detect(
    model: Path, opened: OpenedLabels, videos: Iterable[str], entities: Path, out: Path
) -> dict[str, tuple[Path, VideoEvents]]:
    """As `hit detect --no-video --entities` does."""
    write = partial(HITInferencer(model, entities=entities).write, draw=False, progress=False)
    return {name: write(opened.copies(name)[0], out, name=name)[:2] for name in videos}


def verdicts(corrections: list[VideoCorrections]) -> str:
    counts = Counter(
        "renamed" if event.was and event.action != event.was.action else event.verdict
        for video in corrections
        for event in video.events
    )
    return ", ".join(f"{count} {verdict}" for verdict, count in counts.most_common())


def trained(
    start: Path,
    corrections: list[VideoCorrections],
    opened: OpenedLabels,
    folder: Path,
    args: argparse.Namespace,
) -> Path:
    """Import and train. Copying the entity files saves running `hit prepare` again."""
    if (model := folder / "run/model.pth").exists():
        return model
    write_corrections(file := folder.with_suffix(".corrections.json"), corrections)
    name = corrections[0].video
    videos = opened.copies(name)[0].parents[name.count("/")]
    options = [f"--videos={videos}", f"--out={folder}", f"--from={start}", "--test-fraction=0"]
    if hit(["import", str(file), *options]):
        raise SystemExit(1)
    for entity_file in FILE_NAMES.values():
        shutil.copyfile(args.entities / entity_file, folder / entity_file)
    config = Config.fromfile(folder / "config.py")
    config.update(randomness=dict(seed=args.seed), experiment_name=folder.name)
    # Every model keeps the threshold of 0.5, which saves the trainings that would choose others.
    config.update(val_cfg=None, val_dataloader=None, val_evaluator=None)
    Runner.from_cfg(config).train()
    return model


if __name__ == "__main__":
    main()
