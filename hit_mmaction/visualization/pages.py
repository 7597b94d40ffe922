"""Write self-contained HTML pages from the templates beside this file."""

from pathlib import Path

import jinja2

from hit_mmaction.files import atomic_path

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("hit_mmaction.visualization"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def write_page(path: str | Path, template: str, *, title: str, **values: object) -> None:
    """Fill a template, which extends ``base.html``. Text in the values stays text."""
    page = _TEMPLATES.get_template(template).render(title=title, **values)
    with atomic_path(path) as partial:
        # A title may be a file's name, and those need not be valid Unicode.
        partial.write_text(page, encoding="utf-8", errors="replace")
