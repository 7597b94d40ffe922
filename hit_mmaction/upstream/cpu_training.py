"""``--launcher pytorch`` and ``--amp`` on machines with no GPU."""

from functools import partial
from typing import Any

import torch
from mmengine.device import get_device
from mmengine.dist import utils as dist_utils
from mmengine.model import MMDistributedDataParallel
from mmengine.optim.optimizer import amp_optimizer_wrapper


def allow_distributed() -> None:
    """Use gloo, and neither select a CUDA device nor give one to DDP."""
    if get_device() != "cpu":
        return
    wrap = MMDistributedDataParallel.__init__

    def wrap_without_devices(*args: Any, **kwargs: Any) -> None:
        wrap(*args, **{**kwargs, "device_ids": None})

    def start_group(_backend: str, init_backend: str = "torch", **kwargs: Any) -> None:
        torch.distributed.init_process_group("gloo", **kwargs)

    MMDistributedDataParallel.__init__ = wrap_without_devices
    dist_utils._init_dist_pytorch = start_group


def allow_amp() -> None:
    """Lift MMEngine's demand for a GPU. Its own autocast then picks bfloat16."""
    if get_device() != "cpu":
        return
    amp_optimizer_wrapper.is_cuda_available = lambda: True
    amp_optimizer_wrapper.GradScaler = partial(torch.amp.GradScaler, "cpu")
