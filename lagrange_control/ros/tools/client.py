"""A tool's view of a running arm: it records states, and sends and plays trajectories."""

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
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory

from lagrange_control.arrays import Array
from lagrange_control.control.assembler import Assembler
from lagrange_control.control.timeline import Timeline
from lagrange_control.dynamics.model import Model
from lagrange_control.errors import RunError
from lagrange_control.progress import progress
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
_STILL = 0.01  # rad
_ARRIVED = 0.05  # rad: wide, since a controller with a poor model is what gets identified
_SILENCE = 2.0  # s without states
_STALL = 3.0  # s without motion, where the trajectory has some
_STOP_TIME = 0.5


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
        _, names, table = read_state(raw)  # rclpy's reader would turn a Ctrl-C into a TypeError
        self.names = self.names or list(names)
        # Another law has other monitors.
        given = {} if table is None else dict(zip(names, table[0], strict=True))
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


def play(
    sender: Sender, recorder: Recorder, trajectory: Trajectory, keep: Callable[[list[Sample]], None]
) -> None:
    """Send the trajectory and pass the states to `keep` until it is done.

    If anything ends this early, Ctrl-C included, the arm is told to stop.
    """
    newest = recorder.batch()[-1]
    if abs(newest.table[0] - trajectory.positions[0]).max() > _ARRIVED:
        raise RunError("The arm has moved since the motion was planned. Nothing was sent.")
    recent = [newest, newest]

    def record() -> Sample:
        samples = recorder.batch(_SILENCE)
        keep(samples)
        recent[:] = recent[-1], samples[-1]
        return samples[-1]

    try:
        sender.send(trajectory)
        _follow(trajectory, record)
    except BaseException:
        recent += recorder.read()[-1:]
        sender.send(_stop(trajectory, *recent[-2:]))
        time.sleep(0.1)
        raise


def _follow(trajectory: Trajectory, record: Callable[[], Sample]) -> None:
    first = state = moved = record()

    def advance() -> None:
        nonlocal state, moved
        state = record()
        if abs(state.table[0] - moved.table[0]).max() > _STILL:
            moved = state

    for tenth in progress(range(round(10 * trajectory.duration) + 1), "Playing"):
        while state.time - first.time < tenth / 10:
            advance()
        # A second is allowed for the controller to take the trajectory in.
        since, until = moved.time - first.time, state.time - first.time - 1.0
        if until - since > _STALL and _travel(trajectory, since, until) > 2 * _ARRIVED:
            raise _not_following()
    # A speed slider can make the motion take longer than its times say.
    while state.time - moved.time < _STOP_TIME:
        advance()
    if abs(state.table[0] - trajectory.positions[-1]).max() > _ARRIVED or (
        moved is first and _travel(trajectory, 0.0, trajectory.duration) > _ARRIVED
    ):
        raise _not_following()


def _travel(trajectory: Trajectory, since: float, until: float) -> float:
    times = np.linspace(since, until, 50)
    return max(float(np.ptp(np.interp(times, trajectory.times, q))) for q in trajectory.positions.T)


def _not_following() -> RunError:
    return RunError(
        "The arm does not follow the trajectory. The controller's log says why: it may be in "
        "standby, or have refused or aborted the motion."
    )


def _stop(trajectory: Trajectory, earlier: Sample, state: Sample) -> Trajectory:
    """To rest, where a steady deceleration leads. An empty trajectory would be refused."""
    q, v = state.table[:2]
    if not np.isfinite(v).all():
        v = (q - earlier.table[0]) / max(state.time - earlier.time, 1e-3)
    # The limits may lie just outside what the trajectory visits.
    visited: Array = np.vstack([trajectory.positions, q])
    end = np.clip(q + v * _STOP_TIME / 2, visited.min(axis=0), visited.max(axis=0))
    return Trajectory([_STOP_TIME], [end], [0 * end], joint_names=trajectory.joint_names)
