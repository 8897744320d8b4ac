import io
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from unittest import mock

import numpy as np
import pytest
from PIL import Image

from lagrange_control import Log
from lagrange_control.cli.main import main
from lagrange_control.ros.base import isolation

QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]
# Without a GPU, drawing at the full rate would leave the page no time for anything else.
FEW_FRAMES = """
window.requestAnimationFrame = (draw) => setTimeout(() => draw(performance.now()), 250);
window.cancelAnimationFrame = (id) => clearTimeout(id);
"""
PUBLISHER = """
import time, rclpy
from sensor_msgs.msg import JointState
rclpy.init()
publisher = rclpy.create_node("arm").create_publisher(JointState, "/arm/joint_states", 1)
try:
    for _ in range(6000):
        publisher.publish(JointState(name=["joint2", "joint1"], position=[0.0, 1.3]))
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
        flags = [*QUIET, "--disable-gpu", "--disable-sync", "--enable-unsafe-swiftshader"]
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
        with browser.new_page(viewport={"width": 1100, "height": 400}) as page:
            page.set_default_timeout(60_000)
            elsewhere = []

            def refuse(route):
                elsewhere.append(route.request.url)
                route.abort()

            page.route(lambda address: not address.startswith(url), refuse)
            page.add_init_script(FEW_FRAMES)
            page.goto(f"{url}/?fixedDpr=0.5")
            yield page
            assert not elsewhere


def wait_for_raised_arm(page):
    """Until the two orange masses stand one above the other, which they do not at q = 0."""
    for _ in range(60):
        picture = np.asarray(Image.open(io.BytesIO(page.screenshot())).convert("RGB"), dtype=int)
        red, green, blue = picture[:, 40:].transpose(2, 0, 1)  # past a notice's orange edge
        y, x = np.nonzero((green > 0.45 * red) & (green < 0.85 * red) & (blue < 0.5 * green))
        if len(x) > 50 and np.ptp(y) > np.ptp(x):
            return
        time.sleep(0.5)
    pytest.fail("the arm is not drawn raised")


def wait_for_field(page, text):
    check = "text => [...document.querySelectorAll('input, textarea')].some(x => x.value == text)"
    page.wait_for_function(check, arg=text, polling=200)


def test_a_browser_scrubs_through_a_log(browser, tmp_path):
    q = np.array([[0, 0], [0, 0], [1.2, 0], [1.2, 0]])
    log = Log(["joint1", "joint2"], [0, 500, 501, 600], q, reference_position=np.add(q, [0, 0.5]))
    log.save(tmp_path / "run.csv")
    with viewing(browser, "two_link", tmp_path / "run.csv") as page:
        page.get_by_label("play").dispatch_event("click")
        page.get_by_role("slider").dispatch_event("keydown", {"key": "End"})
        wait_for_raised_arm(page)
        chord = 2 * 400 * np.sin(0.25)
        wait_for_field(page, f"{chord:.2f} mm")


@pytest.mark.ros
@pytest.mark.skipif(not isolation.has_ros(), reason="rclpy is not installed")
def test_a_browser_follows_a_running_arm(browser):
    with mock.patch.dict(os.environ):
        isolation.isolate()
        with (
            running("-c", PUBLISHER),
            viewing(browser, "two_link", "--live", "/arm/joint_states") as page,
        ):
            wait_for_raised_arm(page)
            wait_for_field(page, "Live")


def test_without_ros_the_message_says_how_to_get_it(monkeypatch, capsys):
    monkeypatch.setattr(isolation, "has_ros", lambda: False)
    assert main(["view", "pendulum", "--live"]) == 2
    assert "--live needs ROS 2" in capsys.readouterr().err


def test_without_viser_the_message_says_how_to_get_it(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "viser", None)
    monkeypatch.delitem(sys.modules, "lagrange_control.report.view", raising=False)
    assert main(["view", "pendulum"]) == 2
    assert "pip install 'lagrange_control[view]'" in capsys.readouterr().err


def test_a_log_and_a_topic_exclude_each_other(capsys):
    assert main(["view", "pendulum", "run.csv", "--live"]) == 2
    assert "not both" in capsys.readouterr().err
