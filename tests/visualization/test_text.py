import warnings

import numpy as np
import pytest
from fontTools.ttLib import TTFont
from PIL import features

from hit_mmaction.visualization import text


@pytest.fixture(autouse=True)
def _forget():
    for cached in (text.font_runs, text.render_text, text._warn_once):
        cached.cache_clear()


@pytest.mark.parametrize("label", ["бежать", "يركض", "挥手 wave", "दौड़ना run", "달리기", "วิ่ง"])
def test_each_letter_gets_a_font_that_has_it(label):
    with warnings.catch_warnings(record=True) as lacks:
        warnings.simplefilter("always")
        runs = text.font_runs(label)
    if any("Install" in str(lack.message) for lack in lacks):
        pytest.skip("needs the Noto fonts and FriBiDi")
    assert "".join(run for run, _ in runs) == label
    for run, file in runs:
        with TTFont(file, fontNumber=0, lazy=True) as font:
            assert set(map(ord, run)) <= font.getBestCmap().keys()
    assert text.render_text(label, 20).max() > 200


@pytest.mark.skipif(not features.check("raqm"), reason="needs FriBiDi")
def test_arabic_is_joined():
    shaped = "\ufef3\ufeae\ufedb\ufebe"  # the same letters in their initial and final forms
    assert np.array_equal(text.render_text("يركض", 20), text.render_text(shaped, 20))


def test_missing_fonts_give_one_warning(monkeypatch):
    monkeypatch.setattr(text, "_system_fonts", list)
    with pytest.warns(UserWarning, match="fonts-noto") as caught:
        for label in ("挥手", "跑步", "run"):
            text.render_text(label, 20)
    assert len(caught) == 1
