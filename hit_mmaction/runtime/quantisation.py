"""A graph in 8-bit integers."""

import logging
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType

from torch import Tensor

from hit_mmaction.errors import InputError
from hit_mmaction.runtime.graph import openvino_core
from hit_mmaction.upstream.process import import_without_telemetry


def import_nncf() -> ModuleType:
    """The ``nncf`` package, which is an extra."""
    try:
        return import_without_telemetry("nncf")
    except ModuleNotFoundError as error:
        raise InputError("int8 needs NNCF: run `pip install 'hit-mmaction[int8]'`.") from error


def write_int8(source: Path, examples: Iterable[Tensor], path: Path) -> None:
    """Quantise a graph of one input to the ranges that the examples show.

    Args:
        source: An ONNX file.
        examples: Real inputs. They are gone through more than once, and all are used.
        path: OpenVINO's ``.xml``, beside which it writes a ``.bin``.
    """
    openvino, nncf = import_without_telemetry("openvino"), import_nncf()
    nncf.set_log_level(logging.ERROR)
    model = openvino_core().read_model(source)
    attends = any(step.get_type_name() == "Softmax" for step in model.get_ops())
    quantised = nncf.quantize(
        model,
        nncf.Dataset(examples, lambda tensor: tensor.contiguous().numpy()),
        preset=nncf.QuantizationPreset.MIXED,
        model_type=nncf.ModelType.TRANSFORMER if attends else None,
    )
    openvino.save_model(quantised, path, compress_to_fp16=False)
