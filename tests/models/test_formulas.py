"""The interaction module against its formulas, written out in NumPy for one keyframe.

Here every key is projected, nothing is masked or batched, and each step has its own line.
"""

import numpy as np
import pytest
import torch

from hit_mmaction.models.batching import HeadInputs
from hit_mmaction.models.interaction.fusion import AFM
from hit_mmaction.models.interaction.transformer import InteractionTransformer

C, D, LAYERS, REACH = 12, 8, 2, 2


def softmax(values, axis):
    raised = np.exp(values - values.max(axis, keepdims=True))
    return raised / raised.sum(axis, keepdims=True)


def standardised(x):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)


class Formulas:
    def __init__(self, weights, places):
        self.weights, self.places = weights, places

    def linear(self, name, x):
        """One that has no weights is the identity."""
        if f"{name}.weight" not in self.weights:
            return x
        return x @ self.weights[f"{name}.weight"].T + self.weights.get(f"{name}.bias", 0)

    def mix(self, name, parts):
        shares = softmax(self.weights[f"{name}.logits"], 0)
        return sum(share * part for share, part in zip(shares, parts, strict=True))

    def unit(self, name, x, rows):
        keys, values = self.linear(f"{name}.key", rows), self.linear(f"{name}.value", rows)
        if name.endswith("memory"):
            keys = keys + self.weights[f"{name}.key_position"][self.places]
            values = values + self.weights[f"{name}.value_position"][self.places]
        attended = softmax(self.linear(f"{name}.query", x) @ keys.T / D**0.5, 1) @ values
        update = self.linear(f"{name}.out", standardised(attended).clip(0))
        return self.linear(f"{name}.shortcut", x) + update

    def stream(self, name, queries, keys):
        x = self.linear(f"{name}.embed.query", queries)
        keys = {kind: self.linear(f"{name}.embed.{kind}", rows) for kind, rows in keys.items()}
        history, latest = [], {}
        for layer in range(LAYERS):
            units = f"{name}.layers.{layer}"
            for kind in ("person", "object", "hand", "memory"):
                if len(history) > 1:
                    x = self.mix(f"{name}.history_mix.{len(history)}", history)
                if kind == "person":
                    x = self.unit(f"{units}.person", x, x if history else keys["person"])
                else:
                    ahead = [
                        self.unit(f"{units}.{k}", x, keys[k]) for k in ("object", "memory", "hand")
                    ]
                    if layer == LAYERS - 1:
                        ahead[1] = self.linear(f"{name}.narrow", ahead[1])
                    x = self.mix(f"{name}.lookahead_mix", [x, *ahead])
                    if (layer, kind) != (LAYERS - 1, "memory"):
                        x = self.unit(f"{units}.{kind}", x, keys[kind])
                history.append(x)
                latest[kind] = x
        return x, latest, keys["memory"]

    def afm(self, x):
        query, key, value = (self.linear(f"fusion.{n}", x) for n in ("query", "key", "value"))
        attended = standardised(softmax(query @ key.T / (2 * D) ** 0.5, 1) @ value)
        attended = attended * self.weights["fusion.norm.weight"] + self.weights["fusion.norm.bias"]
        return self.linear("fusion.project", x + self.linear("fusion.out", attended.clip(0)))

    def __call__(self, poses, keys):
        rgb, latest, _ = self.stream("streams.rgb", keys["person"], keys)
        pose, _, memory = self.stream("streams.pose", poses, latest | {"memory": keys["memory"]})
        fused = self.afm(np.hstack([rgb, pose]))
        return self.unit(f"streams.pose.layers.{LAYERS - 1}.memory", fused, memory)


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize(("persons", "remembered"), [(3, 9), (2, 80)])
def test_the_interaction_module_computes_its_formulas(training, persons, remembered):
    torch.manual_seed(0)
    model = InteractionTransformer(
        C, fusion=AFM(D, dropout=0), channels=D, num_layers=LAYERS, reach=REACH, dropout=0
    )
    for weights in model.double().train(training).parameters():
        torch.nn.init.normal_(weights, std=0.4)
    counts = dict(person=persons, object=4, hand=2, memory=remembered)
    rows = {kind: torch.randn(count, C).double() for kind, count in counts.items()}
    zeros = {kind: torch.zeros(count, dtype=int) for kind, count in counts.items()}
    poses, steps = torch.randn(persons, D).double(), torch.arange(remembered) % 7 - 3
    inputs = HeadInputs(
        *(rows["person"], zeros["person"], zeros["person"], None, None),
        *(rows["object"], zeros["object"], rows["hand"], zeros["hand"], rows["memory"], steps),
    )
    found = model(poses, inputs.keys(REACH)).detach()

    near = steps.abs() <= REACH
    keys = {kind: part.numpy() for kind, part in (rows | {"memory": rows["memory"][near]}).items()}
    weights = {name: part.numpy() for name, part in model.state_dict().items()}
    expected = Formulas(weights, steps[near].numpy() + REACH)(poses.numpy(), keys)
    np.testing.assert_allclose(found, expected, atol=1e-9)
