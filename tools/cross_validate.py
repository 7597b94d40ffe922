"""Score a config by cross-validation on its training videos, to choose settings with no test video.

Each ``--variant`` is a set of options, which is compared with the config on the same folds. The
intervals come from resampling the videos: a change whose interval holds 0 may be chance.

With ``--results``, nothing is trained: those files are scored and compared on the test videos.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

from mmaction.registry import DATASETS
from mmengine import Config, DictAction
from tabulate import tabulate

import hit_mmaction.plugin  # noqa: F401
from hit_mmaction.datasets.formats.results_csv import read_results
from hit_mmaction.engine.cross_validation import HeldOut, cross_validate
from hit_mmaction.engine.data import with_shared_settings
from hit_mmaction.evaluation.intervals import resampled_maps, with_interval


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("config", type=Path)
    add("--folds", type=int, default=5, help="default: %(default)s")
    add("--cfg-options", nargs="+", action=DictAction, default={}, help="as for mim train")
    add("--variant", nargs="+", action="append", default=[], metavar="KEY=VALUE")
    add("--results", nargs="+", type=Path, metavar="CSV", help="results of `mim test`")
    add("--protocols", nargs="+", help="default: the config's")
    args = parser.parse_args()

    def config_with(options: list[str]) -> Config:
        config, parsed = Config.fromfile(args.config), argparse.Namespace(options=None)
        DictAction([], "options")(parser, parsed, options)
        config.merge_from_dict({"randomness.seed": 0, **args.cfg_options, **parsed.options})
        return config

    config = config_with([])

    def scored() -> Iterator[tuple[str, HeldOut]]:
        if args.results:
            dataset = DATASETS.build(with_shared_settings(config.test_dataloader.dataset, config))
            for path in args.results:
                yield str(path), HeldOut(dataset.labels, [*dataset.footage], read_results(path))
            return
        variants: list[list[str]] = [[], *args.variant]
        for options in variants:
            if held_out := cross_validate(config_with(options), args.folds):
                yield " ".join(options) or "the config", held_out

    first, rows = None, []
    for name, (labels, videos, found) in scored():
        figures = {
            f"{protocol} {figure}": values
            for protocol in args.protocols or config.val_evaluator.protocols
            for figure, values in resampled_maps(labels, found, protocol, videos).items()
        }
        rows.append({"": name} | {key: with_interval(figures[key]) for key in figures})
        if first:
            rows.append(
                {"": "  change"}
                | {key: with_interval(figures[key] - first[key]) for key in figures}
            )
        first = first or figures
        print(tabulate(rows, "keys", "github"), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
