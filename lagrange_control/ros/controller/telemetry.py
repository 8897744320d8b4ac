"""The decimated topics. Each is computed only while someone subscribes."""

from collections.abc import Callable
from typing import Any

import numpy as np
from geometry_msgs.msg import WrenchStamped
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray, MultiArrayDimension
from visualization_msgs.msg import MarkerArray

from lagrange_control.control.arm import tool_link
from lagrange_control.control.command import MotorCommand
from lagrange_control.kernel.monitor import Cycle
from lagrange_control.ros.base import qos
from lagrange_control.ros.hardware.arm_port import ArmPort
from lagrange_control.ros.messages.markers import Markers
from lagrange_control.ros.messages.trajectory_messages import tracking_points
from lagrange_control.ros.messages.wire import set_time, set_wrench

try:
    from control_msgs.msg import JointTrajectoryControllerState
except ImportError:
    JointTrajectoryControllerState = None


class Telemetry:
    """Publishes what the controller did in its last cycle."""

    def __init__(self, node: Any, port: ArmPort) -> None:
        self._port, self._controller = port, port.controller
        self._names = list(port.controller.joint_names)
        self._markers = Markers(port.controller)
        self._published: Cycle | None = None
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
        if cycle is self._published:
            return
        self._published = cycle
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
