import numpy as np
import pytest
import torch

from hit_mmaction.models.features.recent_passes import RecentPasses

CROP = np.array([10, 10, 110, 110])


def clip(side=0):
    """A dark picture, in one frame of which a bright square of this side appears in the crop."""
    pixels = torch.randint(20, 30, (3, 4, 120, 160), dtype=torch.uint8)
    pixels[:, 2, 40 : 40 + side, 40 : 40 + side] = 255
    pixels[..., 130:] = torch.randint(256, (3, 4, 120, 30))  # What is outside does not count.
    return pixels


def passes(stretches):
    """For each stretch, the number of the one whose maps it got."""
    recent, served = RecentPasses(), []
    for number, (time, pixels, crop) in enumerate(stretches):
        recent.move_on(time)
        served += recent.maps(pixels, crop, lambda number=number: [number])
    return served


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        ((1, clip(), CROP + 2), 0),
        ((1, clip(20), CROP), 1),
        ((1, clip(), CROP - 10), 1),
        ((1, clip(), CROP[[2, 1, 0, 3]]), 1),
        ((10, clip(), CROP), 1),
    ],
)
def test_only_the_same_still_crop_is_served_again(second, expected):
    assert passes([(0, clip(), CROP), second]) == [0, expected]


def test_small_changes_add_up():
    assert passes([(0, clip(side), CROP) for side in (0, 6, 10, 16, 17)]) == [0, 0, 0, 3, 3]
