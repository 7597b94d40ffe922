"""From clicks and keys on the pages to what `hit import` stores."""

import csv
import warnings

import pytest
from selenium.webdriver import Keys

from hit_mmaction.cli.main import main
from hit_mmaction.datasets.formats.corrections_file import read_corrections
from hit_mmaction.datasets.formats.dataset_file import open_dataset
from hit_mmaction.outputs.index_page import write_index

EVENTS = [
    (0, "run", 0, 1, 0.99),
    (1, "run", 1, 2, 0.55),
    (2, "wave", 2, 4, 0.6),
    (3, "run", 5, 8, 0.7),
]


def test_each_kind_of_correction_survives_a_reload_and_is_imported(
    browser, write_results, video, tmp_path
):
    browser.open(write_results(EVENTS, name=video.stem))
    browser.click("#review")
    assert "score 0.55" in browser.text("#about")
    browser.press("c", "z", "x")
    browser.choose("#action", "swim")
    browser.click("#confirm")
    browser.enter("#start", "0:05,5")
    browser.enter("#end", "3")
    assert browser.each("#end:invalid")
    browser.press(Keys.ESCAPE, *"." * 19, "e")
    browser.enter("#now", "8")
    browser.press("a")
    browser.choose("#who", "Track #2")
    browser.choose("#action", "wave")

    browser.driver.refresh()
    assert browser.text("#progress") == "3 confirmed, 1 rejected, 1 unreviewed."
    file = browser.download("#save", tmp_path / "saved")
    assert main(["import", str(file), "--videos", str(video.parent), "--out", str(tmp_path)]) == 0
    labels = open_dataset(tmp_path).labels
    boxes, names = labels.boxes, (*labels.boxes.action_names, None)
    assert names == ("run", "wave", "swim", None)
    spans = sorted((first, stop, names[action]) for _, action, first, stop in labels.timed.rows())
    assert spans == [(20, 40, "swim"), (55, 70, "run"), (80, 100, "wave")]
    assert boxes.frame[boxes.action < 0].tolist() == [
        *range(10, 20),
        *range(50, 55),
        *range(70, 80),
    ]
    assert labels.videos[video.stem].labelled_frames.tolist() == [*range(10, 40), *range(50, 100)]
    assert boxes.xyxy[boxes.frame == 90].tolist() == [[29, 0, 39, 38]]


def test_a_persons_other_event_comes_next_and_a_file_opens_again(browser, write_results, tmp_path):
    browser.open(write_results([*EVENTS, (1, "wave", 1.5, 3, 0.95)]))
    browser.click("#review")
    assert "wave" in browser.text("#alongside")
    browser.press("c")
    assert "score 0.95" in browser.text("#about")
    file = browser.download("#save", tmp_path / "saved")
    assert [e.verdict for e in read_corrections(file)[0].events] == ["confirmed", "unreviewed"]

    browser.driver.execute_script("localStorage.clear()")
    for events, expected in (
        (EVENTS, "another model's"),
        ([*EVENTS, (1, "wave", 1.5, 3, 0.95)], ""),
    ):
        browser.open(write_results(events))
        browser.click("#load")
        browser.one("input[type=file]").send_keys(str(file))
        browser.wait_for("edits.size || !byId('trouble').hidden")
        assert expected in browser.text("#trouble")
        assert browser.text("#progress").startswith("0 conf" if expected else "1 conf")


def test_after_three_spare_rejections_come_the_surest_of_each_action(browser, write_results):
    scores = dict(run=(0.51, 0.52, 0.54, 0.98, 0.99), wave=(0.53, 0.55, 0.8))
    rows = [(action, score) for action, own in scores.items() for score in own]
    browser.open(write_results([(n, a, 0, 1, score) for n, (a, score) in enumerate(rows)]))
    browser.click("#review")
    shown = []
    for key in "xxxxccc":
        shown.append(float(browser.text("#about")[-4:]))
        browser.press(key)
    assert shown == [0.51, 0.52, 0.53, 0.99, 0.8, 0.98, 0.54]


@pytest.fixture
def run(write_results, tmp_path):
    write_results(EVENTS)
    hall = [(0, "run", 3, 5.5, 0.51), (1, "=1+1", 0, 1, 0.9)]
    write_results(hall, name="<i>hall</i>", folder="hall #2", incomplete="It was stopped.")
    return tmp_path / "out"


def test_the_index_leads_to_events_and_saves_all_corrections(browser, run, tmp_path):
    browser.open(write_index(run), phone=True)
    assert browser.text("#totals tbody") == (
        "run 4 2 7.5 s wave 1 1 2.0 s =1+1 1 1 1.0 s swim 0 0 0.0 s"
    )
    assert "1 video are incomplete" in browser.text(".note") and not browser.each("i")
    assert browser.fits_its_width()
    browser.click("#totals button")
    browser.choose("#order", "Least certain first")
    assert browser.each("#rows td:nth-child(5)") == ["0.51", "0.55", "0.70", "0.99"]
    browser.click("#rows a")
    browser.wait_for("document.getElementById('about')?.textContent.includes('0.51')")
    browser.press("x")
    browser.driver.back()
    browser.wait_for("document.querySelector('#rows .rejected')")
    browser.click("#review")
    browser.wait_for("document.getElementById('about')?.textContent.includes('0.55')")
    browser.press("c")
    browser.wait_for("document.activeElement.textContent === 'Review the next'")
    browser.wait_for("document.querySelector('#rows .confirmed')")
    assert browser.each("#rows td:last-child") == ["rejected", "confirmed", "", ""]
    saved = read_corrections(browser.download("#save", tmp_path / "saved"))
    assert [(each.video, len(each.events)) for each in saved] == [("<i>hall</i>", 1), ("yard", 1)]


def test_the_totals_are_in_a_table_that_replaces_only_our_own(run):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert write_index(run) == write_index(run) == run / "index.html"
    assert list(csv.reader((run / "totals.csv").read_text().splitlines()))[:4] == [
        ["action", "events", "seconds", "videos"],
        ["run", "4", "7.50", "2"],
        ["wave", "1", "2.00", "1"],
        ["'=1+1", "1", "1.00", "1"],
    ]
    for name in ("totals.csv", "index.html"):
        (run / name).write_text("mine")
    (run / "yard/events.json").write_text("{")
    for _ in range(2):
        with pytest.warns(UserWarning, match="is yours"):
            assert "is damaged" in write_index(run).read_text("utf-8")
    files = {file.name: file.read_text("utf-8") == "mine" for file in run.glob("*.*")}
    assert files == {
        "totals.csv": True,
        "index.html": True,
        "totals.new.csv": False,
        "index.new.html": False,
    }
    assert write_index(run / "yard") is None
