"""Data moves one way: a part of the package imports only the parts before it."""

import ast
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "hit_mmaction"
ORDER = [
    *("__version__", "errors", "files", "safe_pickle", "upstream", "structures", "runtime"),
    *(
        "video",
        "cluster",
        "tubes",
        "perception",
        "datasets",
        "labels",
        "models",
        "evaluation",
        "engine",
    ),
    *(
        "plugin",
        "inference",
        "words",
        "visualization",
        "outputs",
        "inspection",
        "export",
        "watch",
        "apis",
        "demo",
    ),
    "cli",
]


def imported_parts(file):
    """Imports inside functions count too."""
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), f"{file} has a relative import"
            start = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            paths = (f"{start}{alias.name}".split(".") for alias in node.names)
            yield from (path[1] for path in paths if path[0] == PACKAGE.name)


def test_no_part_imports_a_later_one():
    files = sorted(set(PACKAGE.glob("**/*.py")) - {PACKAGE / "__init__.py"})
    assert files
    wrong = []
    for file in files:
        inside = file.relative_to(PACKAGE)
        allowed = ORDER[: ORDER.index(inside.with_suffix("").parts[0]) + 1]
        wrong += [f"{inside}: {part}" for part in imported_parts(file) if part not in allowed]
    assert wrong == []
