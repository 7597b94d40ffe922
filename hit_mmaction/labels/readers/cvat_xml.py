"""CVAT's XML, bare or zipped, as metadata and tracks. It is streamed, and never extracted."""

import zipfile
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, NamedTuple
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from hit_mmaction.errors import InputError
from hit_mmaction.labels.readers.label_rows import MAX_ROWS, Box, bounded, check_limit, file_head
from hit_mmaction.structures.problems import Place

MAX_XML_BYTES = 2**30
_MAX_META_TAGS = 1_000_000
_MAX_DEPTH = 32
_CHUNK_BYTES = 2**20
_ZIP_START = b"PK\3\4"
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError, ValueError)
_EXPORT_AGAIN = 'Export it from CVAT as "CVAT for video 1.1".'

Attributes = tuple[tuple[str, str], ...]


class Shape(NamedTuple):
    """A track's box in one frame, with its attributes as names and values."""

    frame: int
    line: int
    xyxy: Box
    outside: bool
    rotation: float
    attributes: Attributes = ()


@dataclass
class Track:
    """A ``<track>``. ``other_shape`` is the tag of any child that is not a box."""

    line: int
    id: str
    label: str
    task_id: str | None
    shapes: list[Shape] = field(default_factory=list)
    other_shape: str = ""


def is_cvat(path: Path) -> bool:
    """Whether the file is XML of ``<annotations>``, or a zip that holds XML."""
    head = file_head(path)
    if head.startswith(_ZIP_START):
        try:
            with zipfile.ZipFile(path) as archive:
                names = archive.namelist()
        except _ZIP_ERRORS as error:
            raise InputError(f"{path} cannot be unzipped ({error}). Copy it again.") from error
        # Office's documents are zips of XML too.
        is_document = "[Content_Types].xml" in names or "mimetype" in names
        return not is_document and any(name.lower().endswith(".xml") for name in names)
    return b"<annotations" in head.replace(b"\0", b"")  # Expat reads UTF-16 too.


def read_xml(path: Path) -> tuple[Element, list[Track]]:
    """The ``<meta>`` element and the tracks of an export."""
    place = Place(str(path))
    if not file_head(path).startswith(_ZIP_START):
        check_limit(place, path.stat().st_size, MAX_XML_BYTES, "bytes of XML")
        with path.open("rb") as stream:
            return _Parser(place.file).parse(stream)
    try:
        with zipfile.ZipFile(path) as archive:
            members = [
                member
                for member in archive.infolist()
                if member.filename.lower().endswith(".xml") and "__MACOSX" not in member.filename
            ]
            if len(members) != 1:
                raise InputError(f"{path} holds {len(members)} XML files, not one. {_EXPORT_AGAIN}")
            # zipfile inflates other methods without a bound, whatever size a member declares.
            if members[0].compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise InputError(f"{path} is not compressed as CVAT does it. Unzip it first.")
            check_limit(place, members[0].file_size, MAX_XML_BYTES, "bytes of XML")
            with archive.open(members[0]) as member_stream:
                return _Parser(place.file).parse(member_stream)
    except InputError:
        raise
    except _ZIP_ERRORS as error:
        raise InputError(f"{path} cannot be unzipped ({error}). {_EXPORT_AGAIN}") from error


class _Parser:
    """Expat is used directly because ElementTree does not keep line numbers."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.expat = expat.ParserCreate()
        self.expat.buffer_text = True
        self.expat.StartDoctypeDeclHandler = self._refuse_doctype
        self.expat.StartElementHandler = self._start
        self.expat.EndElementHandler = self._end
        self.expat.CharacterDataHandler = self._text
        self.open_tags: list[str] = []
        self.meta_builder: TreeBuilder | None = None
        self.meta: Element | None = None
        self.tracks: list[Track] = []
        self.num_meta_tags = self.num_rows = 0
        self.attributes: list[tuple[str, list[str]]] = []
        # Boxes repeat their attributes, so one copy of each set is kept.
        self.known_attributes: dict[Attributes, Attributes] = {}

    @property
    def place(self) -> Place:
        return Place(self.name, self.expat.CurrentLineNumber)

    def parse(self, stream: IO[bytes]) -> tuple[Element, list[Track]]:
        try:
            while chunk := stream.read(_CHUNK_BYTES):
                self.expat.Parse(chunk)
                # Expat reads an unfinished tag again with each chunk, in quadratic time.
                pending = stream.tell() - self.expat.CurrentByteIndex
                check_limit(self.place, pending, 8 * _CHUNK_BYTES, "bytes in one tag")
            self.expat.Parse(b"", True)
        except InputError:
            raise
        except (expat.ExpatError, LookupError, ValueError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else error
            raise InputError(f"{self.place}: {cause}. {_EXPORT_AGAIN}") from error
        if self.meta is None:
            raise InputError(f"{self.name} has no <meta>. {_EXPORT_AGAIN}")
        return self.meta, self.tracks

    def _refuse_doctype(self, *_: object) -> None:
        # Entities, which can swell or name other files, are declared nowhere else.
        raise ValueError("a DOCTYPE is not allowed")

    def _start(self, tag: str, values: dict[str, str]) -> None:
        self.open_tags.append(tag)
        match self.open_tags:
            case [_, "track", "box", "attribute"]:
                self.attributes.append((values["name"].strip(), []))
            case [_, "track", "box"]:
                self._count_row()
                x1, y1, x2, y2 = (bounded(float(values[k])) for k in ("xtl", "ytl", "xbr", "ybr"))
                shape = Shape(
                    int(bounded(int(values["frame"]))),
                    self.expat.CurrentLineNumber,
                    (x1, y1, x2, y2),
                    values.get("outside") == "1",
                    bounded(float(values.get("rotation", 0))),
                )
                self.tracks[-1].shapes.append(shape)
            case [_, "track", other]:
                self.tracks[-1].other_shape = other
            case [_, "track"]:
                self._count_row()
                line, label = self.expat.CurrentLineNumber, values["label"].strip()
                self.tracks.append(Track(line, values["id"], label, values.get("task_id")))
            case [_, "image"]:
                raise ValueError('this is "CVAT for images"')
            case [root] if root != "annotations":
                raise ValueError(f"it begins with <{root}>, not <annotations>")
            case tags if len(tags) > _MAX_DEPTH:
                raise ValueError("its tags are nested too deeply")
            case [_, "meta", *_]:
                self.num_meta_tags += 1
                check_limit(self.place, self.num_meta_tags, _MAX_META_TAGS, "tags in <meta>")
                self.meta_builder = self.meta_builder or TreeBuilder()
                self.meta_builder.start(tag, {})

    def _count_row(self) -> None:
        self.num_rows += 1
        if self.num_rows > MAX_ROWS:
            check_limit(self.place, self.num_rows, MAX_ROWS, "boxes")

    def _text(self, text: str) -> None:
        if self.meta_builder:
            self.meta_builder.data(text)
        elif self.open_tags[1:] == ["track", "box", "attribute"]:
            self.attributes[-1][1].append(text)

    def _end(self, tag: str) -> None:
        if self.meta_builder:
            element = self.meta_builder.end(tag)
            if len(self.open_tags) == 2:
                self.meta, self.meta_builder = element, None
        elif self.attributes and len(self.open_tags) == 3:
            pairs = tuple((name, "".join(text).strip()) for name, text in self.attributes)
            shapes = self.tracks[-1].shapes
            shapes[-1] = shapes[-1]._replace(
                attributes=self.known_attributes.setdefault(pairs, pairs)
            )
            self.attributes = []
        self.open_tags.pop()
