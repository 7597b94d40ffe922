"""Find a backbone's weights in a checkpoint, and check them against a network."""

import re
from collections.abc import Mapping

from torch import nn

from hit_mmaction.runtime.checkpoint_file import State, require_fit, weight_shapes, weights_of


def backbone_state(checkpoint: Mapping) -> State:
    """The backbone's tensors, from a whole model's or from its own."""
    state, prefix = weights_of(checkpoint), "backbone."
    inside = {name[len(prefix) :]: state[name] for name in state if name.startswith(prefix)}
    return inside or state


def fill(network: nn.Module, state: State, source: str) -> None:
    """Load ``state`` if it matches ``network`` one to one; otherwise change nothing and raise."""
    wanted = network.state_dict()
    heading = f"{source} does not fit the backbone ({type(network).__name__})"
    require_fit(wanted, state, heading, _likely_cause(weight_shapes(wanted), weight_shapes(state)))
    network.load_state_dict(state, strict=False)


def _likely_cause(wanted: dict[str, list[int]], given: dict[str, list[int]]) -> str:
    unmatched = wanted.keys() ^ given.keys()
    lateral = "slow_path.conv1_lateral"
    if not wanted.keys() & given.keys():
        return "The file holds another kind of network, or no backbone."
    if f"{lateral}.conv.bias" in unmatched:
        if f"{lateral}.conv.bias" in given:
            return (
                "These weights need the Kinetics-700 network: build on "
                "configs/_base_/slowfast_k700_r50.py or slowfast_k700_r101.py."
            )
        return (
            "The Kinetics-700 network takes the output of `hit convert`. For MMAction2's weights, "
            "build on configs/_base_/slowfast_r50.py or slowfast_r101.py."
        )
    if f"{lateral}.bn.weight" in unmatched:
        return f"Set model.backbone.slow_pathway.lateral_norm={f'{lateral}.bn.weight' in given}."
    if any(re.search(r"layer\d\.\d+\.conv\d", name) for name in unmatched):
        return "The depths differ: set the backbone's depth to that of the weights."
    kernel = f"{lateral}.conv.weight"
    if kernel in given and kernel in wanted and given[kernel][2] != wanted[kernel][2]:
        return f"Set model.backbone.slow_pathway.fusion_kernel={given[kernel][2]}."
    return "Copy the backbone's settings from the config that these weights were trained with."
