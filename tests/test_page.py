"""The server's page, in a real browser."""

import base64
import os
import shutil

import cv2
import numpy as np
import pytest
from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait
from server_helpers import TOKEN, serving
from tools_for_ci import require

from panoexport.runtime.evaluation import checks

QUIET = "--headless", "--no-first-run", "--disable-background-networking", "--disable-component-update"
NO_OTHER_HOST = "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
SOFTWARE_WEBGL = "--use-angle=swiftshader", "--enable-unsafe-swiftshader"
DROP = """
const [name, base64] = arguments;
const dataTransfer = new DataTransfer();
dataTransfer.items.add(new File([Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0))], name));
document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
"""


@pytest.fixture
def browser():
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    require(chromium and driver, "setup-browser")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    for argument in (*QUIET, *NO_OTHER_HOST, *SOFTWARE_WEBGL, "--window-size=1280,860"):
        options.add_argument(argument)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # it does not start as root otherwise
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser


def test_a_dropped_panorama_shows_its_depth_plan_and_room(browser, lite):
    def find(selector):
        return browser.find_element("css selector", selector)

    def wait_until(condition):
        WebDriverWait(browser, 60, poll_frequency=0.05).until(lambda _: condition())

    def drop(name, data):
        browser.execute_script(DROP, name, base64.b64encode(data).decode())

    def room_view():
        return cv2.imdecode(np.frombuffer(find("canvas").screenshot_as_png, np.uint8), cv2.IMREAD_GRAYSCALE)[9:-9, 9:-9]

    with serving("panolite", token=TOKEN) as server:
        browser.get(server.address)
        wait_until(find("#token").is_displayed)
        find("#token").send_keys(TOKEN)
        find("#height").send_keys("1,5")
        drop("room.jpg", checks.ROOMS[0].read_bytes())
        wait_until(lambda: all(find(view).is_displayed() for view in ("#depth img", "#plan img", "canvas")))

        assert f"Floor {lite(checks.ROOMS[0], 1.5).layout.area:.1f} m²" in find("#status").text
        wait_until(lambda: all(find(f"{panel} img").get_property("naturalWidth") for panel in ("#depth", "#plan")))
        before = room_view()
        assert (before != before[0, 0]).mean() > 0.15 and len(np.unique(before)) > 50  # a textured room
        webdriver.ActionChains(browser).drag_and_drop_by_offset(find("canvas"), 90, 0).perform()
        assert (room_view() != before).mean() > 0.1
        assert browser.get_log("browser") == []
        loaded = browser.execute_script("return performance.getEntriesByType('resource').map((each) => each.name)")
        assert loaded and all(name.startswith(server.address) for name in loaded)

        find("#height").clear()
        find("#measure").click()
        wait_until(lambda: "needs metres" in find("#plan p").text and find("#depth img").is_displayed())
        assert "relative" in find("#status").text and not find("#plan img").is_displayed()

        drop("<b>notes</b>.txt", b"not a picture")
        wait_until(lambda: "not a picture" in find("#status").text)
        assert find("#file-name").text == "<b>notes</b>.txt" and not find("#results").is_displayed()
