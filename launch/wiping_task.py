"""The task of wiping.launch.py: press down with 10 N, and draw circles. Any node could."""

import contextlib
import math
import signal
import sys
from typing import Any

import numpy as np
import rclpy
from geometry_msgs.msg import WrenchStamped
from rclpy.executors import ExternalShutdownException
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory

from lagrange_control import Model, Trajectory, inverse_kinematics, load_robot
from lagrange_control.arrays import Array
from lagrange_control.ros.base import qos
from lagrange_control.ros.messages.trajectory_messages import trajectory_message

_FORCE, _RADIUS, _TURN = 10.0, 0.08, 5.0  # N, m, and s for one circle
_WAIT, _PAUSE = 2.5, 0.5  # s to find the table, and between two circles


class Wiping:
    """It is timed by the stamps of the controller's reference, so it works in simulated time."""

    def __init__(self, node: Any) -> None:
        self._model = Model(load_robot("panda"))
        self._circle: Any = None
        self._due = self._pushes_until = math.inf
        topic = "lagrange_controller/{}".format
        self._motions = node.create_publisher(JointTrajectory, topic("joint_trajectory"), 1)
        self._wrenches = node.create_publisher(WrenchStamped, topic("target_wrench"), 1)
        self._push = WrenchStamped()
        self._push.header.frame_id, self._push.wrench.force.z = self._model.robot.root, -_FORCE
        node.create_subscription(
            JointState, topic("reference"), self._on_reference, qos.reliable(1)
        )

    def _on_reference(self, reference: Any) -> None:
        now = reference.header.stamp.sec + 1e-9 * reference.header.stamp.nanosec
        if self._circle is None:
            self._circle, self._due = self._plan(np.array(reference.position)), now + _WAIT
            self._pushes_until = self._due
        if now < self._pushes_until:  # repeated, until the controller has surely discovered us
            self._wrenches.publish(self._push)
        elif now >= self._due:
            self._motions.publish(self._circle)
            self._due = now + _TURN + _PAUSE

    def _plan(self, q: Array) -> Any:
        """Once round at a constant height. The force takes the tool down to the table."""
        model, times, path = self._model, np.linspace(0, _TURN, 41), [q]
        start = model.pose(q, model.robot.tip)
        for angle in np.pi * (1 - np.cos(np.pi * times[1:] / _TURN)):
            pose = start.copy()
            pose[:2, 3] += _RADIUS * (1 - math.cos(angle)), _RADIUS * math.sin(angle)
            path.append(inverse_kinematics(model, pose, near=q))
        return trajectory_message(Trajectory(times, path, joint_names=model.joint_names))


def main() -> int:
    """Wipe until interrupted."""
    rclpy.init()
    Wiping(node := rclpy.create_node("wiping"))
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(node)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # launch repeats the terminal's
    return 0


if __name__ == "__main__":
    sys.exit(main())
