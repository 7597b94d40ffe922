"""Running an ONNX or OpenVINO file on the CPU, from tensors to tensors."""

import os
import threading
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from hit_mmaction.errors import InputError
from hit_mmaction.upstream.process import import_without_telemetry

# How far a float32 graph may be from torch, over the largest output. Rounding gives DETR 3e-4.
TOLERANCE = 1e-3

_PRECISIONS = {torch.float32: "f32", torch.bfloat16: "bf16"}


@cache
def openvino_core() -> Any:
    """The process's one ``Core``.

    Each one installs a signal stack and frees it when it goes. With two that go out of order,
    the next signal, such as Ctrl-C, crashes the process.
    """
    return import_without_telemetry("openvino").Core()


class Graph:
    """One compilation serves every shape that the file allows. Integers must fit in 32 bits.

    Args:
        source: An ``.onnx`` file or its bytes, or OpenVINO's ``.xml``.
        dtype: What to compute in. Outputs are float32 either way.
    """

    def __init__(self, source: Path | bytes, dtype: torch.dtype = torch.float32) -> None:
        self._name, self._dtype = source if isinstance(source, Path) else "The graph", dtype
        self._core, self._lock, self._process = openvino_core(), threading.Lock(), os.getpid()
        try:
            self._model = self._core.read_model(source)
            self._compile()
        except RuntimeError as error:
            raise InputError(
                f"{self._name} is missing, or no graph that OpenVINO can run. Write it again."
            ) from error

    @property
    def usable(self) -> bool:
        """False in a forked process, which lacks the threads that OpenVINO would wait for."""
        return os.getpid() == self._process

    def __call__(self, inputs: Mapping[str, Tensor]) -> tuple[Tensor, ...]:
        """Run on inputs by name. The graph need not use them all."""
        if not self.usable:
            raise InputError(f"{self._name} was loaded before this process forked. Load it again.")
        with self._lock:
            if self._threads != torch.get_num_threads():
                self._compile()
            arrays = [
                inputs[port.any_name].detach().contiguous().numpy() for port in self._model.inputs
            ]
            outputs = self._request.infer(arrays, share_inputs=True).to_tuple()
        return tuple(map(torch.from_numpy, outputs))

    def _compile(self) -> None:
        self._threads = torch.get_num_threads()
        settings = dict(
            INFERENCE_NUM_THREADS=self._threads,
            INFERENCE_PRECISION_HINT=_PRECISIONS[self._dtype],
            # Two pinned graphs, or two jobs, would queue for the same cores.
            ENABLE_CPU_PINNING=False,
        )
        compiled = self._core.compile_model(self._model, "CPU", settings)
        self._request = compiled.create_infer_request()


def join_items(outputs: Sequence[tuple[Tensor, ...]]) -> tuple[Tensor, ...]:
    """The outputs of a batch from those of its items, since graphs take one at a time."""
    if len(outputs) == 1:
        return outputs[0]
    return tuple(torch.cat(parts) for parts in zip(*outputs, strict=True))
