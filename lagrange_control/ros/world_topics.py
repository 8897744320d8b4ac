"""The plant node's topics about its world: a force–torque sensor's readings, and the surfaces."""

import struct
from typing import Any

from geometry_msgs.msg import WrenchStamped
from rclpy.serialization import serialize_message
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from lagrange_control.control.arm import tool_link
from lagrange_control.description.geometry import Box
from lagrange_control.ros.base import qos
from lagrange_control.ros.base.isolation import SIMULATED_WRENCH
from lagrange_control.ros.messages.wire import NANOSECONDS, set_pose
from lagrange_control.simulation.plant import Plant

_WOOD = ColorRGBA(r=0.8, g=0.68, b=0.5, a=1.0)
_POLL_PERIOD = 0.2  # s


class WorldTopics:
    """`wrench` is never a real sensor's topic, whatever `wrench_topic` says."""

    def __init__(self, node: Any, plant: Plant) -> None:
        self._plant, robot = plant, plant.model.robot
        self._wrenches = node.create_publisher(WrenchStamped, SIMULATED_WRENCH, qos.reliable(10))
        blank = WrenchStamped()
        blank.header.frame_id = plant.settings.wrench_link or tool_link(robot, plant.settings)
        self._blank = serialize_message(blank)
        self._order = "<" if self._blank[1] & 1 else ">"
        end = 17 + len(blank.header.frame_id.encode())
        self._numbers_at = end + (4 - end) % 8
        self._has_subscribers, self._next_poll = False, 0.0

        markers = []
        for index, visual in enumerate(plant.surfaces):
            assert isinstance(visual.shape, Box)
            marker = Marker(ns="surfaces", id=index, type=Marker.CUBE, color=_WOOD)
            marker.header.frame_id, marker.frame_locked = robot.root, True
            marker.scale.x, marker.scale.y, marker.scale.z = visual.shape.size
            set_pose(marker.pose, visual.origin.matrix())
            markers.append(marker)
        self._surfaces = node.create_publisher(MarkerArray, "~/surfaces", qos.latched())
        self._surfaces.publish(MarkerArray(markers=markers))

    def publish(self, stamp: int) -> None:
        """Send a reading, if anyone listens."""
        if self._plant.time >= self._next_poll:
            self._next_poll = self._plant.time + _POLL_PERIOD
            self._has_subscribers = self._wrenches.get_subscription_count() > 0
        if self._has_subscribers:
            raw = bytearray(self._blank)
            struct.pack_into(self._order + "iI", raw, 4, *divmod(stamp, NANOSECONDS))
            reading = self._plant.measure_wrench().tolist()
            struct.pack_into(self._order + "6d", raw, self._numbers_at, *reading)
            self._wrenches.publish(bytes(raw))
