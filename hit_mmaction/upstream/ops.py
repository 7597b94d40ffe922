"""A stand-in for ``mmcv._ext``, which mmcv-lite lacks, built on torchvision.

Without it MMAction2 swallows the import error and leaves its AVA heads unregistered.
"""

import importlib.machinery
import importlib.util
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any, NoReturn

import torch
from torch import Tensor


class _Extension(ModuleType):
    """MMCV checks on import that every operator exists, so the rest fail only when called."""

    def __getattr__(self, name: str) -> Callable[..., NoReturn]:
        if name.startswith("__"):
            raise AttributeError(name)
        return lambda *args, **kwargs: _refuse(name)

    @staticmethod
    def get_compiler_version() -> str:
        """What ``collect_env`` reports for mmcv-lite."""
        return "n/a"

    get_compiling_cuda_version = get_compiler_version

    @staticmethod
    def nms(boxes: Tensor, scores: Tensor, iou_threshold: float, offset: int) -> Tensor:
        from torchvision.ops import nms

        corners = boxes.float() + boxes.new_tensor([0, 0, offset, offset])
        return nms(corners, scores.float(), iou_threshold)

    @staticmethod
    def roi_align_forward(
        features: Tensor, rois: Tensor, output: Tensor, *_argmax: Tensor, **settings: Any
    ) -> None:
        output.copy_(_roi_align(features, rois, **settings))

    @staticmethod
    def roi_align_backward(
        gradient: Tensor, rois: Tensor, _y: Tensor, _x: Tensor, output: Tensor, **settings: Any
    ) -> None:
        # The operator is linear, so its gradient is the same at any input.
        with torch.enable_grad():
            zeros = torch.zeros_like(output, requires_grad=True)
            output.copy_(
                torch.autograd.grad(_roi_align(zeros, rois, **settings), zeros, gradient)[0]
            )


def _refuse(operator: str) -> NoReturn:
    raise NotImplementedError(f"{operator} needs the compiled mmcv 2.1 in place of mmcv-lite.")


def _roi_align(
    features: Tensor,
    rois: Tensor,
    *,
    aligned_height: int,
    aligned_width: int,
    pool_mode: int,
    **settings: Any,
) -> Tensor:
    from torchvision.ops import roi_align

    if pool_mode == 0:
        _refuse("RoIAlign with pool_mode='max'")
    # Half precision cannot hold box coordinates, and torchvision lacks bfloat16 on CPUs.
    dtype = torch.promote_types(features.dtype, torch.float32)
    size = (aligned_height, aligned_width)
    pooled = roi_align(features.to(dtype), rois.to(dtype), size, **settings)
    return pooled.to(features.dtype)


def provide_mmcv_ops() -> None:
    """Install the stand-in, unless a full mmcv is there."""
    name = "mmcv._ext"
    if importlib.util.find_spec(name) is None:
        sys.modules[name] = _Extension(name)
        sys.modules[name].__spec__ = importlib.machinery.ModuleSpec(name, None)
