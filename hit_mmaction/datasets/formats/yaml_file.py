"""YAML files that people type, which may hold passwords."""

import re
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import msgspec
import yaml

from hit_mmaction.errors import InputError

YES, NO = ("true", "yes", "on"), ("false", "no", "off")

_MAX_BYTES = 1 << 20
_MAX_VALUES = 200_000  # once aliases are written out
_T = TypeVar("_T")


class _Loader(yaml.SafeLoader):
    """Leaves values as they are typed, so that a camera can be called 007, 12:30 or no."""

    yaml_implicit_resolvers: ClassVar[dict] = {}  # type: ignore[misc]

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        names = set()
        for key, _ in node.value:
            if (name := str(key.value)) in names:
                raise yaml.MarkedYAMLError(None, None, "this name is used twice", key.start_mark)
            names.add(name)
        return super().construct_mapping(node, deep)


_Loader.add_implicit_resolver("tag:yaml.org,2002:null", re.compile(r"(~|null|)$"), ["~", "n", ""])
_Loader.add_implicit_resolver("tag:yaml.org,2002:merge", re.compile(r"<<$"), ["<"])


def read_yaml(path: Path) -> Any:
    """Lists, dictionaries, strings and None. An error quotes nothing from the file."""
    if not path.is_file():
        raise InputError(f"{path} is not a file. Check the path.")
    too_large = InputError(f"{path} is above the limit of 1 MB. Give the file of settings.")
    if path.stat().st_size > _MAX_BYTES:
        raise too_large
    try:
        with path.open("rb") as file:
            content = yaml.load(file, _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        cause = re.sub(r" '[^']{3,}'", "", error.problem or "")
        problem = (
            f"{path}, line {line}: {cause}. Indent with spaces, and put quotes around a value "
            "that holds ': ' or ' #'."
        )
    except yaml.YAMLError:
        problem = f"{path} is not text in UTF-8. Save it in that encoding."
    except RecursionError:
        problem = f"{path} is nested too deeply. Give the file of settings."
    else:
        values = [content]
        for value in values:
            if isinstance(value, dict | list):
                values += value.values() if isinstance(value, dict) else value
            if len(values) > _MAX_VALUES:
                raise too_large
        return content
    raise InputError(problem)


def typed(value: object, kind: type[_T], place: str, remedy: str) -> _T:
    """A part of such a file as a type, with its strings turned into numbers where needed."""
    try:
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{place}: {error}. {remedy}") from None
