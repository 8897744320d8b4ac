"""lagrange_plant: the simulated arm on a driver's topics."""

import sys
import time
from typing import Any

import numpy as np
import rclpy
from geometry_msgs.msg import WrenchStamped
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from lagrange_control.control.arm import DEFAULT_RATE, scale_of, tool_link
from lagrange_control.description.geometry import Box
from lagrange_control.errors import SettingError
from lagrange_control.ros.base import process, qos
from lagrange_control.ros.base.isolation import SIMULATED_WRENCH
from lagrange_control.ros.base.parameters import NodeParameters, load_model
from lagrange_control.ros.messages.wire import (
    NANOSECONDS,
    CommandFormat,
    CommandInbox,
    Stencil,
    set_pose,
    set_time,
    set_wrench,
)
from lagrange_control.settings.catalog import NodeSettings
from lagrange_control.settings.plant import PlantSettings
from lagrange_control.settings.robot import RobotSettings, SourceSettings
from lagrange_control.simulation.plant import Plant
from lagrange_control.simulation.sensor import Measurement

_WOOD = ColorRGBA(r=0.8, g=0.68, b=0.5, a=1.0)
_CATCH_UP = 0.7  # the shortest period, as a share: a burst would leave no time for commands
_REPEAT_AFTER = 0.05  # s before the first command, and ten times that later


class PlantNode:
    """Stamps are always the arm's own time, so a machine that stalls slows the arm down."""

    report_period = 1.0

    def __init__(self) -> None:
        self.node = rclpy.create_node("lagrange_plant")
        self._parameters = NodeParameters(
            self.node, SourceSettings, RobotSettings, PlantSettings, NodeSettings
        )

    def start(self) -> None:
        node, settings = self.node, self._parameters.settings
        model = load_model(node, self._parameters)
        self._plant = Plant(model, **PlantSettings.pick(self._parameters.values))
        self._names = names = list(model.joint_names)
        self._parameters.on_change = _refuse
        self._period = 1 / (settings.rate or DEFAULT_RATE)
        self._effort_scale = scale_of(settings.effort_scale, names)
        self._fields = ["position", *["velocity"] * settings.measure_velocity, "effort"]
        self._stencil = Stencil(JointState(name=names), len(names), self._fields)
        self._shuffler = np.random.default_rng(settings.seed) if settings.shuffle_joints else None
        command_format = CommandFormat(settings, names, model.robot.passive_joints)
        self._commands = CommandInbox(node, command_format, qos.reliable(1))
        self._states = node.create_publisher(JointState, settings.state_topic, qos.reliable(10))
        # This is never a real sensor's topic, whatever `wrench_topic` says.
        self._wrenches = node.create_publisher(WrenchStamped, SIMULATED_WRENCH, qos.reliable(10))
        self._reading = WrenchStamped()
        self._reading.header.frame_id = settings.wrench_link or tool_link(model.robot, settings)
        surfaces = node.create_publisher(MarkerArray, "~/surfaces", qos.latched())
        surfaces.publish(_surfaces(self._plant))
        self._clock = node.create_publisher(Clock, "/clock", 1) if settings.lockstep else None
        # Simulated time starts at one second, since a stamp of zero means "none".
        self._epoch = NANOSECONDS if settings.lockstep else time.time_ns()
        self._due = self._published = time.monotonic()
        self._is_commanded = self._is_slow = self._repeated = False
        self._unanswered: list[Measurement] = []
        node.get_logger().info(f"Simulating {model.robot.name} at {1 / self._period:g} Hz.")

    def cycle(self) -> None:
        if self._clock is None:
            self._real_time_cycle()
        else:
            self._lockstep_cycle()

    def report(self) -> None:
        """Its loop publishes everything."""

    def finish(self) -> None:
        """A simulated arm has nothing to say at the end."""

    def _real_time_cycle(self) -> None:
        self._due += self._period
        start = max(self._due, self._published + _CATCH_UP * self._period)
        time.sleep(max(start - time.monotonic(), 0.0))
        self._published = time.monotonic()
        self._take_command()
        self._plant.advance(self._period)
        self._publish(self._plant.messages())
        if self._published - self._due > 1.0 and not self._is_slow:
            self._is_slow = True
            self.node.get_logger().warning(
                "Slower than real time. Lower `rate`, or use `lockstep`."
            )

    def _lockstep_cycle(self) -> None:
        """One step for each command. An unanswered state is sent again, and time stands still."""
        if self._unanswered and not self._take_command(0.01):
            timeout = _REPEAT_AFTER * (10 if self._is_commanded else 1)
            if time.monotonic() - self._published > timeout:
                self._announce(self._unanswered)
                self._repeated = True
            return
        if self._repeated:  # each copy may get an answer, and they must not count as steps
            self._repeated = False
            time.sleep(_REPEAT_AFTER)
            self._commands.take()
            self._commands.read()
        self._plant.advance(self._period)
        self._unanswered = self._plant.messages()[:1]  # a late one would get no answer
        self._announce(self._unanswered)

    def _announce(self, states: list[Measurement]) -> None:
        clock = Clock()
        set_time(clock.clock, self._stamp(self._plant.time))
        self._clock.publish(clock)  # type: ignore[union-attr]
        self._publish(states)
        self._published = time.monotonic()

    def _take_command(self, timeout: float = 0.0) -> bool:
        if not self._commands.wait(timeout):
            return False
        if (command := self._commands.read()) is None:
            problem = f"Ignored a command without {len(self._names)} finite values."
            self.node.get_logger().error(problem, throttle_duration_sec=1.0)
        else:
            self._plant.command(command)
            self._is_commanded = True
        return True

    def _stamp(self, plant_time: float) -> int:
        return self._epoch + round(plant_time * 1e6) * 1000

    def _publish(self, states: list[Measurement]) -> None:
        for state in states:
            rows = state.position, state.velocity, state.effort / self._effort_scale
            arrays, stamp = [row for row in rows if row is not None], self._stamp(state.time)
            if self._shuffler is None and len(arrays) == len(self._fields):
                self._states.publish(self._stencil.fill(stamp, *arrays))
                continue
            order = np.arange(len(self._names))
            if self._shuffler is not None:
                order = self._shuffler.permutation(order)
            fields = zip(("position", "velocity", "effort"), rows, strict=True)
            values = {field: x[order].tolist() for field, x in fields if x is not None}
            message = JointState(name=[self._names[i] for i in order], **values)
            set_time(message.header.stamp, stamp)
            self._states.publish(message)
        if self._wrenches.get_subscription_count():
            set_time(self._reading.header.stamp, self._stamp(self._plant.time))
            set_wrench(self._reading.wrench, self._plant.measure_wrench())
            self._wrenches.publish(self._reading)


def _surfaces(plant: Plant) -> Any:
    markers = []
    for index, visual in enumerate(plant.surfaces):
        assert isinstance(visual.shape, Box)
        marker = Marker(ns="surfaces", id=index, type=Marker.CUBE, color=_WOOD)
        marker.header.frame_id, marker.frame_locked = plant.model.robot.root, True
        marker.scale.x, marker.scale.y, marker.scale.z = visual.shape.size
        set_pose(marker.pose, visual.origin.matrix())
        markers.append(marker)
    return MarkerArray(markers=markers)


def _refuse(values: dict[str, Any]) -> None:
    raise SettingError(f"{', '.join(values)} cannot change while the plant runs.")


def main() -> int:
    """The executable."""
    return process.run(PlantNode)


if __name__ == "__main__":
    sys.exit(main())
