import cv2
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from hit_mmaction.perception.actors.motion import describe_motion

ACROSS, DOWN, OWN, WITH_CAMERA, CHANGE, _ = range(6)
FIGURE, ELSEWHERE = np.s_[10:14, 14:18], np.s_[3:7, 4:28]  # cells


def texture(seed, *shape):
    noise = np.random.default_rng(seed).random(shape, np.float32)
    return cv2.normalize(cv2.GaussianBlur(noise, None, 2), None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)


def picture(pan, rise):
    """A wall seen from ``pan`` pixels further right, and a figure that the camera follows."""
    image = texture(0, 192, 320)[:, 32 + pan : 288 + pan].copy()
    image[64 - rise : 128 - rise, 96:160] = texture(1, 64, 64)
    return image


def pixels(compressed):
    return np.sign(compressed) * np.expm1(abs(compressed)) * 8 / 3


@given(st.integers(-6, 6), st.integers(-4, 4))
@settings(max_examples=12, derandomize=True, deadline=None)
def test_the_cameras_movement_is_told_from_a_figures(pan, rise):
    motion = describe_motion(picture(0, 0), picture(pan, rise))
    figure, wall = (np.median(motion[cells], (0, 1)) for cells in (FIGURE, ELSEWHERE))
    np.testing.assert_allclose(
        pixels(figure[:CHANGE]), [abs(pan), -rise, np.hypot(pan, rise), abs(rise)], atol=0.6
    )
    np.testing.assert_allclose(pixels(wall[:CHANGE]), [0, 0, 0, abs(pan)], atol=0.6)
    assert 4 * np.expm1(wall[CHANGE]) < 3  # grey levels


def test_blank_and_tiny_pictures_have_no_motion():
    for shape in ((192, 256), (16, 16)):
        blank = np.zeros(shape, np.uint8)
        assert abs(describe_motion(blank, blank)).max() < 1e-3
