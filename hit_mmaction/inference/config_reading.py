"""Configs as plain data: the user's own by running it, and a stored one by parsing alone."""

import ast
from pathlib import Path
from typing import Any

from mmengine import Config

from hit_mmaction.errors import InputError


def run_config(path: str | Path) -> dict[str, Any]:
    """The settings of a config that the user named, or of an installed one."""
    try:
        return Config.fromfile(path).to_dict()
    except Exception as error:  # A config is a program, which can fail in any way.
        raise InputError(f"{path} is not a config that can be read: {error}") from error


class _DictCalls(ast.NodeTransformer):
    """Turns ``dict(a=1)`` into ``{"a": 1}``, and leaves other calls to be refused."""

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        if getattr(node.func, "id", None) != "dict":
            return node
        if node.args:
            return node.args[0]  # MMEngine's form for keys that are not names
        keys: list[ast.expr | None] = [ast.Constant(item.arg) for item in node.keywords]
        return ast.Dict(keys, [item.value for item in node.keywords])


def parse_settings(text: str, names: tuple[str, ...], source: str) -> dict[str, Any]:
    """The values of some top-level names in the text that MMEngine stores as ``meta["cfg"]``."""
    try:
        return {
            name: ast.literal_eval(_DictCalls().visit(line.value))
            for line in ast.parse(text).body
            if isinstance(line, ast.Assign)
            and (name := getattr(line.targets[0], "id", "")) in names
        }
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        raise InputError(
            f"The config inside {source} is not plain data, and is never run. "
            "Give its config with --config."
        ) from None
