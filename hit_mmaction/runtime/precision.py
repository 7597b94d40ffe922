"""Which number format a device gains by."""

import os

import torch

from hit_mmaction.errors import InputError


def uses_int8(device: torch.device) -> bool:
    """Whether networks that can run in int8 do so: on a CPU with AVX2, unless ``HIT_INT8`` is 0."""
    if (wish := os.environ.get("HIT_INT8") or "1") not in ("0", "1"):
        raise InputError(f"HIT_INT8 is {wish!r}. Give 0 to turn int8 off, or 1.")
    has_kernels = torch.backends.mkldnn.is_available() and torch.cpu._is_avx2_supported()
    return bool(wish == "1" and device.type == "cpu" and has_kernels)


def fast_dtype(device: torch.device, *, training: bool = False) -> torch.dtype:
    """bfloat16 or float16 where the device computes in it natively, and otherwise float32.

    A CPU that only emulates bfloat16 is 2 to 5 times slower in it. Training never gets float16,
    which needs the loss scaling that ``--amp`` adds.
    """
    if device.type == "cuda":
        major = torch.cuda.get_device_capability(device)[0]
        if major >= 8:
            return torch.bfloat16
        return torch.float16 if major == 7 and not training else torch.float32
    # torch 2.10 has no public way to ask.
    if device.type == "cpu" and torch.cpu._is_avx512_bf16_supported():
        return torch.bfloat16
    return torch.float32
