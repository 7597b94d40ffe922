import numpy as np
import pytest
import torch

import hit_mmaction.plugin  # noqa: F401
from hit_mmaction.datasets.scenes import EntityRules, FrameTruth
from hit_mmaction.models.features.regions import Regions
from hit_mmaction.models.roi_head import HITRoIHead
from hit_mmaction.structures.entities import FrameEntities
from hit_mmaction.structures.view import View

SIZE = (96, 64)


def _boxes(random, count):
    corners = random.uniform(0, 30, (count, 2))
    return np.hstack([corners, corners + random.uniform(20, 34, (count, 2))]).astype(np.float32)


def _entities(random, persons, objects, poses=True):
    boxes = _boxes(random, persons)
    joints = random.uniform([0, 0, 0.4], [64, 64, 1], (persons, 17, 3)).astype(np.float32)
    return FrameEntities(
        np.column_stack([boxes, np.full(persons, 0.9, np.float32)]),
        np.column_stack([_boxes(random, objects), random.uniform(0.3, 1, objects)]),
        boxes[: persons * poses],
        joints[: persons * poses],
    )


def _scene(frames, video="video", first_step=0):
    """Everybody does the first of three actions."""
    steps = first_step + np.arange(len(frames))
    truths = [
        FrameTruth(found.persons[:, :4], np.tile([True, False, False], (len(found.persons), 1)))
        for found in frames
    ]
    return (
        EntityRules()
        .scene(
            video,
            size=SIZE,
            frames=steps,
            steps=steps,
            windows=np.tile(np.float32([0, 1]), (len(frames), 1)),
            entities=frames,
            num_classes=3,
            truths=truths,
        )
        .seen_through(View(SIZE))
    )


def _pooled(frames, video="video", first_step=0, channels=12):
    """Features are a fixed function of the box and the step, as a backbone's would be."""
    regions = Regions({"detected": _scene(frames, video, first_step)})
    part = next(regions.passes())
    steps = first_step + np.arange(len(frames)).repeat(part.counts)
    mix = np.random.default_rng(0).normal(size=(5, channels))
    features = np.sin(np.column_stack([part.boxes, steps]) @ mix)
    return regions.attach(torch.from_numpy(features).float())["detected"]


def _head(**options):
    """A small head in which every weight matters: fresh ones start with zeros."""
    torch.manual_seed(0)
    settings = dict(channels=8, memory_reach=3, classifier=dict(hidden_channels=16))
    head = HITRoIHead(12, 3, **{**settings, **options})
    for weights in head.parameters():
        torch.nn.init.normal_(weights, std=0.3)
    return head.eval()


@pytest.fixture(scope="session")
def make():
    """Builders of random entities, scenes, pooled scenes and heads."""
    builders = dict(entities=_entities, scene=_scene, pooled=_pooled, head=_head)
    return type("Make", (), {name: staticmethod(build) for name, build in builders.items()})
