"""Write self-contained HTML pages from the templates beside this file."""

import os
import re
from pathlib import Path
from urllib.parse import quote

import jinja2

from hit_mmaction.files import atomic_path

_HEAD_BYTES = 1024


def _clock(seconds: float) -> str:
    """Such as 0:07.5 or 1:02:07.5."""
    minutes, tenths = divmod(round(seconds * 10), 600)
    hours, minutes = divmod(minutes, 60)
    return (f"{hours}:{minutes:02}" if hours else str(minutes)) + f":{tenths / 10:04.1f}"


def _length(seconds: float) -> str:
    """Such as 7.5 s, 2 min 8 s or 1 h 2 min."""
    if round(seconds, 1) < 60:
        return f"{seconds:.1f} s"
    if (whole := round(seconds)) < 3600:
        return "{} min {} s".format(*divmod(whole, 60))
    return "{:,} h {} min".format(*divmod(round(seconds / 60), 60))


def counted(count: int, thing: str) -> str:
    """Such as 1 event or 2,000 events."""
    return f"{count:,} {thing}{'s' * (count != 1)}"


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("hit_mmaction.visualization"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(clock=_clock, lasting=_length, counted=counted)
_TEMPLATES.policies["json.dumps_kwargs"] = dict(separators=(",", ":"))


def write_page(path: str | Path, template: str, *, title: str, **values: object) -> None:
    """Fill a template, which extends ``base.html``. Text in the values stays text."""
    page = _TEMPLATES.get_template(template).render(title=title, **values)
    with atomic_path(path) as partial:
        # A title may be a file's name, and those need not be valid Unicode.
        partial.write_text(page, encoding="utf-8", errors="replace")


def page_mark(path: Path, name: str) -> str | None:
    """What a page's block ``marks`` holds under a name, if the page is there and has it."""
    if not path.is_file():
        return None
    with path.open("rb") as page:
        head = page.read(_HEAD_BYTES).decode(errors="replace")
    found = re.search(rf'<meta name="hit-{name}" content="(\w+)">', head)
    return found[1] if found else None


def relative_url(file: Path, folder: Path) -> str:
    """The address by which a page in a folder refers to a file."""
    return quote(os.fsencode(Path(os.path.relpath(file, folder)).as_posix()))
