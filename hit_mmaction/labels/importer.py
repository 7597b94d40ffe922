"""The whole import: read, resolve, split, check and write."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from hit_mmaction.datasets.formats.dataset_file import FILE_NAME, open_dataset, write_dataset
from hit_mmaction.datasets.splitting import split_videos
from hit_mmaction.datasets.video_groups import actions_by_video
from hit_mmaction.errors import InputError
from hit_mmaction.labels.checks import (
    check_labels,
    check_split,
    clip_boxes,
    describe_problems,
)
from hit_mmaction.labels.label_files import read_label_files
from hit_mmaction.labels.options import ImportOptions
from hit_mmaction.labels.readers.label_rows import quoted
from hit_mmaction.labels.resolve import resolve
from hit_mmaction.labels.video_folder import VideoFolder
from hit_mmaction.structures.actions import Labels
from hit_mmaction.structures.problems import Place, Problem, Severity


def import_labels(
    sources: Sequence[Path], videos: Path, out: Path, options: ImportOptions
) -> tuple[Labels, list[Problem]]:
    """Write ``out/labels.json`` from label files or folders of them.

    Returns:
        What was written, and the notes and warnings.

    Raises:
        InputError: With every problem, if any is an error. Nothing is written then.
    """
    if not 0 <= options.test_fraction < 1:
        raise InputError("--test-fraction must be at least 0 and below 1, such as 0.2.")
    # Opening it also makes sure that we replace nothing but a data set.
    earlier = open_dataset(out).labels.subsets if (out / FILE_NAME).exists() else {}
    files = read_label_files(sources, out, options)
    folder = VideoFolder(videos)
    labels, places, problems = resolve(files, folder, options)
    problems += check_labels(labels, places)
    if not (labels.boxes.action >= 0).any() and not _count_errors(problems):
        message = (
            "no box has an action. A box labelled only as a person has none: "
            "give it an attribute that holds the action, or name its label after the action."
        )
        problems.append(Problem(None, message))
    if labels.boxes.action_names and labels.videos:
        earlier = {} if options.new_split else earlier
        labels = replace(labels, subsets=_split(labels, folder, earlier, options, problems))
        problems += check_split(labels, folder.paths)
    if errors := _count_errors(problems):
        raise InputError(
            f"nothing was imported.\n{describe_problems(problems)}\n"
            f"Correct the {'error' if errors == 1 else f'{errors} errors'}, and run it again."
        )
    labels = replace(labels, boxes=replace(labels.boxes, xyxy=clip_boxes(labels)))
    write_dataset(out, labels, folder.paths, places)
    return labels, problems


def _count_errors(problems: list[Problem]) -> int:
    return sum(problem.severity is Severity.ERROR for problem in set(problems))


def _split(
    labels: Labels,
    folder: VideoFolder,
    earlier: dict[str, tuple[str, ...]],
    options: ImportOptions,
    problems: list[Problem],
) -> dict[str, tuple[str, ...]]:
    test = None
    if options.test_videos:
        test = _read_test_videos(options.test_videos, labels, folder, problems)
    subsets = split_videos(actions_by_video(labels.boxes), options.test_fraction, test, earlier)
    known = {name for names in earlier.values() for name in names} & set(labels.videos)
    if moved := sorted(known.intersection(subsets["test"]) - set(earlier.get("test", ()))):
        message = f"{quoted(moved)} moved to test. An earlier model has been trained on them."
        problems.append(Problem(None, message, Severity.WARNING))
    elif known and test is None:
        message = f"{len(known)} videos stay on their earlier sides. --new-split deals them anew."
        problems.append(Problem(None, message, Severity.NOTE))
    return subsets


def _read_test_videos(
    path: Path, labels: Labels, folder: VideoFolder, problems: list[Problem]
) -> set[str]:
    names = set()
    # A name that is not UTF-8 then matches no video, and is reported as such.
    for line, text in enumerate(path.read_text("utf-8-sig", "replace").splitlines(), 1):
        if not text.strip():
            continue
        try:
            name = folder.find([text.strip()])
            if name not in labels.videos:
                raise InputError(f"{name} has no labels to test on. Take it off the list.")
            names.add(name)
        except InputError as error:
            problems.append(Problem(Place(str(path), line), str(error)))
    return names
