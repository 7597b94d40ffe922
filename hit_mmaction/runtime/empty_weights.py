"""Building a network whose weights are about to be loaded."""

from collections.abc import Callable, Mapping
from typing import Any

from torch import Tensor, nn
from torch.overrides import TorchFunctionMode


class without_random_weights(TorchFunctionMode):
    """Meanwhile, this thread's linear layers and convolutions are left unfilled.

    Drawing X-CLIP's weights takes as long as a pass. Unlike the meta device, this leaves buffers
    that no checkpoint holds as they should be.
    """

    def __torch_function__(
        self, function: Callable, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function is nn.init.kaiming_uniform_ and isinstance(kwargs["tensor"], nn.Parameter):
            return kwargs["tensor"]
        return function(*args, **(kwargs or {}))


def adopt_weights(network: nn.Module, state: Mapping[str, Tensor]) -> None:
    """Load ``state``, which then belongs to the network. What fits as it is, is not copied."""
    for name, own in network.named_parameters():
        given = state.get(name, own)
        if (given.shape, given.stride(), given.dtype) == (own.shape, own.stride(), own.dtype):
            own.data = given.data
    network.load_state_dict(state, strict=False)
