"""Find the people, objects and poses in a data set's videos, for training and testing."""

import argparse
import sys
from pathlib import Path

from hit_mmaction.cli._perception_options import add_perception_arguments, chosen_perception
from hit_mmaction.errors import InputError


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
    add("--device", help="such as cpu or cuda:1 (default: the best there is)")
    add_perception_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from hit_mmaction.datasets.opening import open_labels
    from hit_mmaction.labels.starting_model import default_perception
    from hit_mmaction.perception.entity_files import FILE_NAMES
    from hit_mmaction.perception.preparation import prepare

    if (folder := args.dataset or args.videos) is None:
        raise InputError("Give a data set's folder, or --videos DIR.")
    settings, files = chosen_perception(args, default_perception(folder))
    videos, faults = (
        (_videos_in(args.videos), []) if args.videos else open_labels(folder).video_paths()
    )
    outcome = prepare(
        videos,
        folder,
        settings,
        files,
        keyframes_only=args.keyframes,
        force=args.force,
        device=args.device,
    )
    for problem in (problems := faults + outcome.problems):
        print(f"hit: {problem}", file=sys.stderr)
    if ready := outcome.done + outcome.reused:
        print(
            f"{' and '.join(FILE_NAMES.values())} in {folder} hold {ready} of "
            f"{len(videos) + len(faults)} videos ({outcome.reused} done earlier)."
        )
    return 1 if problems else 0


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
