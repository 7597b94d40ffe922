from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from mmengine import Config
from torch.utils.flop_counter import FlopCounterMode

from hit_mmaction.files import shipped_configs
from hit_mmaction.models.batching import Group
from hit_mmaction.models.roi_head import HITRoIHead
from hit_mmaction.models.scoring_loop import MemoryQueue

# For each keyframe: persons, objects, and whether there are poses.
LAYOUTS = st.lists(
    st.tuples(st.integers(0, 7), st.integers(0, 7), st.booleans()), min_size=1, max_size=9
)
ABLATIONS = sorted((shipped_configs() / "ablations").glob("*.py"))


def frames_of(make, layout, seed=0):
    random = np.random.default_rng(seed)
    return [make.entities(random, *keyframe) for keyframe in layout]


def scores(head, *scenes, **options):
    return head.score([Group([pooled], head.entries(pooled)) for pooled in scenes], **options)


@pytest.fixture(scope="module")
def head(make):
    return make.head()


@given(LAYOUTS, LAYOUTS)
def test_batch_mates_and_their_order_change_nothing(make, head, first, second):
    one, other = make.pooled(frames_of(make, first)), make.pooled(frames_of(make, second, 1), "b")
    (alone,) = scores(head, one)
    assert alone.shape == (sum(keyframe[0] for keyframe in first), 3)
    assert np.isfinite(alone).all()
    np.testing.assert_allclose(scores(head, one, other)[0], alone, atol=1e-5)
    np.testing.assert_allclose(scores(head, other, other, one)[2], alone, atol=1e-5)


@given(LAYOUTS)
def test_the_order_of_persons_and_objects_changes_nothing(make, head, layout):
    frames = frames_of(make, layout)
    backwards = [replace(f, persons=f.persons[::-1], objects=f.objects[::-1]) for f in frames]
    ends = np.cumsum([keyframe[0] for keyframe in layout])[:-1]
    turned = [part[::-1] for part in np.split(scores(head, make.pooled(backwards))[0], ends)]
    np.testing.assert_allclose(
        np.concatenate(turned), scores(head, make.pooled(frames))[0], atol=1e-5
    )


@settings(max_examples=8)
@given(st.integers(1, 25), st.booleans())
def test_a_video_in_stretches_scores_as_it_does_whole(make, head, stretch, past_only):
    frames = frames_of(make, [(at % 9 * 4, at % 3, True) for at in range(40)])
    classifier, scored = MemoryQueue(head, past_only=past_only), []
    for start in range(0, 40, stretch):
        scored += classifier.add(make.pooled(frames[start : start + stretch], first_step=start))
    in_parts = np.concatenate([part.scores for part in scored + classifier.finish()])
    (whole,) = scores(head, make.pooled(frames), past_only=past_only)
    np.testing.assert_allclose(in_parts, whole, atol=1e-5)


@pytest.mark.parametrize(
    ("changed", "past_only", "matters"),
    [(1, False, True), (7, False, True), (0, False, False), (8, False, False), (5, True, False)],
)
def test_memory_reaches_three_steps_each_way(make, head, changed, past_only, matters):
    frames = frames_of(make, [(1, 1, True)] * 9)
    before = scores(head, make.pooled(frames), past_only=past_only)[0][4]
    frames[changed] = frames_of(make, [(1, 1, True)], seed=9)[0]
    after = scores(head, make.pooled(frames), past_only=past_only)[0][4]
    assert (abs(after - before).max() > 1e-6) == matters


def test_training_memory_stays_within_its_video_and_out_of_testing(make):
    head = make.head(dropout=0, sampler=dict(pose_dropout=0))
    frames = frames_of(make, [(2, 1, True)] * 4)
    later = make.pooled(frames[2:], first_step=2)

    def loss(pooled):
        return head.pooled_loss([{"detected": pooled}])["loss_softmax"].item()

    alone, tested = loss(later), scores(head, later)[0]
    loss(make.pooled(frames[:2], "another video"))
    assert loss(later) == pytest.approx(alone, abs=1e-6)
    loss(make.pooled(frames[:2]))
    assert loss(later) != pytest.approx(alone, abs=1e-5)
    np.testing.assert_array_equal(scores(head, later)[0], tested)


@pytest.mark.parametrize("path", ABLATIONS, ids=lambda path: path.stem)
def test_each_ablation_takes_a_step_that_reaches_every_weight(make, path):
    options = Config.fromfile(path).model.roi_head
    for name in ("type", "in_channels", "num_classes"):
        del options[name]
    head = make.head(**options, sampler=dict(pose_dropout=0)).train()
    assert {n: w.shape for n, w in head.named_parameters()} != {
        n: w.shape for n, w in make.head().named_parameters()
    }
    before = {name: weights.clone() for name, weights in head.named_parameters()}
    pooled = make.pooled(frames_of(make, [(3, 4, True)] * 3))
    head.pooled_loss([{"detected": pooled}])["loss_softmax"].backward()
    assert [name for name, weights in head.named_parameters() if not weights.grad.any()] == []
    torch.optim.SGD(head.parameters(), lr=0.1).step()
    assert not torch.equal(head.classifier.logits.weight, before["classifier.logits.weight"])


@pytest.mark.parametrize("keyframe", [(0, 0, False), (1, 0, False)])
def test_missing_entities_leave_no_weight_out_of_the_graph(make, keyframe):
    """DDP would hang on a weight with no gradient."""
    head = make.head().train()
    loss = head.pooled_loss([{"detected": make.pooled(frames_of(make, [keyframe]))}])[
        "loss_softmax"
    ]
    loss.backward()
    assert all(weights.grad.isfinite().all() for weights in head.parameters())


def test_a_loss_of_nan_stops_training_and_spares_the_memory(make):
    head = make.head().train()
    torch.nn.init.constant_(head.classifier.logits.bias, float("nan"))
    with pytest.raises(FloatingPointError, match="Lower optim_wrapper"):
        head.pooled_loss([{"detected": make.pooled(frames_of(make, [(1, 1, True)]))}])
    assert len(head.bank) == 0


def test_one_person_with_full_memory_costs_under_a_gigaflop(make):
    head = HITRoIHead(2304, 21).eval()
    crowd = make.pooled(frames_of(make, [(5, 0, False)] * 61), channels=2304)
    person = make.pooled(frames_of(make, [(1, 9, True)]), first_step=30, channels=2304)
    memory = head.entries(crowd)
    assert sum(len(entry.features) for entry in memory.values()) == 305
    with FlopCounterMode(display=False) as counter:
        head.score([Group([person], memory)])
    assert 0.3e9 < counter.get_total_flops() < 1e9
