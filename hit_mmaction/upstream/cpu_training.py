"""``--launcher pytorch`` and ``--amp`` on machines with no GPU."""

from typing import Any

import torch
from mmengine.device import get_device
from mmengine.dist import utils as dist_utils
from mmengine.model import MMDistributedDataParallel
from mmengine.optim import AmpOptimWrapper, OptimWrapper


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
    """Autocast to bfloat16, which needs no loss scaling, where MMEngine would refuse."""
    if get_device() != "cpu":
        return

    def initialise(
        self: AmpOptimWrapper, loss_scale: object = None, dtype: object = None, **kwargs: Any
    ) -> None:
        OptimWrapper.__init__(self, **kwargs)
        self._scale_update_param = None
        self.loss_scaler = torch.amp.GradScaler("cpu", enabled=False)
        self.cast_dtype = torch.bfloat16

    AmpOptimWrapper.__init__ = initialise
