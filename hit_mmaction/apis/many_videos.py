"""What ``hit detect`` does with its videos: one after another, or spread over workers."""

import warnings
from collections.abc import Callable, Generator, Mapping
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from hit_mmaction.apis.inferencer import HITInferencer, Outputs, output_folder, stored_path
from hit_mmaction.cluster.progress import VideoBar
from hit_mmaction.cluster.workers import Report, Workers
from hit_mmaction.errors import InputError
from hit_mmaction.inference.detection import DamagedVideo
from hit_mmaction.outputs.output_folder import OutputFolder
from hit_mmaction.video.sources import source_name


class _Video(NamedTuple):
    source: str | Path
    name: str | None
    folder: OutputFolder


def write_videos(
    videos: Mapping[str | Path, str | None],
    out: Path,
    options: Mapping[str, Any],
    wanted: Mapping[str, Any],
    workers: Workers | None,
) -> Generator[tuple[str | Path, Outputs | Exception], None, None]:
    """Give each video as it is finished, with its outputs or with the error that stopped it.

    Args:
        videos: Each one's name, if it is not its file's.
        out: The run's folder, which the caller has locked.
        options: For ``HITInferencer``.
        wanted: For its ``write``.
        workers: Who does the videos, if not this process.
    """
    # Folders are given out first, so their names do not depend on which video is finished first.
    taken: set[str] = set()
    planned = {
        str(number): _Video(source, name, output_folder(source, out, name, taken))
        for number, (source, name) in enumerate(videos.items())
    }
    load, device = partial(_load, options, wanted), options.get("device")
    if not workers:
        write = load(device)
        yield from ((video.source, write(video, True)) for video in planned.values())
        return
    if live := [source for source in videos if options.get("live") or not stored_path(source)]:
        raise InputError(
            f"{source_name(live[0])} would be read live, so no worker could take it over from "
            "another. Leave out --workers and --scheduler, or use `hit watch`."
        )
    with (
        VideoBar(dict.fromkeys(planned, 1)) as bar,
        closing(workers.spread(load, planned, bar.show, device=device)) as finished,
    ):
        yield from ((planned[number].source, outputs) for number, outputs in finished)


def _load(options: Mapping[str, Any], wanted: Mapping[str, Any], device: str | None) -> Callable:
    return partial(_write, HITInferencer(**{**options, "device": device}), wanted)


def _write(
    inferencer: HITInferencer, wanted: Mapping[str, Any], video: _Video, progress: bool | Report
) -> Outputs | Exception:
    warnings.simplefilter("ignore", DamagedVideo)  # The summary tells of it, on reruns too.
    source, name, folder = video
    try:
        return inferencer.write(source, folder, name=name, progress=progress, **wanted)
    except (InputError, OSError) as error:
        return error
