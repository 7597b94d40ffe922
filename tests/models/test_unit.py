import pytest
import torch
import torch.nn.functional as F

from hit_mmaction.models.interaction.unit import InteractionUnit, Keys


@pytest.fixture
def unit():
    torch.manual_seed(0)
    unit = InteractionUnit(6, 9, dropout=0, num_positions=5)
    for weights in unit.parameters():
        torch.nn.init.normal_(weights, std=0.5)
    return unit


def test_folded_maps_equal_the_formula_as_written(unit):
    x, rows, embed = torch.randn(3, 6), torch.randn(7, 11), torch.nn.Linear(11, 6)
    mask, positions = torch.rand(3, 7) > 0.3, torch.randint(5, (3, 7))
    folded = unit(x, Keys(rows, mask, positions, embed))
    for person in range(3):
        y, at = embed(rows[mask[person]]), positions[person, mask[person]]
        logits = (unit.key(y) + unit.key_position[at]) @ unit.query(x[person]) / 6**0.5
        attended = logits.softmax(0) @ (unit.value(y) + unit.value_position[at])
        expected = unit.shortcut(x[person]) + unit.out(F.layer_norm(attended, [6]).relu())
        torch.testing.assert_close(folded[person], expected, atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize("count", [0, 4])
def test_with_no_valid_key_it_adds_nothing(unit, count):
    x, nothing = torch.randn(2, 6), torch.zeros(2, count, dtype=torch.bool)
    keys = Keys(torch.randn(count, 6), nothing, nothing.long())
    assert torch.equal(unit(x, keys), unit.shortcut(x))
