"""Skipping looks, and parts of a look, where the picture has not changed."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from hit_mmaction.perception.changed_part import CELL, ChangedPart
from hit_mmaction.perception.detr import ResNet
from hit_mmaction.perception.looking import perceive
from hit_mmaction.runtime.accelerate import accelerate
from hit_mmaction.runtime.calibration import drawn_pictures
from hit_mmaction.runtime.int8 import FusedConv
from hit_mmaction.runtime.precision import uses_int8
from hit_mmaction.structures.entities import FrameEntities
from hit_mmaction.video.reader import VideoReader

SIZE, FPS = (160, 120), 5


class RedFinder:
    """Boxes whatever is red, and notes when it looked."""

    batch_size = 1

    def __init__(self, every=None):
        self.every, self.looks = every, []

    def find(self, frames, size):
        (frame,) = frames
        self.looks.append(frame.index)
        rows, columns = np.nonzero(frame.rgb(size)[..., 0] > 200)
        if not len(rows):
            return [FrameEntities()]
        box = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
        return [FrameEntities(np.array([[*box, 0.99]], np.float32))]


def followed(boxes, finder):
    """Each frame's persons, in a noisy room where a red figure has these boxes."""
    random = np.random.default_rng(0)
    images = random.integers(20, 30, (len(boxes), *SIZE[::-1], 3), np.uint8)
    for image, box in zip(images, boxes, strict=True):
        if box:
            image[box[1] : box[3], box[0] : box[2], 0] = 255
    return [found.persons for _, found in perceive(VideoReader(iter(images), FPS), finder, SIZE)]


def test_someone_who_lies_still_is_seldom_looked_at_and_never_lost():
    lying = (40, 90, 110, 110)
    persons = followed([lying] * 60 * FPS, finder := RedFinder())
    assert all(len(rows) == 1 and tuple(rows[0, :4]) == lying for rows in persons)
    assert len(finder.looks) < 12 and np.diff(finder.looks).max() <= 10 * FPS + 1


def test_someone_whom_only_a_turned_look_finds_costs_no_more_looks_while_they_lie():
    class UprightFinder(RedFinder):
        def find(self, frames, size):
            (found,) = super().find(frames, size)
            width, height = (found.persons[:, 2:4] - found.persons[:, :2]).T
            return [FrameEntities(found.persons[height > width])]

    lying = (40, 85, 120, 110)
    boxes = [(60, 20, 90, 110)] * 5 + [(55, 45, 100, 110), (50, 60, 108, 110)] + [lying] * 200
    persons = followed(boxes, finder := UprightFinder())
    assert all(len(rows) == 1 and tuple(rows[0, :4]) == lying for rows in persons[7:])
    assert len(finder.looks) < 30


def test_a_small_newcomer_and_a_fall_are_looked_at_at_once():
    falling = [(60, 20 + 16 * step, 80 + 12 * step, 110) for step in range(5)]
    boxes = [None] * 30 + [(5, 5, 7, 9)] + [falling[0]] * 30 + falling[1:]
    followed(boxes, finder := RedFinder())
    assert {30, 31, 61, 62, 63, 64} <= set(finder.looks) and len(finder.looks) < 20


def test_slow_movement_adds_up():
    boxes = [(10 + step // 2, 20, 40 + step // 2, 110) for step in range(150)]
    lefts = [rows[0, 0] for rows in followed(boxes, RedFinder())]
    assert np.abs(np.array(lefts) - np.array(boxes)[:, 0]).max() <= 4


def test_a_rate_that_is_asked_for_is_kept():
    followed([None] * 21, finder := RedFinder(every=2))
    assert finder.looks == [*range(0, 21, 2)]


@given(st.integers(0, 279), st.integers(0, 311), st.sampled_from([1, 2]))
@torch.no_grad()
def test_a_layer_on_the_part_gives_the_whole_frames_result(top, left, stride):
    conv, part = FusedConv(3, 2, 3, stride), ChangedPart()
    image = np.random.default_rng(0).integers(100, size=(9 * CELL, 10 * CELL, 3), dtype=np.uint8)
    for _ in range(2):
        assert part.find(image, 0.0)
        pixels = torch.tensor(image).permute(2, 0, 1)[None] / 255
        found = part.whole("out", part.through(conv, part.of(pixels), stride=stride, reach=stride))
        torch.testing.assert_close(found, conv(pixels))
        image[top : top + 8, left : left + 8] = 255
    assert part.of(pixels).numel() <= 3 * (4 * CELL) ** 2


@pytest.mark.skipif(not uses_int8(torch.device("cpu")), reason="needs a CPU with AVX2")
def test_a_resnet_on_the_part_is_close_to_one_on_the_whole():
    torch.manual_seed(0)
    network = accelerate(ResNet([1, 1, 1, 1]), examples=lambda: [drawn_pictures(1, 64)])
    before = drawn_pictures(1, 256)[:, :, :96]
    after = before.clone()
    after[..., 30:60, 100:125] = 2
    part = ChangedPart()
    for pixels in (before, after):
        part.find((pixels[0].permute(1, 2, 0) * 57.5 + 115).byte().contiguous().numpy(), 0.0)
        found = network(pixels, part)
    assert part.place[1] == slice(2, 5)
    for maps, expected, stale in zip(found, network(after), network(before), strict=True):
        assert (maps - expected).norm() < 0.1 * (stale - expected).norm()


def test_nothing_is_kept_from_one_period_to_the_next():
    image, part = np.zeros((4 * CELL, 8 * CELL, 3), np.uint8), ChangedPart()
    widths = []
    for time in (9.6, 9.8, 10.0, 10.2):
        image[:8, :8] += 50
        part.find(image, time)
        widths.append((values := part.of(torch.zeros(1, 3, *image.shape[:2]))).shape[3] // CELL)
        part.whole("pixels", values)
    assert widths == [8, 2, 8, 2]
