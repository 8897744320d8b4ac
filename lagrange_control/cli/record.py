"""Record the joint states of a running arm, until Ctrl-C.

To teach a motion, put the arm in standby or under gravity_compensation, and guide it by hand.
`lagrange play` repeats it. This command only listens, but with --arm it floats the arm itself.
"""

import argparse
import contextlib
import math
import signal
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from lagrange_control.arms.run import run as run_arm
from lagrange_control.arrays import Array
from lagrange_control.checks.hardware import effort_is_current, hardware_of
from lagrange_control.cli import arm, options
from lagrange_control.control.arm import scale_of
from lagrange_control.control.controller import Controller
from lagrange_control.description.robot import Robot
from lagrange_control.dynamics.model import Model
from lagrange_control.errors import InputError, RunError, warn
from lagrange_control.files import refuse_overwriting
from lagrange_control.logs.log import CURRENTS, Conditions, Log, LogWriter
from lagrange_control.ros.base.isolation import require_ros
from lagrange_control.settings.catalog import AllSettings

_SILENCE = 2.0  # s without states


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_robot(parser)
    options.add_output(parser, "the CSV file to write")
    options.add_graph(parser)
    options.add_arm(parser)
    parser.add_argument("--yes", action="store_true", help="with --arm: float it without asking")
    parser.add_argument(
        "--wrench",
        action="store_true",
        help="also record the force and moment on the tool, from lagrange_controller's "
        "~/external_wrench",
    )
    parser.add_argument(
        "--duration", type=float, default=math.inf, metavar="SECONDS", help="(default: no end)"
    )


def run(arguments: argparse.Namespace) -> int:
    if not arguments.output:
        raise InputError("Name the file to write, with -o.")
    if not arguments.duration > 0:
        raise InputError(f"--duration must be positive, not {arguments.duration}.")
    settings, robot = options.checked_settings(arguments), options.robot_from(arguments)
    names = robot.joint_names
    refuse_overwriting(arguments.output, [*robot.files, arguments.config])
    if arguments.arm:
        return _teach(robot, arguments)
    require_ros("lagrange record")
    from lagrange_control.ros.base.parameters import PublishedDescription
    from lagrange_control.ros.base.process import wait_until
    from lagrange_control.ros.tools import client

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with client.tool_node("record", arguments.namespace) as node:
        wrenches = None
        if arguments.wrench:
            model = Model(robot)
            wrenches = client.WrenchRecorder(node, "lagrange_controller/external_wrench")
            if not wait_until(wrenches.read, arguments.wait):
                raise RunError(
                    f"No wrench came on {wrenches.topic} in {arguments.wait:g} s. --wrench needs a "
                    "running lagrange_controller."
                )
        description = PublishedDescription(node)
        recorder, recorded = client.Recorder(node, settings.state_topic, names), 0.0
        samples = recorder.batch(arguments.wait)
        margins = client.MarginRecorder(node)
        recording = Recording(arguments.output, names, settings, description.read(), margins)
        print("Recording. Ctrl-C ends it.", flush=True)
        with contextlib.suppress(KeyboardInterrupt):
            while True:
                recording.keep(samples, wrenches.in_root_axes(model, samples) if wrenches else None)
                if (recorded := samples[-1].time) >= arguments.duration:
                    break
                samples = recorder.batch(_SILENCE)
    print(f"Wrote {recorded:.1f} s to {arguments.output}.")
    return 0


def _teach(robot: Robot, arguments: argparse.Namespace) -> int:
    given = arm.control_settings(arguments) | {"law": "gravity_compensation"}
    with arm.connected(arguments.arm, robot, arguments) as device:
        if arguments.wrench and device.wrench_source is None:
            raise InputError("--wrench needs an arm that has a force sensor.")
        controller = Controller(Model(robot), **device.settings_for(given))
        print("The arm will float, and it sinks if its model is wrong. Hold it.")
        arm.confirm(arguments)
        with (
            contextlib.suppress(KeyboardInterrupt),
            run_arm(device, controller, log=arguments.output) as running,
        ):
            print("Recording. Ctrl-C ends it.", flush=True)
            end = device.measure().time + arguments.duration
            while controller.mode != "stopped" and device.measure().time < end:
                running.wait(0.02)
            if controller.mode == "stopped":
                raise RunError(f"The arm was stopped. {controller.cause}")
        print(f"Wrote {arguments.output}.")
    return 0


class Recording:
    """A log of states. If its effort is no torque, it says so now and whenever it is read."""

    def __init__(
        self, path: Path, names: Sequence[str], settings: AllSettings, urdf: str, margins: Any
    ) -> None:
        self._writer, self._names, self._margins = LogWriter(path), tuple(names), margins
        self._scale = scale_of(settings.effort_scale, names)
        # The law and its limits are unknown here: the arm may be under its driver's own control.
        self._notes: dict[str, Any] = {"conditions": replace(Conditions.of(settings, {}), law="")}
        if effort_is_current(hardware_of(urdf, names), settings):
            warn(f"{path}: {CURRENTS}")
            self._notes["events"] = [(0.0, CURRENTS)]

    def keep(self, samples: Sequence[Any], wrench: Array | None = None) -> None:
        """Append a `Recorder`'s samples."""
        q, v, effort = np.array([sample.table for sample in samples]).transpose(1, 0, 2)
        times, effort = np.array([sample.time for sample in samples]), self._scale * effort
        log = Log(self._names, times, q, v, effort=effort, external_wrench=wrench, **self._notes)
        self._writer.append(replace(log, margins=self._margins.by_name(samples)))
