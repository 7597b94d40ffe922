"""From any video to who does what, and when."""

import math
import os
import unicodedata
import warnings
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from hit_mmaction import __version__
from hit_mmaction.datasets.formats.events_file import VideoEvents, read_events
from hit_mmaction.datasets.formats.zones_file import Zones, read_zones
from hit_mmaction.errors import InputError
from hit_mmaction.files import digest, fingerprint
from hit_mmaction.inference.detection import Detection
from hit_mmaction.inference.loading import ActionModel, load_model
from hit_mmaction.outputs.output_folder import EVENTS, OutputFolder, latest_file, locked
from hit_mmaction.outputs.output_writer import VideoJob
from hit_mmaction.outputs.signals import finishing_first
from hit_mmaction.outputs.writer_table import WRITERS, valid_text, write_outputs
from hit_mmaction.perception.entity_files import EntityFiles, entity_paths
from hit_mmaction.perception.perceivers import Perceivers
from hit_mmaction.perception.settings import ModelFiles, PerceptionSettings, choose_perception
from hit_mmaction.runtime.journal import Journal
from hit_mmaction.structures.min_scores import MinScore, choose_thresholds
from hit_mmaction.tubes.events import MIN_DURATION
from hit_mmaction.upstream.process import import_own_module
from hit_mmaction.video.live import Turns
from hit_mmaction.video.reader import Video
from hit_mmaction.video.sources import Source, is_camera, is_stream, short_name, source_name
from hit_mmaction.watch.camera_file import plan_watch
from hit_mmaction.watch.cameras import Camera, Cameras
from hit_mmaction.watch.model_use import cameras_at_once, warm_up
from hit_mmaction.watch.watcher import Watcher
from hit_mmaction.words.action_list import Actions
from hit_mmaction.words.making import make_model


class Outputs(NamedTuple):
    """A video's folder, what its ``events.json`` holds, and whether an earlier run made them."""

    folder: Path
    summary: VideoEvents
    reused: bool


class HITInferencer:
    """Runs a model on files, frame folders, cameras and streams.

    ::

        inferencer = HITInferencer(actions="riding a bike, walking a dog")  # or ("model.pth")
        for frame in inferencer("yard.mp4"):
            print(frame.time, [(person.track, person.actions) for person in frame.persons])

    It takes each option of ``hit detect`` under the same name, here or in ``write``, and
    those of ``hit watch`` here or in ``watch``.

    Args:
        model: What ``load_model`` takes, or what it gave.
        actions, examples, xclip: In place of a model, what ``make_model`` takes.
        config: For a checkpoint of MMAction2's that holds no config: its file, or its name there.
        label_map: For one whose classes are not AVA's: their names.
        imports: Modules or ``.py`` files to import first, which register classes of your own.
        detector: The model that finds people and objects; by default the one of training.
        pose: Likewise for poses, or ``"none"``.
        every: Frames from one detection to the next.
        min_box_score: People and objects below this score are left out.
        short_side: The frame size in pixels for a Hugging Face detector.
        detector_config, detector_weights, pose_config, pose_weights: Files of your own.
        perception: The settings that those options change, in place of the model's own.
        model_files: Those four files at once.
        entities: Boxes to use instead: a COCO JSON file, or a folder of entity files.
        keypoints: A COCO JSON file of poses to go with them.
        actors: Whether to use the model's actor head, if it has one.
        device: By default the best there is.
        live: Use only past memory, and drop frames rather than fall behind. By default that is
            done for cameras and streams.
        min_score: A threshold for the events of all actions, in place of the model's own, or some
            by action. There the key None stands for all the others.
        min_person_score: The detector's score from which a box is a person, in place of the
            model's own.
        min_duration: Seconds below which an event is left out.
        fps: The frame rate of frame folders and raw streams, which is otherwise the model's, and
            of arrays.
        zones: Polygons that tag events, and ones to ignore: a YAML file, or ``Zone`` objects.

    Attributes:
        thresholds: The score from which each action counts as happening.
        identity: Plain values that differ whenever the results could.
    """

    def __init__(
        self,
        model: str | Path | ActionModel | None = None,
        *,
        actions: Actions | None = None,
        examples: str | Path | None = None,
        xclip: str | Path | None = None,
        config: str | Path | None = None,
        label_map: str | Path | None = None,
        imports: Sequence[str | Path] = (),
        detector: str | None = None,
        pose: str | None = None,
        every: int | None = None,
        min_box_score: float | None = None,
        short_side: int | None = None,
        detector_config: str | Path | None = None,
        detector_weights: str | Path | None = None,
        pose_config: str | Path | None = None,
        pose_weights: str | Path | None = None,
        perception: PerceptionSettings | None = None,
        model_files: ModelFiles | None = None,
        entities: str | Path | None = None,
        keypoints: str | Path | None = None,
        actors: bool = True,
        device: str | None = None,
        live: bool | None = None,
        min_score: MinScore = None,
        min_person_score: float | None = None,
        min_duration: float = MIN_DURATION,
        fps: float | None = None,
        zones: Zones | None = None,
    ) -> None:
        if min_person_score is not None and not 0 <= min_person_score <= 1:
            raise InputError(f"--min-person-score is {min_person_score}. Give 0 to 1, such as 0.5.")
        if not 0 <= min_duration < float("inf"):
            raise InputError(f"--min-duration is {min_duration}. Give seconds, from 0 up.")
        if keypoints and not entities:
            raise InputError("--keypoints needs the boxes that go with them. Add --entities.")
        self.zones = read_zones(zones or ())
        given = model_files or ModelFiles()
        choose = partial(
            choose_perception,
            detector=detector,
            pose=pose,
            every=every,
            min_box_score=min_box_score,
            short_side=short_side,
            detector_config=detector_config or given.detector_config,
            detector_weights=detector_weights or given.detector_weights,
            pose_config=pose_config or given.pose_config,
            pose_weights=pose_weights or given.pose_weights,
        )
        if model is None:
            if config or label_map:
                raise InputError("--config and --label-map describe a checkpoint. Add --model.")
            for module in [imports] if isinstance(imports, str | Path) else imports:
                import_own_module(module)
            settings, own = choose(perception or PerceptionSettings())
            model = make_model(
                actions, examples, xclip=xclip, perception=settings, model_files=own, device=device
            )
        elif not (actions is None and examples is None and xclip is None):
            raise InputError(
                "A model has its own actions. Give --model, or --actions and --examples."
            )
        elif not isinstance(model, ActionModel):
            model = load_model(
                model, config=config, label_map=label_map, device=device, imports=imports
            )
        elif config or label_map or imports:
            raise InputError("The model is loaded. Give load_model its config, labels and imports.")
        if min_person_score is not None:
            model = replace(model, rules=replace(model.rules, min_person_score=min_person_score))
        self.model, self.live, self.min_duration, self._fps = model, live, min_duration, fps
        self.thresholds = choose_thresholds(model.classes, model.thresholds, min_score)

        settings, model_files = choose(perception or model.perception)
        self._entities, self._actors = None, model.actors if actors else None
        if entities:
            if detector or pose or (settings, model_files) != (model.perception, ModelFiles()):
                raise InputError(
                    "--entities takes the place of --detector, --pose and their options. Give one."
                )
            files = [*entity_paths(entities, keypoints)]
            self._entities = EntityFiles(*files)
            if self._entities.actors == model.perception.actors:  # It has had its say.
                self._actors = None
        else:
            files = [*vars(model_files).values(), Path(settings.detector)]
        features = self._actors.card.source if self._actors else None
        self._perceivers = Perceivers(settings, model_files, device, self._entities, features)
        options = (settings, actors, model.rules, live, self.thresholds, min_duration, *self.zones)
        self.identity = (__version__, model.identity, [*map(fingerprint, files)], options, fps)

    def __call__(
        self,
        video: Video,
        *,
        fps: float | None = None,
        name: str | None = None,
        pictures: bool = False,
        live: bool | None = None,
        zones: Zones | None = None,
        journal: Journal | None = None,
    ) -> Detection:
        """Open a video, whose results then come as they are iterated over.

        Args:
            video: A file, a folder of frames, a camera's number, a stream's URL, or any iterable
                of ``[height, width, 3]`` uint8 RGB arrays.
            fps: Its frame rate, in place of the inferencer's. Arrays need one of the two.
            name: What the entity files call it, if its path does not tell.
            pictures: Whether ``Detection.picture`` will be asked for each frame.
            live, zones: In place of the inferencer's.
            journal: Where ``write`` keeps a file's work in progress.
        """
        fps = self._fps if fps is None else fps
        if fps is None and not isinstance(video, Source):
            raise InputError("Arrays have no clock. Give their frame rate, as in fps=25.")
        stored = _stored_name(video, name, self._entities) if self._entities else ""
        detection = Detection(
            video,
            self.model,
            self._perceivers.of(stored, self._actors),
            self.thresholds,
            min_duration=self.min_duration,
            live=self.live if live is None else live,
            journal=journal,
            fps=fps,
            pictures=pictures,
            zones=self.zones if zones is None else read_zones(zones),
        )
        if detection.reader.fps_is_assumed:
            warnings.warn(
                "Frame folders and some raw streams do not say their rate, so the model's "
                f"{detection.fps:g} frames/s is assumed. If that is wrong, give --fps.",
                stacklevel=2,
            )
        return detection

    def watch(self, cameras: Cameras, **options: Any) -> Watcher:
        """Follow several sources at once, and reconnect to those that are lost.

        ::

            for record in inferencer.watch(["rtsp://cam1/hall", "rtsp://cam2/ward"], out="watch"):
                print(record.type, record.camera, record.action)

        Args:
            cameras: Sources, ``Camera`` objects, sources by name, or a YAML file of cameras.
            options: The fields of ``WatchOptions``: ``out``, ``webhook``, ``record``, ``blur``
                and ``disk_limit``. A YAML file may give these too, but not the model's.
        """

        def detect(camera: Camera) -> Detection:
            own: dict[str, Any] = dict(name=camera.name, fps=camera.fps, zones=camera.zones)
            return self(camera.source, live=True, **own)

        plan = plan_watch(cameras, **options)
        for path, keys in plan.model_options.items():
            if keys:
                warnings.warn(
                    f"{path}: watch() does not use {', '.join(map(source_name, keys))}. Check the "
                    "spelling, and give the model's options to HITInferencer.",
                    stacklevel=2,
                )
        warm_up(self.model)
        turns = Turns(cameras_at_once(self.model, self._perceivers.settings))
        return Watcher(plan.cameras, detect, self.thresholds, plan.options, turns)

    def write(
        self,
        video: Video,
        out: str | Path | OutputFolder,
        *,
        fps: float | None = None,
        name: str | None = None,
        draw: bool = True,
        details: bool = False,
        cvat: bool = False,
        formats: Sequence[str] = (),
        progress: bool | Callable[[float], None] = True,
    ) -> Outputs:
        """Write the scores, ``events.json``, ``annotated.mp4`` and ``timeline.html``.

        They go in a folder of their own inside ``out``, and appear together. A video that is
        finished there with the same model and options is not done again, and a file that was
        edited is never replaced. Those of a source that cannot be read again grow in a new folder,
        and stay whatever happens. Ctrl-C or SIGTERM ends the video where it is, and takes its
        usual effect only once the files are written. A file that was stopped or killed carries on
        from there the next time.

        Args:
            video: As for a call.
            out: The run's folder, or the video's own in a run that holds the lock.
            fps: As for a call.
            name: What to call the video; by default its file's name without the suffix.
            draw: Whether to write the video.
            details: Whether to draw skeletons, hands and objects on it.
            cvat: Whether to add ``cvat.xml`` and ``cvat_labels.json``.
            formats: Further keys of ``outputs.writer_table.WRITERS``. With ``"csv"``,
                ``results.csv`` is kept at any size.
            progress: Whether to show progress and the time left, or what to call with the share of
                the video that has been read.
        """
        if unknown := sorted(set(formats) - set(WRITERS)):
            raise InputError(
                f"There is no output format {unknown[0]!r}. Choose from {', '.join(WRITERS)}, or "
                "name the module that adds it with --import."
            )
        usual = {"scores", "csv", "json", "timeline", *["video"] * draw, *["cvat"] * cvat}
        keeps_large_csv = "csv" in formats
        formats = tuple(key for key in WRITERS if key in {*usual, *formats})
        path, name = stored_path(video), _output_name(video, name)
        file_name = valid_text(path.name) if path else name
        options = (self.thresholds, self.min_duration, formats, details)
        recipe = digest(fingerprint(path), self.identity, fps, name, options, keeps_large_csv)
        with ExitStack() as held:
            if not isinstance(folder := out, OutputFolder):
                held.enter_context(locked(Path(folder)))
                folder = output_folder(video, Path(folder), name)
            is_resumable = path and not self.live
            journal = held.enter_context(folder.resuming(recipe)) if is_resumable else None
            if folder.holds(recipe):
                with suppress(InputError):  # It may have been edited into something else.
                    return Outputs(folder.path, read_events(latest_file(folder.path, EVENTS)), True)
            pictures = "video" in formats
            detection = self(video, fps=fps, name=name, pictures=pictures, journal=journal)
            if callable(progress):
                total = detection.reader.num_frames or math.inf
                detection.on_progress = lambda count: progress(min(count / total, 1))
            job = VideoJob(name, file_name, detection, *options, not path, keeps_large_csv, journal)
            writing = folder.staging if path else folder.growing
            with detection, finishing_first(detection.stop), writing() as place:
                summary = write_outputs(place, job, progress=progress is True)
                if not detection.stopped:
                    folder.mark_finished(recipe)
        return Outputs(folder.path, summary, reused=False)


def output_folder(
    video: Video, out: Path, name: str | None, taken: set[str] | None = None
) -> OutputFolder:
    """A video's folder in a locked ``out``. See ``OutputFolder`` for ``taken``."""
    source = digest(str(path.resolve())) if (path := stored_path(video)) else None
    return OutputFolder(out, _output_name(video, name), source, taken)


def _output_name(video: Video, name: str | None) -> str:
    return valid_text(name or (short_name(video) if isinstance(video, Source) else "frames"))


def stored_path(video: Video) -> Path | None:
    """Where a video is that gives the same frames each time it is read."""
    if not isinstance(video, Source) or is_camera(video) or is_stream(video):
        return None
    path = Path(os.path.abspath(str(video)))
    return None if path.is_fifo() or path.is_char_device() or path.is_socket() else path


def _stored_name(video: Video, name: str | None, files: EntityFiles) -> str:
    """The longest end of a video's path that the files know, or else the name that it is given."""
    known = {unicodedata.normalize("NFC", stored): stored for stored in files.videos}
    tried = []
    if isinstance(video, Source):
        path = Path(source_name(video)).absolute()
        for end in (Path(*path.parts[start:]) for start in range(1, len(path.parts))):
            tried += [end.as_posix(), (end.parent / end.stem).as_posix()]
    elif len(known) == 1:
        tried = [*known]
    elif not name:
        raise InputError("The entity files hold several videos. Say which this is, with name=.")
    tried = [unicodedata.normalize("NFC", each) for each in (*tried, *filter(None, [name]))]
    return next((known[each] for each in tried if each in known), tried[-1])
