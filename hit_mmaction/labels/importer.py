"""The whole import: read, resolve, split, check and write."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from hit_mmaction.datasets.formats.dataset_file import FILE_NAME, open_dataset, write_dataset
from hit_mmaction.errors import InputError
from hit_mmaction.labels.checks import check_labels, check_split, clip_boxes, describe_problems
from hit_mmaction.labels.label_files import read_label_files
from hit_mmaction.labels.options import ImportOptions
from hit_mmaction.labels.readers.label_rows import MAX_FPS
from hit_mmaction.labels.resolve import resolve
from hit_mmaction.labels.sides import choose_groups, choose_sides
from hit_mmaction.labels.video_folder import VideoFolder
from hit_mmaction.structures.actions import Labels
from hit_mmaction.structures.problems import Problem, Severity


def import_labels(
    sources: Sequence[Path],
    videos: Path,
    out: Path,
    options: ImportOptions,
    seen: Collection[str] = (),
) -> tuple[Labels, list[Problem]]:
    """Write ``out/labels.json`` from label files or folders of them.

    ``seen`` holds digests of the videos that a model to fine-tune knows.

    Returns:
        What was written, and the notes and warnings.

    Raises:
        InputError: With every problem, if any is an error. Nothing is written then.
    """
    if not 0 <= options.test_fraction < 1:
        raise InputError("--test-fraction must be at least 0 and below 1, such as 0.2.")
    for flag, rate in (("--fps", options.fps), ("--labels-fps", options.labels_fps)):
        if isinstance(rate, float | int) and not 0.01 <= rate <= MAX_FPS:
            raise InputError(f"{flag} must be from 0.01 to {MAX_FPS} frames a second.")
    # Opening it also makes sure that we replace nothing but a data set.
    earlier = open_dataset(out) if (out / FILE_NAME).exists() else None
    if earlier and options.group_by is None:
        options = replace(options, group_by=earlier.group_by)
    files = read_label_files(sources, out, options)
    folder = VideoFolder(videos)
    labels, places, problems, columns = resolve(files, folder, options)
    problems += check_labels(labels, places)
    if not ((labels.boxes.action >= 0).any() or len(labels.timed) or _count_errors(problems)):
        message = (
            "no box or time has an action. Give each an attribute or a cell that names it, or in "
            "CVAT name its label after the action."
        )
        if any(video.corrections for file in files for video in file.videos):
            message = (
                "no event is confirmed, so there is no action to learn. Confirm a few sure events "
                "of each action, or add some."
            )
        problems.append(Problem(None, message))
    # With videos missing, whatever was said of the split might be false.
    if not _count_errors(problems):
        groups = choose_groups(labels, folder.paths, columns, options.group_by, problems)
        labels, trained = replace(labels, groups=groups), any(out.glob("run/*.pth"))
        subsets = choose_sides(labels, folder, earlier, trained, seen, options, problems)
        labels = replace(labels, subsets=subsets)
        problems += check_split(labels, folder.paths)
    if errors := _count_errors(problems):
        raise InputError(
            f"nothing was imported.\n{describe_problems(problems)}\n"
            f"Correct the {'error' if errors == 1 else f'{errors} errors'}, and run it again."
        )
    labels = replace(labels, boxes=replace(labels.boxes, xyxy=clip_boxes(labels)))
    write_dataset(out, labels, folder.paths, places, options.group_by)
    return labels, problems


def _count_errors(problems: list[Problem]) -> int:
    return sum(problem.severity is Severity.ERROR for problem in set(problems))
