"""Build an MMDetection or MMPose model from its published name, or from the user's files."""

import difflib
import importlib
from pathlib import Path
from typing import Any, NamedTuple

from mmengine import Config, DefaultScope
from mmengine.dataset import Compose, pseudo_collate
from mmengine.infer import BaseInferencer
from mmengine.model import revert_sync_batchnorm

from hit_mmaction.errors import InputError
from hit_mmaction.perception.settings import LOCAL_PREFIX
from hit_mmaction.runtime.accelerate import fold_norms
from hit_mmaction.runtime.checkpoint_file import read_checkpoint, require_fit, weights_of
from hit_mmaction.upstream import apply_repairs

_OPTIONS = {"mmaction": "--model", "mmdet": "--detector", "mmpose": "--pose"}
# Of the RTMPose models, MMPose's own index has a short name only for rtmpose-l.
_PRESETS = {
    ("mmdet", "paper"): "faster-rcnn_r50_fpn_mstrain_3x_coco",
    **{
        ("mmpose", f"rtmpose-{size}"): f"rtmpose-{size}_8xb256-420e_body8-256x192" for size in "tsm"
    },
}


class LoadedModel(NamedTuple):
    """A model ready to predict, its test pipeline from an image on, and its checkpoint's meta."""

    network: Any
    pipeline: Compose
    meta: dict[str, Any]

    def predict(self, inputs: list[dict[str, Any]]) -> list[Any]:
        """The ``pred_instances`` for each input, which holds a BGR ``img``."""
        batch = pseudo_collate([self.pipeline(item) for item in inputs])
        return [sample.pred_instances.cpu().numpy() for sample in self.network.test_step(batch)]


def find_published(scope: str, name: str) -> tuple[Path, str]:
    """The installed config and the weights' URL that a library's index gives for a name."""
    root = Path(importlib.import_module(scope).__path__[0])
    root = root / ".mim" if (root / ".mim").is_dir() else root.parent
    wanted, known = _PRESETS.get((scope, name.lower()), name).lower(), []
    for model in BaseInferencer._get_models_from_metafile(str(root)):
        aliases, weights = (_as_list(model.get(key) or []) for key in ("Alias", "Weights"))
        names = [each.lower() for each in (model["Name"], *aliases)] if weights else []
        if wanted in names:
            return root / model["Config"], weights[0]
        known += names
    close = " or ".join(difflib.get_close_matches(wanted, known, cutoff=0))
    raise InputError(f"{scope} has no model named {name!r}. Try {_OPTIONS[scope]} {close}.")


def load_network(
    scope: str, name: str, config_file: Path | None, weights: Path | str | None, device: str
) -> LoadedModel:
    """Load a model of the library ``scope``. Only ``config_file`` and installed configs are run."""
    option = _OPTIONS[scope]
    if config_file is None and not name.startswith(LOCAL_PREFIX):
        config_file, url = find_published(scope, name)
        weights = weights or url
    if config_file is None or weights is None:
        raise InputError(f"The model {name} needs both {option}-config and {option}-weights.")
    checkpoint = read_checkpoint(weights, f"Use `{option}-weights FILE`.")

    apply_repairs()
    try:
        config = Config.fromfile(config_file)
        steps = config.test_dataloader.dataset.pipeline
        with DefaultScope.overwrite_default_scope(scope):
            network = importlib.import_module(f"{scope}.registry").MODELS.build(config.model)
            pipeline = Compose([step for step in steps if "Load" not in str(step["type"])])
    except Exception as error:  # A config is a program, which can fail in any way.
        raise InputError(f"{config_file} gives no {scope} model that runs here: {error}") from error
    network = revert_sync_batchnorm(network).eval()
    state, advice = weights_of(checkpoint), f"Name their model with {option} or {option}-config."
    heading = f"{weights} does not hold the weights of {name}"
    require_fit(network.state_dict(), state, heading, advice, allow_spare=True)
    network.load_state_dict(state, strict=False)
    fold_norms(network)
    return LoadedModel(network.to(device), pipeline, checkpoint.get("meta", {}))


def _as_list(value: str | list[str]) -> list[str]:
    return [value] if isinstance(value, str) else value
