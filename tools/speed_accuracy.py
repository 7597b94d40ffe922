"""What each speed-up costs in accuracy, against plain float32 with one clip for each keyframe.

It scores a trained checkpoint on every nth frame of the validation videos. Every variant sees the
same keyframes, labelled boxes and memory steps.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmaction.registry import DATASETS
from mmengine import Config, DictAction
from mmengine.registry import init_default_scope
from tabulate import tabulate

from hit_mmaction.apis.loading import load_model
from hit_mmaction.engine.data import with_shared_settings
from hit_mmaction.evaluation.scoring import FRAME_MAP, frame_map
from hit_mmaction.models.batching import Group
from hit_mmaction.models.pooled import PooledScene
from hit_mmaction.structures.actions import NO_TRACK, ActionBoxes, Labels


@torch.no_grad()
def run(model: Any, dataset: Any, every: int) -> tuple[float, torch.Tensor]:
    """Frame mAP, and the ``[persons, C]`` RoI features that it came from."""
    videos: dict[str, list[PooledScene]] = {}
    for index, item in enumerate(dataset.data_list):
        frames = dataset.footage[item["video_id"]].numbers[item["start"] : item["stop"]]
        if (chosen := frames % every == every // 2).any():
            sample = dataset[index]
            pooled = model.pool([sample["inputs"]], [sample["data_samples"]])[0]["labelled"]
            kept = pooled.keeping(chosen[pooled.scene.persons.keyframe])
            videos.setdefault(item["video_id"], []).append(kept)

    labels: Labels = dataset.labels
    head, rows = model.roi_head, []
    for video, scenes in videos.items():
        memory = {step: entry for part in scenes for step, entry in head.entries(part).items()}
        for part, scores in zip(scenes, head.score([Group(scenes, memory)]), strict=True):
            persons = part.scene.persons
            person, action = np.nonzero(np.ones_like(scores) * persons.reported[:, None])
            same = np.ones_like(person)
            where = (
                same * [*labels.videos].index(video),
                part.scene.frames[persons.keyframe][person],
            )
            rows.append(
                (
                    *where,
                    same * NO_TRACK,
                    persons.source_xyxy[person],
                    action,
                    scores[person, action],
                )
            )
    names = (labels.boxes.video_names, labels.boxes.action_names)
    found = ActionBoxes(*names, *map(np.concatenate, zip(*rows, strict=True)))
    scored = labels.boxes.take(labels.boxes.frame % every == every // 2)
    result = frame_map(Labels(scored, labels.videos), found, "yowo", [*videos])
    features = [part.rows(part.person_rows).cpu() for scenes in videos.values() for part in scenes]
    return result.metrics[FRAME_MAP], torch.cat(features)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("config", type=Path)
    add("checkpoint", type=Path)
    add("--every", type=int, default=16, help="frames between keyframes (default: %(default)s)")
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
        variants["export"] = (load_model(args.export).network, True, stretch)

    rows, reference = [], None
    for name, (network, fast, length) in variants.items():
        network.fast, config.sampling.stretch = fast, length
        settings = with_shared_settings(config.val_dataloader.dataset, config)
        settings.update(boxes="labelled", pipeline=config.test_pipeline)
        figure, features = run(network, DATASETS.build(settings), args.every)
        reference = reference or (figure, features)
        cosines = torch.cosine_similarity(features, reference[1])
        rows.append((name, figure, figure - reference[0], cosines.mean(), cosines.min()))
    headers = ("variant", "frame mAP (yowo)", "change", "mean cosine", "least cosine")
    print(tabulate(rows, headers, "github", floatfmt=("", ".2f", "+.2f", ".4f", ".4f")))


if __name__ == "__main__":
    main()
