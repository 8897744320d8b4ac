"""What the controller tells: /diagnostics, its log, the decimated topics and rviz's markers."""

import time
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from geometry_msgs.msg import Point, WrenchStamped
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray, MultiArrayDimension
from visualization_msgs.msg import Marker, MarkerArray

from lagrange_control.arrays import Array
from lagrange_control.checks.live import SLOWEST_RATE
from lagrange_control.control.arm import tool_link
from lagrange_control.control.command import MotorCommand
from lagrange_control.control.live import LiveController
from lagrange_control.kernel.modes import Mode
from lagrange_control.kernel.monitor import Cycle
from lagrange_control.report.shapes import HEAD_LENGTH, SHAFT_WIDTH, torque_arrow
from lagrange_control.ros.base import qos
from lagrange_control.ros.hardware.arm_port import ArmPort, OtherPublishers
from lagrange_control.ros.messages.trajectory_messages import tracking_points
from lagrange_control.ros.messages.wire import set_pose, set_time, set_wrench
from lagrange_control.trajectory.plan import Plan

try:
    from control_msgs.msg import JointTrajectoryControllerState
except ImportError:
    JointTrajectoryControllerState = None
_PERIOD = 1.0
_START_UP = 3.0  # s in which discovery may take its time
_NEAR = 0.8  # of a monitor's margin
_DRAW_PERIOD = 0.05  # s: building markers is slow, and the eye needs no more
_PATH_POINTS = 150
_REPLAN_PERIOD = 0.5  # s: a stream of trajectories is not redrawn for each
_BLUE, _ORANGE, _PURPLE = (0.2, 0.5, 1.0), (1.0, 0.55, 0.1), (0.6, 0.2, 0.8)
_FORCE_SCALE = 0.015  # m/N
_LEAST_FORCE = 0.5  # N
_FEWEST_POINTS = 7  # of a torque arrow


class Telemetry:
    """Publishes what the controller did in its last cycle."""

    def __init__(self, node: Any, port: ArmPort) -> None:
        self._port, self._controller = port, port.controller
        self._names = list(port.controller.joint_names)
        self._markers = Markers(port.controller)
        self._published = -np.inf
        topics: list[tuple[Any, str, Callable[[Cycle], Any]]] = [
            (JointState, "reference", self._reference),
            (Float64MultiArray, "dynamics", self._dynamics),
            (MarkerArray, "markers", self._markers.draw),
            (JointState, "external_torque", self._external_torque),
            (WrenchStamped, "external_wrench", self._external_wrench),
            (Float64MultiArray, "estimates", self._estimates),
            (JointState, "margins", self._margins),
            (JointTrajectoryControllerState, "controller_state", self._controller_state),
        ]
        self._topics = [
            (node.create_publisher(kind, f"~/{name}", qos.reliable(10)), build)
            for kind, name, build in topics
            if kind is not None
        ]

    def publish(self, cycle: Cycle, stamp: int) -> None:
        """Publish a cycle, unless it has been."""
        if cycle.t == self._published:
            return
        self._published = cycle.t
        wanted = {build: pub for pub, build in self._topics if pub.get_subscription_count()}
        for build, publisher in wanted.items():
            if (message := build(cycle)) is not None:
                if hasattr(message, "header"):
                    set_time(message.header.stamp, stamp)
                publisher.publish(message)

    def _reference(self, cycle: Cycle) -> Any:
        return JointState(
            name=self._names, position=cycle.q_d.tolist(), velocity=cycle.v_d.tolist()
        )

    def _dynamics(self, cycle: Cycle) -> Any:
        dynamics, q = self._controller.loaded_model.unchecked, cycle.q
        terms = dynamics.mass_matrix(q), dynamics.coriolis_matrix(q, cycle.v), dynamics.gravity(q)
        table = np.column_stack(terms)
        rows, columns = table.shape
        message = Float64MultiArray(data=table.ravel().tolist())
        message.layout.dim = [
            MultiArrayDimension(label="joint", size=rows, stride=table.size),
            MultiArrayDimension(label="M, C, g", size=columns, stride=columns),
        ]
        return message

    def _external_torque(self, cycle: Cycle) -> Any:
        return JointState(name=self._names, effort=self._controller.external_torque.tolist())

    def _external_wrench(self, cycle: Cycle) -> Any:
        # A wrench message acts at its frame's origin, in that frame's axes.
        model = self._controller.model
        message = WrenchStamped()
        message.header.frame_id = tool = tool_link(model.robot, self._controller.settings)
        rotation = model.pose(cycle.q, tool)[:3, :3]
        set_wrench(message.wrench, self._controller.external_wrench.reshape(2, 3) @ rotation)
        return message

    def _estimates(self, cycle: Cycle) -> Any:
        estimates = self._controller.estimates
        message = Float64MultiArray(data=[float(value) for value in estimates.values()])
        message.layout.dim = [MultiArrayDimension(label=n, size=1, stride=1) for n in estimates]
        return message if estimates else None

    def _margins(self, cycle: Cycle) -> Any:
        margins = self._controller.margins
        return JointState(name=list(margins), position=list(margins.values()))

    def _controller_state(self, cycle: Cycle) -> Any:
        message = JointTrajectoryControllerState(joint_names=self._names)
        message.reference, message.feedback, message.error = tracking_points(cycle)
        output, command = message.output, self._port.command
        if isinstance(command, MotorCommand):
            output.positions, output.velocities, _, _, output.effort = (x.tolist() for x in command)
        elif command is not None:
            output.effort = command.tolist()
        return message


class Diagnostics:
    """Reports once a second, and at once when the mode changes."""

    def __init__(self, node: Any, port: ArmPort, others: OtherPublishers) -> None:
        self._others = others
        self._node, self._port, self._controller = node, port, port.controller
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", qos.reliable(10))
        self._started = self._reported = time.monotonic()
        self._mode = port.controller.loop.status
        self._logged: set[str] = set()
        self._saturated = self._dropped = 0
        self._was_silent = self._is_silent = False
        self._margins: dict[str, float] = {}  # the largest since the last report

    def update(self, last_problem: str) -> None:
        """Publish a report if one is due."""
        now, mode = time.monotonic(), self._controller.loop.status
        # Just after this process was frozen, the states seem to have stopped.
        self._was_silent, self._is_silent = self._is_silent, self._port.states_have_stopped(now)
        for name, margin in self._controller.margins.items():
            self._margins[name] = max(margin, self._margins.get(name, 0.0))
        if mode == self._mode and now - self._reported < _PERIOD:
            return
        if mode != self._mode and mode[0] is not Mode.STOPPED:
            self._node.get_logger().info(f"Mode: {mode[0]}. {mode[1]}".strip())
        self._mode, self._reported = mode, now
        errors, warnings = self._errors(now), self._warnings()
        problems = {**errors, **warnings}
        for kind in problems.keys() - self._logged:
            self._node.get_logger().warning(problems[kind])
        self._logged = set(problems)

        kind = DiagnosticStatus
        level = kind.ERROR if errors else kind.WARN if warnings else kind.OK
        values = {"mode": mode[0], "cause": mode[1], **self._figures()}
        text = " ".join(problems.values()) or str(mode[0])
        self._publish(level, text, {**values, "last_problem": last_problem})
        self._margins = {}

    def sign_off(self) -> None:
        """A last report, or a monitor would go on showing the arm as engaged."""
        mode, cause = self._controller.loop.status
        self._publish(DiagnosticStatus.OK, "inactive", {"mode": mode, "cause": cause})

    def _publish(self, level: bytes, text: str, values: dict[str, object]) -> None:
        status = DiagnosticStatus(
            name=f"{self._node.get_fully_qualified_name()}: control",
            hardware_id=self._controller.model.robot.name,
            level=level,
            message=text,
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
        message = DiagnosticArray(status=[status])
        message.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(message)

    def _errors(self, now: float) -> dict[str, str]:
        controller, port, errors = self._controller, self._port, {}
        if controller.mode is Mode.STOPPED:
            errors[self._mode[1]] = f"Stopped: {self._mode[1]}"
        if port.driver.mismatch is not None:
            errors["order"] = f"No commands are sent: {port.driver.mismatch}"
        if (problem := port.driver.handback_choice.error) is not None:
            errors["handback"] = problem
        if port.has_plugin and port.driver.is_switched_away:  # it reports only while it is active
            return errors
        if controller.heard is None and now - self._started > _START_UP:
            missing, others = port.assembler.missing, sorted(port.assembler.other_joints)
            errors["silence"] = f"No good state of {', '.join(missing)} on {port.states.topic}."
            errors["silence"] += f" It names {', '.join(others)}." if others else ""
        elif self._was_silent and port.states_have_stopped(now):
            errors["silence"] = f"The states on {port.states.topic} stopped"
            errors["silence"] += "." if port.driver.ignores_us else ", so there is no feedback."
        return errors

    def _warnings(self) -> dict[str, str]:
        controller, port, warnings = self._controller, self._port, {}
        rate, expected = controller.measured_rate, controller.settings.rate
        if rate is not None and rate < (0.8 * expected if expected else SLOWEST_RATE):
            warnings["slow"] = (
                f"{port.states.topic} is slow: {rate:.0f} Hz, where {expected or 100:g} Hz is "
                "expected. The gains follow it. Is it a throttled copy of the driver's topic, or "
                "is this computer overloaded?"
            )
        if controller.loop.config.tuning.is_clamped and rate is not None:
            warnings["gains"] = f"The gains are unstable at {rate:.0f} Hz, and have been lowered."
        settings = controller.settings
        feels = settings.collision_reaction != "none" or not controller.loop.config.law.is_stiff
        if feels and settings.command_interface == "position" and not port.trusts_effort:
            warnings["effort"] = (
                "Only a force sensor can feel a push, since the measured effort is not used. "
                "Check it with `lagrange check --live`, and then set effort_scale."
            )
        if (conflict := self._others.problem) is not None:
            warnings["conflict"] = conflict
        problem = port.driver.handback_choice.warning
        if problem and time.monotonic() - self._started > _START_UP:
            warnings["handback"] = problem
        for name, margin in self._margins.items():
            if margin > _NEAR and controller.mode is Mode.ENGAGED:
                warnings[name] = f"The monitor {name} reached {margin:.0%} of its bound."
        warnings |= {notice: notice for notice in controller.notices}
        dropped = controller.dropped_samples + port.assembler.malformed
        saturated = int(controller.loop.kernel.output.saturated_cycles)
        if dropped > self._dropped:
            warnings["dropped"] = f"Dropped {dropped - self._dropped} impossible or late states."
        if saturated > self._saturated and port.driver.ignores_us is None:
            warnings["saturated"] = f"A limit cut {saturated - self._saturated} commands."
        self._dropped, self._saturated = dropped, saturated
        return warnings

    def _figures(self) -> dict[str, object]:
        controller, cycle = self._controller, self._controller.cycle
        latencies = np.array(self._port.latencies.copy() or [np.nan]) * 1e3
        return {
            "law": controller.settings.law,
            "rate_hz": f"{controller.measured_rate or 0:.1f}",
            "latency_median_ms": f"{np.median(latencies):.3f}",
            "latency_max_ms": f"{latencies.max():.3f}",
            "tracking_error": f"{0 if cycle is None else abs(cycle.e).max():.6f}",
            "saturated_cycles": self._saturated,
            "dropped_states": self._dropped,
            "velocity": "estimated"
            if np.any(controller.loop.kernel.estimator.velocity.is_estimated)
            else "measured",
            **{f"margin_{name}": f"{margin:.2f}" for name, margin in self._margins.items()},
        }


class Markers:
    """Draws in the root link's frame, with a zero stamp, which means the newest transform."""

    def __init__(self, controller: LiveController) -> None:
        self._controller, self._model = controller, controller.model
        robot = controller.model.robot
        self._tool = tool_link(robot, controller.settings)
        reach = sum(float(np.linalg.norm(joint.origin.xyz)) for joint in robot.joints)
        self._size = min(max(reach, 0.2), 2.0)
        self._arrows = [
            [list(map(_point, torque_arrow(self._model, joint, self._size, x))) for x in (1, -1)]
            for joint in robot.coordinates
        ]
        self._trail: deque[Any] = deque(maxlen=_PATH_POINTS)
        self._planned: list[Any] = []
        self._planned_for: Plan | None = None
        self._drawn_at = self._planned_at = -np.inf
        self._made: dict[tuple[str, int], Any] = {}

    def draw(self, cycle: Cycle) -> Any:
        """The markers for a cycle, or None if the last ones are recent."""
        if cycle.t - self._drawn_at < _DRAW_PERIOD:
            return None
        self._drawn_at = cycle.t
        self._trail.append(self._tool_point(cycle.q))
        plan = self._controller.plan
        if plan is not self._planned_for and cycle.t - self._planned_at > _REPLAN_PERIOD:
            self._planned_for, self._planned_at, self._planned = plan, cycle.t, []
            if plan is not None and plan.end > cycle.t:
                times = np.linspace(max(cycle.t, plan.begin), plan.end, _PATH_POINTS)
                self._planned = [self._tool_point(plan.sample(t)[0]) for t in times]
        paths = [
            self._line("reference path", self._planned, _BLUE, 0.003),
            self._line("actual path", self._trail, _ORANGE, 0.005),
        ]
        return MarkerArray(markers=[*paths, *self._torques(cycle.q), *self._force(cycle.q)])

    def _tool_point(self, q: Array) -> Any:
        return _point(self._model.unchecked.pose(q, self._tool)[:3, 3])

    def _marker(
        self, name: str, kind: int, points: Iterable[Any], color: Iterable[float], number: int = 0
    ) -> Any:
        """Each is made once, since making one takes longer than all that is done to it."""
        if (marker := self._made.get((name, number))) is None:
            marker = self._made[name, number] = Marker(ns=name, id=number, type=kind)
            marker.header.frame_id, marker.color.a = self._model.robot.root, 1.0
        marker.color.r, marker.color.g, marker.color.b = color
        marker.points[:] = points
        # rviz reports a shorter line as an error.
        marker.action = Marker.ADD if len(marker.points) > 1 else Marker.DELETE
        return marker

    def _line(
        self,
        name: str,
        points: Iterable[Any],
        color: Iterable[float],
        width: float,
        number: int = 0,
    ) -> Any:
        marker = self._marker(name, Marker.LINE_STRIP, points, color, number)
        marker.scale.x = width * self._size
        return marker

    def _force(self, q: Array) -> list[Any]:
        """The force that the tool exerts, while contact is intended."""
        if self._controller.loop.contact is None:
            was_drawn = ("force", 0) in self._made
            return [self._marker("force", Marker.ARROW, [], _PURPLE)] if was_drawn else []
        force = -self._controller.external_wrench[:3]
        tool = self._model.unchecked.pose(q, self._tool)[:3, 3]
        ends = [_point(tool), _point(tool + _FORCE_SCALE * force)]
        is_shown = np.linalg.norm(force) > _LEAST_FORCE
        arrow = self._marker("force", Marker.ARROW, ends if is_shown else [], _PURPLE)
        arrow.scale.x, arrow.scale.y = 0.01 * self._size, 0.025 * self._size
        return [arrow]

    def _torques(self, q: Array) -> list[Any]:
        """An arrow around each joint, which lengthens and reddens towards the effort limit."""
        torque, markers = self._controller.loop.torque, []
        for index, joint in enumerate(self._model.robot.coordinates):
            limit = joint.effort if np.isfinite(joint.effort) else max(abs(torque).max(), 1.0)
            share = min(abs(float(torque[index] / limit)), 1.0)
            points = self._arrows[index][bool(torque[index] < 0)]
            color = min(2 * share, 1.0), min(2 - 2 * share, 1.0), 0.1
            count = _FEWEST_POINTS + round(share * (len(points) - _FEWEST_POINTS))
            shaft = self._line("torques", points[1:count], color, SHAFT_WIDTH, len(torque) + index)
            head = self._marker("torques", Marker.ARROW, points[1::-1], color, index)
            head.scale.x, head.scale.y = SHAFT_WIDTH * self._size, 3 * SHAFT_WIDTH * self._size
            head.scale.z = HEAD_LENGTH * self._size
            set_pose(head.pose, self._model.unchecked.pose(q, joint.child))
            shaft.pose = head.pose
            markers += [head, shaft]
        return markers


def _point(position: Array) -> Any:
    x, y, z = position.tolist()
    return Point(x=x, y=y, z=z)
