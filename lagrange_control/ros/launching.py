"""What the launch files start. Each takes its launch arguments as text."""

import atexit
import contextlib
import os
import shutil
import signal
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ament_index_python.packages import get_packages_with_prefixes
from launch.actions import DeclareLaunchArgument, ExecuteProcess, LogInfo, OpaqueFunction, Shutdown
from launch_ros.actions import Node

from lagrange_control.description.load import load_robot
from lagrange_control.description.mechanism import with_locked_joints_fixed
from lagrange_control.description.robot import Robot
from lagrange_control.description.urdf.write import to_urdf
from lagrange_control.errors import SettingError
from lagrange_control.files import share_directory
from lagrange_control.ros.base.isolation import (
    LAUNCHER,
    SIMULATED_TOPICS,
    in_simulation,
    parameter_file,
)
from lagrange_control.settings.catalog import all_settings, plant_values
from lagrange_control.settings.config import parse_assignments, read_config
from lagrange_control.settings.robot import RobotSettings
from lagrange_control.trajectory.demo import demo_start
from launch import LaunchDescription

Arguments = Mapping[str, str]
_SETTINGS = ("profile", "law", "rate", "backend")
_NEVER = "1e9"  # s until launch kills a node that has not ended: ours may be holding the arm
_OWN_TRANSFORMS = [("/tf", "tf"), ("/tf_static", "tf_static")]  # a real arm has the same frames


def describe(actions: Callable[[Arguments], list[Any]], **arguments: tuple[str, str]) -> Any:
    """A launch description with these arguments, each as (default, meaning)."""
    arguments = {
        **arguments,
        "config": ("", "A parameter file with settings."),
        "joints": ("", "The joints to control, separated by commas."),
        "law": ("", "The control law."),
        "rate": ("", "The control rate in Hz."),
        "backend": ("", "pinocchio or compiled."),
    }
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=meaning)
        for name, (default, meaning) in arguments.items()
    ]
    start = OpaqueFunction(function=lambda context: actions(context.launch_configurations))
    return LaunchDescription([*declared, start])


def simulation(arguments: Arguments) -> list[Any]:
    """Plant, controller, robot_state_publisher, and on request rviz and the demo motion."""
    namespace = arguments["namespace"]
    if not namespace.strip("/"):
        raise SettingError("A simulation needs a namespace, so that it cannot reach a real driver.")
    controller = {"robot": "ur5", "profile": "simulation", "state_timeout": 1.0}
    controller |= in_simulation(_values(arguments, "lagrange_controller"))
    robot = load_robot(str(controller["robot"]), **RobotSettings.pick(controller))
    settings: dict[str, Any] = {**controller, "joints": list(robot.joint_names)}
    plant = plant_values(settings, _values(arguments, "lagrange_plant")) | SIMULATED_TOPICS
    plant["lockstep"] = lockstep = _is_true(arguments, "lockstep") or plant.get("lockstep", False)
    if _is_true(arguments, "geared"):
        plant["geared"] = True
    if demo := _is_true(arguments, "demo"):
        plant |= demo_start(robot, plant)
    clock = {"use_sim_time": lockstep}
    actions = [
        _node("lagrange_plant", namespace, plant, on_exit=Shutdown()),
        _node("lagrange_controller", namespace, settings | clock, on_exit=Shutdown()),
        *_viewers(robot, namespace, clock, rviz=_is_true(arguments, "rviz")),
    ]
    if demo:
        play = ["play", settings["robot"], "--demo", "--yes", "--wait", "60"]
        play += ["--namespace", namespace, "--config", _file(settings)]
        actions.append(
            ExecuteProcess(
                cmd=[sys.executable, "-m", "lagrange_control", *play], name="demo", output="screen"
            )
        )
    return actions


def hardware(arguments: Arguments) -> list[Any]:
    """Controller and watchdog. Neither ends the other: the watchdog is there to outlive it."""
    namespace, clock = arguments["namespace"], {"use_sim_time": _is_true(arguments, "use_sim_time")}
    settings = _values(arguments, "lagrange_controller")
    if not settings.get("profile"):
        raise SettingError("Give profile:=…, since a wrong guess doubles gravity on a real arm.")
    nodes = {"controller": settings, "watchdog": settings | _values(arguments, "lagrange_watchdog")}
    return [
        _node(f"lagrange_{name}", namespace, values | clock, sigterm_timeout=_NEVER)
        for name, values in nodes.items()
        if _is_true(arguments, name)
    ]


def _values(arguments: Arguments, node: str) -> dict[str, Any]:
    """We read the file, since ROS would pass over its sections once the node has a namespace."""
    values = read_config(arguments["config"], node) if arguments["config"] else {}
    values |= parse_assignments(f"{n}={arguments[n]}" for n in _SETTINGS if arguments.get(n))
    if arguments["robot"]:
        values["robot"] = arguments["robot"]
    if names := arguments["joints"].strip("[] "):
        values["joints"] = [name.strip(" '\"") for name in names.split(",")]
    all_settings(values)
    return values


def _is_true(arguments: Arguments, name: str) -> bool:
    word = arguments[name].lower()
    if word not in ("true", "false", "1", "0"):
        raise SettingError(f"{name} must be true or false, not {arguments[name]!r}.")
    return word in ("true", "1")


def _file(settings: Mapping[str, Any]) -> str:
    """Launch would read text in a dictionary as YAML, so values go through a file."""
    folder = tempfile.mkdtemp(prefix="lagrange_launch_")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return parameter_file(Path(folder) / "parameters.yaml", settings)


def _node(name: str, namespace: str, settings: Mapping[str, Any], **options: Any) -> Any:
    node = Node(
        package="lagrange_control",
        executable=name,
        namespace=namespace,
        parameters=[_file(settings)],
        output="screen",
        additional_env={
            "OMP_NUM_THREADS": "1",
            "OPENBLAS_NUM_THREADS": "1",
            LAUNCHER: str(os.getpid()),
        },
        **options,
    )
    _pass_on_sigterm(node)
    return node


def _pass_on_sigterm(node: Any) -> None:
    """SIGTERM ends launch without a word to its nodes, and the arm moves on until they notice."""
    previous = signal.getsignal(signal.SIGTERM)

    def on_sigterm(number: int, _: Any) -> None:
        if node.return_code is None and "pid" in (details := node.process_details or {}):
            with contextlib.suppress(ProcessLookupError):
                os.kill(details["pid"], number)
        signal.signal(number, previous)
        signal.raise_signal(number)

    signal.signal(signal.SIGTERM, on_sigterm)


def _viewers(robot: Robot, namespace: str, clock: dict[str, Any], *, rviz: bool) -> list[Any]:
    description = {"robot_description": to_urdf(with_locked_joints_fixed(robot))}
    wanted: dict[str, dict[str, Any]] = {
        "robot_state_publisher": {"parameters": [_file(clock | description)]}
    }
    if rviz:
        config = str(share_directory() / "config" / "lagrange.rviz")
        wanted["rviz2"] = {"arguments": ["-d", config, "-f", robot.root], "parameters": [clock]}
    installed = get_packages_with_prefixes()
    return [
        Node(package=name, executable=name, namespace=namespace, remappings=_OWN_TRANSFORMS, **more)
        if name in installed
        else LogInfo(msg=f"{name} is not installed, so the simulation runs without it.")
        for name, more in wanted.items()
    ]
