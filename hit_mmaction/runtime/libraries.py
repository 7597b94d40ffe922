"""The only place that imports OpenVINO and NNCF, so that their telemetry is never loaded."""

import importlib
import sys
from functools import cache
from types import ModuleType
from typing import Any

from hit_mmaction.errors import InputError


def import_openvino() -> ModuleType:
    """The ``openvino`` package."""
    # It reports to Google Analytics as it is imported, unless it cannot import this package.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    return importlib.import_module("openvino")


@cache
def openvino_core() -> Any:
    """The process's one ``Core``.

    Each one installs a signal stack and frees it when it goes. With two that go out of order,
    the next signal, such as Ctrl-C, crashes the process.
    """
    return import_openvino().Core()


def import_nncf() -> ModuleType:
    """The ``nncf`` package, which is an extra."""
    import_openvino()
    try:
        return importlib.import_module("nncf")
    except ModuleNotFoundError as error:
        raise InputError("int8 needs NNCF: run `pip install 'hit-mmaction[int8]'`.") from error
