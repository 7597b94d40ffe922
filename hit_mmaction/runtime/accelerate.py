"""A copy of a network that is only good for inference, and faster at it."""

import copy
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from hit_mmaction.runtime.precision import fast_dtype

Network = Callable[..., tuple[Tensor, ...]]

_CHANNELS_LAST = {4: torch.channels_last, 5: torch.channels_last_3d}


def channels_last(tensor: Tensor) -> Tensor:
    """Images, clips and their kernels in the layout that convolutions are fastest on."""
    return tensor.contiguous(memory_format=_CHANNELS_LAST.get(tensor.ndim, torch.contiguous_format))


def fold_norms(network: nn.Module) -> None:
    """In place, merge the batch norm of each MMCV ``ConvModule`` into its convolution."""
    for block in list(network.modules()):
        norm = getattr(block, "norm", None)
        if getattr(block, "order", ())[:2] == ("conv", "norm") and hasattr(norm, "running_var"):
            block.conv = fuse_conv_bn_eval(block.conv, norm)  # type: ignore[type-var,arg-type]
            setattr(block, str(block.norm_name), nn.Identity())
            block.efficient_conv_bn_eval_forward = None  # type: ignore[assignment]


def accelerate(network: nn.Module) -> Network:
    """Fold norms, and choose the memory layout and precision that suit the network's device.

    The result holds its own copy of the weights. It takes float tensors on that device, and its
    outputs are in ``fast_dtype``.
    """
    network = copy.deepcopy(network)
    network.eval()
    dtype = fast_dtype(next(network.parameters()).device)
    fold_norms(network)
    network.requires_grad_(False).to(dtype)
    for weight in network.parameters():
        weight.data = channels_last(weight.data)

    @torch.no_grad()
    def run(*inputs: Tensor) -> tuple[Tensor, ...]:
        return network(*(channels_last(tensor.to(dtype)) for tensor in inputs))

    return run
