"""Fill a backbone with pretrained weights: wholly, or not at all."""

from torch import nn

from hit_mmaction.errors import InputError
from hit_mmaction.models.backbones.inflation import inflate, is_image_resnet
from hit_mmaction.models.backbones.k700 import check_version, is_unconverted
from hit_mmaction.models.backbones.state import backbone_state, fill
from hit_mmaction.runtime.checkpoint_file import read_checkpoint

SETTING = "--cfg-options model.init_cfg.checkpoint"


def load_backbone(backbone: nn.Module, source: str) -> None:
    """Load every weight of ``backbone``, or raise an ``InputError`` that says why not.

    Args:
        backbone: Any network; only MMAction2's 3D ResNets can take 2D weights.
        source: A path, URL or Hugging Face name. It holds a recognizer, a detector, a bare state
            dict, the output of ``hit convert``, or an ImageNet ResNet, which is inflated.
    """
    pathway = getattr(backbone, "slow_path", backbone)
    is_resnet = hasattr(pathway, "stage_inflations")
    imagenet = f"timm/resnet{getattr(pathway, 'depth', None)}.a1_in1k"
    remedy = f"Use `{SETTING}=FILE`."
    if is_resnet and source != imagenet:
        remedy += f"\nOr use `{SETTING}={imagenet}` to start from ImageNet, at a cost in accuracy."
    checkpoint = read_checkpoint(source, remedy)
    check_version(checkpoint, source)
    state = backbone_state(checkpoint)
    if is_unconverted(state):
        raise InputError(
            f"{source} holds AlphAction's weights. Run `hit convert {source} OUT.pth`, and build "
            "on the config that it names."
        )
    if is_resnet and is_image_resnet(state):
        inflate(backbone, state, source)
    else:
        fill(backbone, state, source)
