from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from selenium.webdriver import Keys

from hit_mmaction.outputs.track_paths import TrackPaths
from hit_mmaction.structures.boxes import box_iou
from hit_mmaction.structures.gaps import Gap

MARKUP = '"></script><i>{{ 1 }}</i> & 挥手'
EVENTS = [(3, "run", 7, 7.5, 0.9), (1, "run", 2, 4, 0.6), (3, "wave", 3, 3.4, 0.75, "door")]


def test_a_chosen_event_plays_to_its_end_and_tells_of_itself(browser, write_results, video):
    browser.open(write_results(EVENTS, video=video))
    assert browser.text("header p") == "3 events on 2 tracks in 10.0 s."
    browser.wait_for("video.readyState >= 2")
    browser.click('.event[title^="wave"]')
    assert "wave #3 0:03.0 to 0:03.4, score 0.75, in door" in browser.text("#about")
    browser.wait_for("video.paused && !video.seeking && Math.abs(video.currentTime - 3.35) < 0.01")
    assert browser.driver.execute_script("return video.played.start(0)") == pytest.approx(3, 0.01)
    (picture,), (box,) = browser.places("video"), browser.places("#spotlight rect")
    assert (box["x"] - picture["x"]) / picture["width"] == pytest.approx(33.35 / 64, abs=0.01)

    browser.press(Keys.RIGHT)
    browser.wait_for("video.paused && video.currentTime > 7.4")
    browser.press(Keys.LEFT, Keys.LEFT)
    assert "run #1" in browser.text("#about") and browser.text("#position") == "1 of 3"


def test_actions_are_counted_and_filtered(browser, write_results):
    browser.open(write_results(EVENTS))
    assert browser.each("#actions button") == ["All3", "run2", "wave1", "swim0"]
    assert "No video was written" in browser.text("#no-video")
    browser.click("#actions button:nth-child(2)")
    assert browser.each(".event") == ["run", "run"] and browser.text("#position") == "1 of 2"
    browser.click("#next")
    assert "0:07.0 to" in browser.text("#about") and not browser.one("#next").is_enabled()
    browser.click("#actions button")
    browser.choose("#zone", "door")
    assert browser.each(".event", "each.title.slice(0, 4)") == ["wave"]


@pytest.mark.parametrize("phone", [False, True])
def test_an_hour_shows_who_acts_now_in_bars_that_can_be_hit(browser, write_results, phone):
    events = [(n, "run", 2.5 * n, 2.5 * n + 4, 0.9) for n in range(1437)]
    events += [(960, "wave", 2400.5 + n / 5, 2400.6 + n / 5, 0.7) for n in range(3)]
    browser.open(write_results(events, duration=3600), phone=phone)
    browser.enter("#now", "40:01")
    lanes = browser.each("#lanes .name")
    assert sorted(lanes[:2]) == ["#959", "#960"] and len(lanes) < 40
    bars = browser.places(".event")
    assert min(min(bar["width"], bar["height"]) for bar in bars) >= (36 if phone else 24)
    for first, second in combinations(bars, 2):
        beside = max(first["left"] - second["right"], second["left"] - first["right"])
        assert max(beside, first["top"] - second["bottom"], second["top"] - first["bottom"]) > -0.1
    browser.click('.event[title^="wave, 40:00.7"]')
    assert "wave #960 40:00.7 to 40:00.8" in browser.text("#about")
    assert browser.fits_its_width()

    browser.one("#overview").send_keys(Keys.END)
    assert browser.each("#lanes .name")[0] == "#1436"
    browser.click("#overview")
    assert abs(int(browser.each("#lanes .name")[0][1:]) - 720) < 5


def test_a_broken_stream_says_so_first_and_its_gaps_cut_the_bars(browser, write_results):
    gaps = [Gap("dropped", 4, 6, 40, 20), Gap("damage", 8, 8.5, 80, 5)]
    page = write_results([(0, "run", 1, 9, 0.9)], gaps=gaps, incomplete="It broke off at 10 s.")
    browser.open(page, phone=True)
    told = browser.text("#incomplete")
    assert "It broke off at 10 s." in told and "2.5 s without results" in told
    assert "2.0 s was dropped" in told and browser.places("#incomplete")[0]["bottom"] < 300
    (bar,), (gap, _) = browser.places(".event"), browser.places("#gaps div")
    assert (gap["left"] - bar["left"]) / bar["width"] == pytest.approx(3 / 8, abs=0.01)
    assert gap["top"] <= bar["top"] and gap["bottom"] >= bar["bottom"]
    browser.click("a.gap")
    browser.wait_for("byId('now').value === '0:04.0'")


def test_names_stay_text(browser, write_results):
    browser.open(write_results([(0, MARKUP, 1, 9, 0.9, MARKUP)], name=MARKUP, incomplete=MARKUP))
    browser.click(".event")
    assert browser.text("h1") == browser.text("#about b") == MARKUP
    assert not browser.each("i")


def test_no_events_and_a_lost_video_are_explained(browser, write_results, video, tmp_path):
    browser.open(write_results([], duration=0, video=tmp_path / "lost.mp4"))
    browser.wait_for("!byId('no-video').hidden")
    assert browser.text("#empty") == "No actions were found."
    browser.press(Keys.RIGHT, "c", "x", "z", " ", "+")
    assert browser.text("#progress") == "0 confirmed, 0 rejected, 0 unreviewed."
    browser.click("#open-video")
    browser.one("input[type=file]").send_keys(str(video))
    browser.wait_for("video.videoWidth === 64 && byId('no-video').hidden")


def test_the_page_refers_only_to_its_video(write_results, tmp_path):
    html = write_results([], video=tmp_path / "out/yard/a:b c.mp4").read_text("utf-8")
    assert html.count("src=") == 1 and 'src="a%3Ab%20c.mp4"' in html and "://" not in html


@given(st.lists(st.sampled_from([0, 0, 1, 2, -1, 30]), min_size=1, max_size=80))
def test_a_thinned_track_still_covers_the_person_in_every_frame(steps):
    xyxy = np.cumsum(steps)[:, None] + np.array([0, 0, 50, 120])
    times, paths = np.arange(len(steps)) / 25, TrackPaths()
    for time, box in zip(times, xyxy, strict=True):
        paths.add(7, time, box)
    kept = np.array(paths.boxes()[7])
    drawn = np.column_stack([np.interp(times, kept[:, 0], side) for side in kept.T[1:]])
    assert box_iou(drawn, xyxy).min() > 0.7
    assert len(kept) <= 2 + 2 * np.count_nonzero(steps)
