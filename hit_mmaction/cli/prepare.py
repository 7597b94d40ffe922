"""Find the people, objects and poses in a data set's videos, for training and testing."""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from hit_mmaction.cli._model_options import add_device_argument
from hit_mmaction.cli._perception_options import add_perception_arguments, chosen_perception
from hit_mmaction.cli._worker_options import add_worker_arguments
from hit_mmaction.cluster.workers import choose_workers
from hit_mmaction.errors import InputError

if TYPE_CHECKING:
    from hit_mmaction.perception.actors.head import ActorHead
    from hit_mmaction.perception.actors.lessons import Lessons
    from hit_mmaction.structures.actions import Labels


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "dataset",
        type=Path,
        nargs="?",
        help="a folder with labels.json or a benchmark's *GT.pkl; the entity files go there",
    )
    add("--videos", type=Path, metavar="DIR", help="do every video in this folder instead")
    add("--keyframes", action="store_true", help="do only one frame a second, as AVA needs")
    add("--force", action="store_true", help="replace entity files that were made otherwise")
    add_device_argument(parser)
    add("--entities", type=Path, metavar="PATH", help="entity files, in place of the detector")
    add("--keypoints", type=Path, metavar="FILE", help="poses to go with --entities")
    add("--split", type=int, default=1, help="the benchmark's split to learn actors from")
    actors = parser.add_mutually_exclusive_group().add_argument
    actors("--no-actors", action="store_true", help="do not learn from the labels who acts")
    actors("--actors", metavar="PATH", help="take the actor head of a model or a data set as it is")
    add_perception_arguments(parser)
    add_worker_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from hit_mmaction.datasets.opening import open_labels
    from hit_mmaction.labels.starting_model import default_perception
    from hit_mmaction.perception.actors.head import stored_head
    from hit_mmaction.perception.entity_files import FILE_NAMES, EntityFiles, entity_paths
    from hit_mmaction.perception.preparation import prepare
    from hit_mmaction.perception.settings import PerceptionSettings

    if (folder := args.dataset or args.videos) is None:
        raise InputError("Give a data set's folder, or --videos DIR.")
    if args.keypoints and not args.entities:
        raise InputError("--keypoints needs the boxes that go with them. Add --entities.")
    workers = choose_workers(args.workers, args.scheduler)
    defaults = default_perception(folder)
    given = entity_paths(args.entities, args.keypoints) if args.entities else ()
    if given and (theirs := EntityFiles(*given).perception):
        defaults = PerceptionSettings.from_dict(theirs)
    settings, files = chosen_perception(args, defaults)
    opened = None if args.videos else open_labels(folder, split=args.split)
    videos, faults = opened.video_paths() if opened else (_videos_in(args.videos), [])
    actors: ActorHead | Lessons | None = None
    if args.actors and not (actors := stored_head(args.actors)):
        raise InputError(f"{args.actors} has no actor head. Leave out --actors to learn one.")
    if opened and not (args.actors or args.no_actors):
        actors = _lessons(opened.labels, videos, folder)
    outcome = prepare(
        videos,
        folder,
        settings,
        files,
        actors=actors,
        given=given,
        rates=opened.rates(videos) if opened else None,
        keyframes_only=args.keyframes,
        force=args.force,
        device=args.device,
        workers=workers,
    )
    for problem in (problems := faults + outcome.problems):
        print(f"hit: {problem}", file=sys.stderr)
    if outcome.actors:
        print(outcome.actors)
    if ready := outcome.done + outcome.reused:
        print(
            f"{' and '.join(FILE_NAMES.values())} in {folder} hold {ready} of "
            f"{len(videos) + len(faults)} videos ({outcome.reused} done earlier)."
        )
    return 1 if problems else 0


def _lessons(labels: "Labels", videos: dict[str, Path], folder: Path) -> "Lessons":
    """Validation videos teach too, since each gets its boxes from a network that never saw it."""
    from hit_mmaction.datasets.splitting import deal_folds
    from hit_mmaction.datasets.video_groups import groups_of
    from hit_mmaction.labels.starting_model import starting_head
    from hit_mmaction.perception.actors.lessons import NUM_FOLDS, Lessons, folds_as_before

    taught = (*labels.subsets.get("train", ()), *labels.subsets.get("val", ()))
    train = labels.boxed_videos(filter(videos.__contains__, taught))
    groups = groups_of(labels)
    count = min(NUM_FOLDS, len({groups[name] for name in train}))
    folds = deal_folds(labels, count, train) if count > 1 else [tuple(train)]
    if start := starting_head(folder):
        folds = folds_as_before(folds, groups, start)
    return Lessons(labels, folds, start)


def _videos_in(folder: Path) -> dict[str, Path]:
    """Every video under a folder, named by its path there without the suffix."""
    from hit_mmaction.video.finding import list_videos, name_inside

    videos: dict[str, Path] = {}
    for path in map(Path, list_videos([folder.absolute()])):
        if path != folder.absolute():
            name = name_inside(folder.absolute(), path)
            if videos.setdefault(name, path) != path:
                raise InputError(f"{videos[name]} and {path} would both be {name!r}. Rename one.")
    if not videos:
        raise InputError(f"{folder} is not a folder that holds videos or folders of frames.")
    return videos
