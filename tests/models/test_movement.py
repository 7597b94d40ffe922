from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from hit_mmaction.datasets.scenes import EntityRules, steps_around
from hit_mmaction.models.batching import Group
from hit_mmaction.models.features.regions import Regions
from hit_mmaction.models.movement import BOX_CHANNELS, CHANNELS, describe_movement, in_sight
from hit_mmaction.structures.entities import FrameEntities
from hit_mmaction.video.sampling import Sampling


def walk(count, *starts, speed=1.0, poses=True):
    """Persons of 10 by 20 pixels go right, and their joints shake."""
    random, frames = np.random.default_rng(0), []
    for at in range(count):
        shake = random.uniform([0, 0, 0.5], [10, 20, 1], (17, 3))
        corners = np.add(starts, [speed * at, 0])
        boxes = np.float32(np.hstack([corners, np.add(corners, [10, 20])]))
        joints = np.float32(shake + np.pad(corners, ((0, 0), (0, 1)))[:, None])
        persons = np.pad(boxes, ((0, 0), (0, 1)), constant_values=1)
        shown = slice(None if poses else 0)
        frames.append(FrameEntities(persons, pose_boxes=boxes[shown], keypoints=joints[shown]))
    return frames


def test_a_steady_walk_has_the_trend_spread_and_speed_of_a_line(make):
    found = describe_movement(make.scene(walk(15, (5, 5), speed=2)), reach=4)[9]
    spread = np.std(2 * np.arange(9))
    sideways = np.array([1, 0, 1, 0, 0, 0])
    expected = np.concatenate([sideways * pixels / 20 for pixels in (spread, spread, 2 * 3)])
    np.testing.assert_allclose(found[:18], 12 * expected / np.sqrt(expected + 0.01), atol=1e-4)
    np.testing.assert_allclose(found[18:BOX_CHANNELS], [4, 4, 2, 4])


@given(st.integers(1, 12), st.integers(1, 6), st.floats(0.5, 4), st.floats(0, 100))
def test_place_scale_and_neighbours_of_one_size_change_nothing(make, count, reach, scale, shift):
    alone = describe_movement(make.scene(walk(count, (5, 5))), reach)
    scene = make.scene(walk(count, (50, 30), (5, 5)))
    persons = replace(
        scene.persons,
        xyxy=scene.persons.xyxy * scale + shift,
        keypoints=scene.persons.keypoints * [scale, scale, 1] + [shift, shift, 0],
    )
    together = describe_movement(
        replace(scene, around=scene.around._replace(persons=persons)), reach
    )
    assert alone.shape == (count, CHANNELS)
    np.testing.assert_allclose(together, alone.repeat(2, 0), atol=1e-2)


def test_dropping_poses_gives_what_no_pose_model_would(make):
    def pooled(poses):
        regions = Regions({"detected": make.scene(walk(8, (5, 5), poses=poses))})
        return regions.attach(torch.zeros(len(regions), 1), movement_reach=3)["detected"]

    assert pooled(True).movement[:, BOX_CHANNELS:].any()
    np.testing.assert_array_equal(pooled(True).without_poses().movement, pooled(False).movement)


def test_nobody_has_no_movement(make):
    assert describe_movement(make.scene([FrameEntities()]), 3).shape == (0, CHANNELS)


def test_movement_is_what_stored_checkpoints_were_trained_on(make):
    stored = np.load(Path(__file__).parents[1] / "stored/movement_v2.npy")
    np.testing.assert_allclose(describe_movement(make.scene(walk(8, (5, 5))), 3), stored, atol=1e-4)


@given(st.integers(1, 9), st.integers(3, 8))
def test_movement_does_not_depend_on_where_stretches_end(length, reach):
    frames, steps = walk(20, (5, 5), (50, 30)), np.arange(20)
    frames[:2] = [FrameEntities()] * 2

    def movement(own):
        _, first, stop = steps_around(steps[own], steps[own], Sampling(), reach)
        near = slice(max(first, 0), stop)
        scene = EntityRules().scene(
            "video",
            size=(96, 64),
            frames=steps[near],
            steps=steps[near],
            windows=np.zeros((len(steps[own]), 2)),
            entities=[
                replace(found, tracks=np.arange(len(found.persons))) for found in frames[near]
            ],
            num_classes=1,
            own=slice(own.start - near.start, own.stop - near.start),
        )
        return describe_movement(scene, reach)

    parts = [movement(slice(start, start + length)) for start in range(0, 20, length)]
    np.testing.assert_allclose(np.concatenate(parts), movement(slice(0, 20)), atol=1e-3)


def track(boxes):
    """One person in frames of 96 by 64 pixels, which cut their boxes."""
    rows = np.float32([[*np.clip(box, 0, (96, 64) * 2), 1] for box in boxes])
    return [FrameEntities(row[None], tracks=np.zeros(1, int)) for row in rows]


@pytest.mark.parametrize(
    ("start", "step"), [((60, 15), (3, 0)), ((20, 15), (-3, 0)), ((40, 14), (0, 4))]
)
def test_leaving_the_picture_is_little_change_of_shape_and_little_evidence(make, start, step):
    corners = np.add(start, np.outer(np.arange(12), step))
    scene = make.scene(track(np.hstack([corners, np.add(corners, (16, 36))])))
    sides = np.diff(scene.persons.xyxy.reshape(-1, 2, 2), axis=1)[:, 0]
    shown, weight = (sides / (16, 36)).prod(1), in_sight(scene, 12)
    assert (weight[shown == 1] == 1).all()
    assert (weight[shown <= 0.25] < 0.3).all() and (shown <= 0.25).any()
    spread_of_sides = slice(10, 12)
    plain, aware = (
        describe_movement(scene, 12, edge_aware=aware)[:, spread_of_sides].max() ** 2
        for aware in (False, True)
    )
    assert aware < plain / 2

    head = make.head(streams=[], movement_reach=12, edge_aware=True)
    regions = Regions({"detected": scene})
    group = Group([head.attach(regions, torch.zeros(len(regions), 12))["detected"]], {})
    (scores,), head.edge_aware = head.score([group]), False
    np.testing.assert_allclose(scores, head.score([group])[0] * weight[:, None], atol=1e-6)


@pytest.mark.parametrize("floor", [50, 64])
def test_lying_down_is_the_same_at_the_bottom_edge(make, floor):
    angles = np.linspace(0, np.pi / 2, 12)
    widths, heights = (12 + 28 * part(angles) for part in (np.sin, np.cos))
    scene = make.scene(
        track([(30, floor - h, 30 + w, floor) for w, h in zip(widths, heights, strict=True)])
    )
    assert (in_sight(scene, 12) == 1).all()
    np.testing.assert_array_equal(
        describe_movement(scene, 12, edge_aware=True), describe_movement(scene, 12)
    )
