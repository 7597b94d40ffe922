"""What each speed-up costs in accuracy, against plain float32 with one clip for each keyframe.

It scores a trained checkpoint on every nth frame of the validation videos. Every variant sees the
same keyframes, labelled boxes and memory steps. The interval of each change is from a bootstrap
over the videos: one that holds 0 is no evidence of a cost.
"""

import argparse
import sys
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from mmaction.registry import DATASETS
from mmengine import Config, DictAction
from mmengine.registry import init_default_scope
from tabulate import tabulate

from hit_mmaction.engine.data import with_shared_settings
from hit_mmaction.evaluation.matching import average_precision
from hit_mmaction.evaluation.protocols import get_protocol
from hit_mmaction.inference.loading import load_model
from hit_mmaction.models.scoring_loop import Scorer

RESAMPLES = 1000


class Scored(NamedTuple):
    """A video's ``P`` labelled persons: ``[P, classes]`` twice, and ``[P, C]`` RoI features."""

    scores: np.ndarray
    targets: np.ndarray
    features: np.ndarray


def run(model: Any, dataset: Any, every: int) -> list[Scored]:
    scorer = Scorer(model)
    videos: dict[str, list] = {}
    for index, item in enumerate(dataset.data_list):
        frames = dataset.footage[item["video_id"]].numbers[item["start"] : item["stop"]]
        if (chosen := frames % every == every // 2).any():
            sample = dataset[index]
            scene = sample["data_samples"].scenes["labelled"]
            kept, _ = scene.keeping(chosen[scene.persons.keyframe])
            sample["data_samples"].scenes = {"labelled": kept}
            ready = scorer.add([sample["inputs"]], [sample["data_samples"]])
            videos.setdefault(item["video_id"], []).extend(ready)
    return [labelled_rows(ready + scorer.finish(video)) for video, ready in videos.items()]


def labelled_rows(stretches: list) -> Scored:
    columns = (
        [part.scores for part in stretches],
        [part.scene.persons.targets for part in stretches],
        [part.pooled.rows(part.pooled.person_rows).cpu().numpy() for part in stretches],
    )
    labelled = np.concatenate([part.scene.persons.reported for part in stretches])
    return Scored(*(np.concatenate(column)[labelled] for column in columns))


def mean_ap(videos: list[Scored]) -> float:
    """On the labels' own boxes, a row is correct just where its person does the action."""
    scores = np.concatenate([video.scores for video in videos])
    targets = np.concatenate([video.targets for video in videos])
    ranked, rules = np.take_along_axis(targets, np.argsort(-scores, 0), 0), get_protocol("yowo")
    return float(np.mean([average_precision(of, of.sum(), rules) for of in ranked.T if of.any()]))


def compare(found: list[Scored], reference: list[Scored]) -> dict[str, Any]:
    draws = np.random.default_rng(0).integers(len(found), size=(RESAMPLES, len(found)))
    changes = [
        mean_ap([found[at] for at in draw]) - mean_ap([reference[at] for at in draw])
        for draw in draws
    ]
    ours, theirs = (np.vstack([video.features for video in side]) for side in (found, reference))
    cosines = torch.cosine_similarity(torch.from_numpy(ours), torch.from_numpy(theirs))
    return {
        "frame mAP (yowo)": f"{mean_ap(found):.2f}",
        "change": f"{mean_ap(found) - mean_ap(reference):+.2f}",
        "95% interval": "{:+.2f} to {:+.2f}".format(*np.percentile(changes, [2.5, 97.5])),
        "mean cosine": f"{cosines.mean():.4f}",
        "least cosine": f"{cosines.min():.4f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("config", type=Path)
    add("checkpoint", type=Path)
    add("--every", type=int, default=15, help="frames between keyframes (default: %(default)s)")
    add("--no-float32", action="store_true", help="leave out the slowest variant, to score more")
    add("--export", type=Path, help="also score this output of `hit export`")
    add("--cfg-options", nargs="+", action=DictAction, default={}, help="as for mim test")
    args = parser.parse_args()
    config = Config.fromfile(args.config)
    config.merge_from_dict(args.cfg_options)
    init_default_scope("mmaction")
    model, stretch = load_model(args.checkpoint).network, config.sampling.stretch

    # A backbone with a fixed number of frames has no clip for each keyframe to go back to.
    plain = stretch if config.sampling.get("pass_len") else 1
    variants = {"plain float32": (model, False, plain), "fast backbone": (model, True, plain)}
    if args.no_float32:
        del variants["plain float32"]
    if plain != stretch:
        variants["fast backbone and stretches"] = (model, True, stretch)
    if args.export:
        # Its graph takes the place of what `fast` would make.
        variants["export"] = (load_model(args.export).network, False, stretch)

    rows, reference = [], None
    for name, (network, fast, length) in variants.items():
        network.fast, config.sampling.stretch = fast, length
        settings = with_shared_settings(config.val_dataloader.dataset, config)
        settings.update(boxes="labelled", pipeline=config.cached_pipeline)
        found = run(network, DATASETS.build(settings), args.every)
        reference = reference or found
        rows.append({"variant": name, **compare(found, reference)})
        print(rows[-1], file=sys.stderr)
    print(tabulate(rows, "keys", "github", disable_numparse=True))


if __name__ == "__main__":
    main()
