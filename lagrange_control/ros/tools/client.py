"""A tool's view of a running arm: it records the states, and sends trajectories."""

import contextlib
import os
import time
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import rclpy
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory

from lagrange_control.arrays import Array
from lagrange_control.control.assembler import Assembler
from lagrange_control.control.timeline import Timeline
from lagrange_control.errors import RunError
from lagrange_control.ros.base import qos
from lagrange_control.ros.base.private_api import Inbox
from lagrange_control.ros.base.process import ros_context, wait_until
from lagrange_control.ros.messages.trajectory_messages import trajectory_message
from lagrange_control.ros.messages.wire import StateReader
from lagrange_control.trajectory.trajectory import Trajectory

QUEUE = 4000  # the most that Fast DDS keeps by default is 5000
_PAUSE = 0.05
DISCOVERY_TIME = 10.0


@contextlib.contextmanager
def tool_node(name: str, namespace: str = "") -> Iterator[Any]:
    """A node for a command-line tool."""
    with ros_context():
        node = rclpy.create_node(f"lagrange_{name}_{os.getpid()}", namespace=namespace)
        try:
            yield node
        finally:
            node.destroy_node()


def state_topics(node: Any) -> list[str]:
    """Every topic on which someone publishes a JointState."""
    return sorted(
        topic
        for topic, types in node.get_topic_names_and_types()
        if "sensor_msgs/msg/JointState" in types and node.count_publishers(topic)
    )


class Sample(NamedTuple):
    """One whole state."""

    time: float  # from the first one
    stamp: int
    sent: int  # by the publisher's system clock, in ns
    table: Array  # rows of position, velocity and effort


class Recorder:
    """Collects states in the middleware's queue and reads them in batches.

    It is best-effort and sleeps most of the time, so it cannot hold up the control loop.
    """

    def __init__(self, node: Any, topic: str, joint_names: Sequence[str]) -> None:
        self._inbox = Inbox(node, JointState, topic, qos.best_effort(QUEUE))
        self.topic = self._inbox.topic
        self.assembler = Assembler(joint_names)
        self._reader, self._timeline = StateReader(), Timeline()
        self._last_time = -1.0

    def read(self) -> list[Sample]:
        """The good states since the last call."""
        samples = []
        while (taken := self._inbox.take()) is not None:
            stamp, names, table = self._reader.read(taken[0])
            state = self.assembler.add(names, table)
            if state is None or not np.isfinite(state[0]).all():
                continue
            sent = taken[1]["source_timestamp"]
            self._timeline.advance(stamp, (taken[1]["received_timestamp"] or sent) * 1e-9)
            if self._timeline.time > self._last_time:
                self._last_time = self._timeline.time
                samples.append(Sample(self._last_time, stamp, sent, state))
        return samples

    def batch(self, timeout: float = DISCOVERY_TIME) -> list[Sample]:
        """The next states, after a short pause. Raises if there are none in time."""
        deadline = time.monotonic() + timeout
        while time.monotonic() < deadline:
            time.sleep(_PAUSE)
            if samples := self.read():
                return samples
        missing = ", ".join(self.assembler.missing)
        others = ", ".join(sorted(self.assembler.other_joints))
        raise RunError(
            f"No state of {missing} came on {self.topic} in {timeout:g} s."
            + (f" It names {others}." if others else " Check the topic and ROS_DOMAIN_ID.")
        )


class Sender:
    """Publishes trajectories to our controller, or to a joint_trajectory_controller."""

    def __init__(self, node: Any, topic: str) -> None:
        self._publisher = node.create_publisher(JointTrajectory, topic, qos.reliable(1))

    def connect(self, timeout: float = DISCOVERY_TIME) -> None:
        """Wait for a subscriber."""
        if not wait_until(self._publisher.get_subscription_count, timeout):
            raise RunError(f"No controller subscribes to {self._publisher.topic_name}.")

    def send(self, trajectory: Trajectory) -> None:
        """Publish, and wait until the subscribers have it."""
        self._publisher.publish(trajectory_message(trajectory))
        self._publisher.wait_for_all_acked(rclpy.duration.Duration(seconds=2))
