import io
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from queue import SimpleQueue
from threading import Event
from unittest import mock
from uuid import uuid4

import numpy as np
import pytest
from PIL import Image

from lagrange_control import Log, Model, load_robot
from lagrange_control.cli.main import main
from lagrange_control.logs.log import Conditions
from lagrange_control.ros.base import isolation

QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]
# Without a GPU, drawing is nearly all of the cost. So the page draws slowly, and only when asked.
FEW_FRAMES = """
window.requestAnimationFrame = (draw) => setTimeout(() => draw(performance.now()), 200);
window.cancelAnimationFrame = (id) => clearTimeout(id);
const calls = ["clear", "blitFramebuffer", "drawArrays", "drawElements", "drawElementsInstanced"];
for (const name of calls) {
  const draw = WebGL2RenderingContext.prototype[name];
  WebGL2RenderingContext.prototype[name] = function (...all) {
    if (window.isDrawing) draw.apply(this, all);
  };
}
"""
WINDOW = (840, 400)
ARM = """<robot name="bare arm">
  <link name="base"><visual><geometry><mesh filename="absent.stl"/></geometry></visual></link>
  <joint name="shoulder" type="revolute">
    <parent link="base"/><child link="upper"/><axis xyz="0 -1 0"/>
    <limit lower="-3" upper="3" effort="20" velocity="2"/>
  </joint>
  <link name="upper">
    <inertial><mass value="1"/><inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/></inertial>
  </link>
  <joint name="elbow" type="revolute">
    <parent link="upper"/><child link="fore"/><origin xyz="0.3 0 0"/><axis xyz="0 -1 0"/>
    <limit lower="-3" upper="3" effort="20" velocity="2"/>
  </joint>
  <link name="fore">
    <inertial><mass value="1"/><inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0.2 0 0"/><geometry><mesh filename="forearm.glb"/></geometry></visual>
  </link>
</robot>"""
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
def tab():
    """A page and a port. Loading Viser's page is slow, and it reconnects to each new server."""
    pytest.importorskip("viser")
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    elsewhere = []

    def refuse(route):
        elsewhere.append(route.request.url)
        route.abort()

    with playwright.sync_playwright() as driver:
        flags = [*QUIET, "--disable-gpu", "--disable-sync", "--enable-unsafe-swiftshader"]
        with driver.chromium.launch(executable_path=chromium, args=flags) as browser:
            page = browser.new_page(viewport={"width": WINDOW[0], "height": WINDOW[1]})
            page.set_default_timeout(60_000)
            # A server whose port is still busy takes the next.
            page.route(lambda address: not address.startswith("http://127.0.0.1:"), refuse)
            page.add_init_script(FEW_FRAMES)
            yield page, port
    assert not elsewhere


@contextmanager
def running(*words):
    with subprocess.Popen([sys.executable, *words], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
            process.send_signal(signal.SIGINT)
            assert process.wait(timeout=30) == 0
        finally:
            process.kill()


def connected(page, url):
    if not page.url.startswith(url):
        page.goto(f"{url}/?fixedDpr=0.5")
    return page


@contextmanager
def viewing(tab, *words):
    """The command in a thread, which saves its start-up."""
    from lagrange_control.report.view.scene import View

    (page, port), urls, finished, run = tab, SimpleQueue(), Event(), View.run
    mark = uuid4().hex  # until it shows, the page is still that of the last server

    def run_until_finished(view, draw):
        def update(elapsed):
            if finished.is_set():
                raise KeyboardInterrupt
            draw(elapsed)

        view.gui.add_html(f'<p class="lc">{mark}</p>')
        urls.put(view.url)
        run(view, update)

    slowly = mock.patch(f"{View.__module__}._PERIOD", 0.15)  # each update costs the page a render
    with slowly, mock.patch.object(View, "run", run_until_finished), ThreadPoolExecutor() as pool:
        status = pool.submit(main, ["view", *map(str, words), "--port", str(port), "--no-browser"])
        try:
            wait_for(connected(page, urls.get(timeout=60)), mark)
            yield page
        finally:
            finished.set()
        assert status.result() == 0


def eventually(check):
    """The page follows the server after a delay that depends on the machine's load."""
    deadline = time.monotonic() + 60
    while not (result := check()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return result


def canvas(page):
    """The red, green and blue of the 3D picture."""
    for notice in page.locator(".mantine-Notification-closeButton").all():
        notice.evaluate("x => x.closest('.mantine-Notification-root').style.display = 'none'")
    page.evaluate("new Promise((done) => { window.isDrawing = true; setTimeout(done, 250); })")
    picture = page.screenshot(clip=page.locator("canvas").first.bounding_box())
    page.evaluate("window.isDrawing = false")
    return np.asarray(Image.open(io.BytesIO(picture)).convert("RGB"), dtype=int).transpose(2, 0, 1)


def orange(page):
    """The y and x of the pixels of the forearm, or of the bundled arm's masses."""
    red, green, blue = canvas(page)
    return np.nonzero((green > 0.45 * red) & (green < 0.85 * red) & (blue < 0.5 * green))


def wait_for(page, text, where=".lc"):
    page.locator(where, has_text=text).first.wait_for(state="attached")


def press(page, button):
    page.get_by_role("button", name=button).dispatch_event("click")


def text_box(page):
    """The panel's first: a replay's time, or the first joint's position."""
    return page.locator(".mantine-Flex-root > div > .mantine-TextInput-root input").first


def go_to(page, seconds):
    text_box(page).fill(str(seconds))
    wait_for(page, f"{seconds:.3f} s", ".clock")


def cursor_time(page, plot):
    """Where the cursor stands in a plot of the whole run."""
    script = "x => x.querySelector('.cursor').offsetLeft / x.offsetWidth"
    return 100 * page.locator(plot).first.evaluate(script)


def wait_for_raised_arm(page):
    eventually(
        lambda: len((pixels := orange(page))[0]) > 50 and np.ptp(pixels[0]) > np.ptp(pixels[1])
    )


def test_posing_an_arm_by_typing_and_clicking(tab):
    with viewing(tab, "two_link", "--set", "payload_mass=5") as page:
        box = text_box(page)
        for text, angle in [("-0.5", -0.5), ("−0,05", -0.05), ("-30°", -np.pi / 6)]:
            box.clear()
            box.press_sequentially(text)
            wait_for(page, f"z −{-0.9 * np.sin(angle):.3f} m", ".tool")
            assert box.input_value() == text
        bare = Model(load_robot("two_link")).gravity([angle, 0])[0]
        wait_for(page, f"joint1{bare + 5 * 9.81 * 0.9 * np.cos(angle):.2f} N·m", ".joint")

        box.fill("99")
        box.press("Enter")
        eventually(lambda: box.input_value() == "6.283")
        warning = page.locator(".warning", has_text="“99” is not between")
        assert 0 < warning.bounding_box()["y"] - box.bounding_box()["y"] < 50

        track = page.locator(".mantine-Slider-track").first.bounding_box()
        page.mouse.click(track["x"] + 0.25 * track["width"], track["y"] + 1, delay=300)
        eventually(lambda: abs(float(box.input_value()) + np.pi) < 0.2)
        warning.wait_for(state="detached")
        labels = [x.bounding_box() for x in page.locator(".mantine-Slider-markLabel").all()]
        assert len(labels) == 4
        assert max(x["x"] + x["width"] for x in labels) < WINDOW[0] - 8


def test_a_trajectory_is_previewed_as_the_controller_follows_it_with_its_payload(tab, tmp_path):
    Log(["joint1", "joint2"], [0, 2], [[0, 0], [1, 0]]).save(tmp_path / "move.csv")
    with viewing(tab, "two_link", tmp_path / "move.csv", "--set", "payload_mass=9") as page:
        go_to(page, 0.5)
        wait_for(page, "A trajectory, along the controller's spline")
        wait_for(page, "joint1position 0.156 rad", ".joint")  # 3s² − 2s³ at s = ¼
        bare = Model(load_robot("two_link")).inverse_dynamics([0, 0], [0, 0], [1.5, 0])[1]
        needed = bare + 9 * 0.4 * (9.81 + 0.9 * 1.5)
        wait_for(page, f"Too much torque: joint2, {needed:.1f} N·m at 0.000 s", ".stop")
        wait_for(page, "Declared payload: 9 kg")


@pytest.mark.ros
@pytest.mark.skipif(not isolation.has_ros(), reason="rclpy is not installed")
def test_a_browser_follows_a_running_arm(tab):
    with mock.patch.dict(os.environ):
        isolation.isolate()
        command = f"-m lagrange_control view two_link --live /arm/joint_states --port {tab[1]}"
        with running("-c", PUBLISHER), running(*command.split(), "--no-browser") as view:
            url = next(line for line in view.stdout if line.startswith("Open")).split()[1]
            assert url.startswith("http://127.0.0.1:")
            page = connected(tab[0], url)
            wait_for_raised_arm(page)
            wait_for(page, "Live.", ".status")
            wait_for(page, "joint11.300 rad")


def test_without_ros_the_message_says_how_to_get_it(monkeypatch, capsys):
    monkeypatch.setattr(isolation, "has_ros", lambda: False)
    assert main(["view", "pendulum", "--live"]) == 2
    assert "--live needs ROS 2" in capsys.readouterr().err


def test_without_viser_the_message_says_how_to_get_it(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "viser", None)
    monkeypatch.delitem(sys.modules, "lagrange_control.report.view.scene", raising=False)
    assert main(["view", "pendulum"]) == 2
    assert "pip install 'lagrange_control[view]'" in capsys.readouterr().err


def test_a_log_and_a_topic_exclude_each_other(capsys):
    assert main(["view", "pendulum", "run.csv", "--live"]) == 2
    assert "not both" in capsys.readouterr().err


# These come last, since their page goes on drawing until the module ends.
@pytest.fixture(scope="module")
def replay(tab, tmp_path_factory):
    """An output folder, of an arm with no tool frame, a glTF forearm and a missing mesh.

    The elbow is 4 mrad off at 30 s, the shoulder saturates at 45 s, both are unknown from 60 to
    70 s, the tool is pushed at 75 s, and the arm sinks after a stop at 90 s.
    """
    trimesh = pytest.importorskip("trimesh")
    folder = tmp_path_factory.mktemp("replay")
    forearm = trimesh.creation.box((0.4, 0.05, 0.05))
    material = trimesh.visual.material.PBRMaterial(baseColorFactor=[255, 70, 0, 255])
    forearm.visual = trimesh.visual.TextureVisuals(material=material)
    forearm.export(folder / "forearm.glb")
    (folder / "arm.urdf").write_text(ARM)

    t = np.arange(10_001) / 100
    q = np.column_stack([np.interp(t, [0, 50, 55, 90, 100], [0, 0, 1.5, 1.5, 1.4]), 0 * t, 0 * t])
    error = np.outer(1e-6 + 0.004 * np.exp(-((t - 30) ** 2)), [0, 1, 0]) * (t < 90)[:, None]
    effort = np.column_stack([np.minimum(25 * np.exp(-((t - 45.5) ** 2)), 20), -t / 10, 0 * t])
    reference = q + error
    q[(t > 60) & (t < 70)] = np.nan
    log = Log(
        ["shoulder", "elbow", "<b>finger"],
        t,
        q,
        effort=effort,
        reference_position=reference,
        external_wrench=np.outer(np.exp(-((t - 75) ** 2)), [3, 0, 4, 0, 0, 0]),
        events=[(2, "Mode: engaged."), (90, "Mode: stopped. It <i>rang.")],
        margins={"speed": 0 * t, "ringing": t.clip(0, 90) / 90},
        conditions=Conditions("pid", payload_mass=2, limits={"error": {"elbow": 0.3}}),
    )
    log.save(folder / "output" / "run.csv")
    with viewing(tab, folder / "arm.urdf", folder / "output") as page:
        wait_for(page, "Worst error")
        yield page


def test_an_output_folder_opens_under_a_title_of_its_own(replay):
    eventually(lambda: replay.title().startswith("bare arm: "))
    assert replay.title().endswith("output")


def test_warnings_are_on_the_page_as_text(replay):
    warnings = " ".join(replay.locator(".warning").all_text_contents())
    assert "joints that bare arm lacks: <b>finger" in warnings
    assert "1 of 2 meshes cannot be shown" in warnings


def test_the_worst_moment_names_the_joint_the_time_and_the_torque(replay):
    assert replay.locator(".worst").text_content() == (
        "Worst error: elbow, 4.00 mrad at 30.000 s (1% of the 300 mrad limit). "
        "Its torque then: −3.00 N·m."
    )
    press(replay, "Worst moment")
    wait_for(replay, "30.000 s", ".clock")
    wait_for(replay, "elbowerror 4.00 mradtorque −3.00 N·m", ".joint")
    assert cursor_time(replay, ".plot.error") == pytest.approx(30, abs=0.5)
    assert replay.locator(".plot.torque .limit").count() == 2


def test_without_a_tool_frame_the_error_is_that_of_the_far_end(replay):
    go_to(replay, 30)
    wait_for(replay, "tool error 1.60 mm, 4.00 mrad", ".now")  # 0.4 m × 4 mrad


def test_a_gltf_mesh_has_its_colour_and_the_ghost_stands_apart_by_its_factor(replay):
    go_to(replay, 30)
    wait_for(replay, "error magnified 10×")

    def ghost_is_above_forearm():
        red, green, blue = canvas(replay)
        is_forearm = (red > 150) & (red > green + 40) & (green > blue + 30)
        ghost = np.nonzero((green > red + 15) & (green > blue + 3))[0]
        return (
            is_forearm.sum() > 500
            and len(ghost) > 300
            and ghost.min() < is_forearm.nonzero()[0].max()
        )

    eventually(ghost_is_above_forearm)


def test_marks_lead_to_the_saturation_the_gap_and_the_stop(replay):
    go_to(replay, 0)
    assert replay.locator(".bar .mark").all_text_contents() == ["◆", "▲", "?", "■"]
    for clock in ("2.000 s", "45.030 s", "60.000 s", "90.000 s"):
        press(replay, "Next mark")
        wait_for(replay, clock, ".clock")


def test_a_stop_is_in_sight_among_many_marks_and_the_fall_after_it_has_no_reference(replay):
    wait_for(replay, "4 marks", "body")
    assert replay.locator("p.stop").is_visible()
    assert replay.locator("p.stop").inner_text().splitlines() == [
        "Stopped at 90.000 s. It <i>rang.",
        "Then shoulder moved 0.100 rad more, with no reference until 100.000 s.",
    ]
    go_to(replay, 95)
    wait_for(replay, "95.000 sno reference", ".now")
    wait_for(replay, "elbowno referencetorque −9.50 N·m", ".joint")


def test_the_logs_own_payload_limits_force_and_margins_are_shown(replay):
    wait_for(replay, "Law: pid. Declared payload: 2 kg on fore.")
    assert replay.locator(".error small").all_text_contents() == ["limit 300 mrad", ""]
    wait_for(replay, "Nearest to tripping: ringing monitor, 100 % at 90.000 s")
    go_to(replay, 75)
    wait_for(replay, "toolforce 5.00 N", ".joint")
    wait_for(replay, "ringing monitormargin 83.3 %", ".joint")
    assert replay.locator(".plot.force .curve, .plot.margin .curve").count() == 3


def test_go_to_says_what_is_wrong_with_its_text(replay):
    for text, problem in [
        ("200", "is not between 0.000 s and 100.000 s"),
        ("soon", "is no number"),
    ]:
        text_box(replay).fill(text)
        wait_for(replay, f"“{text}” {problem}, so 100.000 s is shown.", ".warning")


def test_a_click_on_the_time_bar_while_it_plays_shows_the_time_that_is_drawn(replay):
    go_to(replay, 1)
    press(replay, "Play or pause")
    eventually(lambda: replay.locator(".clock").text_content() != "1.000 s")
    bar = replay.locator(".plot.bar")
    bar.evaluate("x => x.scrollIntoView({block: 'center'})")
    box = bar.bounding_box()
    replay.mouse.click(box["x"] + 0.8 * box["width"], box["y"] + 10)
    clicked = float(eventually(text_box(replay).input_value))
    assert clicked == pytest.approx(80, abs=0.5)
    wait_for(replay, f"{clicked:.3f} s", ".clock")
    wait_for_raised_arm(replay)
    assert replay.locator(".clock").text_content() == f"{clicked:.3f} s"
    assert cursor_time(replay, ".plot.bar") == pytest.approx(clicked, abs=0.5)
    wait_for(replay, f"torque −{clicked / 10:.2f} N·m", ".joint")


def test_a_stretch_of_nan_shows_as_unknown(replay):
    go_to(replay, 65)
    wait_for(replay, "pose unknowntool error unknown", ".now")
    wait_for(replay, "elbowerror unknowntorque −6.50 N·m", ".joint")
    assert replay.locator(".plot.error .gap").count() == 2
    eventually(lambda: len(orange(replay)[0]) < 20)


@pytest.mark.parametrize("size", [(640, 500), (360, 600), WINDOW])
def test_the_whole_arm_is_in_view_in_any_window(replay, size):
    go_to(replay, 10)
    replay.set_viewport_size({"width": size[0], "height": size[1]})

    def forearm_is_whole():
        y, x = orange(replay)
        width = replay.locator("canvas").first.bounding_box()["width"]
        is_level = len(x) > 50 and 5 * np.ptp(y) < np.ptp(x)
        return is_level and np.ptp(x) > 0.15 * width and x.max() < width - 4

    eventually(forearm_is_whole)
    assert replay.locator(".worst").bounding_box()["width"] > 0.8 * min(size[0], 440)
