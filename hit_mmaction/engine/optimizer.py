"""The paper's learning rates."""

from mmengine.optim import DefaultOptimWrapperConstructor
from mmengine.registry import OPTIM_WRAPPER_CONSTRUCTORS
from torch import nn


@OPTIM_WRAPPER_CONSTRUCTORS.register_module()
class HITOptimWrapperConstructor(DefaultOptimWrapperConstructor):
    """Multiplies the rate by ``interaction_lr_mult`` in the streams and the fusion neck, by
    ``pose_encoder_lr_mult`` in that, and by ``bias_lr_mult`` for biases. A stream's bias gets two
    of them, which MMEngine's default cannot do.
    """

    def add_params(self, params: list[dict], module: nn.Module, *_: object) -> None:
        groups: dict[float, list[nn.Parameter]] = {}
        for name, weights in module.named_parameters():
            factor = 1.0
            for part in ("interaction", "pose_encoder"):
                if name.startswith(f"roi_head.{part}."):
                    factor *= self.paramwise_cfg.get(f"{part}_lr_mult", 1)
            if name.endswith("bias"):
                factor *= self.paramwise_cfg.get("bias_lr_mult", 1)
            if weights.requires_grad:
                groups.setdefault(factor, []).append(weights)
        params += [dict(params=groups[at], lr=self.base_lr * at) for at in sorted(groups)]
