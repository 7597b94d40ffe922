"""The table of label formats. Each file goes to the first format that recognises its content."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from hit_mmaction.datasets.formats.dataset_file import FILE_NAME
from hit_mmaction.errors import InputError
from hit_mmaction.labels.options import ImportOptions
from hit_mmaction.labels.readers.boris import is_boris, read_boris
from hit_mmaction.labels.readers.corrections import is_corrections, read_corrections_file
from hit_mmaction.labels.readers.cvat import read_cvat
from hit_mmaction.labels.readers.cvat_xml import is_cvat
from hit_mmaction.labels.readers.label_rows import LabelFile, json_keys
from hit_mmaction.labels.readers.label_studio import is_label_studio, read_label_studio
from hit_mmaction.labels.readers.tables import (
    is_ava_csv,
    is_plain_csv,
    read_ava_csv,
    read_plain_csv,
)
from hit_mmaction.labels.readers.time_table import is_time_table, read_time_table
from hit_mmaction.labels.readers.via import is_via, is_via_segments, read_via, read_via_segments
from hit_mmaction.structures.problems import Problem
from hit_mmaction.video.finding import VIDEO_SUFFIXES

# In a folder, a file with one of these must be readable. Any other need not be a label file.
_LABEL_SUFFIXES = (".xml", ".zip", ".json", ".csv", ".tsv")
_PASSED_OVER = (*VIDEO_SUFFIXES, ".jpg", ".jpeg", ".png", ".md", ".py", ".log", ".bak", "~")


class LabelFormat(NamedTuple):
    """A row of ``LABEL_FORMATS``.

    Attributes:
        name: What messages call a file of this format.
        recognises: Whether a file is one, from its content: see ``file_head`` and ``json_keys``.
        read: Its reader. With None, the format is only named in the error.
    """

    name: str
    recognises: Callable[[Path], bool]
    read: Callable[[Path, ImportOptions], LabelFile] | None = None


def _has_keys(keys: set[str]) -> Callable[[Path], bool]:
    return lambda path: keys <= json_keys(path)


LABEL_FORMATS = [
    LabelFormat("a CVAT export", is_cvat, read_cvat),
    LabelFormat("a timeline page's corrections", is_corrections, read_corrections_file),
    LabelFormat("a VIA 3 project", is_via, read_via),
    LabelFormat("a VIA 2 project", _has_keys({"_via_img_metadata"})),
    LabelFormat("Label Studio's JSON", is_label_studio, read_label_studio),
    LabelFormat("a COCO file", _has_keys({"images", "annotations"})),
    LabelFormat("the labels.json of another data set", _has_keys({"format", "subsets"})),
    LabelFormat("a BORIS project", _has_keys({"behaviors_conf"})),
    LabelFormat("BORIS's exported events", is_boris, read_boris),
    LabelFormat("VIA's CSV of time segments", is_via_segments, read_via_segments),
    LabelFormat("a CSV of video,start,end,action", is_time_table, read_time_table),
    LabelFormat("a CSV of boxes with named columns", is_plain_csv, read_plain_csv),
    LabelFormat("a CSV in AVA's layout", is_ava_csv, read_ava_csv),
]


def read_label_files(given: Iterable[Path], out: Path, options: ImportOptions) -> list[LabelFile]:
    """Read files, and the label files in folders at any depth.

    A file that cannot be read has no rows, and an error.
    """
    files: dict[Path, LabelFile | None] = {}
    for path in given:
        if not path.exists():
            raise InputError(f"{path} does not exist. Give a label file, or a folder of them.")
        found = _files_in(path, out.resolve(), options) if path.is_dir() else [path]
        for file in found:
            required = file == path or file.suffix.lower() in _LABEL_SUFFIXES
            files[file.resolve()] = files.get(file.resolve()) or _read(file, options, required)
        if not any(files[file.resolve()] for file in found):
            raise InputError(f"There is no label file in {path}. {_readable()}")
    return list(filter(None, files.values()))


def _files_in(folder: Path, out: Path, options: ImportOptions) -> list[Path]:
    """Its files, less the data set's own and those that options name."""
    named = filter(None, [out / FILE_NAME, options.test_videos, options.label_map])
    not_labels, holds_out = {path.resolve() for path in named}, folder.resolve() in out.parents
    return [
        file
        for file in sorted(folder.rglob("*"))
        if not file.name.lower().endswith(_PASSED_OVER)
        and not any(part.startswith(".") for part in file.relative_to(folder).parts)
        and file.is_file()
        and file.resolve() not in not_labels
        and not (holds_out and file.resolve().is_relative_to(out))
    ]


def _read(path: Path, options: ImportOptions, required: bool) -> LabelFile | None:
    form = None
    try:
        if not path.stat().st_size:
            raise InputError(f"{path} is empty. Save it again.")
        form = next((form for form in LABEL_FORMATS if form.recognises(path)), None)
        if form and form.read:
            return form.read(path, options)
        what = f"{form.name}, which cannot be imported" if form else "in no format that is known"
        raise InputError(f"{path} is {what}. {_readable()}")
    except (InputError, OSError) as error:
        if required or (form and form.read):
            return LabelFile(str(path), problems=[Problem(None, str(error))])
        return None


def _readable() -> str:
    *names, last = (form.name for form in LABEL_FORMATS if form.read)
    return f"Give labels as {', '.join(names)} or {last}."
