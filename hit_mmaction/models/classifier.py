"""From a person's vector to action probabilities, and their focal losses."""

import math

import torch
import torch.nn.functional as F
from mmengine.registry import MODELS
from torch import Tensor, nn

from hit_mmaction.errors import InputError

_LEAST_DOUBT = 1e-12


@MODELS.register_module()
class ActionClassifier(nn.Module):
    """Two hidden layers, then a softmax over the first classes and a sigmoid for each of the rest.

    Args:
        in_channels: ``C``.
        num_classes: Actions, not counting "no action".
        softmax_classes: How many of the first classes exclude each other: all by default, 14 on
            AVA, and 0 where a person may do any of them at once.
        no_action: Give the softmax one more class, for bystanders.
        action_odds: Outside training, an action's odds against none are multiplied by it.
        hidden_channels: The hidden layers' width.
        dropout: Before the last layer.
        gamma: The focal losses' exponent.
        softmax_weight: The softmax loss's weight beside the sigmoids' sum.
    """

    class_weights = ("logits.",)  # These start afresh when it is fine-tuned on other classes.

    def __init__(
        self,
        in_channels: int,
        num_classes: int,
        *,
        softmax_classes: int | None = None,
        no_action: bool = True,
        action_odds: float = 1.0,
        hidden_channels: int = 1024,
        dropout: float = 0.2,
        gamma: float = 2.0,
        softmax_weight: float = 1.2,
    ) -> None:
        super().__init__()
        self.softmax_classes = num_classes if softmax_classes is None else softmax_classes
        if not 0 <= self.softmax_classes <= num_classes:
            raise InputError(f"softmax_classes must be from 0 to num_classes ({num_classes}).")
        if not gamma >= 0:
            raise InputError(f"The classifier's gamma is {gamma}. Give 0 or more.")
        if not 0 < action_odds < math.inf:
            raise InputError(f"The classifier's action_odds is {action_odds}. Give more than 0.")
        self._lift = math.log(action_odds)
        self.no_action = no_action and self.softmax_classes > 0
        self.gamma, self.softmax_weight = gamma, softmax_weight
        self.hidden = nn.Sequential(
            nn.Linear(in_channels, hidden_channels),
            nn.ReLU(),
            nn.Linear(hidden_channels, hidden_channels),
            nn.ReLU(),
            nn.Dropout(dropout),
        )
        self.logits = nn.Linear(hidden_channels, self.no_action + num_classes)
        nn.init.normal_(self.logits.weight, std=0.01)
        nn.init.zeros_(self.logits.bias)

    def forward(self, persons: Tensor) -> Tensor:
        """``[P, C]`` to float32 logits, of which the first is "no action" if there is one."""
        return self.logits(self.hidden(persons)).float()

    def probabilities(self, logits: Tensor) -> Tensor:
        """``[P, num_classes]``."""
        if self._lift and not self.training:
            none = int(self.no_action)
            logits = torch.cat([logits[:, :none], logits[:, none:] + self._lift], 1)
        exclusive, free = self._split(logits)
        return torch.cat([exclusive.softmax(1)[:, int(self.no_action) :], free.sigmoid()], 1)

    def loss(self, logits: Tensor, targets: Tensor) -> dict[str, Tensor]:
        """Means over persons. ``targets`` is ``[P, num_classes]``, True for each action done."""
        exclusive, free = self._split(logits)
        chosen, done = targets[:, : self.softmax_classes], targets[:, self.softmax_classes :]
        count = max(len(logits), 1)
        losses = {}
        if self.softmax_classes:
            if self.no_action:
                chosen = torch.cat([~chosen.any(1, keepdim=True), chosen], 1)
            shares = chosen / chosen.sum(1, keepdim=True).clamp(min=1)
            total = (shares * self._focal(exclusive.log_softmax(1))).sum()
            losses["loss_softmax"] = self.softmax_weight * total / count
        if free.shape[1]:
            log_right = F.logsigmoid(torch.where(done, free, -free))
            losses["loss_sigmoid"] = self._focal(log_right).sum() / count
        return losses

    def _split(self, logits: Tensor) -> tuple[Tensor, Tensor]:
        edge = self.no_action + self.softmax_classes
        return logits[:, :edge], logits[:, edge:]

    def _focal(self, log_probability: Tensor) -> Tensor:
        # For a gamma below 1, the power's slope is infinite at 0.
        doubt = (-log_probability.expm1()).clamp(min=_LEAST_DOUBT)
        return -(doubt**self.gamma) * log_probability
