"""Integer layers against the float ones that they stand in for."""

import pytest
import torch
from torch import nn

from hit_mmaction.errors import InputError
from hit_mmaction.runtime import calibration
from hit_mmaction.runtime.accelerate import accelerate
from hit_mmaction.runtime.int8 import Bytes, FusedConv, Int8Conv, Seen, as_float
from hit_mmaction.runtime.precision import uses_int8

CPU = torch.device("cpu")
pytestmark = pytest.mark.skipif(not uses_int8(CPU), reason="needs a CPU with AVX2")


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.main = FusedConv(3, 16, 7, 2), FusedConv(16, 32, 3, 2)
        self.shortcut = FusedConv(16, 32, 1, 2, relu=False)

    def forward(self, pixels):
        maps = self.first(pixels)
        return as_float(self.main(maps, self.shortcut(maps)))


def error(found, expected):
    return float((found - expected).norm() / expected.norm())


def test_convolutions_are_close_at_sizes_that_were_not_calibrated():
    torch.manual_seed(0)
    network = Residual().requires_grad_(False)
    pictures = calibration.drawn_pictures(5, 64)
    fast = accelerate(network, examples=lambda: pictures[:3].split(1))
    for batch in (pictures[3:], pictures[4:, :, :37, :50]):
        assert 0 < error(fast(batch), network(batch)) < 0.03


def test_weights_are_rearranged_once_for_each_size_and_kept_once_for_each_layout(capfd):
    seen = Seen(torch.zeros(512), torch.ones(512), torch.tensor([0.0, 1.0]))
    conv = Int8Conv(FusedConv(512, 2048, 1).requires_grad_(False), seen)

    def reorders():
        with torch.backends.mkldnn.verbose(torch.backends.mkldnn.VERBOSE_ON):
            for side in range(2, 17):
                values = torch.zeros(1, side, side, 512, dtype=torch.uint8).permute(0, 3, 1, 2)
                conv(Bytes(values, 1.0, 0))
        return capfd.readouterr().out.count(",reorder,")

    assert reorders() > 0
    assert reorders() == 0
    assert len(conv._by_layout) <= 4


def test_a_huge_channel_or_token_does_not_drown_the_others():
    torch.manual_seed(0)
    network = nn.Linear(1024, 256).requires_grad_(False)
    network.weight[:, 0] = 0

    def tokens():
        values = torch.randn(2, 20, 1024)
        values[..., 0] = 300 + 30 * values[..., 0]
        return values

    fast, batch = accelerate(network, examples=lambda: [tokens()]), tokens()
    batch[0, 0] *= 1000
    assert 0 < error(fast(batch)[1], network(batch)[1]) < 0.03


def test_a_calibration_is_made_once_for_each_set_of_weights():
    calls = []

    def examples():
        calls.append(1)
        return [calibration.drawn_pictures(1, 32)]

    network, batch = Residual(), torch.randn(1, 3, 32, 32)
    first, second = (accelerate(network, examples=examples)(batch) for _ in range(2))
    assert len(calls) == 1 and torch.equal(first, second)
    accelerate(Residual(), examples=examples)
    assert len(calls) == 2


def test_it_can_be_turned_off(monkeypatch):
    monkeypatch.setenv("HIT_INT8", "0")
    assert not uses_int8(CPU)
    monkeypatch.setenv("HIT_INT8", "off")
    with pytest.raises(InputError, match="Give 0"):
        uses_int8(CPU)
