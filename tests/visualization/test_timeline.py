import os
import shutil

import numpy as np
import pytest

from hit_mmaction.outputs.timeline_page import write_timeline
from hit_mmaction.structures.results import Event
from hit_mmaction.video.writer import VideoWriter
from hit_mmaction.visualization.overlay import track_color

MARKUP = '"><i>{{ 1 }}</i> & 挥手'


def event(track, action, start, end):
    return Event(track, action, start, end, 0.9, round(start), round(end))


@pytest.fixture(scope="module")
def browser():
    webdriver = pytest.importorskip("selenium.webdriver")
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not chromium or not driver:
        pytest.skip("needs chromium and chromedriver on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    for flag in [*flags.split(), "disable-component-update", "window-size=1200,900"]:
        options.add_argument(f"--{flag}")
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser


def show(browser, folder, events, *, duration=10, video=None, title="yard"):
    page = folder / "page.html"
    write_timeline(page, title=title, video_file=video, duration=duration, events=events)
    browser.get(page.as_uri())


def find(browser, selector):
    return browser.find_elements("css selector", selector)


def wait_for(browser, condition):
    from selenium.webdriver.support.wait import WebDriverWait

    WebDriverWait(browser, 30, 0.02).until(lambda _: browser.execute_script(f"return {condition}"))


def test_clicks_and_keys_seek_the_video(browser, tmp_path):
    from selenium.webdriver import Keys

    video = tmp_path / "a #1? 50% 走.mp4"
    with VideoWriter(video, (63, 47), 5) as writer:
        for shade in range(50):
            writer.write(np.full((47, 63, 3), shade, np.uint8))
    events = [event(3, "run", 7, 8), event(3, "run", 2, 4), event(3, "wave", 3, 5)]
    show(browser, tmp_path, events, video=video)
    wait_for(browser, "video.readyState >= 2 && video.videoWidth == 64 && video.duration == 10")

    def assert_at(seconds):
        wait_for(browser, f"!video.seeking && Math.abs(video.currentTime - {seconds}) < 0.03")
        x = find(browser, "#playhead")[0].rect["x"]
        assert x == pytest.approx(ruler.rect["x"] + ruler.rect["width"] * seconds / 10, abs=4)

    (ruler,), (early, _, wave) = find(browser, "#ruler"), find(browser, ".event")
    assert early.rect["y"] + early.rect["height"] <= wave.rect["y"]
    assert early.value_of_css_property("background-color") == f"rgba{(*track_color(3), 1)}"
    assert wave.accessible_name == "wave, 0:03.0 to 0:05.0, score 0.90"
    wave.click()
    assert_at(3)
    ruler.click()
    assert_at(5)
    ruler.send_keys(Keys.LEFT)
    assert_at(4.5)
    for key in (Keys.TAB, Keys.RIGHT, Keys.ENTER):
        browser.switch_to.active_element.send_keys(key)
    assert_at(7)
    assert not browser.get_log("browser")


def test_names_stay_text(browser, tmp_path):
    show(browser, tmp_path, [event(0, MARKUP, 1, 2)], title=MARKUP)
    assert [element.text for element in find(browser, "bdi")] == [MARKUP, MARKUP]
    assert not find(browser, "i, video")


def test_no_events_and_a_lost_video_are_explained(browser, tmp_path):
    show(browser, tmp_path, [], duration=0, video=tmp_path / "lost.mp4")
    assert find(browser, "#empty")[0].is_displayed()
    wait_for(browser, "!document.getElementById('no-video').hidden")


def test_an_hour_of_fifty_people_can_be_zoomed(browser, tmp_path):
    from selenium.webdriver import Keys

    events = [event(n, "run", t, t + 1) for n in range(50) for t in range(n, 3600, 200)]
    show(browser, tmp_path, events, duration=3600)
    last = find(browser, ".person:nth-child(51) .event")[-1]
    last.click()
    assert find(browser, "#now")[0].text == "57:29.0"
    find(browser, "#zoom")[0].send_keys(Keys.END)
    assert last.rect["width"] > 50 and 0 < last.rect["x"] < 1200
    wait_for(browser, "ruler.textContent.includes('57:29')")


def test_the_page_refers_only_to_its_video(tmp_path):
    page = tmp_path / "page.html"
    write_timeline(page, title="a", video_file=tmp_path / "a:b c.mp4", duration=1, events=[])
    html = page.read_text(encoding="utf-8")
    assert html.count("src=") == 1 and 'src="a%3Ab%20c.mp4"' in html and "://" not in html
