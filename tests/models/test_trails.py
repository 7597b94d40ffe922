"""Trails, their encoder, and the pose encoder's own loss and vote."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from hit_mmaction.datasets.scenes import EntityRules
from hit_mmaction.errors import InputError
from hit_mmaction.models.batching import Group
from hit_mmaction.models.memory import MemoryBank
from hit_mmaction.models.movement import describe_movement
from hit_mmaction.models.trail_encoder import TrailEncoder
from hit_mmaction.models.trails import trails_of
from hit_mmaction.structures.entities import FrameEntities
from hit_mmaction.structures.keypoints import MIRRORED_JOINTS

VOTING = dict(movement_reach=8, trail_reach=8, pose_vote=0.25)


def frame(*lefts, width=10):
    """Persons in rows of their own, with every joint at the top left corner of the box."""
    boxes = np.float32([[x, 5 + 25 * n, x + width, 25 + 25 * n] for n, x in enumerate(lefts)])
    persons = np.pad(boxes, ((0, 0), (0, 1)), constant_values=1)
    joints = persons[:, None, [0, 1, 4]].repeat(17, 1)
    found = FrameEntities(persons, pose_boxes=boxes, keypoints=joints)
    return replace(found, tracks=np.arange(len(lefts)))


def scene_of(frames, steps, own=slice(None)):
    steps = np.array(steps)
    windows = np.tile(np.float32([0, 1]), (len(steps[own]), 1))
    given = dict(frames=np.arange(len(steps)), steps=steps, windows=windows, entities=frames)
    return EntityRules().scene("video", size=(96, 64), num_classes=3, own=own, **given)


@settings(max_examples=20)
@given(st.sets(st.integers(0, 30), min_size=1), st.integers(0, 13))
def test_a_trail_has_the_nearest_step_of_its_own_track_wherever_stretches_end(steps, reach):
    steps = sorted(steps)
    frames = [frame(step, 50 + step) for step in steps]
    trails = trails_of(scene_of(frames, steps), reach)
    for place, now in enumerate(steps):
        near = [step for step in steps if abs(step - now) <= reach]
        for sample, offset in enumerate(range(-(reach // 4) * 4, reach + 1, 4)):
            distance, nearest = min((abs(step - now - offset), step) for step in near)
            expected = [[nearest, 5, 1], [50 + nearest, 30, 1]] * np.array(distance <= 2)
            for point in (0, 17):
                np.testing.assert_equal(trails[2 * place : 2 * place + 2, sample, point], expected)
    own = slice(near.index(now), None)
    alone = trails_of(scene_of(frames[-len(near) :], near, own), reach)
    np.testing.assert_equal(alone, trails[-2:])


def test_a_box_that_the_edge_has_cut_is_not_in_the_trail():
    leaving = [frame(left, width=min(10, 96 - left)) for left in range(76, 94, 2)]
    scene = scene_of(leaving, range(9))
    assert trails_of(scene, 4)[4, :, 17, 2].tolist() == [1, 1, 1]
    assert trails_of(scene, 4, edge_aware=True)[4, :, 17, 2].tolist() == [1, 1, 0]


def moving(make, frames):
    pooled = make.pooled(frames)
    return replace(pooled, movement=describe_movement(pooled.scene, VOTING["movement_reach"]))


def random_trails(count=6):
    torch.manual_seed(0)
    trails = torch.rand(count, 5, 19, 3) * torch.tensor([40, 40, 1])
    trails[:, :, 17:, 2] = 1
    trails[:, :, 18, :2] += 50
    return trails


def test_the_code_follows_time_but_not_place_size_or_what_was_not_seen():
    trails, encoder = random_trails(), TrailEncoder(16).eval()
    trails[:, :, 3, 2] = 0
    moved = trails * torch.tensor([2.5, 2.5, 1]) + torch.tensor([70, -30, 0])
    moved[:, :, 3, :2] = 1000
    longer = torch.nn.functional.pad(moved, (0, 0, 0, 0, 2, 2))
    torch.testing.assert_close(encoder(longer), encoder(trails), atol=1e-4, rtol=0)
    assert (encoder(trails.flip(1)) - encoder(trails)).abs().max() > 0.01


@pytest.mark.parametrize("mirror", [False, True])
def test_training_mirrors_as_a_camera_would_and_only_when_asked(mirror):
    trail = random_trails(1)
    encoder = TrailEncoder(16, dropout=0, jitter=0, mirror=mirror).eval()
    seen_mirrored = trail[:, :, [*MIRRORED_JOINTS, 17, 18]] * torch.tensor([-1, 1, 1])
    seen_mirrored[:, :, 17:, 0] = seen_mirrored[:, :, [18, 17], 0]
    choices = encoder(torch.cat([trail, seen_mirrored]))
    errors, chosen = (
        (encoder.train()(trail.repeat(20, 1, 1, 1))[:, None] - choices).norm(dim=-1).min(1)
    )
    assert errors.max() < 1e-3 and set(chosen.tolist()) == {0, int(mirror)}


def test_jitter_makes_up_no_movement():
    still = random_trails()[:, :1].repeat(1, 5, 1, 1)
    encoder, described = TrailEncoder(16, mirror=True), []
    encoder.steps.register_forward_pre_hook(lambda _, given: described.append(given[0]))
    encoder.train()(still)
    encoder.eval()(still)
    jittered, plain = described
    assert (jittered - plain).abs().max() > 0.1
    torch.testing.assert_close(jittered, jittered[:, :1].expand_as(jittered), atol=1e-3, rtol=0)


@pytest.mark.parametrize("trail_reach", [None, 8])
def test_a_voting_encoder_learns_from_its_own_loss_alone(make, trail_reach):
    head = make.head(**{**VOTING, "trail_reach": trail_reach}, sampler=dict(pose_dropout=0)).train()
    pooled = moving(make, [make.entities(np.random.default_rng(0), 3, 2)] * 3)
    losses = head.pooled_loss([{"detected": pooled}])

    def reached(loss):
        head.zero_grad()
        loss.backward(retain_graph=True)
        return {name for name, weights in head.named_parameters() if weights.grad is not None}

    own = {name for name, _ in head.named_parameters() if name.startswith("pose_")}
    assert reached(losses["loss_softmax_of_pose"]) == own
    assert reached(losses["loss_softmax"]) == {name for name, _ in head.named_parameters()} - own


def test_scores_are_the_weighted_geometric_mean_of_the_two_classifiers(make):
    groups = [Group([moving(make, [frame(step, 50) for step in range(9)])], {})]
    odds = {}
    for vote in (1e-9, 0.25, 1):
        (scores,) = make.head(**{**VOTING, "pose_vote": vote}).score(groups)
        odds[vote] = np.log(scores[:, 0] / scores[:, 1])
    assert abs(odds[1] - odds[1e-9]).min() > 0.01
    np.testing.assert_allclose(odds[0.25], 0.75 * odds[1e-9] + 0.25 * odds[1], atol=1e-4)


def test_dropped_poses_leave_the_whole_trail(make):
    pooled = moving(make, [frame(step) for step in range(9)]).without_poses()
    trails = make.head(**VOTING).batch([Group([pooled], {})], MemoryBank()).trails
    assert not trails[:, :, :17].any() and trails[4, :, 17, 0].tolist() == [0, 0, 4, 8, 0]


@pytest.mark.parametrize("persons", [0, 1])
def test_missing_entities_leave_no_weight_out_of_the_graph(make, persons):
    head = make.head(**VOTING, edge_aware=True, pose_encoder=dict(mirror=True)).train()
    pooled = moving(make, [make.entities(np.random.default_rng(0), persons, 0, False)])
    sum(head.pooled_loss([{"detected": pooled}]).values()).backward()
    assert all(weights.grad.isfinite().all() for weights in head.parameters())


@pytest.mark.parametrize(
    "options", [dict(pose_vote=1.5), dict(trail_reach=-1), dict(pose_encoder=dict(jitter=-1))]
)
def test_senseless_options_are_refused(make, options):
    with pytest.raises(InputError, match=r"pose_vote|trail_reach|jitter"):
        make.head(**{**VOTING, **options})
