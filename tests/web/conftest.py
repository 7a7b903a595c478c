import shutil

import pytest
from selenium import webdriver

from web.served import Served


@pytest.fixture
def agent(tmp_path):
    with Served(tmp_path) as made:
        yield made


@pytest.fixture(scope="session")
def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ("headless", "no-sandbox", "disable-gpu", "disable-dev-shm-usage"):
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")  # no internet
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


class Browser:
    def __init__(self, driver):
        self.driver = driver

    def open(self, url, width=1280):
        size = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": width < 600}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        self.driver.get(url)

    def texts(self, selector):
        """Read in one step, since the page changes under the test."""
        script = "return [...document.querySelectorAll(arguments[0])].map(each => each.textContent)"
        return self.driver.execute_script(script, selector)

    def text(self, selector="#root"):
        return " ".join(self.texts(selector))

    def errors(self):
        return [entry["message"] for entry in self.driver.get_log("browser")]


@pytest.fixture
def browser(chromium):
    opened = Browser(chromium)
    opened.errors()
    yield opened
    chromium.get("about:blank")
