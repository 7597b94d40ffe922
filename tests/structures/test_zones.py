import cv2
import numpy as np
from hypothesis import assume, given
from hypothesis import strategies as st

from hit_mmaction.structures.results import Event, FrameResult, PersonResult
from hit_mmaction.structures.zones import Zone, ZoneMap

POINT = st.tuples(st.integers(2, 100), st.integers(2, 100))


@given(st.lists(POINT, min_size=3, max_size=8), st.sampled_from(["feet", "centre"]))
def test_any_polygon_holds_what_opencv_says_in_pixels_or_fractions(points, by):
    assume(np.linalg.matrix_rank(np.subtract(points, points[0])) == 2)
    anchors, size = np.random.default_rng(0).uniform(0, 100, (200, 2)), (200, 100)
    boxes = np.tile(anchors, 2) + ((-5, -19, 5, 1) if by == "feet" else (-5, -10, 5, 10))
    inside = [cv2.pointPolygonTest(np.float32(points), at, False) > 0 for at in anchors.tolist()]
    for corners in (points, np.divide(points, size).tolist()):
        assert Zone("a", corners, by=by).holds(boxes, size).tolist() == inside


def test_an_event_gets_the_zone_in_which_most_of_it_was_spent():
    strips = [
        Zone(name, [(x, 0), (x + 10, 0), (x + 10, 50), (x, 50)])
        for name, x in dict(door=0, bed=10).items()
    ]
    zones = ZoneMap(strips, (100, 50), "video")
    for frame, x in enumerate([5, 5, 15, 15, 15, 5, 5, 50, 50, 50, 50, 50]):
        person = PersonResult(7, np.array([x - 1, 0, x + 1, 20]), 1, {})
        zones.note(FrameResult(frame, frame / 10, (person,)))
    spans = {(0, 11): "door", (1, 5): "bed", (7, 11): None}
    assert {span: zones.tagged(Event(7, "a", 0, 1, 1, *span)).zone for span in spans} == spans
