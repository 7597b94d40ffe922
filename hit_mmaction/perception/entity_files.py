"""Look up the stored people, objects and poses of any frame."""

from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from hit_mmaction import __version__
from hit_mmaction.errors import InputError
from hit_mmaction.files import file_stamp
from hit_mmaction.perception.coco import FORMAT_VERSION, Summary, read_coco
from hit_mmaction.runtime.cache import CacheEntry, pack_arrays, unpack_arrays
from hit_mmaction.structures.entities import FrameEntities
from hit_mmaction.structures.keypoints import NUM_JOINTS

FILE_NAMES = {"keypoints": "keypoints.json.gz", "detections": "detections.json.gz"}
_NO_POSES = np.zeros((0, 5 + 3 * NUM_JOINTS), np.float32)


class EntityFiles:
    """A COCO file of detections and perhaps one of poses.

    Each is converted once into arrays in the cache, which are mapped into memory, so all processes
    share one copy. A pickle of this object holds only the paths.

    Attributes:
        videos: The names of the videos in the detections.
        perception: The settings that ``hit prepare`` used; None for files made otherwise.
        actors: The digest of the actor head that had its say on the persons, if one did.
    """

    def __init__(self, detections: str | Path, keypoints: str | Path | None = None) -> None:
        self._boxes = _Table(Path(detections), poses=False)
        self._poses = _Table(Path(keypoints), poses=True) if keypoints else None
        self.videos = tuple(self._boxes.videos)
        self.perception = self._boxes.perception
        self.actors = (self.perception or {}).get("actors")
        if self._poses is None:
            self.perception = self.perception and {**self.perception, "pose": "none"}
            return
        if self.videos and self._poses.videos and self._poses.videos.keys().isdisjoint(self.videos):
            raise InputError(
                f"{keypoints} has none of the videos of {detections}. Name them alike."
            )
        for video, entry in self._poses.videos.items():
            if self._boxes.videos.get(video, entry)[:2] != entry[:2]:
                raise InputError(
                    f"{keypoints} and {detections} give {video!r} different sizes. "
                    "Make both from the same frames."
                )

    def __reduce__(self) -> tuple[Any, ...]:
        return EntityFiles, (self._boxes.path, self._poses.path if self._poses else None)

    def size(self, video: str) -> tuple[int, int]:
        """The width and height in pixels that a video's boxes and joints refer to."""
        self._require(video)
        return self._boxes.videos[video][:2]

    def covered(self, video: str, frames: np.ndarray) -> np.ndarray:
        """A mask of the frames (from 0) that the detections list, with or without a box."""
        if video not in self._boxes.videos:
            return np.zeros(np.shape(frames), bool)
        *_, first, end = self._boxes.videos[video]
        listed = self._boxes.frames[first:end]
        return listed.take(listed.searchsorted(frames), mode="clip") == frames

    def lost(self, video: str, frames: np.ndarray) -> np.ndarray:
        """A mask of the frames that ``hit prepare`` could not decode."""
        *_, first, end = self._boxes.videos.get(video, (0, 0, 0, 0))
        return np.isin(frames, self._boxes.frames[first:end][self._boxes.lost[first:end]])

    def lists_poses_of(self, video: str) -> bool:
        """Whether the keypoints file, if there is one, lists the video, with or without a pose."""
        return self._poses is None or video in self._poses.videos

    def frame(self, video: str, frame: int) -> FrameEntities:
        """New arrays of what is in a frame (from 0), which are empty if it is not covered."""
        self._require(video)
        persons, objects = self._boxes.find(video, frame)
        poses = self._poses.find(video, frame)[0] if self._poses else _NO_POSES
        return FrameEntities(
            persons[:, :5].copy(),
            objects[:, :5].copy(),
            poses[:, :4].copy(),
            poses[:, 5:].copy().reshape(-1, NUM_JOINTS, 3),
            tracks=persons[:, 5].astype(int),
            carried=persons[:, 6] > 0,
            actorness=persons[:, 7].copy(),
        )

    def _require(self, video: str) -> None:
        if video not in self._boxes.videos:
            example = f" (its names are like {self.videos[0]!r})" if self.videos else ""
            raise InputError(
                f"{self._boxes.path} has no video {video!r}{example}. Add it with `hit prepare`."
            )


def entity_paths(entities: str | Path, keypoints: str | Path | None = None) -> tuple[Path, ...]:
    """The files that ``--entities`` and ``--keypoints`` name. The former may be a folder."""
    if (entities := Path(entities)).is_dir():
        if not keypoints and (entities / FILE_NAMES["keypoints"]).exists():
            keypoints = entities / FILE_NAMES["keypoints"]
        entities /= FILE_NAMES["detections"]
    return (entities, Path(keypoints)) if keypoints else (entities,)


class _Table:
    """One file's arrays, mapped from the cache."""

    def __init__(self, path: Path, *, poses: bool) -> None:
        if not path.is_file():
            raise InputError(f"{path} does not exist. Make it with `hit prepare`.")
        self.path = path.absolute()

        def convert() -> bytes:
            summary, arrays = read_coco(path, poses=poses)
            return pack_arrays(np.frombuffer(msgspec.json.encode(summary), np.uint8), *arrays)

        entry = CacheEntry("entities", file_stamp(path), poses, __version__, FORMAT_VERSION)
        text, self.frames, self._offsets, self._rows, self.lost = unpack_arrays(entry.get(convert))
        summary = msgspec.json.decode(text.tobytes(), type=Summary)
        self.videos, self.perception = summary.videos, summary.perception

    def find(self, video: str, frame: int) -> tuple[np.ndarray, np.ndarray]:
        """Read-only rows of a frame's persons, and of its objects."""
        _, _, first, end = self.videos.get(video, (0, 0, 0, 0))
        place = first + int(self.frames[first:end].searchsorted(frame))
        if place == end or self.frames[place] != frame:
            return self._rows[:0], self._rows[:0]
        start, middle, stop = self._offsets[2 * place : 2 * place + 3].tolist()
        return self._rows[start:middle], self._rows[middle:stop]
