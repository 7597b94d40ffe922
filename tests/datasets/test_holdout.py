from hypothesis import given
from hypothesis import strategies as st

from hit_mmaction.datasets.holdout import held_out


@given(
    st.dictionaries(st.tuples(st.integers(0, 9), st.integers(0, 4)), st.integers(0, 2)),
    st.floats(0, 1),
)
def test_clips_of_one_match_stay_together_whatever_they_begin_with(clips, share):
    actions = {f"v_{match}_c{clip:03d}": [action] for (match, clip), action in clips.items()}
    held = held_out(actions, share)
    assert {name[:3] for name in held}.isdisjoint(name[:3] for name in actions.keys() - held)
    assert not actions or len(held) < len(actions)
