"""A real browser for the tests of pages. A ``conftest.py`` imports the fixtures that it needs."""

import os
import shutil

import pytest

_FLAGS = (
    "headless disable-gpu disable-quic no-first-run disable-background-networking "
    "disable-component-update autoplay-policy=no-user-gesture-required"
)


class Browser:
    """What a user can do, and see, by CSS selector."""

    def __init__(self, driver):
        self.driver = driver

    def open(self, page, address="", *, phone=False):
        width, height = (390, 760) if phone else (1280, 800)
        screen = dict(width=width, height=height, deviceScaleFactor=1, mobile=phone)
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        self.driver.execute_cdp_cmd("Emulation.setTouchEmulationEnabled", dict(enabled=phone))
        self.driver.get(page.as_uri() + address)

    def one(self, selector):
        return self.driver.find_element("css selector", selector)

    def text(self, selector):
        return " ".join(self.one(selector).text.split())

    def each(self, selector, value="each.textContent"):
        """A JavaScript expression in ``each``, for all that match."""
        found = "[...document.querySelectorAll(arguments[0])]"
        return self.driver.execute_script(f"return {found}.map(each => {value})", selector)

    def places(self, selector):
        return self.each(selector, "each.getBoundingClientRect().toJSON()")

    def click(self, selector):
        self.one(selector).click()

    def choose(self, selector, text):
        from selenium.webdriver.support.select import Select

        Select(self.one(selector)).select_by_visible_text(text)

    def press(self, *keys):
        from selenium.webdriver import ActionChains

        ActionChains(self.driver).send_keys(*keys).perform()

    def enter(self, selector, text):
        from selenium.webdriver import Keys

        self.one(selector).send_keys(Keys.CONTROL, "a", Keys.NULL, text, Keys.ENTER)

    def wait_for(self, condition):
        """A function, or an expression in JavaScript."""
        from selenium.webdriver.support.wait import WebDriverWait

        def holds(driver):
            return (
                condition() if callable(condition) else driver.execute_script(f"return {condition}")
            )

        return WebDriverWait(self.driver, 30, 0.05).until(holds)

    def download(self, selector, folder):
        """Click, and give the file that comes."""
        folder.mkdir()
        behavior = dict(behavior="allow", downloadPath=str(folder))
        self.driver.execute_cdp_cmd("Browser.setDownloadBehavior", behavior)
        self.click(selector)
        return self.wait_for(lambda: next(folder.glob("*.json"), None))

    def fits_its_width(self):
        page = "document.documentElement"
        return self.driver.execute_script(f"return {page}.scrollWidth <= {page}.clientWidth")


@pytest.fixture(scope="session")
def chromium():
    webdriver = pytest.importorskip("selenium.webdriver")
    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not program or not driver:
        pytest.skip("needs chromium and chromedriver on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    for flag in _FLAGS.split():
        options.add_argument(f"--{flag}")
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as started:
        yield started


@pytest.fixture
def browser(chromium):
    """A test fails if a script does."""
    yield Browser(chromium)
    errors = [entry for entry in chromium.get_log("browser") if entry["source"] == "javascript"]
    if chromium.current_url.startswith("file:"):
        chromium.execute_script("localStorage.clear()")
    assert not errors
