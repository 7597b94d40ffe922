"""Read the corrections that were saved from a timeline or an index page."""

from pathlib import Path

from hit_mmaction.datasets.formats.corrections_file import read_corrections
from hit_mmaction.labels.options import ImportOptions
from hit_mmaction.labels.readers.label_rows import (
    LabelFile,
    MomentUnit,
    VideoRows,
    action_or_none,
    json_keys,
)
from hit_mmaction.structures.problems import Place


def is_corrections(path: Path) -> bool:
    """Whether the file is JSON with these keys, and is not a data set's ``labels.json``."""
    return json_keys(path) & {"format", "videos", "subsets"} == {"format", "videos"}


def read_corrections_file(path: Path, options: ImportOptions) -> LabelFile:
    """The model's actions all stay classes, or training further would drop the unreviewed ones."""
    file = LabelFile(str(path), keeps_actions=True)
    for video in read_corrections(path):
        file.actions += filter(None, map(action_or_none, video.actions))
        for event in video.events:
            event.action = action_or_none(event.action) or ""
            if event.verdict == "confirmed" and not event.action:
                event.verdict = "rejected"
            if any(claim.end <= claim.start for claim in filter(None, [event, event.was])):
                file.report("it ends before it starts. Correct it.", spot=event.id)
        file.videos.append(
            VideoRows(
                Place(file.name),
                (video.video,),
                MomentUnit.SECONDS,
                size=video.size,
                rate=video.fps,
                corrections=video,
            )
        )
    return file
