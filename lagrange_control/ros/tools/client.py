"""A tool's view of a running arm: it records states and wrenches, and sends trajectories."""

import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import rclpy
from geometry_msgs.msg import WrenchStamped
from rclpy.executors import SingleThreadedExecutor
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
from lagrange_control.ros.messages.target_messages import read_stamped
from lagrange_control.ros.messages.trajectory_messages import stamp_of, trajectory_message
from lagrange_control.ros.messages.wire import StateReader
from lagrange_control.trajectory.trajectory import Trajectory

QUEUE = 4000  # the most that Fast DDS keeps by default is 5000
_PAUSE = 0.05
DISCOVERY_TIME = 10.0
_STALE = 0.25  # s: a state that is further than this from every message has no wrench
_PERIOD = 0.02  # s. Only the newest states are kept, so a 1 kHz arm costs little to watch.
_DEPTH = 8  # several, so that an arm does not crowd out a gripper that shares its topic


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


class WrenchRecorder:
    """Like `Recorder`, it lets the middleware queue the messages."""

    def __init__(self, node: Any, topic: str) -> None:
        self._inbox = Inbox(node, WrenchStamped, topic, qos.best_effort(QUEUE))
        self.topic, self.frame = self._inbox.topic, ""
        self._stamps: list[int] = []
        self._wrenches: list[Array] = []

    def read(self) -> bool:
        """Empty the queue. Return whether any message has come so far."""
        for raw, _ in iter(self._inbox.take, None):
            self.frame, wrench = read_stamped(raw, 6)
            self._stamps.append(stamp_of(raw))
            self._wrenches.append(wrench)
        return bool(self._stamps)

    def at(self, samples: Sequence[Sample]) -> Array:
        """The (N, 6) wrenches in `frame`, interpolated to these states. Older ones are dropped."""
        if not self.read():
            return np.full((len(samples), 6), np.nan)
        stamps = np.array([sample.stamp or sample.sent for sample in samples])
        times, knots = 1e-9 * (stamps - stamps[0]), 1e-9 * (np.array(self._stamps) - stamps[0])
        table = np.column_stack([np.interp(times, knots, x) for x in np.array(self._wrenches).T])
        before = np.maximum(np.searchsorted(knots, times, side="right") - 1, 0)
        table[abs(times - knots[before]) > _STALE] = np.nan
        del self._stamps[: before[-1]], self._wrenches[: before[-1]]
        return table

    def in_root_axes(self, model: Model, samples: Sequence[Sample]) -> Array:
        """The same in the root link's axes."""
        wrenches, q = self.at(samples), np.array([sample.table[0] for sample in samples])
        rotations = model.pose(q, self.frame)[:, :3, :3]
        return np.asarray(wrenches.reshape(-1, 2, 3) @ rotations.transpose(0, 2, 1)).reshape(-1, 6)


@contextmanager
def listening(
    topic: str, callback: Callable[[Sequence[str], Sequence[float]], None]
) -> Iterator[str]:
    """Call `callback(names, positions)` from another thread, and yield the topic's full name.

    The subscription is best effort, which suits every publisher and can hold none of them up.
    """
    done = threading.Event()
    with tool_node("view") as node:
        subscription = node.create_subscription(
            JointState,
            topic,
            lambda state: callback(state.name, state.position),
            qos.best_effort(_DEPTH),
        )
        executor = SingleThreadedExecutor()
        executor.add_node(node)

        def spin() -> None:
            while not done.wait(_PERIOD):
                for _ in range(_DEPTH):
                    executor.spin_once(timeout_sec=0)

        thread = threading.Thread(target=spin, daemon=True)
        thread.start()
        try:
            yield subscription.topic_name
        finally:
            done.set()
            thread.join()
            executor.shutdown()
