"""Which number format a device gains by."""

import torch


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
    if device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16"):
        return torch.bfloat16
    return torch.float32
