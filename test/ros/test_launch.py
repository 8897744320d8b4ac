"""The launch files under ROS's own launch. They need the package built by colcon, and sourced."""

import shutil
import subprocess
import uuid
from importlib.util import find_spec

import numpy as np
import pytest
from support.closed_loop import POSE
from support.ros_rig import NAMES, Rig, ScriptedArm, WatchedArm

from lagrange_control.files import share_directory
from lagrange_control.ros.base.isolation import child


def can_launch():
    if not find_spec("launch_pytest"):
        return False
    from ament_index_python.packages import get_packages_with_prefixes

    return "lagrange_control" in get_packages_with_prefixes()


pytestmark = pytest.mark.skipif(
    not can_launch(), reason="this needs launch_pytest, and the package built by colcon"
)


def include(name, **arguments):
    from launch.actions import IncludeLaunchDescription
    from launch_pytest.actions import ReadyToTest

    from launch import LaunchDescription

    path = str(share_directory() / "launch" / name)
    included = IncludeLaunchDescription(path, launch_arguments=arguments.items())
    return LaunchDescription([included, ReadyToTest()])


@pytest.fixture
def namespace(ros):
    return f"/launched_{uuid.uuid4().hex}"


if can_launch():
    import launch_pytest

    @launch_pytest.fixture
    def simulation(namespace, tmp_path):
        config = tmp_path / "config.yaml"
        config.write_text(
            "lagrange_controller: {ros__parameters: {command_topic: /real/commands, law: pid}}\n"
            f"lagrange_plant: {{ros__parameters: {{initial_position: {POSE.tolist()}}}}}\n"
        )
        arguments = {"config": str(config), "rate": "250", "demo": "true", "rviz": "false"}
        return include("sim.launch.py", namespace=namespace, **arguments)

    @launch_pytest.fixture
    def hardware(namespace):
        arguments = {"robot": "ur5", "joints": ",".join(NAMES), "use_sim_time": "true"}
        return include("hardware.launch.py", namespace=namespace, profile="mujoco", **arguments)

    launches_simulation = pytest.mark.launch(fixture=simulation)
    launches_hardware = pytest.mark.launch(fixture=hardware)
else:
    launches_simulation = launches_hardware = pytestmark


@launches_simulation
def test_the_simulation_plays_the_demo_inside_its_namespace(namespace, tmp_path):
    with Rig(tmp_path, namespace) as rig:
        arm = WatchedArm(rig)
        np.testing.assert_allclose(arm.now().table[0], POSE, atol=1e-2)
        rig.until(lambda: abs(arm.now().table[0] - POSE).max() > 0.5)
        status = rig.status()
        assert (status["law"], status["mode"]) == ("pid", "engaged")
        assert not rig.node.count_publishers("/real/commands")


@launches_hardware
def test_hardware_starts_a_controller_in_standby_and_a_watchdog(namespace, tmp_path):
    with Rig(tmp_path, namespace) as rig:
        ScriptedArm(rig)
        # No more states: on a busy machine, one may go unanswered while the watchdog is asked.
        rig.on_poll = lambda: rig.executor.spin_once(timeout_sec=0.01)
        assert rig.status()["mode"] == "standby"
        rig.until(lambda: rig.node.count_publishers(f"{namespace}/lagrange_watchdog/takeover"))


@pytest.mark.skipif(not shutil.which("ros2"), reason="ros2cli is not installed")
def test_sigterm_to_ros2_launch_ends_the_nodes(rig):
    words = ["hardware.launch.py", "profile:=simulation", "robot:=ur5", "watchdog:=false"]
    command = ["ros2", "launch", "lagrange_control", *words, f"namespace:={rig.namespace}"]
    launch = rig.enter_context(child(command, subprocess.DEVNULL))
    assert rig.status()["mode"] == "engaged"
    launch.terminate()
    rig.until(lambda: not rig.node.count_publishers(f"{rig.namespace}/effort_controller/commands"))


@pytest.mark.skipif(not shutil.which("ros2"), reason="ros2cli is not installed")
@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["sim.launch.py", "robot:=missing.urdf"], "no file"),
        (["sim.launch.py", "namespace:=/"], "needs a namespace"),
        (["hardware.launch.py"], "Give profile"),
    ],
)
def test_bad_arguments_get_one_message_from_ros2_launch(ros, words, cause):
    command = ["ros2", "launch", "lagrange_control", *words]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode == 1
    assert cause in result.stdout + result.stderr
    assert "Traceback" not in result.stdout + result.stderr
