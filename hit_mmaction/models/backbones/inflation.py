"""Start a 3D ResNet from a 2D ImageNet one, well scaled for training with frozen batch norm."""

import copy
import re

import torch
from torch import Tensor, nn
from torch.nn import functional

from hit_mmaction.models.backbones.state import fill
from hit_mmaction.runtime.checkpoint_file import State

# A new residual branch starts weak beside its shortcut, but not at zero, where it gets no gradient.
BRANCH_GAIN = 0.2


def is_image_resnet(state: State) -> bool:
    """Whether ``state`` is a ResNet in torchvision's and timm's layout."""
    return "layer1.0.conv1.weight" in state and state["layer1.0.conv1.weight"].ndim == 4


def inflate(backbone: nn.Module, image_state: State, source: str) -> None:
    """Make a SlowOnly network, or SlowFast's slow pathway, compute the 2D network on each frame.

    The fast pathway is too narrow for those weights and gets a fixed random start.
    """
    slow = backbone.get_submodule("slow_path" if hasattr(backbone, "slow_path") else "")
    own = slow.state_dict()
    state = {name: value for name, value in own.items() if "_lateral." in name}
    image_state = {
        _name_in_3d(name): value
        for name, value in image_state.items()
        if not name.startswith("fc.")
    }
    shortcut = "layer1.0.downsample"
    if state and f"{shortcut}.conv.weight" not in image_state:
        # ResNet-18 and 34 need a convolution here only to take the lateral's channels.
        width = len(own["conv1.bn.weight"])
        image_state[f"{shortcut}.conv.weight"] = torch.eye(width)[..., None, None]
        image_state |= nn.BatchNorm3d(width).state_dict(prefix=f"{shortcut}.bn.")
    for name, value in image_state.items():
        state[name] = _inflate_kernel(value, own[name]) if name in own else value
    fill(slow, state, source)
    if slow is not backbone:
        _start_fast_pathway(backbone)


def _name_in_3d(name: str) -> str:
    name = re.sub(r"\bconv(\d)\.", r"conv\1.conv.", name)
    name = re.sub(r"\bbn(\d)\.", r"conv\1.bn.", name)
    return name.replace("downsample.0", "downsample.conv").replace("downsample.1", "downsample.bn")


def _inflate_kernel(kernel: Tensor, target: Tensor) -> Tensor:
    """``[out, in, h, w]`` to ``[out, in + lateral, t, h, w]``, zero but for the middle frame.

    Spreading it over time would dim a clip's first and last frames, which meet zero padding.
    """
    if kernel.ndim != 4:
        return kernel
    lateral = max(target.shape[1] - kernel.shape[1], 0)
    reach = target.shape[2] // 2
    return functional.pad(kernel.unsqueeze(2), (0, 0, 0, 0, reach, reach, 0, lateral))


@torch.no_grad()
def _start_fast_pathway(backbone: nn.Module) -> None:
    """Draw the fast and lateral weights, and fit their norms to one clip."""
    generator = torch.Generator().manual_seed(0)
    # Working on a copy leaves the caller's device, modes and momenta alone.
    network = copy.deepcopy(backbone).cpu().float().eval()
    for name, module in network.named_modules():
        if not (name.startswith("fast_path.") or "_lateral." in name):
            continue
        if isinstance(module, nn.Conv3d):
            nn.init.kaiming_normal_(module.weight, generator=generator)
            if module.bias is not None:
                nn.init.zeros_(module.bias)
        elif isinstance(module, nn.BatchNorm3d):
            module.reset_parameters()
            module.momentum = 1.0
            module.train()
    for name, module in network.get_submodule("fast_path").named_modules():
        if re.fullmatch(r"layer\d\.\d+", name):
            last = "conv3" if hasattr(module, "conv3") else "conv2"
            module.get_parameter(f"{last}.bn.weight").fill_(BRANCH_GAIN)
    network(_drifting_texture(generator))
    backbone.load_state_dict(network.state_dict())


def _drifting_texture(generator: torch.Generator, frames: int = 16, size: int = 96) -> Tensor:
    """A ``[1, 3, frames, size, size]`` clip with a photograph's mix of scales and unit variance."""
    canvas = torch.zeros(1, 3, size + frames, size + frames)
    for cells in (3, 6, 12, 24, 48, 96):
        grey, colour = (torch.randn(1, n, cells, cells, generator=generator) for n in (1, 3))
        canvas += functional.interpolate(grey + 0.4 * colour, size + frames, mode="bilinear")
    clip = torch.stack([canvas[..., t : t + size, t : t + size] for t in range(frames)], dim=2)
    return (clip - clip.mean()) / clip.std()
