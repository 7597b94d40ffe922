"""Handing a float32 network's work over to OpenVINO, once there is enough of it."""

import os
import threading
import time
import warnings
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from torch import Tensor, nn

from hit_mmaction.errors import InputError
from hit_mmaction.runtime.cache import CacheEntry
from hit_mmaction.runtime.conversion import write_onnx_apart
from hit_mmaction.runtime.graph import TOLERANCE, Graph, join_items
from hit_mmaction.runtime.network_digest import network_digest

Outputs = Tensor | tuple[Tensor, ...]

INPUT = "pixels"

# Seconds of work done in torch after which as much again would about repay each step.
_LOAD_AFTER = 3.0
_CONVERT_AFTER = 40.0


class Handover:
    """Runs torch at first. Each shape moves to the graph once that has matched torch on it.

    Both compute in float32, so the move changes results by rounding alone.

    Args:
        network: On the CPU, in evaluation mode. It takes one batch, of independent items.
        in_torch: How to run it without a graph.

    Attributes:
        shapes: For each item shape that was compared, whether the graph now runs it.
    """

    def __init__(self, network: nn.Module, in_torch: Callable[[Tensor], Outputs]) -> None:
        self.shapes: dict[torch.Size, bool] = {}
        self._network, self._in_torch = network, in_torch
        self._graph: Graph | None = None
        self._gave_up = self._is_single = False
        self._spent, self._lock = 0.0, threading.Lock()
        self._latest: tuple[Tensor, list[Tensor]] | None = None

    def __call__(self, batch: Tensor) -> Outputs:
        with self._lock:  # Cameras share a network.
            return self._run(batch)

    def _run(self, batch: Tensor) -> Outputs:
        shape = batch.shape[1:]
        # Waiting for a shape to come again means that a run's last pass never pays for a check.
        if self._latest and self._latest[0].shape[1:] == shape:
            self._compare(*self._latest)
        self._latest = None
        if self._graph and self._graph.usable and self.shapes.get(shape):
            pathways = join_items([self._graph({INPUT: item}) for item in batch.split(1)])
            return pathways[0] if self._is_single else pathways

        start = time.perf_counter()
        outputs = self._in_torch(batch)
        self._spent += time.perf_counter() - start
        if shape not in self.shapes and self._spent >= _LOAD_AFTER and self._may_have_graph():
            self._is_single = isinstance(outputs, Tensor)
            parts = (outputs,) if isinstance(outputs, Tensor) else outputs
            self._latest = batch[:1].clone(), [part[:1].clone() for part in parts]
        return outputs

    @cached_property
    def _entry(self) -> CacheEntry:
        settings = [
            sorted(item for item in vars(part).items() if isinstance(item[1], int | float | str))
            for part in self._network.modules()
        ]
        return CacheEntry("graphs", network_digest(self._network), str(self._network), settings)

    def _may_have_graph(self) -> bool:
        is_due = self._spent >= _CONVERT_AFTER
        return not self._gave_up and (is_due or os.path.exists(self._entry.path))

    def _compare(self, item: Tensor, expected: list[Tensor]) -> None:
        try:
            self._graph = self._graph or self._load(item)
        except (InputError, OSError) as error:
            self._gave_up = True
            warnings.warn(f"The network stays in torch, which is slower: {error}", stacklevel=1)
            return
        try:
            agrees = all(
                found.shape == wanted.shape
                and (found - wanted).abs().max() <= TOLERANCE * wanted.abs().max()
                for found, wanted in zip(self._graph({INPUT: item}), expected, strict=True)
            )
        except (InputError, RuntimeError):  # Tracing fixed a size, and this is another.
            agrees = False
        self.shapes[item.shape[1:]] = agrees

    def _load(self, example: Tensor) -> Graph:
        def convert() -> bytes:
            free_axes = {axis: f"axis_{axis}" for axis in range(2, example.ndim)}
            with TemporaryDirectory() as scratch:
                path = Path(scratch, "network.onnx")
                write_onnx_apart(self._network, {INPUT: example}, {INPUT: free_axes}, path)
                return path.read_bytes()

        return Graph(bytes(self._entry.get(convert)))
