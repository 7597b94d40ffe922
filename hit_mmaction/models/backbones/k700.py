"""The SlowFast network of AlphAction's Kinetics-700 weights, and their conversion for it."""

import re
from collections.abc import Mapping
from pathlib import Path

import torch
from mmaction.models import ResNet3dSlowFast
from mmaction.registry import MODELS
from torch import nn

from hit_mmaction.errors import InputError
from hit_mmaction.files import atomic_path
from hit_mmaction.models.backbones.state import backbone_state, fill
from hit_mmaction.runtime.checkpoint_file import State, read_checkpoint

VERSION = 1
VERSION_KEY = "hit_convert_version"
# Applied in order, each to the result of the last.
RENAMINGS = (
    (r"^fast\.Tconv1\.", "slow.conv1_lateral."),
    (r"^fast\.Tconv(\d)\.", lambda found: f"slow.layer{int(found[1]) - 1}_lateral."),
    (r"^(slow|fast)\.conv1\.", r"\1.conv1.conv."),
    (r"^(slow|fast)\.bn1\.", r"\1.conv1.bn."),
    (r"res_nl(\d)\.res_(\d+)\.", r"layer\1.\2."),
    (r"\.btnk\.", "."),
    (r"\.shortcut\.", ".downsample."),
    (r"^(slow|fast)\.", r"\1_path."),
)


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


def is_unconverted(state: State) -> bool:
    """Whether ``state`` has AlphAction's names."""
    return "slow.conv1.weight" in state


def check_version(checkpoint: Mapping, source: str) -> None:
    """Refuse what a later release of ``hit convert`` wrote."""
    version = checkpoint.get(VERSION_KEY, VERSION)
    if version != VERSION:
        raise InputError(
            f"{source} is in version {version} of the `hit convert` format, and this release reads "
            f"version {VERSION}. Upgrade hit-mmaction, or convert the original file again."
        )


def convert(source: str, output: Path) -> tuple[int, list[str]]:
    """Write the backbone in ``source`` to ``output``, once it is known to fill the network.

    Returns:
        The network's depth, and the names left out as no part of it, such as the classifier's.
    """
    if output.resolve() == Path(source).resolve():
        raise InputError(f"{output} is the file to convert. Give the output another name.")
    if output.suffix != ".pth":
        raise InputError(f"{output}: give the output a name that ends in .pth.")
    state = backbone_state(read_checkpoint(source))
    if not is_unconverted(state):
        raise InputError(
            f"{source} does not hold AlphAction's SlowFast weights. MMAction2's, ImageNet's and "
            "converted weights need no conversion: set model.init_cfg.checkpoint to them."
        )
    left_out = [name for name in state if not name.startswith(("slow.", "fast."))]
    renamed = {_rename(name): value for name, value in state.items() if name not in left_out}
    depth = 101 if any(".layer3.6." in name for name in renamed) else 50
    network = _network(depth)
    fill(network, renamed, source)
    converted = {VERSION_KEY: VERSION, "state_dict": network.state_dict(prefix="backbone.")}
    with atomic_path(output) as partial, partial.open("wb") as file:
        torch.save(converted, file)
    return depth, left_out


def _rename(name: str) -> str:
    for pattern, replacement in RENAMINGS:
        name = re.sub(pattern, replacement, name)
    return name


def _network(depth: int) -> nn.Module:
    """A network with the weights' shapes. Strides and dilations do not affect those."""
    pathway = dict(type="resnet3d", depth=depth)
    return K700SlowFast(
        slow_pathway=dict(pathway, lateral=True, conv1_kernel=(1, 7, 7), inflate=(0, 0, 1, 1)),
        fast_pathway=dict(pathway, lateral=False, conv1_kernel=(5, 7, 7), base_channels=8),
    )
