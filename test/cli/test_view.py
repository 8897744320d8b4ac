import io
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from importlib.util import find_spec

import numpy as np
import pytest
from PIL import Image

from lagrange_control import Log
from lagrange_control.cli.main import main

QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]
PUBLISHER = """
import time, rclpy
from sensor_msgs.msg import JointState
rclpy.init()
publisher = rclpy.create_node("arm").create_publisher(JointState, "/arm/joint_states", 1)
try:
    for _ in range(6000):
        publisher.publish(JointState(name=["joint2", "joint1"], position=[0.0, 1.0]))
        time.sleep(0.01)
except KeyboardInterrupt:
    pass
"""


@pytest.fixture(scope="module")
def browser():
    pytest.importorskip("viser")
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with playwright.sync_playwright() as driver:
        flags = [*QUIET, "--disable-sync", "--enable-unsafe-swiftshader"]
        browser = driver.chromium.launch(executable_path=chromium, args=flags)
        yield browser
        browser.close()


@contextmanager
def running(*words):
    with subprocess.Popen([sys.executable, *words], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
            process.send_signal(signal.SIGINT)
            assert process.wait(timeout=30) == 0
        finally:
            process.kill()


@contextmanager
def viewing(browser, *words):
    with running("-m", "lagrange_control", "view", *words, "--port", "0", "--no-browser") as view:
        url = next(line for line in view.stdout if line.startswith("Open")).split()[1]
        assert url.startswith("http://127.0.0.1:")
        with browser.new_page(viewport={"width": 900, "height": 400}) as page:
            page.set_default_timeout(60_000)
            elsewhere = []

            def refuse(route):
                elsewhere.append(route.request.url)
                route.abort()

            page.route(lambda address: not address.startswith(url), refuse)
            page.goto(url)
            yield page
            assert not elsewhere


def wait_for_raised_arm(page):
    """Until the two orange masses stand one above the other, which they do not at q = 0."""
    for _ in range(30):
        picture = np.asarray(Image.open(io.BytesIO(page.screenshot())).convert("RGB"), dtype=int)
        red, green, blue = picture.transpose(2, 0, 1)
        y, x = np.nonzero((green > 0.45 * red) & (green < 0.85 * red) & (blue < 0.45 * red))
        if len(x) > 100 and np.ptp(y) > np.ptp(x):
            return
        time.sleep(0.5)
    pytest.fail("the arm is not drawn raised")


def test_a_browser_scrubs_through_a_log(browser, tmp_path):
    q = np.array([[0, 0], [0, 0], [1.2, 0], [1.2, 0]])
    log = Log(["joint1", "joint2"], [0, 500, 501, 600], q, reference_position=q + [0, 0.5])  # noqa: RUF005
    log.save(tmp_path / "run.csv")
    with viewing(browser, "two_link", tmp_path / "run.csv") as page:
        page.get_by_label("play").uncheck()
        page.get_by_role("slider").press("End")
        wait_for_raised_arm(page)
        chord = 2 * 400 * np.sin(0.25)
        assert page.get_by_label("tool error").input_value() == f"{chord:.2f} mm"


@pytest.mark.ros
def test_a_browser_follows_a_running_arm(browser, monkeypatch):
    if not find_spec("rclpy"):
        pytest.skip("rclpy is not installed")
    monkeypatch.setenv("ROS_DOMAIN_ID", str(60 + os.getpid() % 30))
    monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
    monkeypatch.setenv("ROS_LOCALHOST_ONLY", "1")
    monkeypatch.delenv("ROS_STATIC_PEERS", raising=False)
    with (
        running("-c", PUBLISHER),
        viewing(browser, "two_link", "--live", "/arm/joint_states") as page,
    ):
        wait_for_raised_arm(page)
        assert page.get_by_label("status").input_value() == "Live"


def test_without_viser_the_message_says_how_to_get_it(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "viser", None)
    monkeypatch.delitem(sys.modules, "lagrange_control.report.view", raising=False)
    assert main(["view", "pendulum"]) == 2
    assert "pip install 'lagrange_control[view]'" in capsys.readouterr().err


def test_a_log_and_a_topic_exclude_each_other(capsys):
    assert main(["view", "pendulum", "run.csv", "--live"]) == 2
    assert "not both" in capsys.readouterr().err
