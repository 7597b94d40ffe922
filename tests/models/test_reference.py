"""Every stage against what the authors' model computes with the same random weights."""

import re

import numpy as np
import pytest
import torch

from hit_mmaction.models.batching import HeadInputs
from hit_mmaction.models.interaction.fusion import AFM
from hit_mmaction.models.interaction.transformer import InteractionTransformer

REACH = 2


def our_name(name):
    name = re.sub(r"layer(\d)", lambda match: f"layers.{int(match[1]) - 1}", name)
    name = re.sub(r"(_mix(\.\d)?)$", r"\1.logits", name)
    return re.sub(r"^(rgb|pose)", r"streams.\1", name).replace("afm.", "fusion.")


@pytest.fixture(scope="module")
def reference(shared):
    return {
        k: torch.from_numpy(v).float()
        for k, v in np.load(shared / "reference/interaction.npz").items()
    }


def stages(reference, cases, *, training):
    model = InteractionTransformer(
        24, fusion=AFM(16, dropout=0), channels=16, num_layers=2, reach=REACH, dropout=0
    ).train(training)
    model.load_state_dict(
        {
            our_name(name.removeprefix("weights/")): weights
            for name, weights in reference.items()
            if name.startswith("weights/") and not name.endswith("key.bias")
        }
    )

    def joined(kind):
        parts = [reference[f"{case}/in/{kind}"].flatten(0, -2) for case in cases]
        keyframe = torch.cat([torch.full([len(part)], at) for at, part in enumerate(parts)])
        return torch.cat(parts), keyframe

    persons, keyframe = joined("persons")
    memory_step = torch.cat(
        [
            100 * at + torch.arange(-REACH, REACH + 1).repeat_interleave(memory.shape[1])
            for at, memory in enumerate(reference[f"{case}/in/memory"] for case in cases)
        ]
    )
    entities = (*joined("objects"), *joined("hands"), joined("memory")[0], memory_step)
    inputs = HeadInputs(persons, keyframe, 100 * keyframe, None, None, *entities)

    seen = {}
    for name, module in {**model.streams, "fused": model.fusion}.items():
        module.register_forward_hook(lambda _, __, out, name=name: seen.update({name: out}))
    temporal = model(joined("poses")[0], inputs.keys(REACH))
    rgb, latest = seen["rgb"]
    by_kind = {f"rgb_{kind}": latest[kind] for kind in ("person", "object", "hand")}
    return dict(by_kind, rgb=rgb, pose=seen["pose"][0], fused=seen["fused"], temporal=temporal)


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("cases", [["crowd"], ["solo"], ["crowd", "solo"], ["solo", "crowd"]])
def test_every_stage_matches(reference, cases, training):
    ours = stages(reference, cases, training=training)
    assert len(ours) == sum(name.startswith("solo/out/") for name in reference)
    for stage, values in ours.items():
        expected = torch.cat([reference[f"{case}/out/{stage}"] for case in cases])
        torch.testing.assert_close(
            values, expected, atol=1e-4, rtol=0, msg=lambda text, stage=stage: f"{stage}: {text}"
        )
