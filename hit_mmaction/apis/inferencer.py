"""From any video to who does what, and when."""

import os
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from hit_mmaction import __version__
from hit_mmaction.datasets.formats.events_file import VideoEvents, read_events
from hit_mmaction.errors import InputError
from hit_mmaction.files import digest, fingerprint
from hit_mmaction.inference.detection import Detection
from hit_mmaction.inference.loading import ActionModel, load_model
from hit_mmaction.outputs.output_folder import EVENTS, OutputFolder, latest_file, locked
from hit_mmaction.outputs.output_writer import VideoJob
from hit_mmaction.outputs.signals import finishing_first
from hit_mmaction.outputs.writer_table import WRITERS, valid_text, write_outputs
from hit_mmaction.perception.entity_files import FILE_NAMES, EntityFiles
from hit_mmaction.perception.finders import Perception, StoredPerception
from hit_mmaction.perception.networks import NetworkPerception
from hit_mmaction.perception.settings import ModelFiles, PerceptionSettings
from hit_mmaction.tubes.events import MIN_DURATION
from hit_mmaction.video.sources import Source, is_camera, is_stream, short_name, source_name
from hit_mmaction.visualization.overlay import DEFAULT_THRESHOLD


class Outputs(NamedTuple):
    """A video's folder, what its ``events.json`` holds, and whether an earlier run made them."""

    folder: Path
    summary: VideoEvents
    reused: bool


class HITInferencer:
    """Runs a model on files, frame folders, cameras and streams.

    ::

        inferencer = HITInferencer("model.pth")
        for frame in inferencer("yard.mp4"):
            print(frame.time, [(person.track, person.actions) for person in frame.persons])

    Args:
        model: What ``load_model`` takes, or what it gave.
        detector: The model that finds people and objects; by default the one of training.
        pose: Likewise for poses, or ``"none"``.
        perception: All such settings at once, in place of the model's own.
        model_files: Your own configs and weights for those two models.
        entities: Boxes to use instead: a COCO JSON file, or a folder of entity files.
        keypoints: A COCO JSON file of poses to go with them.
        device: By default the best there is.
        live: Use only past memory, and drop frames rather than fall behind. By default that is
            done for cameras and streams.
        min_score: One threshold for the events of all actions, in place of the model's own.
        min_person_score: The detector's score from which a box is a person, in place of the
            model's own.
        min_duration: Seconds below which an event is left out.
        fps: The frame rate of frame folders; by default the model's.

    Attributes:
        thresholds: The score from which each action counts as happening.
        identity: Plain values that differ whenever the results could.
    """

    def __init__(
        self,
        model: str | Path | ActionModel,
        *,
        detector: str | None = None,
        pose: str | None = None,
        perception: PerceptionSettings | None = None,
        model_files: ModelFiles | None = None,
        entities: str | Path | None = None,
        keypoints: str | Path | None = None,
        device: str | None = None,
        live: bool | None = None,
        min_score: float | None = None,
        min_person_score: float | None = None,
        min_duration: float = MIN_DURATION,
        fps: float | None = None,
    ) -> None:
        for option, score in (("--min-score", min_score), ("--min-person-score", min_person_score)):
            if score is not None and not 0 <= score <= 1:
                raise InputError(f"{option} is {score}. Give 0 to 1, such as 0.5.")
        if not 0 <= min_duration < float("inf"):
            raise InputError(f"--min-duration is {min_duration}. Give seconds, from 0 up.")
        if keypoints and not entities:
            raise InputError("--keypoints needs the boxes that go with them. Add --entities.")
        self.model = model if isinstance(model, ActionModel) else load_model(model, device=device)
        if min_person_score is not None:
            rules = replace(self.model.rules, min_person_score=min_person_score)
            self.model = replace(self.model, rules=rules)
        self.live, self.min_duration = live, min_duration
        self._fps = self.model.sampling.fps if fps is None else fps
        own = self.model.thresholds
        self.thresholds = {
            action: own.get(action, DEFAULT_THRESHOLD) if min_score is None else min_score
            for action in filter(None, self.model.classes)
        }

        chosen = {
            name: value for name, value in dict(detector=detector, pose=pose).items() if value
        }
        settings = replace(perception or self.model.perception, **chosen)  # type: ignore[arg-type]
        self._entities: EntityFiles | Perception
        if entities:
            if chosen or settings != self.model.perception:
                raise InputError("--entities takes the place of --detector and --pose. Give one.")
            files = [*_entity_files(Path(entities), keypoints)]
            self._entities = EntityFiles(*files)
        else:
            model_files = model_files or ModelFiles()
            self._entities = NetworkPerception(settings, model_files, device)
            files = [*vars(model_files).values(), Path(settings.detector)]
        options = (settings, self.model.rules, live, self.thresholds, min_duration, self._fps)
        self.identity = (__version__, self.model.identity, [*map(fingerprint, files)], options)

    def __call__(self, video: Source, *, pictures: bool = False) -> Detection:
        """Open a video, whose results then come as they are iterated over.

        Args:
            video: A file, a folder of frames, a camera's number or a stream's URL.
            pictures: Whether ``Detection.picture`` will be asked for each frame.
        """
        perception = self._entities
        if isinstance(perception, EntityFiles):
            perception = StoredPerception(perception, _stored_name(video, perception))
        return Detection(
            video,
            self.model,
            perception,
            self.thresholds,
            min_duration=self.min_duration,
            live=self.live,
            fps=self._fps,
            pictures=pictures,
        )

    def write(
        self,
        video: Source,
        out: str | Path,
        *,
        name: str | None = None,
        draw: bool = True,
        details: bool = False,
        cvat: bool = False,
        formats: Sequence[str] = (),
        progress: bool = True,
    ) -> Outputs:
        """Write ``results.csv``, ``events.json``, ``annotated.mp4`` and ``timeline.html``.

        They go in a folder of their own inside ``out``, and appear together. A video that is
        finished there with the same model and options is not done again, and a file that was
        edited is never replaced. Those of a source that cannot be read again grow in a new folder,
        and stay whatever happens. Ctrl-C or SIGTERM ends the video where it is, and takes its
        usual effect only once the files are written.

        Args:
            video: As for a call.
            out: The run's folder.
            name: What to call the video; by default its file's name without the suffix.
            draw: Whether to write the video.
            details: Whether to draw skeletons, hands and objects on it.
            cvat: Whether to add ``cvat.xml`` and ``cvat_labels.json``.
            formats: Further keys of ``outputs.writer_table.WRITERS``.
            progress: Whether to show progress and the time left.
        """
        if unknown := sorted(set(formats) - set(WRITERS)):
            raise InputError(
                f"There is no output format {unknown[0]!r}. Choose from {', '.join(WRITERS)}, or "
                "name the module that adds it with --import."
            )
        wanted = {"csv", "json", "timeline", *["video"] * draw, *["cvat"] * cvat, *formats}
        formats = tuple(key for key in WRITERS if key in wanted)
        path = _stored_path(video)
        name = valid_text(name or short_name(video))
        file_name = valid_text(path.name) if path else name
        recipe = digest(fingerprint(path), self.identity, name, formats, details)
        with locked(Path(out)):
            folder = OutputFolder(Path(out), name, digest(str(path.resolve())) if path else None)
            if folder.holds(recipe):
                with suppress(InputError):  # It may have been edited into something else.
                    return Outputs(folder.path, read_events(latest_file(folder.path, EVENTS)), True)
            detection = self(video, pictures="video" in formats)
            options = (self.thresholds, self.min_duration, formats, details)
            job = VideoJob(name, file_name, detection, *options, is_unrepeatable=not path)
            writing = folder.staging if path else folder.growing
            with detection, finishing_first(detection.stop), writing() as place:
                summary = write_outputs(place, job, progress=progress)
                if not detection.stopped:
                    folder.mark_finished(recipe)
        return Outputs(folder.path, summary, reused=False)


def _stored_path(video: Source) -> Path | None:
    """Where a video is that gives the same frames each time it is read."""
    if is_camera(video) or is_stream(video):
        return None
    path = Path(os.path.abspath(str(video)))
    return None if path.is_fifo() or path.is_char_device() or path.is_socket() else path


def _entity_files(entities: Path, keypoints: str | Path | None) -> tuple[Path, ...]:
    if entities.is_dir():
        if not keypoints and (entities / FILE_NAMES["keypoints"]).exists():
            keypoints = entities / FILE_NAMES["keypoints"]
        entities /= FILE_NAMES["detections"]
    return (entities, Path(keypoints)) if keypoints else (entities,)


def _stored_name(video: Source, files: EntityFiles) -> str:
    """The longest end of a video's path, with or without its suffix, that the files know."""
    path = Path(unicodedata.normalize("NFC", source_name(video))).absolute()
    known = {unicodedata.normalize("NFC", name): name for name in files.videos}
    for start in range(1, len(path.parts)):
        end = Path(*path.parts[start:])
        for name in (end.as_posix(), (end.parent / end.stem).as_posix()):
            if name in known:
                return known[name]
    return path.stem
