"""Run perception over a data set and write its entity files.

Each finished video is kept in ``.prepare/`` under a digest of its name, its file and the settings.
So are the actor head, and the journals of the videos that are under way. That is all the state
there is, so a run can be killed at any moment.
"""

import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from filelock import FileLock

from hit_mmaction.cluster.progress import VideoBar
from hit_mmaction.cluster.workers import Report, Task, Workers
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
from hit_mmaction.perception.actors.features import FeatureSource
from hit_mmaction.perception.actors.head import ActorHead, video_key
from hit_mmaction.perception.actors.learning import TOO_FEW, Learnt, has_enough, learn_actors
from hit_mmaction.perception.actors.lessons import Lessons
from hit_mmaction.perception.actors.perception import Look
from hit_mmaction.perception.coco import detection_rows
from hit_mmaction.perception.coco_writer import (
    OBJECT,
    PERSON,
    is_whole_gzip,
    stored_info,
    write_coco,
)
from hit_mmaction.perception.entity_files import FILE_NAMES, EntityFiles
from hit_mmaction.perception.looking import perceive
from hit_mmaction.perception.perceivers import Perceivers
from hit_mmaction.perception.replay import journalled
from hit_mmaction.perception.settings import ModelFiles, PerceptionSettings
from hit_mmaction.runtime.journal import open_journal
from hit_mmaction.structures.entities import FrameEntities
from hit_mmaction.structures.gaps import Gap
from hit_mmaction.structures.keypoints import NUM_JOINTS
from hit_mmaction.video.frames import Frame
from hit_mmaction.video.reader import VideoReader
from hit_mmaction.video.sampling import Sampling

WORK_FOLDER = ".prepare"
_JOURNAL = ".journal"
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


class _Video(NamedTuple):
    name: str
    source: _Source
    part: Path
    looks: dict[int, Look]  # by frame: those that were taken to learn the actor head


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
    workers: Workers | None = None,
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
        workers: Who does the videos, if not this process. It learns the actor head in any case.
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

        features = earlier.card.source if earlier else None
        load = partial(_load_perceivers, looking, files, given, features)
        perceivers = cache(partial(load, device))
        learnt = Learnt(earlier, "", {})
        if isinstance(actors, Lessons):
            learnt = _learnt(actors, sources, perceivers, work, recipe)
        head = learnt.head
        settings = replace(settings, actors=head.digest if head else None)
        parts = {
            name: work / f"{digest(name, source.identity(), recipe, settings.actors)}.npz"
            for name, source in sources.items()
        }
        pending = {
            name: _Video(name, sources[name], part, learnt.looks.pop(name, {}))
            for name, part in parts.items()
            if not is_whole_archive(part)
        }
        for video in pending.values():
            video.part.unlink(missing_ok=True)
        outcome = Prepared(reused=len(videos) - len(pending), actors=learnt.summary)
        if pending and workers:
            perceivers.cache_clear()  # The workers need the memory.
            load_task = partial(_load_task, load, head, keyframes_only)
            with (
                VideoBar(dict.fromkeys(pending, 1)) as bar,
                closing(workers.spread(load_task, pending, bar.show, device=device)) as done,
            ):
                _note(dict(done), pending, outcome)
        elif pending:
            task = _task(perceivers(), head, keyframes_only)
            with VideoBar(dict.fromkeys(pending, 1)) as bar:
                faults = {name: task(pending[name], partial(bar.show, name)) for name in pending}
            _note(faults, pending, outcome)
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
            for stale in work.glob(f"*{_JOURNAL}"):
                shutil.rmtree(stale, ignore_errors=True)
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
    with atomic_folder(kept) as stage:
        (stage / "summary.txt").write_text(learnt.summary, "utf-8")
        if learnt.head:
            learnt.head.save(stage / actor_head.FILE_NAME)
    return learnt


def _load_perceivers(
    settings: PerceptionSettings,
    files: ModelFiles,
    given: Sequence[Path],
    features: FeatureSource | None,
    device: str | None,
) -> Perceivers:
    return Perceivers(settings, files, device, EntityFiles(*given) if given else None, features)


def _load_task(
    load: Callable[[str | None], Perceivers],
    head: ActorHead | None,
    keyframes_only: bool,
    device: str | None,
) -> Task:
    return _task(load(device), head, keyframes_only)


def _task(perceivers: Perceivers, head: ActorHead | None, keyframes_only: bool) -> Task:
    """What writes a video's part, and gives None, or the error that leaves the video out."""
    if head:
        _ = perceivers.detr  # A failure to load it is no fault of one video.

    def write_part(video: _Video, report: Report) -> Exception | None:
        name, source, part, looks = video
        fold = head.card.folds.get(video_key(name)) if head else None
        (place := part.with_suffix(_JOURNAL)).mkdir(exist_ok=True)
        # A worker that was given up for dead may be at this video still, or have finished it.
        with FileLock(place / "lock"), open_journal(place, "looks") as journal:
            if not part.exists():
                try:
                    with VideoReader(*source) as reader:
                        frames = _counted(reader, report)
                        frames = _each_second(frames) if keyframes_only else frames
                        perception = perceivers.of(name, head, fold, looks)
                        found = perceive(frames, journalled(perception, journal), reader.size)
                        arrays = _tables(((at.frame, seen) for at, seen in found), reader.gaps)
                except (InputError, OSError) as error:
                    report(1)
                    return error
                damage = np.array([reader.damage] if reader.damage else [], str)
                with atomic_path(part) as file:
                    np.savez(file, size=reader.size, damage=damage, **arrays)
        shutil.rmtree(place, ignore_errors=True)
        report(1)
        return None

    return write_part


def _note(faults: Mapping[str, Exception | None], names: Iterable[str], outcome: Prepared) -> None:
    """In the order of ``names``, whichever worker finished first."""
    outcome.problems += [f"{name} is left out: {faults[name]}" for name in names if faults[name]]
    outcome.done += sum(fault is None for fault in faults.values())


def _counted(reader: VideoReader, report: Report) -> Iterator[Frame]:
    for frame in reader:
        total = reader.num_frames or 0
        report(min(frame.index, total - 1) / total if total else 0)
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
