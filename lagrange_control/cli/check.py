"""Print a robot's joints, limits and masses, and every flaw with its place and its cure.

The exit status is 1 if a flaw stops the robot from moving, and 2 if it cannot be read.
"""

import argparse
import contextlib
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.checks.hardware import check_driver, motor_gains
from lagrange_control.checks.live import compare_with_states
from lagrange_control.checks.parts import drive_findings, gripper_findings
from lagrange_control.checks.report import as_text, check_robot
from lagrange_control.cli import arm, options
from lagrange_control.control.arm import loaded_robot, scale_of
from lagrange_control.description.finding import Finding, FlawError
from lagrange_control.description.load import read_robot
from lagrange_control.description.robot import Robot
from lagrange_control.description.urdf.write import to_urdf
from lagrange_control.dynamics.model import Model
from lagrange_control.errors import InputError, LagrangeError, RunError
from lagrange_control.files import check_outputs, replacing, writing
from lagrange_control.logs.log import Log
from lagrange_control.progress import progress
from lagrange_control.ros.base.isolation import require_ros
from lagrange_control.settings.catalog import AllSettings
from lagrange_control.settings.profiles import SIMULATORS
from lagrange_control.settings.robot import RobotSettings

_Heard = tuple[dict[str, Any], list[Finding]]  # figures and findings
_WRONG_TOPIC = ("live-names", "live-rate")


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_robot(parser)
    options.add_json(parser)
    options.add_output(parser, "also write the robot, as it was understood, to this URDF file")
    parser.add_argument("--strict", action="store_true", help="fail on warnings too")
    live = "also listen to a running driver, and compare its states with the model"
    parser.add_argument("--live", action="store_true", help=live)
    options.add_arm(parser)
    parser.add_argument(
        "--duration", type=float, default=3.0, metavar="SECONDS", help="of listening (default: 3)"
    )
    options.add_graph(parser)


def run(arguments: argparse.Namespace) -> int:
    try:
        settings = RobotSettings.pick(options.settings_from(arguments))
        robot, findings = read_robot(arguments.robot, settings)
    except LagrangeError as error:
        if arguments.json:
            unreadable = Finding("error", "unreadable", arguments.robot, str(error), "")
            flaws = error.findings if isinstance(error, FlawError) else [unreadable]
            options.print_json({"ok": False, "findings": list(map(asdict, flaws))})
        raise
    if arguments.output:
        check_outputs([arguments.output], [*robot.files, arguments.config])
        with writing([arguments.output]), replacing(arguments.output) as path:
            path.write_text(to_urdf(robot), encoding="utf-8")
    profile = options.settings_from(arguments).get("profile") or "simulation"
    findings += gripper_findings(robot)
    findings += drive_findings(robot, is_hardware=profile not in SIMULATORS)
    live = None
    if arguments.live or arguments.arm:
        live, heard = _listen(robot, arguments)
        findings += heard
    report = check_robot(robot, findings)
    failing = ("error", "warning") if arguments.strict else ("error",)
    ok = not any(finding["severity"] in failing for finding in report["findings"])
    if arguments.json:
        options.print_json({"ok": ok, **report, **({"live": live} if live else {})})
    else:
        print(as_text(report))
        if live:
            print(_live_text(live))
    return 0 if ok else 1


def _listen(robot: Robot, arguments: argparse.Namespace) -> _Heard:
    """Figures and findings from `arguments.duration` seconds of states, and the driver's set-up."""
    if not 1 <= arguments.duration <= 600:
        raise InputError(f"--duration must be from 1 to 600 s, not {arguments.duration:g}.")
    settings = options.checked_settings(arguments)
    if arguments.arm:
        return _listen_to_arm(robot, settings, arguments)
    require_ros("--live")
    from lagrange_control.ros.hardware.driver import Surveyor
    from lagrange_control.ros.tools.client import Recorder, state_topics, tool_node

    with tool_node("check", arguments.namespace) as node:
        surveyor = Surveyor(node, settings)
        recorder = Recorder(node, settings.state_topic, robot.joint_names)
        try:
            states = _record(recorder, arguments)
        except RunError as error:
            cure = "Set state_topic, or name the driver's joints with --joints."
            figures: dict[str, Any] = {}
            findings = [Finding("error", "live-names", recorder.topic, str(error), cure)]
        else:
            figures, findings = _compare(robot, settings, *states)
        if others := [topic for topic in state_topics(node) if topic != recorder.topic]:
            hint = f" States also come on {', '.join(others)}."
            findings = [
                replace(found, cure=found.cure + hint) if found.code in _WRONG_TOPIC else found
                for found in findings
            ]
        description = surveyor.description.read()
        settings = settings.updated(motor_gains(description, robot.joint_names, settings))
        with contextlib.closing(surveyor.caller):
            return figures, check_driver(surveyor.ask(settings), robot, settings) + findings


def _listen_to_arm(robot: Robot, settings: AllSettings, arguments: argparse.Namespace) -> _Heard:
    with arm.connected(arguments.arm, robot, arguments, takes_gains=False) as device:
        settings = settings.updated(device.settings_for(arm.control_settings(arguments)))
        states = []
        for _ in progress(range(round(arguments.duration * device.rate)), "Listening"):
            device.step(None, 1 / device.rate)
            states.append(device.measure())
    time, position, _, effort = map(np.array, zip(*states, strict=True))
    return _compare(robot, settings, time, position, effort)


def _record(recorder: Any, arguments: argparse.Namespace) -> tuple[Array, Array, Array]:
    samples = recorder.batch(arguments.wait)
    for tenth in progress(range(round(10 * arguments.duration) + 1), "Listening"):
        while samples[-1].time - samples[0].time < tenth / 10:
            samples += recorder.batch(arguments.wait)
    table = np.array([sample.table for sample in samples])
    return np.array([sample.time for sample in samples]), table[:, 0], table[:, 2]


def _compare(robot: Robot, settings: AllSettings, time: Array, q: Array, effort: Array) -> _Heard:
    effort = effort * scale_of(settings.effort_scale, robot.joint_names)
    log = Log(robot.joint_names, time, position=q, effort=effort)
    return compare_with_states(Model(loaded_robot(robot, settings)), log)


def _live_text(figures: dict[str, Any]) -> str:
    """The figures, for the terminal."""
    ratios = (
        f"  {name}: {'not checked' if np.isnan(ratio) else f'{ratio:.2f}'}"
        for name, ratio in figures["effort_ratio"].items()
    )
    heading = f"\nStates come at {figures['rate']:.0f} Hz. Measured effort over the model's:"
    return "\n".join([heading, *ratios])
