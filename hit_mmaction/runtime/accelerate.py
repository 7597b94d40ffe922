"""A copy of a network that is only good for inference, and faster at it."""

import copy
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from hit_mmaction.runtime.calibration import Examples, in_int8
from hit_mmaction.runtime.handover import Handover
from hit_mmaction.runtime.precision import fast_dtype, uses_int8
from hit_mmaction.runtime.threads import on_free_cores, respect_cpu_limit
from hit_mmaction.upstream.process import reuse_large_blocks

Network = Callable[..., Any]

_CHANNELS_LAST = {4: torch.channels_last, 5: torch.channels_last_3d}


def channels_last(tensor: Tensor) -> Tensor:
    """Images, clips and their kernels in the layout that convolutions are fastest on."""
    return tensor.contiguous(memory_format=_CHANNELS_LAST.get(tensor.ndim, torch.contiguous_format))


def fold_norms(network: nn.Module) -> None:
    """In place, merge the batch norm of each MMCV ``ConvModule`` into its convolution."""
    from mmcv.cnn import ConvModule

    for block in list(network.modules()):
        norm = getattr(block, "norm", None)
        is_conv_first = isinstance(block, ConvModule) and block.order[:2] == ("conv", "norm")
        if is_conv_first and hasattr(norm, "running_var"):
            block.conv = fuse_conv_bn_eval(block.conv, norm)  # type: ignore[type-var,arg-type]
            setattr(block, str(block.norm_name), nn.Identity())
            block.efficient_conv_bn_eval_forward = None  # type: ignore[assignment]


def accelerate(
    network: nn.Module, device: torch.device | None = None, examples: Examples | None = None
) -> Network:
    """Fold norms, and choose the layout, precision and runtime that suit the network's device.

    The result holds its own copy of the weights. It takes one float batch on that device, and its
    outputs are floats. A network without weights needs ``device``. One that is known to bear int8
    comes with ``examples`` to calibrate that on. In int8, further arguments are passed on.
    """
    device = device or next(network.parameters()).device
    if device.type == "cpu":
        reuse_large_blocks()
        respect_cpu_limit()
    if examples and uses_int8(device):
        integers = in_int8(network, examples)

        def run_in_int8(batch: Tensor, *more: object) -> Any:
            with torch.no_grad(), on_free_cores():
                return integers(channels_last(batch), *more)

        return run_in_int8
    network, dtype = copy.deepcopy(network), fast_dtype(device)
    network.eval()  # Some of MMAction2's backbones return nothing from this.
    fold_norms(network)
    network.requires_grad_(False).to(dtype)
    for weight in network.parameters():
        weight.data = channels_last(weight.data)

    @torch.no_grad()
    def run(batch: Tensor) -> Any:
        return network(channels_last(batch.to(dtype)))

    # In bfloat16 the two runtimes round differently, so scores would show when the move was made.
    return Handover(network, run) if (device.type, dtype) == ("cpu", torch.float32) else run
