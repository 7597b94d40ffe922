import av
import numpy as np
import pytest

from hit_mmaction.video.frames import Converter


@pytest.mark.parametrize("tag", ["color_trc", "color_primaries", "colorspace"])
def test_grey_stays_grey_whatever_its_colour_tags(tag):
    for value in range(23):
        grey = av.VideoFrame.from_ndarray(np.full((32, 32, 3), 90, np.uint8), "rgb24")
        picture = grey.reformat(format="yuv420p")
        setattr(picture, tag, value)
        np.testing.assert_allclose(Converter(picture)(picture, (16, 16)), 90, atol=3)
