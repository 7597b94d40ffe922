"""The paper's learning rates."""

from mmengine.optim import DefaultOptimWrapperConstructor
from mmengine.registry import OPTIM_WRAPPER_CONSTRUCTORS
from torch import nn


@OPTIM_WRAPPER_CONSTRUCTORS.register_module()
class HITOptimWrapperConstructor(DefaultOptimWrapperConstructor):
    """Multiplies the rate by ``interaction_lr_mult`` in the streams and the fusion neck, and by
    ``bias_lr_mult`` for biases. Both apply to a stream's bias, which MMEngine's default cannot do.
    """

    def add_params(self, params: list[dict], module: nn.Module, *_: object) -> None:
        groups: dict[float, list[nn.Parameter]] = {}
        for name, weights in module.named_parameters():
            factor = 1.0
            if name.startswith("roi_head.interaction."):
                factor *= self.paramwise_cfg.get("interaction_lr_mult", 1)
            if name.endswith("bias"):
                factor *= self.paramwise_cfg.get("bias_lr_mult", 1)
            if weights.requires_grad:
                groups.setdefault(factor, []).append(weights)
        params += [dict(params=groups[at], lr=self.base_lr * at) for at in sorted(groups)]
