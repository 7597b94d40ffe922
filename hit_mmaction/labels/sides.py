"""Choose an import's groups and sides, and say why."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from pathlib import Path

from hit_mmaction.datasets.formats.dataset_file import StoredDataset
from hit_mmaction.datasets.splitting import seen_videos, split_videos
from hit_mmaction.datasets.video_groups import (
    Bond,
    actions_by_video,
    join_groups,
    name_bonds,
    usable_bonds,
)
from hit_mmaction.errors import InputError
from hit_mmaction.labels.checks import parted_groups
from hit_mmaction.labels.copies import identical_files, look_alikes
from hit_mmaction.labels.options import ImportOptions
from hit_mmaction.labels.readers.label_rows import GROUP_COLUMNS, quoted
from hit_mmaction.labels.video_folder import VideoFolder
from hit_mmaction.structures.actions import NO_ACTION, Labels
from hit_mmaction.structures.problems import Place, Problem, Severity

_Columns = Mapping[str, list[tuple[str, str]]]


def choose_groups(
    labels: Labels,
    paths: Mapping[str, Path],
    columns: _Columns,
    group_by: str | None,
    problems: list[Problem],
) -> dict[str, str]:
    """Each video's group. Copies are always in one, unless ``group_by`` is "none"."""
    names = list(labels.videos)
    if group_by == "none":
        return {name: name for name in names}
    same = identical_files({name: paths[name] for name in names})
    alike = look_alikes(
        labels, {name: paths[name] for name in set(names) - {name for name, _ in same}}
    )
    sure, guesses = [_pairs("being copies", same)], [_pairs("moving alike, as copies do", alike)]
    if group_by is None or group_by == "auto":
        guesses += name_bonds(labels) + [_column(c, columns) for c in GROUP_COLUMNS if c in columns]
    else:
        sure.append(_asked_for(group_by, names, columns, problems))
    bonds = usable_bonds(actions_by_video(labels), guesses, sure)
    for bond in [*bonds, *(guess for guess in guesses if guess not in bonds)]:
        sizes = Counter(join_groups(names, [bond]).values())
        if not (joined := [group for group, size in sizes.items() if size > 1]):
            continue
        what = f"{sum(sizes[group] for group in joined)} videos belong together by {bond.reason}"
        if bond in bonds:
            message = f"{what}: {quoted(joined, 3)}. Each group stays on one side (--group-by)."
            problems.append(Problem(None, message, Severity.NOTE))
        else:
            message = (
                f"{what} ({quoted(joined, 3)}), but are parted, or most actions could not be "
                "tested. Scores may be too high for new footage."
            )
            problems.append(Problem(None, message, Severity.WARNING))
    return join_groups(names, bonds)


def _pairs(reason: str, pairs: list[tuple[str, str]]) -> Bond:
    return Bond(reason, [(name, pair[1]) for pair in pairs for name in pair])


def _column(column: str, columns: _Columns) -> Bond:
    keys = [(name, f"{column} {value}") for name, value in columns[column]]
    return Bond(f"the column {column!r}", keys)


def _asked_for(group_by: str, names: list[str], columns: _Columns, problems: list[Problem]) -> Bond:
    """The bond of a column, or else of a pattern: its parentheses, or all that it matches."""
    if group_by.lower() in columns:
        bond = _column(group_by.lower(), columns)
    else:
        try:
            pattern = re.compile(".*/" if group_by == "folder" else group_by)
        except re.error as error:
            raise InputError(
                f"--group-by {group_by!r} is neither a column nor a regular expression ({error})."
            ) from error
        keys = [
            (name, " ".join(filter(None, match.groups())) or match[0])
            for name in names
            if (match := pattern.search(name)) and match[0]
        ]
        bond = Bond(f"--group-by {group_by}", keys)
    loose = sorted(set(names) - {name for name, _ in bond.keys})
    if not bond.keys:
        message = (
            f"--group-by {group_by!r} is no filled column of the labels, and matches no video's "
            f"name, such as {names[0]!r}. Correct it, or give --group-by auto."
        )
        problems.append(Problem(None, message))
    elif loose:
        message = f"--group-by {group_by} gives no group to {quoted(loose, 3)}, so each is alone."
        problems.append(Problem(None, message, Severity.WARNING))
    elif len(names) > 1 and len(set(join_groups(names, [bond]).values())) == 1:
        message = f"by {bond.reason} all videos are one group, and none can be tested on."
        problems.append(Problem(None, message, Severity.WARNING))
    return bond


def choose_sides(
    labels: Labels,
    folder: VideoFolder,
    earlier: StoredDataset | None,
    trained: bool,
    seen_digests: Collection[str],
    options: ImportOptions,
    problems: list[Problem],
) -> dict[str, tuple[str, ...]]:
    """Deal the videos to subsets.

    Args:
        labels: With their groups.
        folder: The videos.
        earlier: The data set that this one replaces.
        trained: Whether a model has been trained on that.
        seen_digests: Of the videos that the model to fine-tune knows.
        options: The user's.
        problems: Added to.
    """

    def say(message: str, severity: Severity = Severity.WARNING) -> None:
        problems.append(Problem(None, message, severity))

    groups, before = labels.groups, earlier.labels.subsets if earlier else {}
    kept: Mapping[str, Collection[str]] = {} if options.new_split else before
    if earlier and options.group_by != earlier.group_by:
        parted = parted_groups(kept, groups)
        kept = {side: [n for n in kept[side] if groups.get(n) not in parted] for side in kept}
    seen = seen_videos(labels, folder.paths, seen_digests) if seen_digests else set()
    seen_groups = {groups[name] for name in seen}
    seen = {name for name in groups if groups[name] in seen_groups}
    test = None
    if options.test_videos:
        test = _read_test_videos(options.test_videos, labels, folder, seen, problems)
    shown = actions_by_video(labels)
    # As a class of their own, negatives are on both sides, and first in training.
    shown |= {name: {NO_ACTION} for name in folder.negatives if not shown[name]}
    subsets = split_videos(shown, options.test_fraction, test, kept, groups, seen)
    if seen and not subsets["test"]:  # The earlier sides are worth less than a test.
        kept = {}
        subsets = split_videos(shown, options.test_fraction, test, kept, groups, seen)

    if seen:
        known = f"the model to fine-tune knows {len(seen)} of the videos, or their groups"
        if subsets["test"] or not options.test_fraction:
            say(f"{known}, so none of these is tested on.", Severity.NOTE)
        else:
            say(f"{known}, which leaves too few to test on. Label other subjects or footage.")
    learnt = {name for side, names in before.items() if side != "test" for name in names}
    if trained and (moved := sorted(learnt.intersection(subsets["test"]))):
        say(f"{quoted(moved)} moved to test. Train again: the earlier run has learnt from them.")
    stayed = sum(len(set(names) & set(kept.get(side, ()))) for side, names in subsets.items())
    if stayed and test is None:
        message = (
            f"the earlier side of {stayed} of the videos is kept. --new-split deals them anew."
        )
        say(message, Severity.NOTE)
    return subsets


def _read_test_videos(
    path: Path, labels: Labels, folder: VideoFolder, seen: set[str], problems: list[Problem]
) -> set[str]:
    names = set()
    # A name that is not UTF-8 then matches no video, and is reported as such.
    for line, text in enumerate(path.read_text("utf-8-sig", "replace").splitlines(), 1):
        if not (name := text.strip()):
            continue
        try:
            name = folder.find([name])
            if name not in labels.videos:
                raise InputError(f"{name} has no labels to test on. Take it off the list.")
            if name in seen:
                raise InputError(
                    f"the model to fine-tune knows {name} or its group. Take it off the list."
                )
            names.add(name)
        except InputError as error:
            problems.append(Problem(Place(str(path), line), str(error), video=name))
    return names
