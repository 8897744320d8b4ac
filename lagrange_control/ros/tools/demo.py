"""Plant and controller as two processes, with a motion sent to them and the run recorded."""

import contextlib
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import rclpy
from scipy.interpolate import CubicHermiteSpline
from std_srvs.srv import Trigger

from lagrange_control.arrays import Array
from lagrange_control.control.arm import tool_link
from lagrange_control.errors import RunError
from lagrange_control.logs.log import MOST_EVENTS, Log, LogEvent
from lagrange_control.progress import progress
from lagrange_control.ros.base import qos
from lagrange_control.ros.base.isolation import (
    SIMULATED_TOPICS,
    SIMULATED_WRENCH,
    child,
    in_simulation,
    isolate,
    node_command,
)
from lagrange_control.ros.base.private_api import Inbox
from lagrange_control.ros.base.process import wait_until
from lagrange_control.ros.messages.wire import CommandFormat
from lagrange_control.ros.tools.client import (
    QUEUE,
    MarginRecorder,
    Recorder,
    Sample,
    Sender,
    WrenchRecorder,
    tool_node,
)
from lagrange_control.settings.catalog import all_settings
from lagrange_control.simulation.plant import Plant
from lagrange_control.trajectory.trajectory import Trajectory

_START_UP = 90.0  # s: enough for a slow machine to compile a model
_SETTLING = 0.5
_CONTROLLERS_LINE = re.compile(r"\[(\d+\.\d+)\] \[\S*lagrange_controller\]: (.*)")


@dataclass(frozen=True)
class DemoRun:
    """The log, the time from each state's sending to its command's, and what the nodes said."""

    log: Log
    latencies: Array
    rate: float  # by the wall clock
    answered: float  # the share of states
    complaints: list[str]


def run_demo(
    controller: Mapping[str, Any], plant: Mapping[str, Any], trajectory: Trajectory, twin: Plant
) -> DemoRun:
    """Run both nodes with these settings, on loopback, in a domain and namespace of their own.

    `twin` has the plant node's settings. If it has a world or a force sensor, the log has a wrench.
    """
    isolate()
    namespace = f"/lagrange_demo_{os.getpid()}"
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        output = stack.enter_context((folder / "output").open("wb"))
        nodes = [
            stack.enter_context(
                child(node_command(name, namespace, in_simulation(settings), folder), output)
            )
            for name, settings in (("plant", plant), ("controller", controller))
        ]

        stack.callback(nodes[1].kill)  # under a driver's profile, it would hold the arm

        def said() -> list[str]:
            lines = (folder / "output").read_text(errors="replace").splitlines()
            return [line for line in lines if not line.startswith("[INFO]")]

        node = stack.enter_context(tool_node("demo", namespace))
        settings = all_settings(in_simulation(controller))
        command_format = CommandFormat(settings, twin.joint_names)
        return _record(node, trajectory, command_format, nodes, said, twin)


def _record(
    node: Any,
    trajectory: Trajectory,
    command_format: CommandFormat,
    nodes: list["subprocess.Popen[bytes]"],
    said: Callable[[], list[str]],
    twin: Plant,
) -> DemoRun:
    names = twin.joint_names
    states = Recorder(node, SIMULATED_TOPICS["state_topic"], names)
    references = Recorder(node, "lagrange_controller/reference", names)
    commands = Inbox(node, command_format.type, command_format.topics[0], qos.best_effort(QUEUE))
    has_wrench = twin.has_world or twin.settings.wrench_sensor
    wrenches = WrenchRecorder(node, SIMULATED_WRENCH) if has_wrench else None
    sender = Sender(node, "lagrange_controller/joint_trajectory")

    def require_alive() -> None:
        if any(process.poll() is not None for process in nodes):
            raise RunError("A node ended: " + " ".join(said()))

    def is_controlling() -> bool:
        require_alive()
        return bool(references.read()) and (wrenches is None or wrenches.read())

    if not wait_until(is_controlling, _START_UP):
        raise RunError("The controller did not start. " + " ".join(said()))
    sender.connect()
    margins = MarginRecorder(node)
    _engage(node)
    time.sleep(_SETTLING)  # the controller must have discovered us too
    states.read(), commands.newest()
    planned = references.batch()[-1:]
    sender.send(trajectory)

    samples = states.batch()
    answers: list[tuple[bytes, dict[str, Any]]] = []
    duration = trajectory.duration + _SETTLING
    for tenth in progress(range(round(10 * duration) + 1), "Moving"):
        while samples[-1].time - samples[0].time < tenth / 10:
            require_alive()
            samples += states.batch()
            answers += iter(commands.take, None)
            planned += references.read()
            for recorder in filter(None, (margins, wrenches)):
                recorder.read()
    time.sleep(0.05)
    answers += iter(commands.take, None)
    planned += references.batch()
    sent = np.array([info["source_timestamp"] for _, info in answers])
    is_torque = twin.settings.command_interface == "effort"
    values = np.array([command_format.read([raw]) for raw, _ in answers]) if is_torque else None
    run = _join(names, samples, planned, sent, values, said())
    events = _events(run.complaints, samples)
    run = replace(run, log=replace(run.log, events=events, margins=margins.by_name(samples)))
    if wrenches is None:
        return run
    q = np.array([sample.table[0] for sample in samples])
    poses = twin.model.pose(q, tool_link(twin.model.robot, twin.settings))
    wrench = list(map(twin.wrench_sensor.external_wrench, poses[:, :3, :3], wrenches.at(samples)))
    return replace(run, log=replace(run.log, external_wrench=np.array(wrench)))


def _events(lines: list[str], samples: list[Sample]) -> tuple[LogEvent, ...]:
    """The controller's warnings during the run. Their wall-clock times become the log's."""
    sent = [1e-9 * sample.sent for sample in samples]
    times = [sample.time - samples[0].time for sample in samples]
    return tuple(
        LogEvent(float(np.interp(float(found[1]), sent, times)), found[2])
        for line in lines[:MOST_EVENTS]
        if (found := _CONTROLLERS_LINE.search(line)) and float(found[1]) >= sent[0]
    )


def _engage(node: Any) -> None:
    """Under a driver's profile, the controller starts in standby."""
    client = node.create_client(Trigger, "lagrange_controller/engage")
    if client.wait_for_service(10.0):
        rclpy.spin_until_future_complete(node, client.call_async(Trigger.Request()), None, 5.0)


def _join(
    names: tuple[str, ...],
    samples: list[Sample],
    planned: list[Sample],
    commands_sent: Array,
    commands: Array | None,
    complaints: list[str],
) -> DemoRun:
    """One log from three topics. A state's command is the first that was sent after it."""
    first = samples[0].stamp
    stamps, knots = (np.array([(s.stamp - first) * 1e-9 for s in x]) for x in (samples, planned))
    table, plan = (np.array([s.table for s in x]) for x in (samples, planned))
    # The reference is published decimated. It is smooth, so a cubic restores it to microradians.
    reference = CubicHermiteSpline(knots, plan[:, 0], plan[:, 1])(stamps)
    # While the controller does not track, it publishes the arm's own position, as logs hold it.
    states = table[np.searchsorted(stamps, knots).clip(max=len(stamps) - 1), 0]
    is_loose = np.interp(stamps, knots, (plan[:, 0] == states).all(axis=1)) == 1
    reference[is_loose] = table[is_loose, 0]
    sent = np.array([sample.sent for sample in samples])
    answer = np.minimum(np.searchsorted(commands_sent, sent), len(commands_sent) - 1)
    velocity = None if np.isnan(table[:, 1]).all() else table[:, 1]
    log = Log(
        names,
        np.array([sample.time - samples[0].time for sample in samples]),
        position=table[:, 0],
        velocity=velocity,
        effort=table[:, 2],
        command=None if commands is None else commands[answer],
        reference_position=reference,
    )
    latencies = (commands_sent[answer] - sent) * 1e-9
    rate = (len(sent) - 1) / (sent[-1] - sent[0]) * 1e9
    answered = min((answer[-1] - answer[0] + 1) / len(sent), 1.0)
    return DemoRun(log, latencies, rate, answered, complaints)
