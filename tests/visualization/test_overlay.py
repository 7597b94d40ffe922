import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hit_mmaction.structures.results import FrameResult, PersonResult
from hit_mmaction.visualization.overlay import draw_result, track_color

BLACK = np.zeros((240, 320, 3), np.uint8)
BOX = np.array([100, 100, 200, 200], np.float32)


def draw(*persons, thresholds=None, details=False, frame=BLACK, objects=()):
    result = FrameResult(0, 0.0, persons, np.reshape(objects, (-1, 4)))
    return draw_result(frame, result, thresholds, details=details)


def test_the_box_has_its_tracks_colour_and_the_frame_is_untouched():
    drawn = draw(PersonResult(7, BOX, 1, {}))
    assert {tuple(drawn[y, x]) for x, y in ((100, 150), (200, 150), (150, 200))} == {track_color(7)}
    assert not drawn[105:195, 105:195].any() and not BLACK.any()


def test_a_carried_box_has_only_its_corners():
    drawn = draw(PersonResult(7, BOX, 1, {}, carried=True))
    assert {tuple(drawn[y, x]) for x, y in ((100, 190), (190, 200), (200, 110))} == {track_color(7)}
    assert not drawn[150].any() and not drawn[100:, 150].any()


def test_labels_keep_their_shape_on_pixels_that_are_not_square():
    def shape(pixel_aspect):
        result = FrameResult(0, 0.0, (PersonResult(7, BOX, 1, {"wave": 0.9}),))
        drawn = draw_result(BLACK, result, None, details=False, pixel_aspect=pixel_aspect)
        rows, columns = drawn[:100].any(2).nonzero()
        return (np.ptp(columns) + 1) * pixel_aspect / (np.ptp(rows) + 1)

    assert shape(2) == shape(0.5) == shape(1)


def test_colours_differ_and_meet_wcag_contrast_with_black_text():
    colors = np.array([track_color(track) for track in range(50)])
    luminance = ((colors / 255 + 0.055) / 1.055) ** 2.4 @ [0.2126, 0.7152, 0.0722]
    assert len(np.unique(colors, axis=0)) == 50 and ((luminance + 0.05) / 0.05).min() >= 4.5


def test_only_actions_that_pass_their_threshold_show():
    both = PersonResult(1, BOX, 1, {"run": 0.6, "wave": 0.3})
    assert np.array_equal(draw(both), draw(PersonResult(1, BOX, 1, {"run": 0.6})))
    chosen = draw(both, thresholds={"run": 0.7, "wave": 0.3})
    assert np.array_equal(
        chosen, draw(PersonResult(1, BOX, 1, {"wave": 0.3}), thresholds={"wave": 0})
    )
    assert not np.array_equal(chosen, draw(PersonResult(1, BOX, 1, {})))


def test_details_show_seen_joints_hands_and_objects():
    joints = np.zeros((17, 3), np.float32)
    joints[[5, 6, 7]] = [[120, 130, 1], [180, 130, 1], [120, 170, 0.1]]
    person = PersonResult(1, BOX, 1, {}, joints, np.array([160, 160, 190, 190]))
    for details in (False, True):
        lit = draw(person, details=details, objects=[10, 10, 40, 40]).any(-1)
        assert [lit[130, 150], lit[160, 170], lit[10, 20]] == [details] * 3
        assert not lit[150, 120]


@given(st.floats(-500, 900), st.floats(-500, 900))
def test_a_label_is_whole_wherever_the_box_is(x, y):
    def ink(box):
        drawn = draw(PersonResult(1, box, 1, {"run": 0.9, "wave": 0.8}), frame=BLACK + 255)
        return (drawn.max(-1) < 128).sum()

    assert ink(np.array([x, y, x + 30, y + 60])) == ink(BOX) > 50


def test_labels_of_people_in_one_place_do_not_cover_each_other():
    people = [PersonResult(track, BOX, 1, {"run": 0.9}) for track in (1, 2)]
    assert np.array_equal(draw(*people)[:100], draw(people[0])[:100])


def test_a_crowd_on_a_tiny_frame():
    crowd = [PersonResult(n, BOX, 1, {f"action {k}": 1 for k in range(9)}) for n in range(50)]
    assert draw(*crowd, frame=BLACK[:3, :5]).shape == (3, 5, 3)
