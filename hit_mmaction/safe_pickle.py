"""Read pickles of plain data and NumPy arrays without running code from them."""

import collections
import pickle
from pathlib import Path
from typing import Any

import numpy as np
from numpy._core.multiarray import scalar
from numpy._core.numeric import _frombuffer  # type: ignore[attr-defined]

from hit_mmaction.errors import InputError


def _plain_dtype(code: str, *_: object) -> np.dtype:
    dtype = np.dtype(code, copy=True)
    if dtype.kind not in "biufcSU":
        raise pickle.UnpicklingError(f"it holds an array of type {dtype}")
    return dtype


_CONTAINERS = (dict, list, tuple, set, frozenset, int, float, complex)
_ALLOWED = {
    **{("builtins", kind.__name__): kind for kind in _CONTAINERS},
    ("builtins", "bytes"): lambda: b"",
    ("_codecs", "encode"): lambda text, _: text.encode("latin1"),
    ("collections", "OrderedDict"): collections.OrderedDict,
    ("collections", "defaultdict"): collections.defaultdict,
    ("numpy", "dtype"): _plain_dtype,
    # The real class could lay Python objects over raw bytes. Pickles only pass it to _reconstruct.
    ("numpy", "ndarray"): None,
    ("numpy._core.multiarray", "_reconstruct"): lambda *_: np.empty(0),
    ("numpy._core.multiarray", "scalar"): scalar,
    ("numpy._core.numeric", "_frombuffer"): _frombuffer,
}


class _DataUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        current = module.replace("numpy.core", "numpy._core").replace("__builtin__", "builtins")
        if (current, name) not in _ALLOWED:
            raise pickle.UnpicklingError(f"it asks for {module}.{name}")
        return _ALLOWED[current, name]


def load_pickle(path: str | Path) -> Any:
    """Load containers, numbers, text and arrays, saved by Python 2 or 3 and NumPy 1 or 2."""
    with open(path, "rb") as file:
        try:
            return _DataUnpickler(file, encoding="latin1").load()
        except Exception as error:  # A damaged pickle can raise nearly anything.
            raise InputError(
                f"{path} is not a whole pickle of plain data: {error}. "
                "It may hold only dicts, lists, numbers, text and NumPy arrays."
            ) from error
