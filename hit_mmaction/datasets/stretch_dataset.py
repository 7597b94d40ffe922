"""The base of our data sets, whose sample is a stretch of keyframes rather than one."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
from mmaction.datasets import AVADataset
from mmengine.logging import print_log

from hit_mmaction.datasets.box_style import fit_boxes
from hit_mmaction.datasets.entity_mismatch import entity_mismatch
from hit_mmaction.datasets.opening import open_labels
from hit_mmaction.datasets.scenes import BoxSource, EntityRules, FrameTruth, steps_around
from hit_mmaction.datasets.splitting import deal_folds, with_validation
from hit_mmaction.datasets.timed_truth import TimedTruth
from hit_mmaction.errors import InputError
from hit_mmaction.perception.actors.head import ActorHead, required_head
from hit_mmaction.perception.entity_files import FILE_NAMES, EntityFiles
from hit_mmaction.structures.actions import Labels
from hit_mmaction.structures.entities import FrameEntities
from hit_mmaction.structures.scene import Scene
from hit_mmaction.video.clip import Clip
from hit_mmaction.video.reader import VideoReader
from hit_mmaction.video.sampling import Sampling

# With cached features, gathering scenes again would cost more than the head.
_KEPT_STRETCHES = 2048
_LEAST_LISTED = 0.8
_DETECTED: tuple[BoxSource] = ("detected",)


class Footage(NamedTuple):
    """A video, and the ``K`` frames of it that are classified.

    Attributes:
        path: Its file or frame folder.
        times: Seconds of all its frames.
        keyframes: ``[K]`` rising indices into ``times``.
        numbers: ``[K]`` what labels call them: the same, or on AVA the second.
    """

    path: Path
    times: np.ndarray
    keyframes: np.ndarray
    numbers: np.ndarray


class StretchDataset(AVADataset):
    """Labels, videos and entity files, cut into stretches that share a backbone pass.

    A sample holds ``clip``, which is yet to be decoded, and ``scenes`` in source pixels.

    Args:
        data_root: The folder that the other paths are in.
        ann_file: The labels.
        pipeline: Transforms that end with ``PackStretch``.
        subset: ``"train"``, ``"test"``, or ``"val"``, which may be empty.
        split: Which of a benchmark's splits, from 1.
        holdout: Where the labels have no ``"val"``, the share of each class's training videos
            that becomes it. Clips cut from the same footage stay together.
        fold: For cross-validation: which fold is ``"val"``, from 0, and how many there are. The
            others are ``"train"``. A lone fold is both.
        mirror: Let ``RandomView`` flip clips. That is wrong where a class has a direction, such as
            "kicks left" or "leaves", which no name can be trusted to tell.
        max_videos: Use only so many, spread evenly over the subset.
        detections: COCO JSON of persons and objects.
        keypoints: COCO JSON of poses. None does without poses and hands.
        boxes: Which persons to classify: ``"labelled"``, ``"detected"`` or both. Testing scores
            each, and training draws one for each sample. Labels with only times use the detected.
        sampling: Options of ``Sampling``.
        entities: Options of ``EntityRules``.
        movement_reach: The head's, for which a scene needs so many steps to each side.
        fits_boxes: Bring detected boxes to the style of the training videos' labels, unless an
            actor head drew them.
        where_to_get: A sentence for the error when labels or videos are absent.
        kwargs: For MMEngine's ``BaseDataset``.

    Attributes:
        labels: The truth about all subsets.
        footage: This subset's videos by name.
    """

    def __init__(
        self,
        *,
        data_root: str,
        ann_file: str,
        pipeline: Sequence[Any],
        subset: str = "train",
        split: int = 1,
        holdout: float = 0.0,
        fold: Sequence[int] | None = None,
        mirror: bool = False,
        max_videos: int | None = None,
        detections: str = FILE_NAMES["detections"],
        keypoints: str | None = FILE_NAMES["keypoints"],
        boxes: Sequence[BoxSource] = ("labelled", "detected"),
        sampling: Mapping[str, Any] | None = None,
        entities: Mapping[str, Any] | None = None,
        movement_reach: int = 0,
        fits_boxes: bool = False,
        where_to_get: str = "",
        **kwargs: Any,
    ) -> None:
        self.root, self.split = Path(data_root).expanduser(), split
        self.subset, self.holdout, self.max_videos = subset, holdout, max_videos
        # `--cfg-options` gives a single choice as a bare string.
        chosen = (boxes,) if isinstance(boxes, str) else tuple(boxes)
        self.box_sources = cast(tuple[BoxSource, ...], chosen)
        if not self.box_sources or set(self.box_sources) - {"labelled", "detected"}:
            raise InputError(f"boxes is {boxes!r}. Give 'labelled', 'detected' or both.")
        self.sampling, self.rules = Sampling(**sampling or {}), EntityRules(**entities or {})
        self.entity_names, self._where_to_get = (detections, keypoints), where_to_get
        self.movement_reach, self.fits_boxes = movement_reach, fits_boxes
        self._stretch = lru_cache(_KEPT_STRETCHES)(self._gather)
        self._aspects: dict[str, float] = {}
        self.fold, self.mirror = fold, mirror
        kwargs.setdefault("test_mode", subset != "train")
        super().__init__(str(self.root / ann_file), list(pipeline), serialize_data=False, **kwargs)

    def __getstate__(self) -> dict:
        return {name: value for name, value in vars(self).items() if name != "_stretch"}

    def __setstate__(self, state: dict) -> None:
        self.__dict__.update(state, _stretch=lru_cache(_KEPT_STRETCHES)(self._gather))

    def read_labels(self) -> Labels:
        self.opened = open_labels(self.ann_file, self.root, split=self.split)
        return self.opened.labels

    def read_footage(self, video: str) -> Footage:
        try:
            path = self.opened.copies(video)[0]
        except InputError as error:
            raise self.absent(str(error)) from None
        return self.dense_footage(video, path)

    def read_entities(self, video: str, frame: int, number: int) -> FrameEntities:
        """What perception found in a keyframe, given its index and what labels call it."""
        return self.entity_files.frame(video, frame)

    def absent(self, what: str) -> InputError:
        """The error for a missing file, which ``what`` says was expected where."""
        moved = "If the data is elsewhere, add `--cfg-options data_root=FOLDER`."
        return InputError(" ".join(filter(None, [what, self._where_to_get, moved])))

    def require_entities_between_labels(self) -> None:
        """Movement learnt from a few of the frames would not be what ``hit detect`` finds."""
        files, footage = self.entity_files, self.footage.items()
        listed = np.concatenate([files.covered(name, video.keyframes) for name, video in footage])
        if listed.mean() < _LEAST_LISTED:
            raise InputError(
                f"{self.root / self.entity_names[0]} lists only {listed.mean():.0%} of the frames, "
                "too few to follow movement. Run `hit prepare` without --keyframes, or add "
                "`--cfg-options model.roi_head.movement_reach=0`."
            )

    def dense_footage(self, video: str, path: Path) -> Footage:
        """The footage of a video whose labels count its frames."""
        labelled = self.labels.videos[video]
        times = labelled.times
        if times is None:
            times = np.arange(labelled.num_frames) / self.sampling.fps
        frames = np.arange(len(times))
        regular = self.sampling.keyframes(self.sampling.ticks(times))
        frames = frames[regular | self._is_labelled(video, frames)]
        return Footage(path, times, frames, frames)

    def actor_head(self) -> ActorHead | None:
        """The one with which the entity files were made, if any."""
        folder = (self.root / self.entity_names[0]).parent
        return required_head(self.entity_files.actors, folder, "Run `hit prepare` again.")

    def load_data_list(self) -> list[dict]:
        """One item for each stretch, in order of video and time."""
        if not Path(self.ann_file).is_file():
            raise self.absent(f"The labels are expected in {Path(self.ann_file).absolute()}.")
        labels = self.read_labels()
        order = np.lexsort((labels.boxes.frame, labels.boxes.video))
        self.labels = replace(labels, boxes=labels.boxes.take(order))
        edges = np.searchsorted(self.labels.boxes.video, np.arange(len(labels.videos) + 1))
        self._rows = dict(zip(labels.videos, map(slice, edges[:-1], edges[1:]), strict=True))
        self._metainfo["classes"] = list(labels.boxes.action_names)
        subsets = self._subsets()
        self.footage = {video: self.read_footage(video) for video in self._chosen(subsets)}
        self._boxed = set(self.labels.boxed_videos(self.footage))
        detections, keypoints = self.entity_names
        self.entity_files = EntityFiles(
            self.root / detections, self.root / keypoints if keypoints else None
        )
        if self.entity_files.actors:
            self.rules = replace(self.rules, box_fit=None)
        elif self.fits_boxes:
            train, least = subsets.get("train", ()), self.rules.min_person_score
            fit = fit_boxes(self.labels, train, self.entity_files, least)
            self.rules = replace(self.rules, box_fit=fit)

        items, self._steps = [], {}
        for video, footage in self.footage.items():
            self.footage[video] = footage = self._without_lost(video, footage)
            self._check_entities(video)
            ticks = self.sampling.ticks(footage.times[footage.keyframes])
            self._steps[video] = ticks // self.sampling.step
            _, starts = np.unique(ticks // self.sampling.stretch_ticks, return_index=True)
            labelled = self._is_labelled(video, footage.numbers)
            for start, stop in zip(starts, [*starts[1:], len(ticks)], strict=True):
                if self.test_mode or labelled[start:stop].any():
                    items.append(dict(video_id=video, start=int(start), stop=int(stop)))
        print_log(f"{self.subset}: {len(items)} stretches of {len(self.footage)} videos", "current")
        return items

    def filter_data(self) -> list[dict]:
        return self.data_list

    def get_data_info(self, idx: int) -> dict:
        item = super(AVADataset, self).get_data_info(idx)
        return dict(
            item, mirror=self.mirror, **self._stretch(item["video_id"], item["start"], item["stop"])
        )

    def _subsets(self) -> dict[str, tuple[str, ...]]:
        subsets = dict(self.labels.subsets) or {self.subset: tuple(self.labels.videos)}
        if self.fold:
            (number, count), videos = self.fold, (*subsets["train"], *subsets.get("val", ()))
            held = deal_folds(self.labels, count, videos)[number] if count > 1 else videos
            rest = tuple(sorted(set(videos) - set(held)))
            return {"train": rest or videos, "val": held}
        if self.holdout and not subsets.get("val"):
            subsets = with_validation(replace(self.labels, subsets=subsets), self.holdout)
        return subsets

    def _chosen(self, subsets: Mapping[str, Sequence[str]]) -> list[str]:
        videos = subsets.get(self.subset, ())
        if not videos and self.subset != "val":
            raise InputError(f"{self.ann_file} has no {self.subset!r} videos. Add some to it.")
        count = min(self.max_videos or len(videos), len(videos))
        return [videos[index * len(videos) // count] for index in range(count)]

    def _is_labelled(self, video: str, numbers: np.ndarray) -> np.ndarray:
        labelled = self.labels.videos[video].labelled_frames
        return np.ones(len(numbers), bool) if labelled is None else np.isin(numbers, labelled)

    def _without_lost(self, video: str, footage: Footage) -> Footage:
        if not (lost := self.entity_files.lost(video, footage.keyframes)).any():
            return footage
        message = (
            f"{footage.path} is damaged. {lost.sum()} of its frames, from frame "
            f"{footage.keyframes[lost][0]} on, are not trained on, and count as missed in testing."
        )
        print_log(message, "current", logging.WARNING)
        return footage._replace(keyframes=footage.keyframes[~lost], numbers=footage.numbers[~lost])

    def _check_entities(self, video: str) -> None:
        footage, size = self.footage[video], self.labels.videos[video].size
        frames = footage.keyframes[self._is_labelled(video, footage.numbers)]
        if misfit := entity_mismatch(self.entity_files, video, size, frames, footage.times):
            raise InputError(f"{self.root / self.entity_names[0]} {misfit}")

    def _gather(self, video: str, start: int, stop: int) -> dict:
        footage, sampling = self.footage[video], self.sampling
        own = sampling.ticks(footage.times[footage.keyframes[start:stop]])
        pass_ticks, windows = sampling.plan(own, int(sampling.ticks(footage.times[-1])) + 1)
        steps, (pass_step, *near) = (
            self._steps[video],
            steps_around(own, pass_ticks, sampling, self.movement_reach),
        )
        around = slice(*steps.searchsorted(near).tolist())
        frames, numbers = footage.keyframes[around], footage.numbers[around]
        size = self.entity_files.size(video)
        entities = [
            self.read_entities(video, frame, number)
            for frame, number in zip(frames.tolist(), numbers.tolist(), strict=True)
        ]
        truths = self._truths(video, numbers, size)
        scenes: dict[str, Scene] = {
            source: self.rules.scene(
                video,
                size=size,
                frames=numbers,
                steps=steps[around],
                windows=windows,
                entities=entities,
                num_classes=len(self.labels.boxes.action_names),
                truths=truths,
                source=source,
                own=slice(start - around.start, stop - around.start),
                pass_step=pass_step,
            )
            for source in (self.box_sources if video in self._boxed else _DETECTED)
        }
        clip_frames = sampling.frames_at(pass_ticks, footage.times)
        return dict(
            clip=Clip(
                footage.path, clip_frames, size, sampling.view(size, self._pixel_aspect(video))
            ),
            scenes=scenes,
            part_of_video=stop - start < len(footage.keyframes),
        )

    def _pixel_aspect(self, video: str) -> float:
        if video not in self._aspects:
            with VideoReader(self.footage[video].path) as reader:
                self._aspects[video] = reader.pixel_aspect
        return self._aspects[video]

    def _truths(
        self, video: str, numbers: np.ndarray, size: tuple[int, int]
    ) -> list[FrameTruth | None]:
        boxes = self.labels.boxes.take(self._rows[video])
        only_boxed = self.labels.videos[video].only_boxed
        if video in self.labels.timed_videos and not only_boxed:
            truth = TimedTruth(self.labels, video, boxes, self.entity_files, self.rules)
            frames = zip(numbers.tolist(), self._is_labelled(video, numbers), strict=True)
            return [truth.at(number) if labelled else None for number, labelled in frames]
        scale = np.tile(np.divide(size, self.labels.videos[video].size), 2)
        rows = map(slice, boxes.frame.searchsorted(numbers), boxes.frame.searchsorted(numbers + 1))
        return [
            FrameTruth.from_rows(
                boxes.xyxy[part] * scale, boxes.action[part], len(boxes.action_names)
            )._replace(only_boxed=only_boxed)
            if labelled
            else None
            for part, labelled in zip(rows, self._is_labelled(video, numbers), strict=True)
        ]
