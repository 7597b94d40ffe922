"""The head's smaller parts, each against a formula or another implementation."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torchvision.ops import roi_align, sigmoid_focal_loss

from hit_mmaction import AFM, PoseEncoder
from hit_mmaction.models.batching import Group, batch_groups
from hit_mmaction.models.classifier import ActionClassifier
from hit_mmaction.models.detector import _cropped
from hit_mmaction.models.feature_input import FeatureInput
from hit_mmaction.models.features.close_ups import CloseUps
from hit_mmaction.models.features.regions import Regions
from hit_mmaction.models.features.roi_pooling import pool_rois
from hit_mmaction.models.memory import Entry, MemoryBank, scene_entries
from hit_mmaction.models.person_sampler import PersonSampler
from hit_mmaction.structures.entities import FrameEntities


@given(st.integers(0, 1000), st.integers(2, 24), st.integers(2, 24))
def test_pooling_equals_mean_then_roi_align_then_max(seed, height, width):
    torch.manual_seed(seed)
    slow, fast = torch.randn(5, 4, height, width), torch.randn(2, 16, height, width)
    corners = (torch.rand(6, 2, 2) * torch.tensor([width, height]) * 16).sort(1).values
    boxes, windows = corners.flatten(1), torch.tensor([[0, 0.5], [0.25, 0.5], [0.25, 1]])
    ours = pool_rois([slow, fast], windows, boxes, [4, 0, 2], stride=16)
    for rows, (start, end) in ((slice(0, 4), (0, 2)), (slice(4, 6), (1, 4))):
        mean = torch.cat([slow[:, start:end].mean(1), fast[:, 4 * start : 4 * end].mean(1)])
        expected = roi_align(mean[None], [boxes[rows]], 7, 1 / 16, aligned=True).amax((2, 3))
        torch.testing.assert_close(ours[rows], expected, atol=1e-4, rtol=1e-4)


def test_a_map_of_one_cell_goes_to_every_box():
    summary, boxes = torch.randn(5, 2, 1, 1), torch.tensor([[0, 0, 9, 9], [90, 50, 220, 200.0]])
    ours = pool_rois([summary], torch.tensor([[0.0, 1]]), boxes, [2], stride=32)
    torch.testing.assert_close(ours, summary.mean(1).view(1, 5).expand(2, 5))


def test_a_pose_is_the_same_at_any_place_and_size_and_masked_when_absent():
    torch.manual_seed(0)
    encoder, keypoints = PoseEncoder(16).eval(), torch.rand(3, 17, 3)
    boxes = torch.tensor([[0.0, 0, 1, 1]] * 3)
    keypoints[1, :, 2] = keypoints[2, 5, 2] = 0
    moved = keypoints * torch.tensor([30, 30, 1]) + torch.tensor([7, 7, 0])
    moved[2, 5, :2] = 999  # a joint that was not found
    encoded = encoder(keypoints, boxes)
    torch.testing.assert_close(encoder(moved, boxes * 30 + 7), encoded, atol=1e-5, rtol=1e-4)
    assert encoded.any(1).tolist() == [True, False, True]


def test_afm_alone_treats_its_persons_as_one_keyframe():
    torch.manual_seed(0)
    fusion, (rgb, pose) = AFM(8).eval(), torch.randn(2, 3, 8)
    torch.nn.init.normal_(fusion.out.weight)
    torch.testing.assert_close(fusion(rgb, pose), fusion(rgb, pose, torch.ones(3, 3, dtype=bool)))
    apart = fusion(rgb, pose, torch.eye(3, dtype=bool))
    torch.testing.assert_close(apart[:1], fusion(rgb[:1], pose[:1]))
    assert not torch.allclose(apart, fusion(rgb, pose), atol=1e-3)


def test_ava_has_a_softmax_over_poses_and_sigmoids_for_the_rest():
    torch.manual_seed(0)
    classifier = ActionClassifier(4, 80, softmax_classes=14, no_action=False)
    logits, pose = torch.randn(5, 80), torch.randint(14, (5,))
    targets = torch.cat([F.one_hot(pose, 14).bool(), torch.rand(5, 66) > 0.9], 1)
    losses, entropy = (
        classifier.loss(logits, targets),
        F.cross_entropy(logits[:, :14], pose, reduction="none"),
    )
    torch.testing.assert_close(
        losses["loss_softmax"], 1.2 * ((1 - (-entropy).exp()) ** 2 * entropy).mean()
    )
    sigmoid = sigmoid_focal_loss(logits[:, 14:], targets[:, 14:].float(), alpha=-1, reduction="sum")
    torch.testing.assert_close(losses["loss_sigmoid"], sigmoid / 5)
    probabilities = classifier.probabilities(logits)
    torch.testing.assert_close(probabilities[:, :14].sum(1), torch.ones(5))
    torch.testing.assert_close(probabilities[:, 14:], logits[:, 14:].sigmoid())


@given(st.floats(0, 5), st.sampled_from([0, 3]), st.sampled_from([1.0, 20.0, 120.0, 1e4]))
def test_the_focal_losses_have_their_formula_s_slope_at_any_gamma(gamma, softmax_classes, size):
    classifier = ActionClassifier(
        4, 3, softmax_classes=softmax_classes, no_action=False, gamma=gamma, softmax_weight=1
    )
    logits = (size * torch.tensor([[1.0, -1, -1], [-1, 1, -1]])).requires_grad_()
    (loss,) = classifier.loss(logits, torch.tensor([[True, False, False]] * 2)).values()
    loss.backward()
    assert logits.grad.isfinite().all()
    first = logits.detach().double()
    log_right = first.log_softmax(1)[:, 0] if softmax_classes else F.logsigmoid(first[:, 0])
    right = log_right.exp()
    slope = (1 - right) ** gamma * (gamma * right * log_right - (1 - right))
    torch.testing.assert_close(logits.grad[:, 0], slope.float() / 2, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("num_classes", [1, 21])
def test_a_bystander_learns_no_action(num_classes):
    classifier = ActionClassifier(4, num_classes)
    logits = torch.zeros(1, num_classes + 1, requires_grad=True)
    classifier.loss(logits, torch.zeros(1, num_classes, dtype=bool))["loss_softmax"].backward()
    assert classifier.probabilities(logits - 100 * logits.grad).sum() < 0.01


def test_stale_entries_are_scaled_by_the_ratio_of_losses_also_after_a_resume(make):
    saved, bank = MemoryBank(), MemoryBank()
    saved.write(
        "video", {at: Entry(torch.ones(at, 12), loss) for at, loss in enumerate([9, 4, 1.0])}
    )
    saved.latest_loss = 2.0
    bank.load_state_dict(saved.state_dict())
    pooled = make.pooled([make.entities(np.random.default_rng(0), 1, 0)])
    inputs = batch_groups([Group([pooled], bank.read("video", range(9)))], bank)
    assert inputs.memory_step.tolist() == [1, 2, 2]
    assert torch.equal(inputs.memory, torch.full((3, 12), 0.5))


def test_a_step_remembers_its_most_confident_persons(make):
    found = make.entities(np.random.default_rng(0), 7, 0)
    found.persons[:, 4] = [0.6, 0.99, 0.7, 0.95, 0.9, 0.8, 0.85]
    pooled = make.pooled([found])
    best = pooled.rows(pooled.person_rows[[1, 3, 4, 6, 5]])
    assert torch.equal(scene_entries(pooled, 5)[0].features, best)


def test_training_keeps_actors_before_bystanders(make):
    pooled = make.pooled([make.entities(np.random.default_rng(0), 30, 2)] * 6)
    pooled.scene.persons.targets[np.arange(180) % 30 >= 4] = False
    persons = PersonSampler(max_keyframes=2).thin(pooled).scene.persons
    assert (len(persons), len(set(persons.keyframe)), persons.targets.sum()) == (20, 2, 8)


def test_each_person_gets_one_close_up_that_holds_their_path(make):
    frames = [make.entities(np.random.default_rng(0), 2, 0) for _ in range(5)]
    for at, found in enumerate(frames):
        found.persons[:, :4] = np.add([[2, 5, 12, 25], [70, 30, 80, 60]], [at, 0, at, 0])
    scene = make.scene(frames)
    crops, boxes = CloseUps().looks(scene)[0], scene.persons.xyxy
    assert len(np.unique(crops[0::2], axis=0)) == len(np.unique(crops[1::2], axis=0)) == 1
    assert (crops[:, :2] <= boxes[:, :2]).all()
    assert (crops[:, 2:] >= boxes[:, 2:]).all()
    assert crops[0, 2] < crops[1, 0]
    assert np.array_equal(CloseUps(max_count=1).looks(scene)[0], crops)


def test_everyone_in_a_crowd_has_a_close_up_and_training_drops_only_bystanders(make):
    x, y = np.mgrid[:6, :2].reshape(2, -1) * [[16], [32]]
    crowd = FrameEntities(np.float32(np.column_stack([x, y, x + 8, y + 12, x * 0 + 1])))
    scene, close_ups = make.scene([crowd]), CloseUps(max_count=2, least_side=0.1)
    crops = close_ups.looks(scene)[0]
    assert len(np.unique(crops, axis=0)) == 12 and (crops[:, 2:] - crops[:, :2]).max() == 15
    scene.persons.targets[:9] = False
    assert close_ups.for_training(scene).persons.index.tolist() == [0, 9, 10, 11]


def test_a_full_bank_forgets_the_video_that_was_written_longest_ago():
    bank, entry = MemoryBank(max_values=30), Entry(torch.ones(1, 10))
    for video in ("a", "b", "c", "a", "d"):
        bank.write(video, {0: entry})
    assert [bool(bank.read(video, [0])) for video in "abcd"] == [True, False, True, True]


def test_a_second_look_is_mirrored_and_averaged_with_the_first(make):
    frames = [make.entities(np.random.default_rng(0), 1, 0, poses=False)]
    frames[0].persons[0, :4] = [2, 10, 22, 50]
    clip = torch.zeros(3, 1, 64, 96, dtype=torch.uint8)
    clip[..., 10:50, 2:12] = 200  # the person's left half
    regions = Regions({"detected": make.scene(frames)}, CloseUps(size=48, second_look=True))
    square, hugging = sorted(regions.passes(), key=lambda part: part.crop[0] > part.crop[2])
    assert (square.crop.tolist(), hugging.crop.tolist()) == ([0, 6, 48, 54], [24, 6, 0, 54])
    np.testing.assert_allclose(hugging.boxes, [[2, 3, 46, 45]])
    assert _cropped(clip, hugging)[0, 0, 24, [12, 36]].tolist() == [0, 200]
    pooled = regions.attach(torch.tensor([[1.0], [4.0]]))["detected"]
    assert pooled.rows(pooled.person_rows).item() == 2.5


@given(st.lists(st.integers(0, 9), min_size=1, max_size=6).filter(sum))
def test_centring_takes_off_the_mean_of_all_batches(sizes):
    rows = 5 + torch.randn(sum(sizes), 3, generator=torch.Generator().manual_seed(0))
    centring = FeatureInput(3, centred=True, dropout=0.5).eval()
    for batch in rows.split(sizes):
        centring.observe(batch)
    torch.testing.assert_close(centring(rows), rows - rows.mean(0))


def test_an_object_whose_person_is_out_of_sight_needs_no_close_up(make):
    scene = make.scene([make.entities(np.random.default_rng(0), 3, 3)])
    scene = replace(scene, persons=scene.persons.take(slice(0)))
    (part,) = Regions({"detected": scene}, CloseUps(second_look=True)).passes()
    assert (part.crop.tolist(), len(part.boxes)) == ([0, 0, 96, 64], 3)


@pytest.mark.parametrize("softmax_classes", [0, 2, 3])
def test_action_odds_multiply_the_odds_against_no_action_except_in_training(softmax_classes):
    plain, lifted = (
        ActionClassifier(4, 3, softmax_classes=softmax_classes, action_odds=odds) for odds in (1, 5)
    )
    logits = plain(torch.randn(6, 4)).detach() * 100
    assert torch.equal(lifted.probabilities(logits), plain.probabilities(logits))

    def odds(classifier):
        chances = classifier.eval().probabilities(logits.double())
        none = 1 - chances
        none[:, :softmax_classes] = 1 - chances[:, :softmax_classes].sum(1, keepdim=True)
        return chances / none

    assert torch.allclose(odds(lifted), 5 * odds(plain))
