"""Find what would waste a training run. ``hit import`` and ``hit check`` show the same findings."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np

from hit_mmaction.datasets.video_groups import actions_by_video
from hit_mmaction.labels.copies import identical_files
from hit_mmaction.labels.readers.label_rows import quoted
from hit_mmaction.structures.actions import ActionBoxes, Labels
from hit_mmaction.structures.entities import MAX_PERSONS
from hit_mmaction.structures.grouping import frame_keys
from hit_mmaction.structures.problems import Problem, RowPlaces, Severity

_ROUNDING_PIXELS = 1.0
_ERRORS_OF_A_KIND = 5
_AND_MORE = re.compile(r" The same goes for [\d,]+ more of its rows\.")


def check_labels(labels: Labels, places: RowPlaces | None = None) -> list[Problem]:
    """Problems of boxes (in pixels) and class names. A video has one finding of each kind."""
    return [*_check_boxes(labels, places), *_check_action_names(labels, places)]


def check_split(labels: Labels, video_paths: Mapping[str, Path]) -> list[Problem]:
    """Videos and groups on two sides, and classes that a side lacks."""
    problems = [*check_sides(labels.subsets, video_paths), *check_classes(labels)]
    if parted := sorted(parted_groups(labels.subsets, labels.groups)):
        message = (
            f"the videos of {quoted(parted, 3)} are on two sides, so scores may be too high. "
            "Import with --new-split, and without --test-videos, to keep each group together."
        )
        problems.append(Problem(None, message, Severity.WARNING))
    return problems


def parted_groups(subsets: Mapping[str, Collection[str]], groups: Mapping[str, str]) -> set[str]:
    """The groups that are on two sides."""
    sides = defaultdict(set)
    for side, names in subsets.items():
        for name in groups.keys() & names:
            sides[groups[name]].add(side)
    return {group for group in sides if len(sides[group]) > 1}


def check_classes(labels: Labels) -> list[Problem]:
    """Classes that the subsets "train" or "test" lack. One with no name is not scored."""
    problems = []
    shown, names = actions_by_video(labels), labels.boxes.action_names
    for subset, purpose in (("train", "learnt"), ("test", "scored")):
        found = {action for name in labels.subsets.get(subset, ()) for action in shown[name]}
        absent = [name for action, name in enumerate(names) if name and action not in found]
        if absent and subset in labels.subsets:
            message = (
                f"no {subset} video shows {quoted(absent, 20)}, which cannot be {purpose}. "
                "Each action needs a video on both sides, of different subjects or footage."
            )
            fatal = subset == "train" and not found
            problems.append(Problem(None, message, Severity.ERROR if fatal else Severity.WARNING))
    return problems


def describe_problems(problems: Iterable[Problem]) -> str:
    """One line each, errors last. What repeats is given once, or a few times, with a count."""
    kinds = defaultdict(list)
    for problem in sorted(dict.fromkeys(problems), key=lambda problem: problem.severity):
        kinds[problem.severity, _wording(problem)].append(problem)
    lines: list[str] = []
    for (severity, _), alike in kinds.items():
        shown = _ERRORS_OF_A_KIND if severity is Severity.ERROR else 1
        lines += map(str, alike[:shown])
        if rest := alike[shown:]:
            where = dict.fromkeys(p.video or (p.place.file if p.place else "") for p in rest)
            lines[-1] += f" [{len(rest):,} more like this: {quoted([*filter(None, where)], 3)}]"
    return "\n".join(lines)


def _wording(problem: Problem) -> str:
    """A message without what differs between two findings of one kind."""
    text = _AND_MORE.sub("", problem.message)
    if problem.video:
        text = re.sub(rf"(?<!\w){re.escape(problem.video)}(?!\w)", "", text)
    if problem.severity is Severity.NOTE or not (problem.video or problem.place):
        return text
    return re.sub(r"-?\d[\d.,e+-]*", "", text)


def clip_boxes(labels: Labels) -> np.ndarray:
    """``[N, 4]`` each box's part that is inside its frame."""
    sizes = np.array([video.size * 2 for video in labels.videos.values()], np.float32)
    return labels.boxes.xyxy.clip(0, sizes.reshape(-1, 4)[labels.boxes.video])


def and_more(count: int) -> str:
    """The end of a message that stands for ``count`` rows of one video."""
    return f" The same goes for {count - 1:,} more of its rows." if count > 1 else ""


def _check_boxes(labels: Labels, places: RowPlaces | None) -> Iterator[Problem]:
    boxes, inside = labels.boxes, clip_boxes(labels)
    lengths = np.array([video.num_frames for video in labels.videos.values()], int)
    inside_out = ~(boxes.xyxy[:, 2:] > boxes.xyxy[:, :2]).all(1)
    areas, seen = ((xyxy[:, 2:] - xyxy[:, :2]).prod(1) for xyxy in (boxes.xyxy, inside))
    outside = ~inside_out & (seen < areas / 4)
    over_edge = (abs(boxes.xyxy - inside) > _ROUNDING_PIXELS).any(1) & ~inside_out & ~outside
    findings = (
        (
            (boxes.frame < 0) | (boxes.frame >= lengths[boxes.video]),
            "is outside the video's {length} frames.",
            Severity.ERROR,
        ),
        (
            inside_out,
            "is inside out or has no area. Give left, top, right, bottom.",
            Severity.ERROR,
        ),
        (
            outside,
            "is mostly or wholly outside the {size} frame. Was it drawn at another size?",
            Severity.ERROR,
        ),
        (over_edge, "crosses the edge of the {size} frame, and is cut there.", Severity.WARNING),
        (
            _in_crowd(boxes),
            f"is one of more than {MAX_PERSONS} persons there, which is the limit.",
            Severity.ERROR,
        ),
    )
    for found, text, severity in findings:
        rows = np.flatnonzero(found)
        _, firsts, counts = np.unique(boxes.video[rows], return_index=True, return_counts=True)
        for row, count in zip(rows[firsts].tolist(), counts.tolist(), strict=True):
            name = boxes.video_names[boxes.video[row]]
            video = labels.videos[name]
            corners = ", ".join(f"{value:g}" for value in boxes.xyxy[row])
            what = text.format(length=video.num_frames, size="{}x{}".format(*video.size))
            message = f"the box ({corners}) in frame {boxes.frame[row]} of {name} {what}"
            place = places[row] if places else None
            yield Problem(place, message + and_more(count), severity, name)


def _in_crowd(boxes: ActionBoxes) -> np.ndarray:
    """``[N]`` mask of rows in frames with too many persons. Rows with one box are one person."""
    _, frame, counts = np.unique(frame_keys(boxes), return_inverse=True, return_counts=True)
    suspect = counts[frame] > MAX_PERSONS
    persons = np.unique(np.column_stack([frame[suspect], boxes.xyxy[suspect]]), axis=0)
    return np.bincount(persons[:, 0].astype(int), minlength=len(counts))[frame] > MAX_PERSONS


def _check_action_names(labels: Labels, places: RowPlaces | None) -> Iterator[Problem]:
    actions = np.append(labels.boxes.action, labels.timed.action)
    first_rows = dict(zip(*np.unique(actions, return_index=True), strict=True))
    spellings: dict[str, str] = {}
    for action, name in enumerate(labels.boxes.action_names):
        words = unicodedata.normalize("NFKC", name).casefold().strip("\0.").split()
        other = spellings.setdefault(" ".join(words), name)
        if other != name:
            place = places[int(first_rows[action])] if places and action in first_rows else None
            message = (
                f"{name!r} and {other!r} differ only in case or in small marks. Spell them alike."
            )
            yield Problem(place, message)


def check_sides(
    subsets: Mapping[str, tuple[str, ...]], video_paths: Mapping[str, Path]
) -> Iterator[Problem]:
    """Videos, or copies of them, that are in two subsets."""
    sides: dict[str, str] = {}
    for subset, names in subsets.items():
        for name in names:
            if sides.setdefault(name, subset) != subset:
                message = f"{name} is in both {sides[name]} and {subset}. Keep one."
                yield Problem(None, message, video=name)
    paths = {name: video_paths[name] for name in sides if name in video_paths}
    if parted := [pair for pair in identical_files(paths) if sides[pair[0]] != sides[pair[1]]]:
        name, other = parted[0]
        message = (
            f"{name} ({sides[name]}) is a copy of {other} ({sides[other]}), so scores will be too "
            f"high. Keep each copy on its original's side ({len(parted)} are not)."
        )
        yield Problem(None, message, Severity.WARNING)
