"""A tool's view of a running arm: it records states and wrenches, and sends trajectories."""

import contextlib
import os
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import rclpy
from geometry_msgs.msg import WrenchStamped
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory

from lagrange_control.arrays import Array
from lagrange_control.control.assembler import Assembler
from lagrange_control.control.timeline import Timeline
from lagrange_control.dynamics.model import Model
from lagrange_control.errors import RunError
from lagrange_control.ros.base import qos
from lagrange_control.ros.base.private_api import Inbox
from lagrange_control.ros.base.process import ros_context, wait_until
from lagrange_control.ros.messages.trajectory_messages import trajectory_message
from lagrange_control.ros.messages.wire import Cursor, read_stamped, read_state
from lagrange_control.trajectory.trajectory import Trajectory

QUEUE = 4000  # the most that Fast DDS keeps by default is 5000
_PAUSE = 0.05
DISCOVERY_TIME = 10.0
_STALE = 0.25  # s: a state that is further than this from every message has no values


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
        if "/lagrange_controller/" not in topic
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
        self._timeline = Timeline()
        self._last_time = -1.0

    def read(self) -> list[Sample]:
        """The good states since the last call."""
        samples = []
        while (taken := self._inbox.take()) is not None:
            stamp, names, table = read_state(taken[0])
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


class _SlowRecorder(ABC):
    """Numbers that come less often than the states. It too lets the middleware queue them."""

    def __init__(self, node: Any, kind: Any, topic: str) -> None:
        self._inbox = Inbox(node, kind, topic, qos.best_effort(QUEUE))
        self.topic = self._inbox.topic
        self._stamps: list[int] = []
        self._rows: list[Array] = []

    @abstractmethod
    def _numbers(self, raw: bytes) -> Array: ...

    def read(self) -> bool:
        """Empty the queue. Return whether any message has come so far."""
        for raw, _ in iter(self._inbox.take, None):
            self._stamps.append(Cursor(raw).stamp)
            self._rows.append(self._numbers(raw))
        return bool(self._stamps)

    def at(self, samples: Sequence[Sample]) -> Array:
        """Once any has come: a row interpolated to each of these states. Older ones are dropped."""
        self.read()
        stamps = np.array([sample.stamp or sample.sent for sample in samples])
        times, knots = 1e-9 * (stamps - stamps[0]), 1e-9 * (np.array(self._stamps) - stamps[0])
        table = np.column_stack([np.interp(times, knots, x) for x in np.array(self._rows).T])
        before = np.maximum(np.searchsorted(knots, times, side="right") - 1, 0)
        table[abs(times - knots[before]) > _STALE] = np.nan
        del self._stamps[: before[-1]], self._rows[: before[-1]]
        return table


class MarginRecorder(_SlowRecorder):
    """The controller's ~/margins. `names` is empty if no controller is running."""

    def __init__(self, node: Any) -> None:
        super().__init__(node, JointState, "lagrange_controller/margins")
        self.names: list[str] = []
        if node.count_publishers(self.topic):
            wait_until(self.read, 2.0)

    def _numbers(self, raw: bytes) -> Array:
        message = deserialize_message(raw, JointState)
        self.names, margins = self.names or message.name, message.position
        given = dict(zip(message.name, margins, strict=True))  # another law has other monitors
        return np.array([given.get(name, np.nan) for name in self.names])

    def by_name(self, samples: Sequence[Sample]) -> dict[str, Array]:
        """As a log's `margins`."""
        return dict(zip(self.names, self.at(samples).T, strict=True)) if self.names else {}


class WrenchRecorder(_SlowRecorder):
    """A WrenchStamped topic, in its own `frame`."""

    def __init__(self, node: Any, topic: str) -> None:
        super().__init__(node, WrenchStamped, topic)
        self.frame = ""

    def _numbers(self, raw: bytes) -> Array:
        self.frame, wrench = read_stamped(raw, 6)
        return wrench

    def in_root_axes(self, model: Model, samples: Sequence[Sample]) -> Array:
        """The wrenches at these states, in the root link's axes."""
        wrenches, q = self.at(samples), np.array([sample.table[0] for sample in samples])
        rotations = model.pose(q, self.frame)[:, :3, :3]
        return np.asarray(wrenches.reshape(-1, 2, 3) @ rotations.transpose(0, 2, 1)).reshape(-1, 6)


@contextlib.contextmanager
def listening(
    topic: str, callback: Callable[[Sequence[str], Sequence[float]], None]
) -> Iterator[str]:
    """Call `callback(names, positions)` from another thread, and yield the topic's full name.

    The subscription is best effort, which suits every publisher and can hold none of them up.
    """
    done = threading.Event()
    with tool_node("view") as node:
        # Several are kept, so that an arm does not crowd out a gripper that shares its topic.
        inbox = Inbox(node, JointState, topic, qos.best_effort(8))

        def pass_on() -> None:
            while not done.wait(0.02):
                for _, names, table in (read_state(raw) for raw, _ in iter(inbox.take, None)):
                    if table is not None:
                        callback(names, table[0].tolist())

        thread = threading.Thread(target=pass_on, daemon=True)
        thread.start()
        try:
            yield inbox.topic
        finally:
            done.set()
            thread.join()
