"""The SlowFast network of AlphAction's Kinetics-700 weights, which the paper starts from."""

from hit_mmaction.upstream import apply_repairs

apply_repairs()

from mmaction.models import ResNet3dSlowFast  # noqa: E402
from mmaction.registry import MODELS  # noqa: E402
from torch import nn  # noqa: E402


@MODELS.register_module()
class K700SlowFast(ResNet3dSlowFast):
    """MMAction2's SlowFast with a bias on each lateral and no padding in the stems' pooling.

    The dilated last stage is a setting that MMAction2 has: see ``slowfast_k700_r50.py``.
    """

    def __init__(self, **settings: object) -> None:
        super().__init__(**settings)
        for pathway in (self.slow_path, self.fast_path):
            pathway.maxpool.padding = 0
        for name in ("conv1_lateral", *self.slow_path.lateral_connections):
            lateral = self.slow_path.get_submodule(name)
            lateral.conv.bias = nn.Parameter(lateral.conv.weight.new_zeros(lateral.out_channels))
            lateral.with_bias = True
