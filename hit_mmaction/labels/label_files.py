"""Find the label files, and give each to the reader of its format."""

from collections.abc import Iterable
from pathlib import Path

from hit_mmaction.datasets.formats.ava import read_label_map
from hit_mmaction.datasets.formats.dataset_file import FILE_NAME
from hit_mmaction.errors import InputError
from hit_mmaction.labels.options import ImportOptions
from hit_mmaction.labels.readers.ava_csv import read_ava_csv
from hit_mmaction.labels.readers.cvat import read_cvat
from hit_mmaction.labels.readers.label_rows import LabelFile
from hit_mmaction.labels.readers.plain_csv import has_header, read_plain_csv
from hit_mmaction.labels.readers.via import read_via
from hit_mmaction.structures.problems import Problem

_SUFFIXES = (".xml", ".zip", ".json", ".csv", ".tsv")


def find_label_files(given: Iterable[Path], out: Path, options: ImportOptions) -> list[Path]:
    """Expand folders at any depth, passing over the data set's own files and the test list."""
    out = out.resolve()
    not_labels = {out / FILE_NAME, options.test_videos and options.test_videos.resolve()}
    found: dict[Path, Path] = {}
    for path in given:
        files = [path]
        if path.is_dir():
            holds_out = path.resolve() in out.parents
            files = [
                file
                for file in sorted(path.rglob("*"))
                if file.suffix.lower() in _SUFFIXES
                and not any(part.startswith(".") for part in file.relative_to(path).parts)
                and file.resolve() not in not_labels
                and not (holds_out and file.resolve().is_relative_to(out))
            ]
        if not (files and path.exists()):
            raise InputError(f"There is no label file ({', '.join(_SUFFIXES)}) at {path}.")
        found |= {file.resolve(): file for file in files}
    return list(found.values())


def read_label_file(path: Path, options: ImportOptions) -> LabelFile:
    """Read a file of any format. One that cannot be read has no rows, and an error."""
    try:
        return _read(path, options)
    except (InputError, OSError) as error:
        return LabelFile(str(path), problems=[Problem(None, str(error))])


def _read(path: Path, options: ImportOptions) -> LabelFile:
    suffix = path.suffix.lower()
    if not path.stat().st_size:
        raise InputError(f"{path} is empty. Save it again.")
    if suffix in (".xml", ".zip"):
        return read_cvat(path, options.actions_from)
    if suffix == ".json":
        return read_via(path, options.actions_from, options.first_frame)
    if suffix not in (".csv", ".tsv", ".txt"):
        raise InputError(f"{path} is not CVAT's XML or zip, VIA's JSON, or a CSV. Save it as one.")
    maps = [options.label_map] if options.label_map else sorted(path.parent.glob("*.pbtxt"))
    label_map = read_label_map(maps[0]) if len(maps) == 1 else None
    if has_header(path):
        return read_plain_csv(path, options.first_frame, label_map)
    if label_map is None:
        raise InputError(
            f"{path} has no header, so it is taken for an AVA file, and {len(maps)} label maps "
            "(.pbtxt) are beside it. Name one with --label-map, or add a header such as "
            "video,frame,x1,y1,x2,y2,action."
        )
    return read_ava_csv(path, label_map)
