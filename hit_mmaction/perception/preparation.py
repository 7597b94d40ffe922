"""Run perception over a data set and write its entity files.

Each finished video is kept in ``.prepare/`` under a digest of its name, its file and the settings.
So is the actor head. That is all the state there is, so a run can be killed at any moment.
"""

import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from hit_mmaction.errors import InputError
from hit_mmaction.files import (
    atomic_folder,
    atomic_path,
    digest,
    exclusive,
    fingerprint,
    is_whole_archive,
)
from hit_mmaction.perception.actors import head as actor_head
from hit_mmaction.perception.actors.head import ActorHead, video_key
from hit_mmaction.perception.actors.learning import TOO_FEW, Learnt, has_enough, learn_actors
from hit_mmaction.perception.actors.lessons import Lessons
from hit_mmaction.perception.coco import detection_rows
from hit_mmaction.perception.coco_writer import (
    OBJECT,
    PERSON,
    is_whole_gzip,
    stored_info,
    write_coco,
)
from hit_mmaction.perception.entity_files import FILE_NAMES, EntityFiles
from hit_mmaction.perception.finders import Perception
from hit_mmaction.perception.looking import perceive
from hit_mmaction.perception.perceivers import Perceivers
from hit_mmaction.perception.settings import ModelFiles, PerceptionSettings
from hit_mmaction.structures.entities import FrameEntities
from hit_mmaction.structures.gaps import Gap
from hit_mmaction.structures.keypoints import NUM_JOINTS
from hit_mmaction.video.frames import Frame
from hit_mmaction.video.reader import VideoReader
from hit_mmaction.video.sampling import Sampling

WORK_FOLDER = ".prepare"
_PART_VERSION = 2


@dataclass
class Prepared:
    """How many videos were done now and earlier, and sentences on problems and on actors."""

    done: int = 0
    reused: int = 0
    problems: list[str] = field(default_factory=list)
    actors: str = ""


class _Source(NamedTuple):
    path: Path
    fps: float | None

    def identity(self) -> object:
        return (fingerprint(self.path), self.fps) if self.fps else fingerprint(self.path)


def prepare(
    videos: Mapping[str, Path],
    folder: Path,
    settings: PerceptionSettings,
    files: ModelFiles | None = None,
    *,
    actors: Lessons | ActorHead | None = None,
    given: Sequence[Path] = (),
    rates: Mapping[str, float] | None = None,
    keyframes_only: bool = False,
    force: bool = False,
    device: str | None = None,
) -> Prepared:
    """Write ``folder``'s entity files. Bad videos are left out, and lost frames are marked.

    Args:
        videos: Each video's file or frame folder, by the name that labels give it.
        folder: The data set.
        settings: Which models to run.
        files: The user's own configs and weights for them.
        actors: What to learn an actor head from, or one that was learnt before.
        given: Entity files, detections and perhaps keypoints, in place of the models.
        rates: Frames a second, by name, of frame folders and raw streams that have another.
        keyframes_only: Do only the frame at each whole second.
        force: Replace entity files that were made otherwise.
        device: By default the best there is.
    """
    files, work = files or ModelFiles(), folder / WORK_FOLDER
    sources = {name: _Source(path, (rates or {}).get(name)) for name, path in videos.items()}
    for path in (folder / name for name in FILE_NAMES.values()):
        if path.resolve() in {file.resolve() for file in given}:
            raise InputError(f"{path} would be replaced. Move the given files to another folder.")
        if path.exists() and not force and stored_info(path) is None:
            raise InputError(f"{path} was not made by `hit prepare`. --force replaces it.")
    work.mkdir(parents=True, exist_ok=True)
    with exclusive(work / "lock", f"Another `hit prepare` is at work on {folder}. Let it finish."):
        models = (*vars(files).values(), Path(settings.detector), *given)
        settings = replace(settings, actors=None)
        looking = replace(settings, every=1) if keyframes_only else settings
        recipe = (_PART_VERSION, settings, keyframes_only, *map(fingerprint, models))
        earlier = actors.start if isinstance(actors, Lessons) else actors

        @cache
        def perceivers() -> Perceivers:
            features = earlier.card.source if earlier else None
            stored = EntityFiles(*given) if given else None
            return Perceivers(looking, files, device, stored, features)

        learnt = Learnt(earlier, "", {})
        if isinstance(actors, Lessons):
            learnt = _learnt(actors, sources, perceivers, work, recipe)
        head = learnt.head
        settings = replace(settings, actors=head.digest if head else None)
        parts = {
            name: work / f"{digest(name, source.identity(), recipe, settings.actors)}.npz"
            for name, source in sources.items()
        }
        pending = [name for name in videos if not is_whole_archive(parts[name])]
        for name in pending:
            parts[name].unlink(missing_ok=True)
        outcome = Prepared(reused=len(videos) - len(pending), actors=learnt.summary)
        if pending:
            loaded = perceivers()
            if head:
                _ = loaded.detr  # A failure to load it is no fault of one video.

            def perception(name: str) -> Perception:
                fold = head.card.folds.get(video_key(name)) if head else None
                return loaded.of(name, head, fold, learnt.looks.pop(name, None))

            _run_videos(
                {name: sources[name] for name in pending},
                parts,
                perception,
                keyframes_only,
                outcome,
            )
        parts = {name: path for name, path in parts.items() if path.exists()}
        for path in parts.values():
            with np.load(path) as part:
                outcome.problems += part["damage"].tolist()
        if parts:
            _publish(folder, parts, settings, head)
        # After a failure, such as a drive that was not mounted, older parts may fit again.
        if len(parts) == len(videos):
            for stale in {*work.glob("*.npz"), *work.glob("*.gz")} - set(parts.values()):
                stale.unlink()
    return outcome


def write_entities(
    folder: Path, entities: Mapping[str, Iterable[FrameEntities]], size: tuple[int, int]
) -> None:
    """Write entity files for every frame of some videos of one size, with no model's help."""
    with TemporaryDirectory() as scratch:
        parts = {name: Path(scratch, f"{number}.npz") for number, name in enumerate(entities)}
        for name, path in parts.items():
            np.savez(path, size=size, **_tables(enumerate(entities[name])))
        for table, name in FILE_NAMES.items():
            write_coco(folder / name, {"perception": None}, parts, table)


def _learnt(
    lessons: Lessons,
    videos: Mapping[str, _Source],
    perceivers: Callable[[], Perceivers],
    work: Path,
    recipe: object,
) -> Learnt:
    """Learn the head, unless that was done from the same labels, videos and settings."""
    if not has_enough(lessons):
        return Learnt(lessons.start, TOO_FEW, {})
    sources = [videos[name].identity() for name in lessons.boxes]
    kept = work / f"actors-{digest(actor_head.VERSION, lessons.identity, sources, recipe)}"
    with suppress(FileNotFoundError, InputError):  # What is missing or damaged is learnt now.
        summary = (kept / "summary.txt").read_text("utf-8")
        return Learnt(actor_head.stored_head(kept), summary, {})
    paths = {name: video.path for name, video in videos.items()}
    rates = {name: video.fps for name, video in videos.items()}
    learnt = learn_actors(lessons, paths, perceivers(), rates)
    for stale in work.glob("actors-*"):
        shutil.rmtree(stale)
    with atomic_folder(kept) as partial:
        (partial / "summary.txt").write_text(learnt.summary, "utf-8")
        if learnt.head:
            learnt.head.save(partial / actor_head.FILE_NAME)
    return learnt


def _run_videos(
    videos: Mapping[str, _Source],
    parts: Mapping[str, Path],
    perception: Callable[[str], Perception],
    keyframes_only: bool,
    outcome: Prepared,
) -> None:
    layout = "{l_bar}{bar}| {n:.1f}/{total} videos [{elapsed}, {remaining} left]"
    with tqdm(total=len(videos), bar_format=layout, smoothing=0, mininterval=1) as progress:
        for number, (name, source) in enumerate(videos.items()):
            try:
                with VideoReader(*source) as reader:
                    frames = _counted(reader, progress)
                    frames = _each_second(frames) if keyframes_only else frames
                    found = perceive(frames, perception(name), reader.size)
                    arrays = _tables(((at.frame, entities) for at, entities in found), reader.gaps)
            except (InputError, OSError) as error:
                outcome.problems.append(f"{name} is left out: {error}")
            else:
                damage = np.array([reader.damage] if reader.damage else [], str)
                with atomic_path(parts[name]) as partial:
                    np.savez(partial, size=reader.size, damage=damage, **arrays)
                outcome.done += 1
            progress.update(number + 1 - progress.n)


def _counted(reader: VideoReader, progress: tqdm) -> Iterator[Frame]:
    for frame in reader:
        if frame.index + 1 < (total := reader.num_frames or 0):
            progress.update(1 / total)
        yield frame


def _each_second(frames: Iterable[Frame]) -> Iterator[Frame]:
    """The frames that a data set takes for whole seconds."""
    sampling, last = Sampling(), -1.0
    for frame in frames:
        if (second := sampling.ticks(np.array(frame.time)) // sampling.fps) > last:
            last = second
            yield frame


def _tables(found: Iterable[tuple[int, FrameEntities]], gaps: Sequence[Gap] = ()) -> dict[str, Any]:
    """One video's arrays, as ``write_coco`` takes them. ``gaps`` is read after ``found``."""
    frames, boxes, poses = [], [], []
    for place, (frame, entities) in enumerate(found):
        frames.append(frame)
        objects = detection_rows(FrameEntities(entities.objects))
        boxes += [_rows(place, PERSON, detection_rows(entities)), _rows(place, OBJECT, objects)]
        joints = entities.keypoints.reshape(-1, 3 * NUM_JOINTS)
        scores = np.ones(len(joints), np.float32)
        poses.append(_rows(place, PERSON, np.column_stack([entities.pose_boxes, scores, joints])))
    lost = [gap.first_frame + count for gap in gaps for count in range(gap.num_frames)]
    return dict(
        frames=frames + lost,
        lost=[False] * len(frames) + [True] * len(lost),
        detections=np.vstack(boxes),
        keypoints=np.vstack(poses),
    )


def _rows(place: int, category: int, values: np.ndarray) -> np.ndarray:
    return np.hstack([np.full((len(values), 2), (place, category), np.float32), values])


def _publish(
    folder: Path, parts: Mapping[str, Path], settings: PerceptionSettings, head: ActorHead | None
) -> None:
    made_from = digest(*(path.name for path in parts.values()))
    info = {"perception": settings.to_dict(), "made_from": made_from}
    if head:
        head.save(folder / actor_head.FILE_NAME)
    else:
        (folder / actor_head.FILE_NAME).unlink(missing_ok=True)
    # Files that are up to date keep their times, on which caches depend.
    stored = (stored_info(folder / name) or {} for name in FILE_NAMES.values())
    if all(theirs.get("made_from") == made_from for theirs in stored) and all(
        is_whole_gzip(folder / name) for name in FILE_NAMES.values()
    ):
        return
    for table, name in FILE_NAMES.items():
        write_coco(folder / WORK_FOLDER / name, info, parts, table)
    # The detections go first and come back last, so old and new files are never seen as a pair.
    (folder / FILE_NAMES["detections"]).unlink(missing_ok=True)
    for name in FILE_NAMES.values():
        (folder / WORK_FOLDER / name).replace(folder / name)
