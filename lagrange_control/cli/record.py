"""Record the joint states of a running arm, until Ctrl-C.

To teach a motion, put the arm in standby or under gravity_compensation, and guide it by hand.
`lagrange play` repeats it. This command only listens.
"""

import argparse
import contextlib
import math
import signal
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from lagrange_control.checks.driver import effort_is_current
from lagrange_control.checks.hardware import hardware_of
from lagrange_control.cli import options
from lagrange_control.control.arm import scale_of
from lagrange_control.dynamics.model import Model
from lagrange_control.errors import InputError, RunError
from lagrange_control.files import refuse_overwriting
from lagrange_control.logs.events import CURRENTS, Conditions
from lagrange_control.logs.writer import LogWriter
from lagrange_control.ros.base.isolation import require_ros
from lagrange_control.settings.catalog import AllSettings, all_settings

_SILENCE = 2.0  # s without states


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_robot(parser)
    options.add_output(parser, "the CSV file to write")
    options.add_graph(parser)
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
    settings, robot = all_settings(options.settings_from(arguments)), options.robot_from(arguments)
    names, scale = robot.joint_names, scale_of(settings.effort_scale, robot.joint_names)
    refuse_overwriting(arguments.output, [*robot.files, arguments.config])
    require_ros("lagrange record")
    from lagrange_control.ros.base.parameters import PublishedDescription
    from lagrange_control.ros.base.process import wait_until
    from lagrange_control.ros.tools.client import Recorder, WrenchRecorder, tool_node

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tool_node("record", arguments.namespace) as node:
        wrenches = None
        if arguments.wrench:
            model = Model(robot)
            wrenches = WrenchRecorder(node, "lagrange_controller/external_wrench")
            if not wait_until(wrenches.read, arguments.wait):
                raise RunError(
                    f"No wrench came on {wrenches.topic} in {arguments.wait:g} s. --wrench needs a "
                    "running lagrange_controller."
                )
        description = PublishedDescription(node)
        recorder, recorded = Recorder(node, settings.state_topic, names), 0.0
        samples = recorder.batch(arguments.wait)
        writer = open_log(arguments.output, names, settings, description.read(), arguments.wrench)
        print("Recording. Ctrl-C ends it.", flush=True)
        with writer, contextlib.suppress(KeyboardInterrupt):
            while True:
                q, v, effort = np.array([sample.table for sample in samples]).transpose(1, 0, 2)
                times = [sample.time for sample in samples]
                wrench = None if wrenches is None else wrenches.in_root_axes(model, samples)
                writer.append(times, wrench, position=q, velocity=v, effort=scale * effort)
                if (recorded := times[-1]) >= arguments.duration:
                    break
                samples = recorder.batch(_SILENCE)
    print(f"Wrote {recorded:.1f} s to {arguments.output}.")
    return 0


def open_log(
    path: Path, names: Sequence[str], settings: AllSettings, description: str, wrench: bool = False
) -> LogWriter:
    """A recording of states. If its effort is no torque, it says so now and whenever it is read."""
    note = CURRENTS if effort_is_current(hardware_of(description, names), settings) else ""
    if note:
        print(f"warning: {path}: {note}", file=sys.stderr)
    # The law and its limits are unknown here: the arm may be under its driver's own control.
    conditions = replace(Conditions.of(settings, {}), law="")
    channels = "position", "velocity", "effort"
    return LogWriter(path, names, channels, wrench=wrench, note=note, conditions=conditions)
