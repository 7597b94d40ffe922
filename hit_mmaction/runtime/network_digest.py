"""A name for what a network computes, under which its features and graphs are cached."""

import dis
import hashlib
import inspect
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType

import torch
from torch import nn

from hit_mmaction.files import digest

_PACKAGE = Path(__file__).parents[1]
# Code in these folders is known by its version.
_RELEASED = [
    _PACKAGE,
    *(Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")),
]


def network_digest(network: nn.Module) -> str:
    """It changes with the weights, the libraries' versions, and the user's own code.

    Of that code, only what each ``forward`` can reach counts, without comments and docstrings.
    """
    weights = hashlib.sha256()
    for tensor in network.state_dict().values():
        weights.update(tensor.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
    kinds: list[type[nn.Module]] = list(dict.fromkeys(map(type, network.modules())))
    packages = {base.__module__.partition(".")[0] for kind in kinds for base in kind.__mro__}
    versions = [
        str(getattr(sys.modules.get(name), "__version__", ""))
        for name in sorted({*packages, _PACKAGE.name})
    ]
    code = [[*_reached(kind.forward, kind, set())] for kind in kinds]
    return digest(weights.hexdigest(), [*filter(None, versions)], code)


def instructions(code: CodeType) -> Iterator[tuple[str, str]]:
    """What a function does, with its inner functions, wherever it stands in its file."""
    for step in dis.get_instructions(code):
        if isinstance(step.argval, CodeType):
            yield from instructions(step.argval)
        elif isinstance(step.argval, frozenset):  # Its order differs between processes.
            yield step.opname, repr(sorted(map(repr, step.argval)))
        else:
            yield step.opname, repr(step.argval)


def _reached(value: object, owner: type, seen: set[object]) -> Iterator[object]:
    """A constant, or a function of the user's with the methods and globals that it names."""
    if isinstance(value, bool | int | float | str):
        yield value
    elif isinstance(value, tuple):
        for item in value:
            yield from _reached(item, owner, seen)
    function = inspect.unwrap(value) if callable(value) else getattr(value, "fget", None)
    if not isinstance(function, FunctionType) or function in seen:
        return
    seen.add(function)
    if any(map(Path(function.__code__.co_filename).is_relative_to, _RELEASED)):
        return
    steps = [*instructions(function.__code__)]
    yield steps
    yield from _reached(function.__defaults__, owner, seen)
    names = list(dict.fromkeys(argument.strip("'") for _, argument in steps))
    scope = function.__globals__
    modules = [vars(scope[name]) for name in names if isinstance(scope.get(name), ModuleType)]
    for table in (scope, *map(vars, owner.__mro__), *modules):
        for name in names:
            yield from _reached(table.get(name), owner, seen)
