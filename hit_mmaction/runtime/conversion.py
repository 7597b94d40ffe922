"""From a torch network to an ONNX file."""

import io
import logging
import re
import subprocess
import sys
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from pickle import PicklingError
from typing import Any

import torch
from torch import Tensor, nn

from hit_mmaction.errors import InputError
from hit_mmaction.upstream import apply_repairs

_OPSET = 20


def write_onnx(
    network: nn.Module,
    examples: Mapping[str, Tensor],
    free_axes: Mapping[str, Mapping[int, str]],
    path: Path,
) -> None:
    """Trace a network in evaluation mode. No other thread may use torch meanwhile.

    A branch on a size is fixed as the example took it, so check the result on other sizes.

    Args:
        network: It is called with the examples' values, in order.
        examples: By the names that the inputs get.
        free_axes: For each input, names for the axes whose size may vary if the network lets it.
        path: The one file to write.
    """
    from onnx_ir.passes.common import ClearMetadataAndDocStringPass

    tensors = tuple(tensor.contiguous() for tensor in examples.values())
    shapes = torch.export.ShapesCollection()
    for name, tensor in zip(examples, tensors, strict=True):
        shapes[tensor] = dict.fromkeys(free_axes.get(name, ()), torch.export.Dim.AUTO)
    quiet_below = logging.root.manager.disable
    logging.disable(logging.WARNING)  # The exporter chats about operators that nothing here uses.
    try:
        with warnings.catch_warnings(), torch.no_grad():
            warnings.simplefilter("ignore")
            traced = torch.export.export(network, tensors, dynamic_shapes=shapes)
            # Its optimiser must stay on: without it, a Conv3d with no bias comes out malformed.
            program = torch.onnx.export(
                traced, input_names=[*examples], opset_version=_OPSET, verbose=False
            )
    except Exception as error:  # Tracing runs the network's own code, which can fail in any way.
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise InputError(f"{path.name} cannot be written as ONNX: {cause}") from error
    finally:
        logging.disable(quiet_below)
    assert program is not None
    _name_axes(program.model.graph, free_axes)
    ClearMetadataAndDocStringPass()(program.model)  # Stack traces, with the user's own paths.
    program.save(path, external_data=False)


def _name_axes(graph: Any, free_axes: Mapping[str, Mapping[int, str]]) -> None:
    """Put our names for the tracer's, also in sizes such as ``2*s1``. torch 2.10 cannot do it."""
    names = {
        str(value.shape[index]): name
        for value in graph.inputs
        for index, name in free_axes.get(value.name, {}).items()
        if not isinstance(value.shape[index], int)
    }
    for value in (*graph.inputs, *(each for node in graph.all_nodes() for each in node.outputs)):
        if value.shape is not None:
            value.shape = shape = value.shape.copy()
            for index, size in enumerate(shape):
                if not isinstance(size, int) and size.value:
                    renamed = re.sub(r"\w+", lambda word: names.get(word[0], word[0]), size.value)
                    shape[index] = names.get(size.value, renamed)


def write_onnx_apart(*arguments: object) -> None:
    """``write_onnx`` in a process of its own, since tracing patches torch for every thread."""
    message = io.BytesIO()
    try:
        torch.save(arguments, message)
    except (PicklingError, AttributeError, TypeError) as error:
        raise InputError(f"The network cannot be passed to another process: {error}") from error
    program = f"import sys; sys.path[:] = sys.argv[1:]; import {__name__} as own; own._serve()"
    done = subprocess.run(
        [sys.executable, "-c", program, *sys.path], input=message.getvalue(), capture_output=True
    )
    if done.returncode:
        last_line = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise InputError(last_line or f"The conversion ended with status {done.returncode}.")


def _serve() -> None:
    apply_repairs()
    # The pickle comes down a pipe from the parent process, never from a file.
    arguments: Sequence = torch.load(io.BytesIO(sys.stdin.buffer.read()), weights_only=False)
    write_onnx(*arguments)
